"""That `geminga perf` does what its flags say. How fast it goes is the benchmark's business."""

import json

import pytest
from harness import SHARED, TOPICS, drain, eventually, receive, subscribe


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


def test_it_can_ask_for_a_delay(broker, client):
    consumer = subscribe(client, consumer_type=SHARED)
    summary(broker, "produce", "-r", "0", "-m", "50", "-d", "3600", "t")
    eventually(lambda: broker.subscription()["msgDelayed"] == 50)
    assert drain(consumer) == []


def test_a_refusal_ends_it_with_the_reason(broker):
    result = broker.perf("produce", "public/missing/t")
    assert result.returncode == 1
    assert "Namespace not found" in result.stderr
