"""A component that ends the worker, or a worker that hangs, locks nothing out."""

import json
import os
import signal
import time

from harness import eventually
from pipeline import EXCLAIM, PATIENCE_S, await_running, trigger, worker_pids
from pulsar import schema
from samples import JAR

RUIN = (
    "functions create --name ruin --classname samples.Ruin -i harm --subs-position Earliest --jar"
)


def create_sink(admin, harm):
    """The worker may end before it has answered."""
    command = "sinks create --name ruin -i harm --classname samples.Ruin$Opening --sink-config"
    admin.run(command, json.dumps({"harm": harm}), "-a", JAR)


def await_error(admin, kind):
    def error():
        code, output = admin.run(f"{kind} status --name ruin")
        statuses = [one["status"] for one in json.loads(output)["instances"]] if code == 0 else []
        return statuses and "scheduled" not in statuses[0]["error"] and statuses[0]["error"]

    eventually(error, PATIENCE_S)
    return error()


def test_a_function_that_fills_the_heap_is_named_and_kept_off(admin, broker, client):
    admin(f"functions create {EXCLAIM} --jar", JAR)
    admin(RUIN, JAR)
    client.create_producer("harm", schema=schema.StringSchema()).send("fill")
    error = await_error(admin, "functions")
    assert "public/default/ruin" in error
    assert "out of memory" in error
    assert "PULSAR_MEM" in error
    assert "has ended: It ran out of memory" in broker.log.read_text()
    assert trigger(admin) == "x!"

    admin("topics clear-backlog harm -s public/default/ruin")
    admin("functions restart --name ruin")
    await_running(admin, name="ruin")
    admin("functions delete --name ruin")


def test_a_sink_that_exits_as_it_opens_can_be_stopped_and_deleted(admin, broker):
    create_sink(admin, "exit")
    assert "public/default/ruin-0 has called System.exit" in await_error(admin, "sinks")
    admin("sinks stop --name ruin")
    admin("sinks delete --name ruin")
    assert admin.json("sinks list") == []


def test_a_worker_that_runs_alone_finds_the_culprit_too(alone):
    worker = alone.start()
    create_sink(alone.admin, "exit")
    for _ in range(2):
        assert worker.wait(PATIENCE_S) == 1
        worker = alone.launch()
    assert worker.wait(PATIENCE_S) == 1
    assert "ruin-0 has called System.exit" in alone.log.read_text()
    alone.start()
    assert "stays off" in await_error(alone.admin, "sinks")
    alone.admin("sinks delete --name ruin")


def test_a_sink_that_throws_as_it_opens_says_so(admin):
    create_sink(admin, "throw")
    assert "Told to throw" in await_error(admin, "sinks")


def test_a_worker_that_only_collects_garbage_ends(admin, broker):
    create_sink(admin, "collect")
    eventually(lambda: "only collects garbage" in broker.log.read_text(), PATIENCE_S)
    eventually(lambda: admin.run("sinks delete --name ruin")[0] == 0, PATIENCE_S)


def test_a_hung_worker_is_replaced_but_not_one_whose_machine_slept(start_broker):
    broker = start_broker(flags=["--test-controls"])
    broker.admin("GET", "/admin/v3/functions/public/default")
    [worker] = worker_pids(broker)
    broker.admin("POST", "/geminga/v1/clock/advance", {"seconds": 3600})
    for how in (signal.SIGSTOP, signal.SIGCONT):
        os.kill(broker.process.pid, how)
        os.kill(worker, how)
        time.sleep(32 if how == signal.SIGSTOP else 3)
    assert "does not respond" not in broker.log.read_text()
    assert worker_pids(broker) == [worker]

    os.kill(worker, signal.SIGSTOP)
    eventually(lambda: "It hung for 30 s" in broker.log.read_text(), PATIENCE_S)
    assert "does not respond" in broker.log.read_text()
    eventually(lambda: broker.request("GET", "/admin/v3/functions/public/default") == (200, []))
    assert worker not in worker_pids(broker)
