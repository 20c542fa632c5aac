import time
from datetime import timedelta

import pulsar
import pytest


@pytest.fixture
def client(geminga):
    client = pulsar.Client(geminga.service_url)
    yield client
    client.close()


def stored(client, topic):
    reader = client.create_reader(topic, pulsar.MessageId.earliest)
    texts = []
    while reader.has_message_available():
        texts.append(reader.read_next(10_000).data().decode())
    reader.close()
    return texts


@pytest.mark.geminga(init="topics: {orders: {policies: {retention: {time: 7d}}}}")
def test_an_order_is_kept_for_a_week(geminga, client, capsys):
    started = time.monotonic()
    client.create_producer("orders").send(b"order 1")

    geminga.advance(timedelta(days=6, hours=23))
    assert stored(client, "orders") == ["order 1"]
    geminga.advance(timedelta(hours=2))
    assert stored(client, "orders") == []

    with capsys.disabled():
        print(f"\nA week of retention took {time.monotonic() - started:.3f} s")


@pytest.mark.geminga(init="topics: {orders: {subscriptions: [billing]}}")
def test_a_lost_receipt_doubles_an_order_until_deduplication_is_on(geminga, client):
    producer = client.create_producer("orders")
    geminga.fault("lose_receipt", topic="orders", count=1)
    producer.send(b"order 1")
    assert stored(client, "orders") == ["order 1", "order 1"]

    geminga.call("POST", "/admin/v2/namespaces/public/default/deduplication", True)
    geminga.fault("lose_receipt", topic="orders", count=1)
    producer.send(b"order 2")
    assert stored(client, "orders") == ["order 1", "order 1", "order 2"]


@pytest.mark.geminga(init="topics: {orders: {subscriptions: [billing], messages: [order 1]}}")
def test_a_reset_brings_back_the_first_messages(geminga, client):
    geminga.call("DELETE", "/admin/v2/persistent/public/default/orders")
    geminga.reset()
    assert stored(client, "orders") == ["order 1"]
