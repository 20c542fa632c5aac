"""Nothing is lost when the broker or its worker goes, in the middle of traffic."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import NAMESPACE, TOPICS, eventually, numbers, publish, read_all, texts
from pipeline import EXCLAIM, PATIENCE_S, trigger, worker_pids
from pulsar_admin import PulsarAdmin
from samples import JAR, jar_with_prefix
from tools import store


def interrupt(broker, victim, how):
    if victim == "worker":
        [worker] = worker_pids(broker)
        os.kill(worker, how)
        eventually(lambda: worker not in worker_pids(broker), PATIENCE_S)
    else:
        broker.kill() if how == signal.SIGKILL else broker.stop()
        broker.start()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
@pytest.mark.parametrize("victim", ["broker", "worker"])
def test_no_message_is_lost(admin, broker, pipeline, victim, how):
    pipeline.create(admin)
    pipeline.feed(["first"])
    pipeline.expect(["first!"])
    pipeline.feed(numbers(2000))
    eventually(lambda: len(pipeline.lines()) > 20)
    assert len(pipeline.lines()) < 2000
    interrupt(broker, victim, how)
    pipeline.feed(["last"])
    pipeline.expect([f"{name}!" for name in ["first", *numbers(2000), "last"]])
    assert admin.json("sinks list") == ["file"]


def test_a_worker_that_runs_alone_and_its_broker_outlast_each_other(alone, pipeline):
    admin, broker = alone.admin, alone.broker
    worker = alone.start()
    pipeline.create(admin)
    pipeline.feed(["a"])
    pipeline.expect(["a!"])

    interrupt(broker, "broker", signal.SIGKILL)
    pipeline.feed(["b"])
    pipeline.expect(["a!", "b!"])
    admin('functions update --name exclaim --user-config {"mark":"?"}')
    eventually(lambda: trigger(admin, "a") == "a?")
    assert worker.poll() is None

    worker.kill()
    worker.wait()
    assert "The functions worker" in admin.complaint("functions list")
    pipeline.feed(["c"])
    alone.start()
    pipeline.expect(["a!", "b!", "a?", "c?"])


def test_effectively_once_repeats_nothing(admin, broker, client):
    def sent():
        return broker.admin("GET", f"{TOPICS}/out/internalStats")["numberOfEntries"]

    def backlog():
        return broker.subscription("in", "public/default/exclaim")["msgBacklog"]

    broker.admin("POST", f"{NAMESPACE}/deduplication", True)
    broker.admin("PUT", f"{TOPICS}/out/subscription/keep")
    admin(f"functions create {EXCLAIM} --processing-guarantees EFFECTIVELY_ONCE --jar", JAR)
    assert trigger(admin) == "x!"
    for start, victim in enumerate(["worker", "broker"]):
        before = sent()
        with ThreadPoolExecutor() as pool:
            publishing = pool.submit(publish, client, numbers(1000, 1000 * start), "in")
            eventually(lambda before=before: sent() > before + 5)
            interrupt(broker, victim, signal.SIGKILL)
            publishing.result()
        eventually(lambda: backlog() == 0, PATIENCE_S)
    assert texts(read_all(client, "out")) == [f"{text}!" for text in ["x", *numbers(2000)]]


def test_a_restored_backup_runs_the_function(admin, broker, shell, start_broker, tmp_path):
    admin(f"functions create {EXCLAIM} --jar", jar_with_prefix(tmp_path, "kept-"))
    assert trigger(admin) == "kept-x!"
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    store("backup", broker.data, "--to", elsewhere / "data")
    broker.stop()

    assert trigger(PulsarAdmin(shell, start_broker(elsewhere)), "y") == "kept-y!"


def test_a_reset_forgets_functions_and_takes_new_ones(shell, start_broker, tmp_path):
    broker = start_broker(flags=["--test-controls"])
    admin = PulsarAdmin(shell, broker)
    admin(f"functions create {EXCLAIM} --jar", JAR)
    assert trigger(admin) == "x!"

    broker.admin("POST", "/geminga/v1/reset")
    assert broker.admin("GET", "/admin/v3/functions/public/default") == []
    assert broker.admin("GET", TOPICS) == []
    admin(f"functions create {EXCLAIM} --jar", jar_with_prefix(tmp_path, "new-"))
    assert trigger(admin) == "new-x!"
