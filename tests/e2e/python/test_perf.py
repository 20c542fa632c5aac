"""That `geminga perf` does what its flags say, and that the benchmark runs. Not how fast."""

import base64
import json
import os
import re
import signal
import struct
import subprocess
import sys
import zlib
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import SHARED, TOPICS, drain, eventually, receive, subscribe

ROOT = Path(__file__).resolve().parents[3]


def summary(broker, *arguments):
    result = broker.perf(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    "flags", [["-db"], ["-z", "LZ4"], ["-z", "ZLIB"], ["-z", "ZSTD"], ["-z", "SNAPPY"]]
)
def test_the_official_client_reads_what_it_produces(broker, client, flags):
    sent = summary(
        broker, "produce", "-r", "0", "-m", "300", "-s", "77", "-mk", "autoIncrement", *flags, "t"
    )
    assert sent["messages"] == 300
    messages = receive(subscribe(client), 300)
    assert [message.partition_key() for message in messages] == [str(key) for key in range(300)]
    assert {len(message.data()) for message in messages} == {77}


def test_it_spreads_over_topics_and_partitions_and_consumes_them_all(broker):
    shape = ["-t", "3", "-c", "2", "t"]
    summary(broker, "produce", "-r", "0", "-m", "600", "-np", "2", "-au", broker.web_url, *shape)
    assert broker.admin("GET", f"{TOPICS}/t-2-partition-1/stats")["msgInCounter"] == 100

    flags = ["-sp", "Earliest", "-st", "Shared", "-n", "2", "-ns", "2", "-q", "10", "-m", "1200"]
    received = summary(broker, "consume", *flags, *shape)
    assert received["messages"] == 1200
    assert 0 < received["latencyMs"]["p50"] <= received["latencyMs"]["max"]
    assert broker.subscription("t-2-partition-1", "sub-1")["msgBacklog"] == 0


def test_a_rate_is_not_exceeded_and_the_lines_are_pulsar_perfs(broker):
    output = broker.perf("produce", "-r", "50", "-time", "2", "-i", "1", "t").stdout
    assert "Throughput produced: " in output
    assert "Aggregated latency stats --- Latency: mean: " in output
    sent = broker.admin("GET", f"{TOPICS}/t/stats")["msgInCounter"]
    assert f"Aggregated throughput stats --- {sent} records sent" in output
    assert float(output.split("records sent --- ")[1].split()[0]) < 60


def test_a_topic_with_other_partitions_is_refused(broker):
    flags = ["produce", "-m", "1", "-au", broker.web_url, "t", "-np"]
    for _ in range(2):
        summary(broker, *flags, "2")
    result = broker.perf(*flags, "3")
    assert result.returncode == 1
    assert "exists already, with 2 partitions" in result.stderr


def test_one_batch_does_not_make_a_consumers_rate_boundless(broker):
    summary(broker, "produce", "-r", "0", "-m", "500", "-s", "20", "-b", "1000", "t")
    received = summary(broker, "read", "-r", "100", "-time", "1", "t")
    assert received["messages"] == 500
    assert received["messagesPerSecond"] < 600


def test_it_owns_up_to_messages_that_were_due_and_never_sent(broker):
    flags = ["produce", "-r", "10000000", "-time", "0.2", "-db", "-o", "1", "t"]
    sent = summary(broker, *flags)
    assert sent["messages"] + sent["unsent"] > 1_900_000
    assert "Fell behind --rate" in broker.perf(*flags).stdout
    assert summary(broker, "produce", "-m", "3", "t")["unsent"] == 0


def test_it_can_ask_for_a_delay(broker, client):
    consumer = subscribe(client, consumer_type=SHARED)
    summary(broker, "produce", "-r", "0", "-m", "50", "-d", "3600", "t")
    eventually(lambda: broker.subscription()["msgDelayed"] == 50)
    assert drain(consumer) == []


def test_a_refusal_ends_it_with_the_reason(broker):
    result = broker.perf("produce", "public/missing/t")
    assert result.returncode == 1
    assert "Namespace not found" in result.stderr


def test_it_sends_the_lines_of_a_file_under_a_name_with_event_times(broker, client, tmp_path):
    (tmp_path / "lines").write_text("short;a line that is longer than a stamp")
    flags = ["-f", tmp_path / "lines", "-e", ";", "-pn", "mine", "-set", "-am", "Exclusive"]
    summary(broker, "produce", "-r", "0", "-m", "100", *flags, "t")
    messages = receive(subscribe(client), 100)
    assert {each.data() for each in messages} == {b"short", b"a line that is longer than a stamp"}
    assert {each.producer_name() for each in messages} == {"mine-0"}
    assert all(each.event_timestamp() > 0 for each in messages)


def test_a_named_producer_carries_on_under_deduplication(broker):
    broker.admin("POST", "/admin/v2/namespaces/public/default/deduplication", True)
    for _ in range(2):
        summary(broker, "produce", "-r", "0", "-m", "20", "-pn", "mine", "t")
    assert summary(broker, "read", "-time", "0.5", "t")["messages"] == 40


def test_chunks_make_whole_messages(broker, client):
    size = 6 << 20
    assert "Try --chunking" in broker.perf("produce", "-s", str(size), "t").stderr
    assert summary(broker, "produce", "-m", "2", "-s", str(size), "-ch", "t")["messages"] == 2
    assert [len(message.data()) for message in receive(subscribe(client), 2)] == [size, size]
    assert summary(broker, "read", "-time", "1", "t")["messages"] == 2


def test_a_reader_starts_where_it_is_told_and_leaves_no_subscription(broker, client):
    producer = client.create_producer("t")
    ids = [producer.send(b"x") for _ in range(5)]
    third = f"{ids[2].ledger_id()}:{ids[2].entry_id()}"
    for start, count in [("earliest", 5), ("latest", 0), (third, 3)]:
        assert summary(broker, "read", "-m", start, "-time", "0.3", "t")["messages"] == count
    assert broker.admin("GET", f"{TOPICS}/t/subscriptions") == []


def test_it_can_leave_acknowledgement_holes(broker):
    summary(broker, "produce", "-r", "0", "-m", "90", "-db", "t")
    summary(broker, "consume", "-sp", "Earliest", "--ack-every", "3", "-m", "90", "t")
    assert broker.subscription("t", "sub")["msgBacklog"] == 60


def start_producing(broker, tmp_path, *flags):
    ready = tmp_path / "perf-ready"
    command = [broker.binary, "perf", "produce", "-u", broker.url, "--json", "--ready-file", ready]
    process = subprocess.Popen(
        [*command, *flags, "t"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    eventually(ready.exists)
    return process


def test_a_stall_counts_against_every_message_that_it_held_up(broker):
    """With one in flight at a time, 400 messages cannot keep to 100 million a second. Counted from
    each send, the longest latency would be a small part of the run, and not all of it."""
    sent = summary(
        broker,
        "produce",
        "-r",
        "100000000",
        "-m",
        "400",
        "-db",
        "-o",
        "1",
        "--warmup-time",
        "0",
        "t",
    )
    assert sent["latencyMs"]["max"] == pytest.approx(400_000 / sent["messagesPerSecond"], rel=0.02)


def test_a_send_timeout_ends_it(broker, tmp_path):
    perf = start_producing(broker, tmp_path, "--send-timeout", "1")
    broker.process.send_signal(signal.SIGSTOP)
    try:
        assert "--send-timeout" in perf.communicate(timeout=30)[1]
    finally:
        broker.process.send_signal(signal.SIGCONT)
        perf.kill()
    assert perf.returncode == 1


def count_in_histogram(encoded):
    packed = base64.b64decode(encoded)
    assert struct.unpack(">II", packed[:8]) == (0x1C849314, len(packed) - 8)
    plain = zlib.decompress(packed[8:])
    assert struct.unpack(">4I", plain[:16]) == (0x1C849313, len(plain) - 40, 0, 2)
    total = value = shift = 0
    for byte in plain[40:]:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            total += 0 if value % 2 else value // 2
            value = shift = 0
    return total


def test_the_histogram_log_holds_every_message(broker, tmp_path):
    log = tmp_path / "latency.hlog"
    flags = ["-r", "1000", "-m", "1500", "-i", "1", "--histogram-file", log]
    summary(broker, "produce", *flags, "t")
    version, _, _, *intervals = log.read_text().splitlines()
    assert version == "#[Histogram log format version 1.3]"
    assert len(intervals) >= 2
    assert sum(count_in_histogram(line.split(",")[3]) for line in intervals) == 1500


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["produce", "-txn"], "-txn is not supported: it makes no transactions"),
        (["produce", "-ml", "lots"], "--memory-limit: Expected a size"),
        (["produce", "-dr", "5,2"], "--delay-range must be two rising numbers"),
        (["produce", "--verify", "-s", "31"], "--verify needs a --size of 32 or more"),
        (["produce", "--verify", "-ch"], "neither --payload-file nor --chunking"),
        (["consume", "-n", "2"], "other than Exclusive"),
        (["consume", "-ss", "a,b", "-ns", "3"], "--num-subscriptions differs"),
        (["consume", "-ss", "a,"], "--subscriptions has an empty name"),
        (["produce", "-am", "WaitForExclusive", "-n", "2"], "needs --access-mode Shared"),
        (["read", "-m", "100"], "--start-message-id must be"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_made(broker, arguments, complaint):
    result = broker.perf(*arguments, "t")
    assert result.returncode == 2
    assert complaint in result.stderr
    assert broker.admin("GET", TOPICS) == []


def test_the_benchmark_accumulates_results_and_reports_a_missing_peer(broker, tmp_path):
    def bench(*names):
        command = [sys.executable, ROOT / "bench/measure.py", "--binary", broker.binary]
        command += ["--folder", tmp_path, "--out", tmp_path / "out", "--rounds", "1"]
        command += ["--seconds", "0.2", "--shrink", "5000", "--only", *names]
        (tmp_path / "bin").mkdir(exist_ok=True)
        paths = {"PYTHONPATH": str(ROOT / "tests/pulsar"), "PATH": str(tmp_path / "bin")}
        done = subprocess.run(command, env=os.environ | paths, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads((tmp_path / "out/results.json").read_text())

    first = bench("disk", "batched/geminga", "batched/redis")
    results = bench("fan-out/geminga", "fan-out/loopback", "holes-1m", "memory", "disk-space")
    assert results.items() > first.items()
    assert results.pop("batched/redis")["problem"].startswith("missing")
    assert [case for case, result in results.items() if result["problem"]] == []
    assert results["fan-out/geminga"]["samples"]["msg/s"][0] > 0

    tables = (tmp_path / "out/results.md").read_text()
    assert "| Against synced Redis, batched | 2x | missing |" in tables
    assert re.search(r"1 KiB in batches against the disk \| 70% \| \d", tables)
    assert re.search(r"against loopback \| 2x, or 80% \| missing, or \d", tables)
    assert re.search(r"Memory after load, 10,000 connections \| below 100 MB \| \d", tables)
    assert re.search(r"after clearing 5 GB, against those \| below 10% \| \d", tables)
    assert "Geminga" in ElementTree.parse(tmp_path / "out/targets-rate.svg").getroot().itertext()
    assert list(tmp_path.glob("bench-*")) == []


def test_the_benchmark_leaves_nothing_when_its_terminal_closes(broker, tmp_path):
    command = [sys.executable, ROOT / "bench/measure.py", "--binary", broker.binary]
    command += ["--folder", tmp_path, "--out", tmp_path / "out", "--seconds", "60"]
    command += ["--only", "fixed-rate/geminga"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests/pulsar")}
    with subprocess.Popen(
        ["env", "--default-signal=HUP", *command], env=environment, start_new_session=True
    ) as bench:
        try:
            eventually(lambda: len(list(tmp_path.glob("bench-*/*/perf-*.ready"))) == 2)
            # The witness's thread shows that the load has begun.
            eventually(lambda: len(os.listdir(f"/proc/{bench.pid}/task")) == 2)
        finally:
            bench.send_signal(signal.SIGHUP)
    with pytest.raises(ProcessLookupError):
        os.killpg(bench.pid, signal.SIGKILL)
    assert list(tmp_path.glob("bench-*")) == []
