"""`geminga store`, beside a real broker."""

import os
import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from harness import (
    BINARY,
    TOPICS,
    Broker,
    drain,
    eventually,
    numbers,
    publish,
    read_all,
    receive,
    subscribe,
    texts,
)
from tools import store


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def replace(folder, old, new):
    path = folder / "geminga.mdb"
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


@pytest.fixture
def stopped(tmp_path):
    """A broker that has stopped, with three messages for a subscription, and their ids."""
    broker = Broker(tmp_path).start()
    client = broker.client()
    subscribe(client).close()
    broker.ids = publish(client, ["first", "precious", "third"])
    client.close()
    broker.stop()
    return broker


def test_a_store_left_by_a_kill_is_sound_and_the_check_changes_nothing(broker, client):
    publish(client, numbers(100))
    assert "Messages: 100," in store("check", broker.data)
    broker.open_journal()
    publish(client, ["last"])
    broker.kill()
    before = contents(broker.data)
    assert "geminga.journal" in before
    report = store("check", broker.data)
    assert "Messages: 101," in report
    assert f"The store in {broker.data} is sound" in report
    assert contents(broker.data) == before
    broker.start()


def test_a_check_counts_packages_apart_from_topics(broker, tmp_path):
    (tmp_path / "greeter.jar").write_bytes(bytes(1234))
    url = f"{broker.web_url}/admin/v3/packages/function/public/default/greeter/1"
    form = ["-F", "metadata={}", "-F", f"file=@{tmp_path}/greeter.jar"]
    subprocess.run(["curl", "--fail", "--noproxy", "*", *form, url], check=True)
    report = store("check", broker.data)
    assert "Topics: 0. Subscriptions: 0. Messages: 0, in 0 bytes." in report
    assert "Packages: 1, in 1234 bytes." in report


def test_a_backup_under_load_restores_all_that_was_confirmed_before_it(broker, client, tmp_path):
    consumer = subscribe(client)
    producer = client.create_producer("t")
    confirmed, stopping = [], threading.Event()

    def write():
        while not stopping.is_set():
            confirmed.append(producer.send(f"{len(confirmed)}{' ' * 20_000}".encode()))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        receive(consumer, 10, ack=True)
        eventually(lambda: len(confirmed) > 300)
        broker.admin("PUT", f"{TOPICS}/t/subscription/late")
        least = len(confirmed)
        store("backup", broker.data, "--to", tmp_path / "restored/data")
    finally:
        stopping.set()
        writer.join()

    restored = Broker(tmp_path / "restored").start()
    other = restored.client()
    try:
        messages = read_all(other)
        assert len(messages) >= least
        assert [text.strip() for text in texts(messages)] == numbers(len(messages))
        assert [m.message_id().entry_id() for m in messages] == list(range(len(messages)))
        assert sorted(restored.admin("GET", f"{TOPICS}/t/subscriptions")) == ["late", "s"]
    finally:
        other.close()
        restored.stop()


def test_damage_is_named_and_the_rest_is_salvaged(stopped, start_broker, tmp_path):
    replace(stopped.data, b"precious", b"previous")
    stopped.data.chmod(0o700)
    before = contents(stopped.data)
    lost = f"Lost message {stopped.ids[1].ledger_id()}:1 of persistent://public/default/t\n"
    report = store("check", stopped.data, code=1)
    assert lost in report
    assert "geminga store salvage --data-dir" in report

    assert "Nothing was written" in store("backup", stopped.data, "--to", tmp_path / "b", code=1)
    assert not list((tmp_path / "b").glob("geminga.mdb*"))
    assert "Nothing was written" in store("compact", stopped.data, code=1)
    assert lost in store("salvage", stopped.data, "--to", tmp_path / "salvaged", code=3)
    assert contents(stopped.data) == before

    stopped.data.rename(tmp_path / "damaged")
    (tmp_path / "salvaged").rename(stopped.data)
    assert stopped.data.stat().st_mode & 0o777 == 0o700
    store("check", stopped.data)
    client = start_broker().client()
    consumer = subscribe(client)
    messages = receive(consumer, 2) + drain(consumer)
    assert texts(messages) == ["first", "third"]
    assert str(messages[1].message_id()) == str(stopped.ids[2])
    client.close()


def test_a_salvage_warns_if_the_broker_goes_on_serving(stopped, start_broker, tmp_path):
    replace(stopped.data, b'{"name":"s","topic"', b'{"name":"z","topic"')
    broker = start_broker()
    assert "A broker is running" in store("salvage", broker.data, "--to", tmp_path / "a", code=3)
    broker.stop()
    report = store("salvage", broker.data, "--to", tmp_path / "b", code=3)
    assert "records of persistent://public/default/t lost" in report
    assert "A broker is running" not in report


@pytest.mark.parametrize("content", [b"", b"no store", bytes(range(256)) * 400], ids=len)
def test_a_file_that_is_no_store_is_neither_served_nor_replaced(stopped, content):
    (stopped.data / "geminga.mdb").write_bytes(content)
    assert "is damaged" in store("check", stopped.data, code=1)
    start = subprocess.run(stopped.command(), capture_output=True, text=True, timeout=60)
    assert start.returncode == 1
    assert "geminga.mdb is damaged" in start.stderr
    assert (stopped.data / "geminga.mdb").read_bytes() == content


def test_a_file_cut_short_under_a_running_broker_stops_it_with_advice(stopped):
    broker = stopped.start()
    os.truncate(broker.data / "geminga.mdb", 8192)
    with pytest.raises(OSError):  # noqa: PT011
        broker.admin("GET", f"{TOPICS}/t/subscription/s/position/1")
    assert broker.process.wait(60) == 1
    assert "geminga.mdb is damaged. It is cut short" in broker.log.read_text()


@pytest.mark.parametrize("crash", [signal.SIGSEGV, signal.SIGABRT])
def test_any_crash_names_the_store_and_the_way_to_recover(stopped, crash):
    broker = stopped.start()
    broker.process.send_signal(crash)
    assert broker.process.wait(60) != 0
    assert f"unless {broker.data}/geminga.mdb is damaged. `geminga store" in broker.log.read_text()


def test_a_newer_format_is_refused_untouched(stopped, tmp_path):
    replace(stopped.data, b"format\0\0\0\2", b"format\0\0\0\3")
    before = contents(stopped.data)
    for verb, *flags in (["check"], ["compact"], ["salvage", "--to", tmp_path / "new"]):
        assert "has storage format 3" in store(verb, stopped.data, *flags, code=1)
    start = subprocess.run(stopped.command(), capture_output=True, text=True, timeout=60)
    assert "has storage format 3" in start.stderr
    assert contents(stopped.data) == before


def test_compacting_gives_space_back(broker, client):
    path = broker.data / "geminga.mdb"
    publish(client, ["kept"])
    publish(client, [" " * 1_000_000] * 20, "large")
    broker.stop()
    broker.start()
    broker.admin("DELETE", f"{TOPICS}/large")
    assert "in use" in store("compact", broker.data, code=1)
    broker.stop()
    path.chmod(0o600)
    assert path.stat().st_size > 20_000_000

    before = broker.disk_use()
    report = store("compact", broker.data)
    assert path.stat().st_size < 200_000
    sizes = re.search(r"took ([\d.]+) MB of the disk, and now takes (\d+) kB", report)
    assert float(sizes[1]) * 1e6 == pytest.approx(before, abs=100_000)
    assert int(sizes[2]) * 1e3 == pytest.approx(broker.disk_use(), abs=1000)
    assert path.stat().st_mode & 0o777 == 0o600
    broker.start()
    assert texts(read_all(client)) == ["kept"]


def test_removing_lock_files_lets_nobody_in_beside_a_broker(broker, client, tmp_path):
    for path in broker.data.glob("*lock"):
        path.unlink()
    assert "in use" in store("compact", broker.data, code=1)
    assert "in use" in store("backup", broker.data, "--to", tmp_path / "b", code=1)
    rival = subprocess.run(broker.command(), capture_output=True, text=True, timeout=60)
    assert "in use by another broker" in rival.stderr
    publish(client, ["kept"])
    broker.kill()
    broker.start()
    assert texts(read_all(client)) == ["kept"]


def test_a_start_removes_what_an_interrupted_compaction_left(stopped):
    draft = stopped.data / "geminga.mdb.draft"
    draft.write_bytes(bytes(100_000))
    stopped.start().stop()
    assert not draft.exists()


def test_compacting_does_not_move_a_store_that_is_linked_to(stopped, tmp_path):
    link = tmp_path / "linked/geminga.mdb"
    link.parent.mkdir()
    link.symlink_to(stopped.data / "geminga.mdb")
    assert "is a symbolic link" in store("compact", link.parent, code=1)
    assert link.is_symlink()


def test_a_list_of_losses_that_cannot_be_written_is_not_dropped_in_silence(stopped, tmp_path):
    replace(stopped.data, b"precious", b"previous")
    command = [BINARY, "store", "salvage", "--data-dir", stopped.data, "--to", tmp_path / "new"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, timeout=60)
    assert done.returncode == 3
    assert "The report could not be written" in done.stderr


def test_mistakes_are_refused(stopped, tmp_path):
    before = contents(stopped.data)
    assert "There is no store" in store("check", tmp_path / "nowhere", code=1)
    assert not (tmp_path / "nowhere").exists()
    assert "Give --to" in store("backup", stopped.data, code=2)
    assert "has a store already" in store("backup", stopped.data, "--to", stopped.data, code=1)
    assert "Cannot create" in store(
        "salvage", stopped.data, "--to", stopped.data / "geminga.mdb/x", code=1
    )
    assert contents(stopped.data) == before
