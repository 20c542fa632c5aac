"""Namespaces and names at their largest, and memory that is given back."""

import re
import time

import pulsar
import pytest
from harness import RELEASE, TOPICS, eventually, publish, receive, texts


def test_a_pattern_consumer_in_a_namespace_whose_list_exceeds_max_message_size(start_broker):
    broker = start_broker(maxMessageSize=100_000)
    broker.admin("PUT", f"{TOPICS}/{'n' * 3000}/partitions", 2000)
    client = broker.client()
    publish(client, ["found"], "wanted")
    consumer = client.subscribe(
        re.compile("persistent://public/default/want.*"),
        "s",
        initial_position=pulsar.InitialPosition.Earliest,
    )
    publish(client, ["found"], "wanted")
    assert texts(receive(consumer, 1)) == ["found"]
    client.close()


def test_too_many_partitions_of_a_long_name(start_broker):
    broker = start_broker()
    path = f"{TOPICS}/{'n' * 4000}/partitions"
    status, reply = broker.request("PUT", path, 100_000)
    assert (status, "at most 8330 partitions" in reply["reason"]) == (406, True)
    broker.admin("PUT", path, 2)
    assert broker.request("POST", path, 100_000)[0] == 406


@pytest.mark.native
def test_freed_memory_goes_back_under_light_traffic(start_broker):
    broker = start_broker(binary=RELEASE)
    client = broker.client()
    producer = client.create_producer("trickle")
    broker.admin("PUT", f"{TOPICS}/t/partitions", 50_000)
    full_mb = broker.resident_mb()
    broker.admin("DELETE", f"{TOPICS}/t/partitions")

    def has_shrunk():
        producer.send(b"x")
        time.sleep(0.1)
        return broker.resident_mb() < full_mb / 2

    eventually(has_shrunk)
    client.close()
