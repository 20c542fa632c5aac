"""Compaction, encryption, patterns, publish rates and non-persistent topics."""

import re
import subprocess
import time

import pulsar
import pytest
from harness import (
    NAMESPACE,
    TOPICS,
    drain,
    eventually,
    numbers,
    publish,
    receive,
    subscribe,
    texts,
)


def compact(broker):
    broker.admin("PUT", f"{TOPICS}/t/compaction")
    eventually(lambda: broker.admin("GET", f"{TOPICS}/t/compaction")["status"] == "SUCCESS")


@pytest.mark.parametrize("by_index", [True, False])
def test_compacted_batches_show_only_survivors_and_drain(broker, client, by_index):
    producer = client.create_producer(
        "t",
        batching_enabled=True,
        batching_max_publish_delay_ms=60_000,
        compression_type=pulsar.CompressionType.ZSTD,
    )
    for key, value in [("a", "1"), ("b", "2"), ("a", "3"), ("c", "4"), ("c", "")]:
        producer.send_async(value.encode(), None, partition_key=key)
    producer.flush()
    compact(broker)

    reader = client.create_reader("t", pulsar.MessageId.earliest, is_read_compacted=True)
    read = []
    while reader.has_message_available():
        read.append(reader.read_next(20_000))
    assert texts(read) == ["2", "3"]

    consumer = subscribe(client, is_read_compacted=True, batch_index_ack_enabled=by_index)
    assert texts(receive(consumer, 2, ack=True)) == ["2", "3"]
    eventually(lambda: broker.subscription()["msgBacklog"] == 0, 10)


def test_table_view(broker, client):
    producer = client.create_producer("t")
    for key, value in [("a", "1"), ("b", "2"), ("a", "3"), ("b", "")]:
        producer.send(value.encode(), partition_key=key)
    compact(broker)
    view = client.create_table_view("t")
    assert (len(view), view.get("a")) == (1, b"3")
    # The view ends with its client. Closing it sooner races with the client's own first read of
    # the tail, which then follows a null pointer.


def test_encrypted_messages_pass_through_and_can_be_required(broker, client, tmp_path):
    private, public = str(tmp_path / "private.pem"), str(tmp_path / "public.pem")
    subprocess.run(["openssl", "genrsa", "-traditional", "-out", private], check=True)
    subprocess.run(["openssl", "rsa", "-in", private, "-pubout", "-out", public], check=True)
    keys = pulsar.CryptoKeyReader(public, private)
    broker.admin("POST", f"{NAMESPACE}/encryptionRequired", True)

    impatient = pulsar.Client(broker.url, operation_timeout_seconds=1)
    with pytest.raises(pulsar.PulsarException):
        impatient.create_producer("t")
    impatient.close()

    producer = client.create_producer("t", encryption_key="k", crypto_key_reader=keys)
    producer.send(b"old secret", partition_key="a")
    producer.send(b"secret", partition_key="a")
    compact(broker)
    consumer = subscribe(client, crypto_key_reader=keys, is_read_compacted=True)
    assert texts(drain(consumer)) == ["secret"]
    broker.open_journal()
    producer.send(b"old secret", partition_key="b")
    for name in "geminga.journal", "geminga.mdb":
        assert b"old secret" not in (broker.data / name).read_bytes()


def test_a_pattern_takes_in_the_matching_topics(client):
    for topic in ("a1", "a2", "b1"):
        publish(client, [topic], topic)
    consumer = subscribe(client, re.compile("persistent://public/default/a.*"))
    assert sorted(texts(drain(consumer))) == ["a1", "a2"]


@pytest.mark.parametrize("kind", ["Exclusive", "Failover", "Shared", "KeyShared"])
def test_non_persistent(broker, client, kind):
    topic = "non-persistent://public/default/t"
    consumer = client.subscribe(topic, "s", consumer_type=getattr(pulsar.ConsumerType, kind))
    publish(client, numbers(20), topic)
    assert texts(receive(consumer, 20, ack=True)) == numbers(20)
    assert broker.admin("GET", "/admin/v2/non-persistent/public/default") == [topic]


def test_a_publish_rate_never_lets_sends_through_early(broker, client):
    rate = {"publishThrottlingRateInMsg": 5, "publishThrottlingRateInByte": -1}
    broker.admin("POST", f"{NAMESPACE}/publishRate", rate)
    consumer = subscribe(client)
    start = time.monotonic()
    publish(client, numbers(11))
    assert time.monotonic() - start >= 1.9
    assert texts(receive(consumer, 11)) == numbers(11)
