"""The WebSocket API, with the official client at the other end of each topic."""

import base64
import json
import subprocess
import time
from contextlib import suppress

import pulsar
import pytest
from certificates import context_of, make_certificates, tls_settings
from harness import (
    BINARY,
    NAMESPACE,
    TOPICS,
    eventually,
    numbers,
    publish,
    publish_async,
    read_all,
    receive,
    subscribe,
    texts,
)
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect


def b64(data):
    return base64.b64encode(data if isinstance(data, bytes) else data.encode()).decode()


class Socket:
    def __init__(self, broker, kind, name, query="", domain="persistent", **options):
        url = f"ws{broker.web_url[4:]}/ws/v2/{kind}/{domain}/public/default/{name}?{query}"
        self.socket = connect(url, max_size=None, max_queue=None, proxy=None, **options).__enter__()

    def say(self, **fields):
        self.socket.send(json.dumps(fields))

    def next(self, seconds=20):
        return json.loads(self.socket.recv(seconds))

    def publish(self, text, **fields):
        self.say(payload=b64(text), **fields)
        return self.next()

    def take(self, count, ack=True):
        messages = []
        for _ in range(count):
            messages.append(self.next())
            if ack:
                self.say(messageId=messages[-1]["messageId"])
        return messages

    def is_quiet(self):
        try:
            return not self.next(0.4)
        except TimeoutError:
            return True

    def closing(self):
        with pytest.raises(ConnectionClosed) as closed:
            self.next()
        return closed.value.rcvd.code, closed.value.rcvd.reason

    def close(self):
        self.socket.close()


def bodies(messages):
    return [base64.b64decode(message["payload"]).decode() for message in messages]


def refusal(*arguments, **options):
    with pytest.raises(InvalidStatus) as refused:
        Socket(*arguments, **options)
    return refused.value.response.status_code, json.loads(refused.value.response.body)["reason"]


def publish_batch(client, words, topic="t"):
    producer = client.create_producer(
        topic,
        batching_enabled=True,
        batching_max_publish_delay_ms=60_000,
        compression_type=pulsar.CompressionType.LZ4,
    )
    publish_async(producer, words)
    producer.flush()


def await_backlog(broker, entries, topic="t"):
    eventually(lambda: broker.subscription(topic)["msgBacklog"] == entries)


EARLIEST = "subscriptionInitialPosition=Earliest"


@pytest.mark.parametrize("compression", ["NONE", "LZ4", "ZLIB", "ZSTD", "SNAPPY"])
def test_a_published_message_has_all_its_fields(broker, client, compression):
    consumer = subscribe(client)
    producer = Socket(broker, "producer", "t", f"producerName=p&compressionType={compression}")
    fields = {"key": "k", "properties": {"a": "é"}, "eventTime": "2026-03-01T13:00:00.250+01:00"}
    answer = producer.publish(b"\x00\xff" * 50, context="c1", **fields)
    assert (answer["result"], answer["context"]) == ("ok", "c1")

    [message] = receive(consumer, 1)
    assert message.data() == b"\x00\xff" * 50
    assert (message.partition_key(), message.properties()) == ("k", {"a": "é"})
    assert (message.event_timestamp(), message.producer_name()) == (1772366400250, "p")
    sent = pulsar.MessageId.deserialize(base64.b64decode(answer["messageId"]))
    assert str(sent) == str(message.message_id())


def test_a_bad_message_is_refused_alone(broker):
    broker.admin("PUT", f"{TOPICS}/t")
    broker.admin("POST", f"{TOPICS}/t/maxMessageSize", 1000)
    producer = Socket(broker, "producer", "t")
    for text in ("{", "[]", ""):
        producer.socket.send(text)
        assert producer.next()["result"] == "send-error:3"
    for fields in ({}, {"payload": "a b"}, {"payload": "QQ=", "key": "k"}):
        producer.say(context="c", **fields)
        answer = producer.next()
        assert (answer["result"], answer["context"]) == ("send-error:7", "c")
    assert "eventTime" in producer.publish("a", eventTime="2026-02-30T00:00:00Z")["errorMsg"]
    assert "properties" in producer.publish("a", properties={"n": []})["errorMsg"]
    assert producer.publish("a" * 2000)["result"] == "send-error:8"
    assert producer.publish("fine")["result"] == "ok"

    producer.say(payload="A" * 2**20)
    assert producer.closing()[0] == 1009


def test_fragments_make_one_text_within_one_limit(start_broker):
    producer = Socket(start_broker(webSocketMaxTextFrameSize=30), "producer", "t")

    def fragments():
        yield '{"payload":'
        producer.socket.ping("a ping is no part of the text, and not held to its limit")
        yield ""
        yield '"YQ=="}'

    producer.socket.send(fragments())
    assert producer.next()["result"] == "ok"
    with suppress(ConnectionClosed):
        producer.socket.send([" " * 16, " " * 15])
    assert producer.closing()[0] == 1009


def test_a_refusal_has_pulsars_status(broker):
    held = Socket(broker, "producer", "t", "producerName=p"), Socket(broker, "consumer", "t/s")
    assert refusal(broker, "producer", "t", "producerName=p")[0] == 409
    assert refusal(broker, "consumer", "t/s")[0] == 409
    for kind, name, query in [
        ("producer", "t", "compressionType=GZIP"),
        ("producer", "t", "sendTimeoutMillis=-1"),
        ("producer", "t", "encryptionKeys=name"),
        ("producer", "t", "producerName=pulsar.repl.east"),
        ("consumer", "t/x", "subscriptionType=Round"),
        ("consumer", "t/x", "deadLetterTopic=other"),
        ("consumer", "t/x", "maxRedeliverCount=1&deadLetterTopic=t"),
        ("reader", "t", "messageId=nonsense"),
    ]:
        assert refusal(broker, kind, name, query)[0] == 400, query
    assert broker.request("GET", "/ws/v2/reader/persistent/public/default/t")[0] == 400
    assert broker.admin("GET", f"{TOPICS}/t/subscriptions") == ["s"]
    broker.admin("POST", f"{TOPICS}/t/terminate")
    assert refusal(broker, "producer", "t")[0] == 503
    assert held[0].publish("late")["result"] == "send-error:8"
    assert refusal(broker, "reader", "t", origin="https://evil.example")[0] == 403


@pytest.mark.parametrize(
    ("scheme", "hash_of_hello"), [("JavaStringHash", 99162322), ("Murmur3_32Hash", 0x248BFA47)]
)
def test_keys_choose_partitions_and_the_rest_take_turns(broker, scheme, hash_of_hello):
    broker.admin("PUT", f"{TOPICS}/t/partitions", 5)
    query = f"hashingScheme={scheme}&messageRoutingMode=RoundRobinPartition"
    producer = Socket(broker, "producer", "t", query)

    def partition(**fields):
        sent = base64.b64decode(producer.publish("m", **fields)["messageId"])
        return pulsar.MessageId.deserialize(sent).partition()

    assert {partition(key="hello") for _ in range(3)} == {hash_of_hello % 5}
    assert sorted(partition() for _ in range(5)) == [0, 1, 2, 3, 4]


def test_a_producer_outlasts_an_unload_and_numbers_on_under_deduplication(broker, client):
    broker.admin("POST", f"{NAMESPACE}/deduplication", True)
    for start in (0, 100):
        producer = Socket(broker, "producer", "t", "producerName=p")
        for number in range(start, start + 100):
            producer.say(payload=b64(str(number)), context=str(number))
            if number % 40 == 0:
                broker.admin("PUT", f"{TOPICS}/t/unload")
        answers = producer.take(100, ack=False)
        assert [answer["context"] for answer in answers] == numbers(100, start)
        producer.close()
    assert texts(read_all(client)) == numbers(200)


def test_a_send_waits_for_room_and_is_not_stored_after_its_timeout(broker, client):
    broker.admin("PUT", f"{TOPICS}/t/subscription/s")
    quota = {"limitSize": 1000, "policy": "producer_request_hold"}
    broker.admin("POST", f"{NAMESPACE}/backlogQuota", quota)
    hasty = Socket(broker, "producer", "t", "sendTimeoutMillis=200")
    patient = Socket(broker, "producer", "t")
    assert hasty.publish("a" * 2000)["result"] == "ok"
    patient.say(payload=b64("waited"))
    assert "200 ms" in hasty.publish("timed out")["errorMsg"]
    assert patient.is_quiet()
    broker.admin("POST", f"{TOPICS}/t/subscription/s/skip_all")
    assert patient.next()["result"] == "ok"
    assert texts(read_all(client)) == ["a" * 2000, "waited"]


def test_a_batch_comes_apart_within_the_window_and_acknowledged_members_stay_so(broker, client):
    publish_batch(client, numbers(5))
    consumer = Socket(broker, "consumer", "t/s", f"{EARLIEST}&receiverQueueSize=2")
    first = consumer.take(2, ack=False)
    assert bodies(first) == ["0", "1"]
    assert consumer.is_quiet()
    consumer.say(messageId=first[1]["messageId"])
    assert bodies(consumer.take(1, ack=False)) == ["2"]
    consumer.close()

    consumer = Socket(broker, "consumer", "t/s")
    assert bodies(consumer.take(4)) == ["0", "2", "3", "4"]
    await_backlog(broker, 0)


def test_pull_mode_gives_what_is_asked_and_leaves_the_rest_to_others(broker, client):
    query = "subscriptionType=Shared&pullMode=true"
    pulling = Socket(broker, "consumer", "t/s", query)
    publish(client, numbers(5))
    assert pulling.is_quiet()
    pulling.say(type="permit", permitMessages=2)
    assert bodies(pulling.take(2)) == ["0", "1"]
    assert pulling.is_quiet()
    other = Socket(broker, "consumer", "t/s", "subscriptionType=Shared")
    assert bodies(other.take(3)) == ["2", "3", "4"]
    pulling.say(type="permit")
    assert pulling.closing()[0] == 1007


@pytest.mark.parametrize("kind", ["Exclusive", "Failover", "Shared", "Key_Shared"])
@pytest.mark.parametrize("timing", ["negativeAckRedeliveryDelay=50", "ackTimeoutMillis=500"])
def test_a_message_comes_again_after_a_nack_or_a_timeout(broker, client, kind, timing):
    publish_batch(client, ["kept", "again"])
    consumer = Socket(broker, "consumer", "t/s", f"{EARLIEST}&subscriptionType={kind}&{timing}")
    consumer.take(1)
    [message] = consumer.take(1, ack=False)
    if timing.startswith("negative"):
        consumer.say(type="negativeAcknowledge", messageId=message["messageId"])
    [again] = consumer.take(1)
    assert (again["messageId"], bodies([again])) == (message["messageId"], ["again"])
    assert again["redeliveryCount"] == ("Shared" in kind)
    await_backlog(broker, 0)


def test_each_member_of_a_batch_has_its_own_time(broker, client):
    publish_batch(client, numbers(3))
    query = f"{EARLIEST}&subscriptionType=Shared&pullMode=true&ackTimeoutMillis=1000"
    consumer = Socket(broker, "consumer", "t/s", query)
    consumer.say(type="permit", permitMessages=2)
    acked, nacked = consumer.take(2, ack=False)
    consumer.say(messageId=acked["messageId"])
    consumer.say(type="negativeAcknowledge", messageId=nacked["messageId"])
    time.sleep(1.3)
    consumer.say(type="permit", permitMessages=1)
    [last] = consumer.take(1)
    assert (bodies([last]), last["redeliveryCount"]) == (["2"], 0)


def test_a_message_that_keeps_failing_goes_to_the_dead_letter_topic(broker, client):
    dead = subscribe(client, "t-s-DLQ")
    query = "subscriptionType=Shared&negativeAckRedeliveryDelay=0&maxRedeliverCount=2"
    consumer = Socket(broker, "consumer", "t/s", query)
    client.create_producer("t").send(b"poison", {"a": "b"}, partition_key="k")
    for count in range(3):
        [message] = consumer.take(1, ack=False)
        assert message["redeliveryCount"] == count
        consumer.say(type="negativeAcknowledge", messageId=message["messageId"])
    [letter] = receive(dead, 1)
    assert (letter.data(), letter.partition_key(), letter.properties()["a"]) == (
        b"poison",
        "k",
        "b",
    )
    assert letter.properties()["REAL_TOPIC"] == "persistent://public/default/t"
    await_backlog(broker, 0)
    assert consumer.is_quiet()


def test_a_dead_letter_without_a_value_still_has_none(broker):
    broker.admin("POST", "/geminga/v1/setup", {"topics": {"t": {"messages": [{"value": None}]}}})
    broker.admin("PUT", f"{TOPICS}/dead/subscription/s")
    query = "subscriptionType=Shared&subscriptionInitialPosition=Earliest&maxRedeliverCount=1"
    query += "&negativeAckRedeliveryDelay=0&deadLetterTopic=dead"
    consumer = Socket(broker, "consumer", "t/s", query)
    for _ in range(2):
        consumer.say(type="negativeAcknowledge", messageId=consumer.next()["messageId"])
    await_backlog(broker, 0)
    page = broker.admin("GET", "/geminga/v1/topics/persistent/public/default/dead/messages")
    assert [letter.get("nullValue") for letter in page["messages"]] == [True]


@pytest.mark.parametrize("batching", [False, True])
def test_a_nul_survives_the_socket_and_the_dead_letter_topic(broker, client, batching):
    dead = subscribe(client, "t-s-DLQ")
    query = "subscriptionType=Shared&negativeAckRedeliveryDelay=0&maxRedeliverCount=1"
    consumer = Socket(broker, "consumer", "t/s", query)
    properties = {"a\0b": "c\0d", "a": ""}
    producer = client.create_producer("t", batching_enabled=batching)
    producer.send(b"poison", properties, partition_key="k\0l")
    peek = [
        BINARY,
        "admin",
        "--admin-url",
        broker.web_url,
        "topics",
        "peek-messages",
        "t",
        "-s",
        "s",
    ]
    assert "c\u2400d" in subprocess.check_output(peek, text=True)
    for _ in range(2):
        message = consumer.next()
        assert (message["properties"], message["key"]) == (properties, "k\0l")
        consumer.say(type="negativeAcknowledge", messageId=message["messageId"])
    [letter] = receive(dead, 1)
    assert (letter.properties()["a\0b"], letter.partition_key()) == ("c\0d", "k\0l")


def test_chunks_arrive_as_one_message(start_broker):
    broker = start_broker(maxMessageSize=20_000)
    client = broker.client()
    consumer = Socket(broker, "consumer", "t/s", "receiverQueueSize=1&subscriptionType=Shared")
    long = "".join(numbers(50_000))
    producer = client.create_producer(
        "t", chunking_enabled=True, compression_type=pulsar.CompressionType.ZSTD
    )
    for text in (long, "short", long):
        producer.send(text.encode())
    assert broker.subscription()["msgBacklog"] > 3
    assert bodies(consumer.take(3)) == [long, "short", long]
    await_backlog(broker, 0)
    client.close()


def test_a_late_acknowledgement_strands_no_chunk(start_broker):
    broker = start_broker(maxMessageSize=20_000)
    client = broker.client()
    query = "subscriptionType=Shared&pullMode=true"
    first = Socket(broker, "consumer", "t/s", query)
    client.create_producer("t", chunking_enabled=True).send(b"x" * 50_000)
    first.say(type="permit", permitMessages=1)
    [message] = first.take(1, ack=False)
    first.close()
    second = Socket(broker, "consumer", "t/s", query)
    second.say(messageId=message["messageId"])
    second.say(type="permit", permitMessages=1)
    assert bodies(second.take(1)) == bodies([message])
    await_backlog(broker, 0)
    client.close()


def test_chunks_whose_first_is_gone_leave_the_backlog(start_broker):
    broker = start_broker(maxMessageSize=20_000)
    client = broker.client()
    broker.admin("PUT", f"{TOPICS}/t/subscription/s")
    producer = client.create_producer("t", chunking_enabled=True)
    producer.send(b"x" * 50_000)
    producer.send(b"whole")
    broker.admin("POST", f"{TOPICS}/t/subscription/s/skip/1")
    assert bodies(Socket(broker, "consumer", "t/s").take(1)) == ["whole"]
    await_backlog(broker, 0)
    client.close()


def test_a_standby_takes_over_from_a_client_that_vanishes(broker, client):
    active = Socket(broker, "consumer", "t/s", "subscriptionType=Failover&consumerName=a")
    standby = Socket(broker, "consumer", "t/s", "subscriptionType=Failover&consumerName=z")
    publish(client, numbers(3))
    active.take(1)
    active.take(2, ack=False)
    await_backlog(broker, 2)
    active.socket.close_socket()
    assert bodies(standby.take(2)) == ["1", "2"]
    await_backlog(broker, 0)


@pytest.mark.parametrize(
    ("kind", "path", "query"),
    [
        ("reader", "t", ""),
        ("consumer", "t/s", "subscriptionMode=NonDurable"),
    ],
)
def test_a_socket_without_a_durable_cursor_misses_nothing_in_an_unload(broker, kind, path, query):
    broker.admin("PUT", f"{TOPICS}/t/subscription/keeper")
    producer = Socket(broker, "producer", "t")
    producer.publish("before")
    socket = Socket(broker, kind, path, query)
    for text in numbers(3):
        broker.admin("PUT", f"{TOPICS}/t/unload")
        body = {"messages": [{"payload": text}], "valueSchema": {"type": "BYTES"}}
        broker.admin("POST", "/topics/persistent/public/default/t", body)
        assert bodies(socket.take(1)) == [text]
        socket.say(type="isEndOfTopic")
        assert socket.next() == {"endOfTopic": False}


def test_a_non_durable_consumer_goes_on_from_its_acknowledgements(broker, client):
    broker.admin("PUT", f"{TOPICS}/t/subscription/keeper")
    publish(client, numbers(3))
    consumer = Socket(broker, "consumer", "t/s", f"{EARLIEST}&subscriptionMode=NonDurable")
    consumer.take(2)
    consumer.take(1, ack=False)
    await_backlog(broker, 1)
    broker.admin("PUT", f"{TOPICS}/t/unload")
    assert bodies(consumer.take(1)) == ["2"]


def test_a_consumer_takes_partitions_in_turn_and_finds_new_ones(broker, client):
    broker.admin("PUT", f"{TOPICS}/t/partitions", 2)
    # Messages that a consumer awaits stay in memory, so neither partition waits for the disk.
    consumer = Socket(broker, "consumer", "t/s", f"{EARLIEST}&receiverQueueSize=1")
    for partition in "01":
        publish(client, [partition] * 20, f"t-partition-{partition}")
    seen = bodies(consumer.take(40))
    assert seen[:20].count("0") == 10
    broker.admin("POST", f"{TOPICS}/t/partitions", 3)
    publish(client, ["new"], "t-partition-2")
    assert bodies(consumer.take(1)) == ["new"]
    for partition in "012":
        await_backlog(broker, 0, f"t-partition-{partition}")


def test_a_consumer_follows_a_reset_and_is_closed_with_its_topic(broker, client):
    consumer = Socket(broker, "consumer", "t/s", "receiverQueueSize=2")
    publish(client, numbers(3))
    consumer.take(1)
    consumer.take(2, ack=False)
    await_backlog(broker, 2)
    broker.admin("POST", f"{TOPICS}/t/subscription/s/resetcursor/0")
    assert bodies(consumer.take(3)) == numbers(3)
    await_backlog(broker, 0)
    broker.admin("DELETE", f"{TOPICS}/t?force=true")
    assert consumer.closing()[0] == 1011


def test_the_end_of_a_topic_and_unsubscribing(broker, client):
    consumer = Socket(broker, "consumer", "t/s")
    publish(client, ["last"])
    [message] = consumer.take(1, ack=False)
    broker.admin("POST", f"{TOPICS}/t/terminate")
    for end in (False, True):
        consumer.say(type="isEndOfTopic")
        assert consumer.next() == {"endOfTopic": end}
        consumer.say(messageId=message["messageId"])
    consumer.say(type="unsubscribe")
    assert consumer.closing() == (1000, "Unsubscribed")
    assert broker.admin("GET", f"{TOPICS}/t/subscriptions") == []


def test_a_reader_starts_behind_the_message_that_it_names(broker, client):
    publish_batch(client, numbers(3))
    publish(client, numbers(3, 3))
    reader = Socket(broker, "reader", "t", "messageId=earliest&receiverQueueSize=2")
    messages = reader.take(2, ack=False)
    assert reader.is_quiet()
    broker.admin("PUT", f"{TOPICS}/t/unload")
    reader.say(messageId=messages[0]["messageId"])
    messages += reader.take(4)
    assert bodies(messages) == numbers(6)
    reader.close()
    for place in (1, 2, 4):
        reader = Socket(broker, "reader", "t", f"messageId={messages[place]['messageId']}")
        assert bodies(reader.take(1)) == [str(place + 1)]
        reader.close()
    latest = Socket(broker, "reader", "t")
    publish(client, ["new"])
    assert bodies(latest.take(1)) == ["new"]
    latest.close()
    eventually(lambda: broker.admin("GET", f"{TOPICS}/t/subscriptions") == [])


def test_a_non_persistent_topic(broker):
    consumer = Socket(broker, "consumer", "t/s", "receiverQueueSize=2", "non-persistent")
    producer = Socket(broker, "producer", "t", "", "non-persistent")
    for text in numbers(5):
        assert producer.publish(text)["result"] == "ok"
        assert bodies(consumer.take(1)) == [text]


@pytest.mark.parametrize(("kind", "path"), [("reader", "t"), ("consumer", "t/s")])
def test_a_non_persistent_topic_is_heard_again_after_an_unload(broker, kind, path):
    topic = "/admin/v2/non-persistent/public/default/t"
    socket = Socket(broker, kind, path, domain="non-persistent")
    producer = Socket(broker, "producer", "t", domain="non-persistent")
    for text in numbers(2):
        eventually(lambda: broker.admin("GET", f"{topic}/subscriptions"))
        producer.publish(text)
        assert bodies(socket.take(1)) == [text]
        broker.admin("PUT", f"{topic}/unload")


def test_a_filter_thins_a_batch(broker, client):
    broker.admin("POST", f"{NAMESPACE}/entryFilters", {"entryFilterNames": "property-match"})
    broker.admin("PUT", f"{TOPICS}/t/subscription/s")
    broker.admin("PUT", f"{TOPICS}/t/subscription/s/properties", {"filter.odd": "1"})
    producer = client.create_producer(
        "t", batching_enabled=True, batching_max_publish_delay_ms=60_000
    )
    for number in range(6):
        producer.send_async(b"%d" % number, None, properties={"odd": str(number % 2)})
    producer.flush()
    consumer = Socket(broker, "consumer", "t/s", "receiverQueueSize=1")
    assert bodies(consumer.take(3)) == ["1", "3", "5"]
    await_backlog(broker, 0)


def test_tls_carries_it_under_the_same_guard(start_broker, tmp_path):
    certs = make_certificates(tmp_path)
    broker = start_broker(**tls_settings(certs))
    broker.web_url = broker.web_url_tls
    options = {"ssl": context_of(certs), "origin": broker.web_url}
    consumer = Socket(broker, "consumer", "t/s", **options)
    long = "x" * 500_000
    assert Socket(broker, "producer", "t", **options).publish(long)["result"] == "ok"
    assert bodies(consumer.take(1)) == [long]
    assert refusal(broker, "reader", "t", **options | {"origin": "https://evil.example"})[0] == 403


def test_a_reset_moves_a_reader_even_to_its_last_message(broker, client):
    reader = Socket(broker, "reader", "t")
    publish(client, ["only"])
    reader.take(1)
    [name] = broker.admin("GET", f"{TOPICS}/t/subscriptions")
    broker.admin("POST", f"{TOPICS}/t/subscription/{name}/resetcursor/0")
    assert bodies(reader.take(1)) == ["only"]


def test_a_client_that_encrypts_gets_back_what_it_needs_to_decrypt(broker):
    keys = {"mine": {"keyValue": b64("wrapped"), "metadata": {"v": "1"}}}
    consumers = {
        action: Socket(broker, "consumer", f"t/{action}", f"cryptoFailureAction={action}")
        for action in ("CONSUME", "DISCARD", "FAIL")
    }
    broker.admin("POST", f"{NAMESPACE}/encryptionRequired", True)
    producer = Socket(broker, "producer", "t", f"encryptionKeys={b64(json.dumps(keys))}")
    fields = {"encryptionParam": b64("iv"), "compressionType": "LZ4", "uncompressedMessageSize": 9}
    assert producer.publish("secret", **fields)["result"] == "ok"
    [message] = consumers["CONSUME"].take(1)
    context = message["encryptionContext"]
    assert (bodies([message]), context["keys"], context["param"]) == (["secret"], keys, b64("iv"))
    assert (context["compressionType"], context["uncompressedMessageSize"]) == ("LZ4", 9)
    assert consumers["FAIL"].is_quiet()
    eventually(lambda: broker.subscription("t", "DISCARD")["msgBacklog"] == 0)
    assert broker.subscription("t", "FAIL")["msgBacklog"] == 1


def test_a_consumer_that_does_not_read_holds_little_and_misses_nothing(broker, client):
    url = f"ws{broker.web_url[4:]}/ws/v2/consumer/persistent/public/default/t/s"
    with connect(url, max_size=None, max_queue=1, proxy=None) as stalled:
        publish(client, [f"{number:03}" + "x" * 500_000 for number in range(100)])
        assert broker.subscription()["msgOutCounter"] < 60
        received = bodies([json.loads(stalled.recv(20)) for _ in range(100)])
    assert [int(text[:3]) for text in received] == list(range(100))


def test_an_idle_socket_is_closed_unless_it_is_pinged(start_broker):
    broker = start_broker(webSocketSessionIdleTimeoutMillis=300)
    assert Socket(broker, "reader", "t").closing()[0] == 1001
    broker.stop()
    broker.settings.update(webSocketSessionIdleTimeoutMillis=2500, webSocketPingDurationSeconds=1)
    with pytest.raises(TimeoutError):
        Socket(broker.start(), "reader", "t").next(3.5)


def test_a_token_opens_what_its_role_may_use_and_for_no_longer(start_broker):
    key = "data:;base64," + b64("a key of thirty-two bytes, or more")

    def token(role):
        command = [BINARY, "tokens", "create", "--secret-key", key, "--subject", role]
        return subprocess.check_output(command, text=True).strip()

    broker = start_broker(
        authenticationEnabled="true",
        authorizationEnabled="true",
        authenticationProviders="token",
        tokenSecretKey=key,
        superUserRoles="root",
    )

    def grant(*words):
        login = ["--auth-plugin", "token", "--auth-params", f"token:{token('root')}"]
        command = [BINARY, "admin", "--admin-url", broker.web_url, *login, "namespaces", *words]
        subprocess.run([*command, "public/default", "--role", "app"], check=True)

    query = f"token={token('app')}"
    assert refusal(broker, "consumer", "t/s")[0] == 401
    assert refusal(broker, "consumer", "t/s", query)[0] == 403
    grant("grant-permission", "--actions", "consume")
    assert refusal(broker, "producer", "t", query)[0] == 403
    assert refusal(broker, "consumer", "t/s", f"{query}&maxRedeliverCount=1")[0] == 403
    consumer = Socket(broker, "consumer", "t/s", query)
    header = {"Authorization": f"Bearer {token('root')}"}
    assert Socket(broker, "producer", "t", additional_headers=header).publish("m")["result"] == "ok"
    assert bodies(consumer.take(1)) == ["m"]
    grant("revoke-permission")
    assert consumer.closing()[0] == 1008


def test_faults_reach_web_sockets(start_broker):
    broker = start_broker(flags=["--test-controls"])
    reader, producer = Socket(broker, "reader", "t"), Socket(broker, "producer", "t")
    broker.admin("POST", "/geminga/v1/faults", {"kind": "lose_receipt", "count": 1})
    assert producer.publish("twice")["result"] == "ok"
    assert bodies(reader.take(2)) == ["twice", "twice"]
    broker.admin("POST", "/geminga/v1/faults", {"kind": "drop_connections"})
    with pytest.raises(ConnectionClosed):
        producer.next()
    consumer = Socket(broker, "consumer", "u/s")
    broker.admin("POST", "/geminga/v1/reset")
    with pytest.raises(ConnectionClosed):
        consumer.next()
