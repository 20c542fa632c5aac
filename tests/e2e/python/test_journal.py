"""The journal of a real broker: tools beside it, its file, and the disk's space."""

import contextlib
import gzip
import json
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import (
    BINARY,
    NAMESPACE,
    TOPICS,
    Broker,
    eventually,
    numbers,
    publish,
    read_all,
    subscribe,
    texts,
)
from offered import ROOT
from tools import output, store

MIB = 1 << 20


@contextlib.contextmanager
def load(broker: Broker, words: str) -> Iterator[None]:
    """Runs `geminga perf` meanwhile. It must still be running at the end."""
    command = [BINARY, "perf", *words.split(), "--json", "-u", broker.url]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield
            assert process.poll() is None
        finally:
            process.kill()


def perf(broker: Broker, words: str) -> dict:
    return json.loads(output("perf", *words.split(), "--verify", "--json", "-u", broker.url))


def counter(broker: Broker, topic: str, name: str) -> int:
    return broker.admin("GET", f"{TOPICS}/{topic}/stats")[name]


def backlog(broker: Broker, topic: str) -> int:
    return broker.subscription(topic)["msgBacklog"]


def confirmed(broker: Broker, topic: str) -> int:
    """The entries of a topic that nobody consumes."""
    return broker.admin("GET", f"{TOPICS}/{topic}/internalStats")["numberOfEntries"]


def expect_backlog(broker: Broker, topic: str, least: int) -> None:
    count = backlog(broker, topic)
    assert count >= least
    verified = perf(broker, f"consume -ss s -m {count} {topic}")["verified"]
    assert (verified["payloads"], verified["earlier"]) == (count, 0)


def expect_restored(folder: Path, topic: str, least: int) -> None:
    restored = Broker(folder).start()
    try:
        expect_backlog(restored, topic, least)
    finally:
        restored.stop()


def test_tools_beside_a_ring_that_wraps_see_all_that_was_confirmed(start_broker, tmp_path):
    broker = start_broker(consumedMessageGraceSeconds=0)
    for topic in "kept", "flow":
        broker.admin("PUT", f"{TOPICS}/{topic}/subscription/s")
    with (
        load(broker, "produce --verify -r 300 -db -s 100 kept"),
        load(broker, "produce -r 4000 -s 20000 -o 200 flow"),
        load(broker, "consume -ss s flow"),
    ):

        def has_wrapped() -> bool:
            with contextlib.suppress(FileNotFoundError):
                size = (broker.data / "geminga.journal").stat().st_size
                return counter(broker, "flow", "bytesInCounter") > max(2 * size, 100 * MIB)
            return False

        eventually(has_wrapped, 120)
        store("check", broker.data)
        least = confirmed(broker, "kept")
        store("backup", broker.data, "--to", tmp_path / "restored/data")
    expect_restored(tmp_path / "restored", "kept", least)


def test_tools_see_one_moment_while_some_commits_pass_the_journal_by(broker, tmp_path):
    """Large messages that nobody consumes go straight to geminga.mdb, and short ones do not."""
    broker.admin("PUT", f"{TOPICS}/t/subscription/s")
    with (
        load(broker, "produce --verify -r 500 -db -s 100 t"),
        load(broker, "produce --verify -r 20 -db -s 1200000 t"),
    ):
        eventually(lambda: confirmed(broker, "t") > 100)
        deadline = time.monotonic() + 2
        while time.monotonic() < deadline:
            store("check", broker.data)
        least = confirmed(broker, "t")
        store("backup", broker.data, "--to", tmp_path / "restored/data")
    expect_restored(tmp_path / "restored", "t", least)


def test_a_journal_that_a_backup_has_kept_goes_after_it(broker, client, tmp_path):
    publish(client, [" " * 1_000_000] * 30)
    journal, draft = broker.data / "geminga.journal", tmp_path / "copy/geminga.mdb.draft"
    command = [BINARY, "store", "backup", "--data-dir", broker.data, "--to", draft.parent]
    with load(broker, "produce -r 100 other"):
        broker.open_journal()
        backup = subprocess.Popen(command)
        while not draft.exists():
            assert backup.poll() is None
        backup.send_signal(signal.SIGSTOP)
    time.sleep(4)
    backup.send_signal(signal.SIGCONT)
    assert backup.wait(60) == 0
    eventually(lambda: not journal.exists())


def test_a_lost_journal_is_refused_and_the_rest_is_salvaged(broker, client, tmp_path):
    publish(client, ["old"])
    broker.stop()
    assert not (broker.data / "geminga.journal").exists()
    broker.start().open_journal()
    broker.kill()
    (broker.data / "geminga.journal").unlink()
    start = subprocess.run(broker.command(), capture_output=True, text=True, timeout=60)
    assert start.returncode == 1
    assert "geminga.journal, which has its latest commits, is missing" in start.stderr
    assert "geminga.journal" in store("check", broker.data, code=1)
    store("salvage", broker.data, "--to", tmp_path / "salvaged", code=3)
    shutil.rmtree(broker.data)
    (tmp_path / "salvaged").rename(broker.data)
    broker.start()
    assert texts(read_all(client)) == ["old"]


def test_compacting_after_a_crash_takes_the_journal_in(broker, client):
    broker.open_journal()
    publish(client, numbers(20))
    broker.kill()
    store("compact", broker.data)
    assert [path.name for path in broker.data.iterdir()] == ["geminga.mdb"]
    broker.start()
    assert texts(read_all(client)) == numbers(20)


def test_a_kill_under_load_over_many_topics_loses_nothing(broker):
    topics = [f"t-{number}" for number in range(20)]
    for topic in topics:
        broker.admin("PUT", f"{TOPICS}/{topic}/subscription/s")
    with load(broker, "produce --verify -r 5000 -db -s 500 -t 20 t"):
        eventually(lambda: confirmed(broker, topics[0]) > 200)
        least = [confirmed(broker, topic) for topic in topics]
        broker.process.send_signal(signal.SIGSTOP)
    broker.kill()
    store("check", broker.data)
    broker.start()
    for topic, count in zip(topics, least, strict=True):
        expect_backlog(broker, topic, count)


def test_an_ephemeral_journal_has_no_name_and_is_read_back(start_broker, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    broker = start_broker(flags=["--ephemeral"])

    def has_journal() -> bool:
        with contextlib.suppress(FileNotFoundError):
            files = [str(fd.readlink()) for fd in Path(f"/proc/{broker.process.pid}/fd").iterdir()]
            return any(re.fullmatch(rf"{scratch}/[^/]+ \(deleted\)", file) for file in files)
        return False

    with load(broker, "produce -r 100 other"):
        eventually(has_journal)
        perf(broker, "produce -r 0 -m 2000 -db t")
        assert perf(broker, "consume -sp Earliest -m 2000 t")["verified"]["payloads"] == 2000
        assert list(scratch.iterdir()) == []
    eventually(lambda: not has_journal())
    assert perf(broker, "read -m earliest -n 2000 t")["verified"]["payloads"] == 2000


@pytest.mark.parametrize("traffic", [False, True], ids=["idle", "busy"])
def test_space_comes_back_while_the_broker_runs(start_broker, traffic):
    broker = start_broker(consumedMessageGraceSeconds=0)
    for topic in "large", "flow":
        broker.admin("PUT", f"{TOPICS}/{topic}/subscription/s")
    with contextlib.ExitStack() as stack:
        if traffic:
            stack.enter_context(load(broker, "consume --verify -ss s flow"))
            stack.enter_context(load(broker, "produce --verify -r 200 flow"))
        output("perf", "produce", "-r", 0, "-m", 1000, "-s", 500_000, "-u", broker.url, "large")
        full = broker.disk_use()
        assert full > 500_000_000
        broker.admin("POST", f"{TOPICS}/large/subscription/s/skip_all")
        eventually(lambda: broker.disk_use() < full / 10, 60)
    store("check", broker.data)
    perf(broker, "produce -r 0 -m 100 -db -s 500000 large")
    broker.kill()
    expect_backlog(broker.start(), "large", 100)


def test_a_store_of_format_1_is_checked_as_it_is_and_migrated_by_a_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The fixture offloads to the working folder.
    broker = Broker(tmp_path)
    broker.data.mkdir()
    old = gzip.decompress((ROOT / "tests/fixtures/format-1/geminga.mdb.gz").read_bytes())
    (broker.data / "geminga.mdb").write_bytes(old)
    assert "is sound" in store("check", broker.data)
    store("backup", broker.data, "--to", tmp_path / "backup")
    assert (broker.data / "geminga.mdb").read_bytes() == old

    for _ in range(2):
        client = broker.start().client()
        try:
            assert broker.admin("GET", f"{NAMESPACE}/permissions") == {"clerk": ["consume"]}
            assert subscribe(client, "recent").receive(20_000).data() == b"unfolded"
        finally:
            client.close()
            broker.stop()
        store("check", broker.data)
    assert broker.log.read_text().count("now has storage format 2") == 1
