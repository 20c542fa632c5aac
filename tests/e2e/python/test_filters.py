import subprocess
from pathlib import Path

import pytest
from harness import NAMESPACE, TOPICS, Broker, drain, eventually, publish, receive, subscribe, texts

ROOT = Path(__file__).resolve().parents[3]
HEADERS = ROOT / "broker/filter"
EXAMPLE = ROOT / "examples/entry-filter/max_size.c"


def filter_by(broker, name, properties):
    broker.admin("POST", f"{NAMESPACE}/entryFilters", {"entryFilterNames": name})
    broker.admin("PUT", f"{TOPICS}/t/subscription/s")
    broker.admin("PUT", f"{TOPICS}/t/subscription/s/properties", properties)


def build_plugin(folder, source):
    folder.mkdir()
    flags = ["-shared", "-fPIC", "-I", HEADERS, "-o", folder / "filter.so", "-x", "c", "-"]
    subprocess.run(["gcc", *flags], input=source, text=True, check=True)
    return folder


@pytest.mark.parametrize("by_index", [True, False])
def test_a_filtered_batch_drains(broker, client, by_index):
    filter_by(broker, "property-match", {"filter.color": "red"})
    producer = client.create_producer(
        "t", batching_enabled=True, batching_max_publish_delay_ms=60_000
    )
    for number in range(200):
        color = "red" if number % 3 == 1 else "blue"
        producer.send_async(str(number).encode(), None, properties={"color": color})
    producer.flush()
    reds = [str(number) for number in range(1, 200, 3)]

    consumer = subscribe(client, batch_index_ack_enabled=by_index)
    messages = receive(consumer, len(reds))
    assert texts(messages) == reds
    for message in messages[:-1]:
        consumer.acknowledge(message)
    consumer.close()

    consumer = subscribe(client, batch_index_ack_enabled=by_index)
    again = drain(consumer)
    assert texts(again) == (reds[-1:] if by_index else reds)
    for message in again:
        consumer.acknowledge(message)
    eventually(lambda: broker.subscription()["msgBacklog"] == 0)


def test_an_acknowledgement_outlasts_the_filter_and_a_restart(broker, client):
    filter_by(broker, "property-match", {"filter.color": "red"})
    producer = client.create_producer(
        "t", batching_enabled=True, batching_max_publish_delay_ms=60_000
    )
    for number, color in enumerate(["blue", "red", "red"]):
        producer.send_async(str(number).encode(), None, properties={"color": color})
    producer.flush()
    consumer = subscribe(client, batch_index_ack_enabled=True)
    first, _ = receive(consumer, 2)
    broker.admin("DELETE", f"{NAMESPACE}/entryFilters")
    broker.kill()
    broker.start()
    assert texts(receive(consumer, 2)) == ["1", "2"]
    consumer.acknowledge(first)
    consumer.close()
    assert texts(drain(subscribe(client, batch_index_ack_enabled=True))) == ["2"]


def test_a_nul_does_not_end_a_property_for_a_filter_or_in_a_new_batch(broker, client):
    filter_by(broker, "property-match", {"filter.color": "red"})
    producer = client.create_producer(
        "t", batching_enabled=True, batching_max_publish_delay_ms=60_000
    )
    for color in "red\0dish", "red":
        producer.send_async(b"m", None, properties={"color": color, "a\0b": "c\0d"})
    producer.flush()
    consumer = subscribe(client)
    messages = receive(consumer, 1) + drain(consumer)
    assert [m.properties() for m in messages] == [{"color": "red", "a\0b": "c\0d"}]


@pytest.mark.native
def test_the_example_plugin(start_broker, tmp_path):
    folder = build_plugin(tmp_path / "filters", EXAMPLE.read_text())
    broker = start_broker(entryFiltersDirectory=folder)
    filter_by(broker, "max-size", {"maxSize": "5", "paused": "yes"})
    client = broker.client()
    consumer = subscribe(client)
    publish(client, ["short", "too long", "tiny"])
    eventually(lambda: broker.subscription()["filterRescheduledMsgCount"] >= 3)
    assert drain(consumer) == []

    # Without its plugin, a topic's messages wait, and are not let through unfiltered.
    broker.admin("PUT", f"{TOPICS}/t/subscription/s/properties", {"maxSize": "5", "paused": "no"})
    broker.stop()
    broker.settings["entryFiltersDirectory"] = ""
    broker.start().admin("PUT", f"{TOPICS}/t/subscription/s/properties", {"maxSize": "5"})
    eventually(lambda: broker.subscription()["filterRescheduledMsgCount"] >= 3)
    broker.stop()
    broker.settings["entryFiltersDirectory"] = folder
    broker.start()

    assert texts(receive(consumer, 2, ack=True)) == ["short", "tiny"]
    eventually(lambda: broker.subscription()["msgBacklog"] == 0)
    client.close()


@pytest.mark.native
def test_a_plugin_from_a_later_version_stops_the_start(tmp_path):
    source = EXAMPLE.read_text()
    folder = build_plugin(tmp_path / "filters", source.replace("GEMINGA_ENTRY_FILTER_VERSION", "2"))
    command = Broker(tmp_path, entryFiltersDirectory=folder).command()
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    assert "built for version 2" in result.stderr


def test_a_filter_that_is_only_warned_of_does_not_fail_the_stop(start_broker):
    broker = start_broker(entryFilterNames="missing")
    assert "missing" in broker.log.read_text()
    broker.stop()
