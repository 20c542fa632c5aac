import re
import time

import pulsar
import pytest
from harness import (
    SHARED,
    TOPICS,
    drain,
    eventually,
    numbers,
    publish,
    publish_async,
    read_all,
    receive,
    subscribe,
    texts,
)


def test_a_message_arrives_with_all_that_was_put_on_it(client):
    consumer = subscribe(client)
    sent_id = client.create_producer("t").send(
        b"\0\xff", properties={"ü": "€"}, partition_key="k", event_timestamp=1234
    )
    message = consumer.receive(20_000)
    assert (message.data(), message.properties()) == (b"\0\xff", {"ü": "€"})
    assert (message.partition_key(), message.event_timestamp()) == ("k", 1234)
    assert message.message_id().serialize() == sent_id.serialize()


@pytest.mark.parametrize("codec", ["NONE", "LZ4", "ZLib", "ZSTD", "SNAPPY"])
def test_compressed_batches_arrive_in_order(broker, client, codec):
    producer = client.create_producer(
        "t",
        compression_type=getattr(pulsar.CompressionType, codec),
        batching_enabled=True,
        batching_max_messages=50,
    )
    results = publish_async(producer, numbers(500))
    assert texts(receive(subscribe(client), 500, ack=True)) == numbers(500)
    eventually(lambda: results == [pulsar.Result.Ok] * 500)
    eventually(lambda: broker.subscription()["msgBacklog"] == 0)
    assert broker.admin("GET", f"{TOPICS}/t/internalStats")["numberOfEntries"] < 500


def test_the_largest_message_passes_and_a_larger_one_is_refused(client):
    producer = client.create_producer("t")
    largest = bytes(range(256)) * (5 * 4096 - 1)
    producer.send(largest)
    with pytest.raises(pulsar.MessageTooBig):
        producer.send(largest * 2)
    assert subscribe(client).receive(20_000).data() == largest


def test_a_partitioned_topic_keeps_each_key_in_order(broker, client):
    broker.admin("PUT", f"{TOPICS}/t/partitions", 3)
    consumer = subscribe(client)
    producer = client.create_producer("t")
    for number in range(60):
        producer.send(str(number).encode(), partition_key=f"key{number % 10}")
    messages = receive(consumer, 60)
    assert len({message.topic_name() for message in messages}) == 3
    for key in range(10):
        of_key = [message for message in messages if message.partition_key() == f"key{key}"]
        assert texts(of_key) == numbers(60)[key::10]


def test_lookup_works_over_http_too(broker):
    client = broker.client(broker.web_url)
    publish(client, ["a"])
    assert texts(receive(subscribe(client), 1)) == ["a"]
    client.close()


def test_a_pattern_finds_the_topics_that_exist(client):
    for topic in ("in-1", "in-2", "out"):
        publish(client, [topic], topic)
    consumer = subscribe(client, re.compile("persistent://public/default/in-.*"))
    assert sorted(texts(receive(consumer, 2) + drain(consumer))) == ["in-1", "in-2"]


def test_a_second_exclusive_consumer_is_busy(client):
    first = subscribe(client)
    with pytest.raises(pulsar.ConsumerBusy):
        subscribe(client)
    first.unsubscribe()
    subscribe(client, consumer_type=SHARED)


def test_failover_goes_on_where_the_active_consumer_stopped(client):
    options = {"consumer_type": pulsar.ConsumerType.Failover}
    active, standby = (subscribe(client, consumer_name=name, **options) for name in "az")
    publish(client, numbers(6))
    active.acknowledge_cumulative(receive(active, 3)[-1])
    active.close()
    assert texts(receive(standby, 3)) == numbers(3, start=3)


def test_a_negative_ack_brings_the_message_back_with_a_count(client):
    consumer = subscribe(client, consumer_type=SHARED, negative_ack_redelivery_delay_ms=100)
    publish(client, ["a"])
    for count in range(3):
        message = consumer.receive(20_000)
        assert message.redelivery_count() == count
        consumer.negative_acknowledge(message)


def test_only_the_nacked_members_of_a_batch_return(broker, client):
    consumer = subscribe(
        client,
        consumer_type=SHARED,
        batch_index_ack_enabled=True,
        negative_ack_redelivery_delay_ms=1000,
    )
    producer = client.create_producer(
        "t", batching_enabled=True, batching_max_messages=10, batching_max_publish_delay_ms=10_000
    )
    publish_async(producer, numbers(10))
    for number, message in enumerate(receive(consumer, 10)):
        (consumer.negative_acknowledge if number % 2 else consumer.acknowledge)(message)

    assert texts(receive(consumer, 5, ack=True) + drain(consumer)) == numbers(10)[1::2]
    eventually(lambda: broker.subscription()["msgBacklog"] == 0)
    assert broker.subscription()["unackedMessages"] == 0


def test_a_key_shared_successor_gets_the_unacked_first(client):
    options = {"consumer_type": pulsar.ConsumerType.KeyShared}
    producer = client.create_producer("t")
    first = subscribe(client, **options)
    publish_async(producer, numbers(10), partition_key="key-shared-2")
    receive(first, 10)
    second = subscribe(client, **options)
    publish_async(producer, numbers(10, start=10), partition_key="key-shared-2")
    assert drain(second) == []
    first.close()
    assert texts(receive(second, 20)) == numbers(20)


def test_a_consumer_seeks_back_over_what_it_consumed(client):
    consumer = subscribe(client, start_message_id_inclusive=True)
    ids = publish(client, numbers(3))
    time.sleep(0.01)
    publish(client, numbers(2, start=3))
    messages = receive(consumer, 5, ack=True)

    consumer.seek(ids[1])
    assert texts(receive(consumer, 4)) == numbers(4, start=1)
    consumer.seek(messages[3].publish_timestamp())
    assert texts(receive(consumer, 2)) == ["3", "4"]
    assert consumer.get_last_message_id().entry_id() == 4


def test_a_reader_starts_after_its_id_or_at_it(client):
    ids = publish(client, numbers(3))
    assert texts(read_all(client)) == numbers(3)
    assert client.create_reader("t", ids[1]).read_next(20_000).data() == b"2"
    inclusive = client.create_reader("t", ids[1], start_message_id_inclusive=True)
    assert inclusive.read_next(20_000).data() == b"1"
    assert not client.create_reader("t", pulsar.MessageId.latest).has_message_available()


def test_a_reader_past_the_end_has_nothing_until_something_comes(client):
    publish(client, numbers(5))
    reader = client.create_reader("t", pulsar.MessageId.earliest)
    reader.seek(int(time.time() * 1000) + 60_000)
    assert not reader.has_message_available()
    publish(client, ["new"])
    assert reader.read_next(20_000).data() == b"new"


def test_clients_ride_through_unloads_without_loss(broker, client):
    consumer = subscribe(client)
    reader = client.create_reader("t", pulsar.MessageId.earliest)
    producer = client.create_producer("t")
    for number in numbers(3):
        producer.send(number.encode())
        assert reader.read_next(20_000).data().decode() == number
        broker.admin("PUT", f"{TOPICS}/t/unload")
    # Until it has connected again, the client hands out what it will be sent once more.
    eventually(lambda: broker.subscription()["consumers"])
    assert texts(receive(consumer, 3)) == numbers(3)


def test_a_bad_name_or_namespace_fails_at_once(client):
    with pytest.raises(pulsar.TopicNotFound):
        client.create_producer("public/missing/t")
    with pytest.raises(pulsar.NotAllowedError):
        client.create_producer("t-partition-3")
