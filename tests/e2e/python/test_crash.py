"""kill -9 under load, checked against the whole history."""

import itertools
import random
import threading
import time

import pulsar
import pytest
from harness import SHARED, drain, eventually, publish, read_all, receive, subscribe, texts

TOPICS = [f"t{number}" for number in range(4)]
KILLS = 6


def id_of(message_id):
    return message_id.ledger_id(), message_id.entry_id(), message_id.batch_index()


def payload_of(number):
    size = (20, 500, 3000, 70_000)[random.Random(number).choices(range(4), (50, 30, 19, 1))[0]]
    return f"{number} ".encode() + random.Random(number).randbytes(size)


class Writer(threading.Thread):
    """Keeps sends in flight. Its client sends the unconfirmed ones again after each crash."""

    def __init__(self, client, topic, batching):
        super().__init__()
        self.producer = client.create_producer(
            topic,
            batching_enabled=batching,
            batching_max_publish_delay_ms=1,
            send_timeout_millis=0,
        )
        self.window = threading.Semaphore(200)
        self.sent = 0
        self.receipts = {}
        self.stopping = False

    def confirm(self, number, result, message_id):
        self.receipts[number] = id_of(message_id) if result == pulsar.Result.Ok else result
        self.window.release()

    def run(self):
        while not self.stopping:
            self.window.acquire()
            self.producer.send_async(
                payload_of(self.sent), lambda *outcome, n=self.sent: self.confirm(n, *outcome)
            )
            self.sent += 1


def test_every_confirmed_message_is_there_in_order_under_its_id(broker, client):
    for topic in TOPICS:
        subscribe(client, topic, "keeper").close()
    writers = [Writer(client, topic, batching=index % 2 == 1) for index, topic in enumerate(TOPICS)]
    for writer in writers:
        writer.start()
    try:
        for _ in range(KILLS):
            goals = [(writer, len(writer.receipts) + 300) for writer in writers]
            eventually(lambda goals=goals: all(len(w.receipts) >= goal for w, goal in goals))
            broker.kill()
            broker.start()
    finally:
        for writer in writers:
            writer.stopping = True
            writer.window.release()
            writer.join()
    eventually(lambda: all(len(writer.receipts) == writer.sent for writer in writers))
    broker.kill()
    broker.start()

    for topic, writer in zip(TOPICS, writers, strict=True):
        stored = [
            (id_of(message.message_id()), message.data()) for message in read_all(client, topic)
        ]
        assert all(a < b for (a, _), (b, _) in itertools.pairwise(stored))
        by_id = dict(stored)
        for number, message_id in writer.receipts.items():
            assert by_id[message_id] == payload_of(number)
        # A send that lost its receipt is stored twice, but never ahead of an earlier one.
        first_copies = dict.fromkeys(int(data.split(b" ", 1)[0]) for _, data in stored)
        assert list(first_copies) == list(range(writer.sent))


def test_acks_older_than_a_second_keep_their_holes(broker):
    client = broker.client()
    publish(client, [str(number) for number in range(100)])
    consumer = subscribe(client, consumer_type=SHARED)
    for number, message in enumerate(receive(consumer, 100)):
        if number % 3:
            consumer.acknowledge(message)
    eventually(lambda: broker.subscription()["msgBacklog"] == 34)
    time.sleep(1)
    broker.kill()
    broker.start()

    returned = receive(consumer, 34) + drain(consumer)
    assert texts(returned) == [str(number) for number in range(0, 100, 3)]
    client.close()


@pytest.mark.parametrize("deduplication", ["true", "false"])
def test_chunked_messages_outlast_kills(start_broker, deduplication):
    broker = start_broker(maxMessageSize=20_000, brokerDeduplicationEnabled=deduplication)
    client = broker.client()
    subscribe(client).close()
    producer = client.create_producer(
        "t", chunking_enabled=True, send_timeout_millis=0, block_if_queue_full=True
    )
    sent = [f"{number:09}" * 10_000 for number in range(800)]
    thread = threading.Thread(target=lambda: [producer.send(text.encode()) for text in sent])
    thread.start()
    for _ in range(KILLS):
        time.sleep(0.3)
        broker.kill()
        broker.start()
    thread.join()
    consumer = subscribe(client)
    received = texts(receive(consumer, len(sent), ack=True))
    for message in drain(consumer):
        received.append(message.data().decode())
        consumer.acknowledge(message)
    assert (received if deduplication == "true" else sorted(set(received))) == sent
    eventually(lambda: broker.subscription()["msgBacklog"] == 0)
    client.close()
