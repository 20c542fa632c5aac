"""Deduplication, delay, access modes, chunks and termination, through the official client."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pulsar
import pytest
from harness import (
    NAMESPACE,
    SHARED,
    TOPICS,
    drain,
    eventually,
    numbers,
    publish_async,
    read_all,
    receive,
    subscribe,
    texts,
)

MODES = pulsar.ProducerAccessMode


def test_deduplication_keeps_every_batch_of_a_producer_that_batches_by_key(broker, client):
    broker.admin("POST", f"{NAMESPACE}/deduplication", True)
    producer = client.create_producer(
        "t",
        batching_enabled=True,
        batching_type=pulsar.BatchingType.KeyBased,
        batching_max_publish_delay_ms=60_000,
    )
    for start in range(0, 30, 10):
        for number, key in zip(numbers(10, start), "abcbaabdba", strict=True):
            publish_async(producer, [number], partition_key=key)
        producer.flush()
    assert sorted(texts(read_all(client)), key=int) == numbers(30)


def test_a_repeated_sequence_id_is_stored_once(broker, client):
    broker.admin("PUT", f"{TOPICS}/t")
    broker.admin("POST", f"{TOPICS}/t/deduplicationEnabled", True)
    producer = client.create_producer("t", producer_name="p", send_timeout_millis=0)
    for sequence_id in (1, 1, 2):
        producer.send(str(sequence_id).encode(), sequence_id=sequence_id)
    producer.close()
    assert texts(read_all(client)) == ["1", "2"]
    assert client.create_producer("t", producer_name="p").last_sequence_id() == 2


@pytest.mark.parametrize("batching", [False, True])
def test_with_deduplication_kill_nine_doubles_nothing(broker, client, batching):
    broker.admin("POST", f"{NAMESPACE}/deduplication", True)
    producer = client.create_producer(
        "t",
        send_timeout_millis=0,
        max_pending_messages=20_000,
        batching_enabled=batching,
        batching_max_messages=7,
    )
    for start in range(0, 12_000, 3000):
        results = publish_async(producer, numbers(3000, start))
        broker.kill()
        broker.start()
        eventually(lambda results=results: len(results) == 3000)
    assert texts(read_all(client)) == numbers(12_000)


def test_messages_due_together_come_in_order_and_not_early(client):
    consumer = subscribe(client, consumer_type=SHARED)
    producer = client.create_producer("t")
    due_ms = int(time.time() * 1000) + 1500
    for number in numbers(20):
        producer.send(number.encode(), deliver_at=due_ms)
    producer.send(b"never", deliver_after=timedelta(days=1))
    first = consumer.receive(20_000)
    assert time.time() * 1000 >= due_ms
    assert texts([first, *receive(consumer, 19), *drain(consumer)]) == numbers(20)


def test_exclusive_producers_wait_and_are_fenced(broker, client):
    first = client.create_producer("t", access_mode=MODES.Exclusive)
    with pytest.raises(pulsar.PulsarException, match="Fenced"):
        client.create_producer("t", access_mode=MODES.Exclusive)
    with ThreadPoolExecutor() as pool:
        second = pool.submit(client.create_producer, "t", access_mode=MODES.WaitForExclusive)
        eventually(lambda: broker.admin("GET", f"{TOPICS}/t/stats")["waitingPublishers"] == 1)
        first.close()
        second.result().send(b"second")

    third = client.create_producer("t", access_mode=MODES.ExclusiveWithFencing)
    with pytest.raises(pulsar.PulsarException, match="Fenced"):
        second.result().send(b"fenced")
    third.send(b"third")
    assert texts(read_all(client)) == ["second", "third"]


def test_chunked_messages_arrive_whole_on_a_shared_subscription(broker, client):
    consumers = [subscribe(client, consumer_type=SHARED) for _ in range(2)]
    producer = client.create_producer("t", chunking_enabled=True)
    sent = [bytes([number]) * 11_000_000 for number in range(2)]
    for payload in sent:
        producer.send(payload)
    assert sorted(receive(consumer, 1, ack=True)[0].data() for consumer in consumers) == sent
    eventually(lambda: broker.subscription()["msgBacklog"] == 0)


def test_a_terminated_topic_refuses_producers_and_keeps_its_consumers(broker, client):
    consumer = subscribe(client)
    client.create_producer("t").send(b"last")
    broker.admin("POST", f"{TOPICS}/t/terminate")
    with pytest.raises(pulsar.TopicTerminated):
        client.create_producer("t")
    assert texts(receive(consumer, 1, ack=True) + drain(consumer)) == ["last"]
    assert consumer.is_connected()


def test_a_send_over_the_topics_limit_fails_alone(broker, client):
    broker.admin("PUT", f"{TOPICS}/t")
    broker.admin("POST", f"{TOPICS}/t/maxMessageSize", 1000)
    results = publish_async(client.create_producer("t"), ["a", "x" * 2000, "b"])
    eventually(lambda: len(results) == 3)
    assert [result == pulsar.Result.Ok for result in results] == [True, False, True]
    assert texts(read_all(client)) == ["a", "b"]
