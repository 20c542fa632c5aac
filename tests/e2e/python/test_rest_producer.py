"""The REST producer, and the route that reads messages without a subscription."""

import base64
import json
import struct
from concurrent.futures import ThreadPoolExecutor

import pulsar
import pytest
from harness import NAMESPACE, TOPICS, numbers, publish_async, read_all, receive, subscribe, texts
from pulsar.schema import AvroSchema, Integer, Record, String, StringSchema

PRODUCE = "/topics/persistent/public/default"
SCHEMAS = "/admin/v2/schemas/public/default"
BROWSE = "/geminga/v1/topics/persistent/public/default/t/messages"


class Order(Record):
    item = String(required=True)
    count = Integer()


def info(kind, definition=""):
    """As Java's users write it: JSON in a string, with the definition in base64."""
    schema = base64.b64encode(definition.encode()).decode()
    return json.dumps({"name": "", "schema": schema, "type": kind, "properties": {}})


def produce(broker, payloads, path="t", **fields):
    messages = [{"payload": each} if isinstance(each, str) else each for each in payloads]
    return broker.admin("POST", f"{PRODUCE}/{path}", {"messages": messages, **fields})


def test_text_is_stored_as_it_is_and_suits_a_consumer_of_strings(broker, client):
    message = {"payload": "é<", "key": "k", "properties": {"a": "b"}, "eventTime": "1603045262772"}
    reply = produce(broker, [message, ""], producerName="web")
    first, second = read_all(client)
    assert (first.data(), first.partition_key(), second.data()) == ("é<".encode(), "k", b"")
    assert (first.properties(), first.event_timestamp()) == ({"a": "b"}, 1603045262772)
    assert first.producer_name() == "web"
    assert reply["messagePublishResults"][1] == {
        "messageId": f"{second.message_id().ledger_id()}:1:-1",
        "errorCode": 0,
        "schemaVersion": 0,
    }
    assert receive(subscribe(client, schema=StringSchema()), 1)[0].value() == "é<"
    assert broker.admin("GET", f"{TOPICS}/t/stats")["publishers"] == []


def test_one_bad_message_stops_them_all(broker):
    for body, named in [
        ({}, "messages"),
        ({"messages": [{"payload": "ok"}, {"key": "k"}]}, "messages[1]: payload"),
        ({"messages": [{"payload": "ok", "deliverAt": "soon"}]}, "deliverAt"),
        ({"messages": [{"payload": "300"}], "valueSchema": info("INT8")}, "INT8"),
        ({"messages": [], "valueSchema": "{"}, "valueSchema"),
    ]:
        status, reply = broker.request("POST", f"{PRODUCE}/t", body)
        assert status == 400
        assert named in reply["reason"]
    assert broker.admin("GET", TOPICS) == []


def test_avro_is_given_as_json_by_definition_or_by_version(broker, client):
    definition = json.dumps(Order.schema())
    reply = produce(broker, ['{"item":"tea","count":2}'], valueSchema=info("AVRO", definition))
    produce(broker, ['{"item":"cup","count":{"int":3}}'], schemaVersion=reply["schemaVersion"])
    orders = [each.value() for each in receive(subscribe(client, schema=AvroSchema(Order)), 2)]
    assert [(order.item, order.count) for order in orders] == [("tea", 2), ("cup", 3)]

    def status(**fields):
        return broker.request("POST", f"{PRODUCE}/t", {"messages": [{"payload": "7"}], **fields})[0]

    assert [status(schemaVersion=0), status(schemaVersion=9)] == [400, 404]
    assert [status(valueSchema=info("INT32")), status()] == [409, 200]
    broker.admin("POST", f"{NAMESPACE}/schemaValidationEnforced", True)
    assert status() == 409


def test_a_default_that_holds_its_own_record_is_refused(broker):
    record = {"type": "record", "name": "R", "fields": [{"name": "r", "type": "R", "default": {}}]}
    body = {"valueSchema": info("AVRO", json.dumps(record)), "messages": [{"payload": "{}"}]}
    assert broker.request("POST", f"{PRODUCE}/t", body)[0] in (400, 422)


def test_primitives_have_javas_encoding(broker, client):
    for kind, text, stored in [
        ("BOOLEAN", "true", b"\x01"),
        ("INT16", "-2", struct.pack(">h", -2)),
        ("INT64", str(2**62 + 1), struct.pack(">q", 2**62 + 1)),
        ("FLOAT", "1.5", struct.pack(">f", 1.5)),
        ("DOUBLE", "-0.1", struct.pack(">d", -0.1)),
        ("TIMESTAMP", "1970-01-01T00:00:01Z", struct.pack(">q", 1000)),
        ("INSTANT", "1970-01-02T01:00:00.5+01:00", struct.pack(">qi", 86400, 500_000_000)),
        ("LOCAL_DATE", "1969-12-31", struct.pack(">q", -1)),
        ("LOCAL_TIME", "00:01", struct.pack(">q", 60 * 10**9)),
        ("LOCAL_DATE_TIME", "1970-01-03T00:00:02", struct.pack(">qq", 2, 2 * 10**9)),
    ]:
        produce(broker, [text], kind, valueSchema=info(kind))
        assert read_all(client, kind)[0].data() == stored, kind
        assert broker.admin("GET", f"{SCHEMAS}/{kind}/schema")["type"] == kind


def test_a_key_schema_makes_a_separated_pair(broker, client):
    produce(broker, [{"payload": "v", "key": "7"}], keySchema=info("INT32"))
    [message] = read_all(client)
    assert (base64.b64decode(message.partition_key()), message.data()) == (b"\0\0\0\7", b"v")
    schema = broker.admin("GET", f"{SCHEMAS}/t/schema")
    assert (schema["type"], schema["properties"]["kv.encoding.type"]) == ("KEY_VALUE", "SEPARATED")


def test_partitions_by_turn_by_key_and_by_number(broker):
    def partitions(*arguments):
        results = produce(broker, *arguments)["messagePublishResults"]
        return [int(result["messageId"].split(":")[2]) for result in results]

    broker.admin("PUT", f"{TOPICS}/t/partitions", 3)
    assert sorted(partitions(numbers(3))) == [0, 1, 2]
    assert partitions([{"payload": "", "key": "a"}] * 2) == [97 % 3] * 2
    assert partitions(numbers(2), "t/partitions/2") == [2, 2]
    assert broker.request("POST", f"{PRODUCE}/t/partitions/3", {"messages": []})[0] == 404


def test_only_a_repeated_sequence_id_is_a_duplicate(broker, client):
    broker.admin("POST", f"{NAMESPACE}/deduplication", True)
    for text in numbers(2):
        produce(broker, [{"payload": text, "sequenceId": 0}])
    for _ in range(2):
        produce(broker, [{"payload": "2", "sequenceId": 5}], producerName="p")
    assert texts(read_all(client)) == numbers(3)


def test_requests_at_once_may_share_a_producer_name(broker, client):
    broker.admin("PUT", f"{TOPICS}/t/subscription/s")
    broker.admin("POST", f"{TOPICS}/t/publishRate", {"publishThrottlingRateInMsg": 10})
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: produce(broker, numbers(5), producerName="p"), range(4)))
    results = [result for reply in replies for result in reply["messagePublishResults"]]
    assert [result.get("errorMsg") for result in results] == [None] * 20
    assert sorted(texts(read_all(client))) == sorted(numbers(5) * 4)


def test_policies_hold_for_it(broker, client):
    broker.admin("PUT", f"{TOPICS}/t/subscription/s")
    broker.admin("POST", f"{TOPICS}/t/publishRate", {"publishThrottlingRateInMsg": 10})
    assert all(
        "messageId" in each for each in produce(broker, numbers(15))["messagePublishResults"]
    )
    broker.admin(
        "POST", f"{TOPICS}/t/backlogQuota", {"limitSize": 1, "policy": "producer_exception"}
    )
    [result] = produce(broker, ["over"])["messagePublishResults"]
    assert result["errorCode"] == 2
    assert "quota" in result["errorMsg"]
    assert texts(read_all(client)) == numbers(15)


@pytest.mark.parametrize("cold", [False, True])
def test_browsing_pages_through_batches(broker, client, cold):
    broker.admin("PUT", f"{TOPICS}/t/subscription/s")
    producer = client.create_producer(
        "t",
        batching_enabled=True,
        batching_max_messages=7,
        batching_max_publish_delay_ms=60_000,
        compression_type=pulsar.CompressionType.ZSTD,
    )
    publish_async(producer, numbers(100))
    producer.flush()
    producer.close()
    if cold:
        broker.stop()
        broker.start()

    def browse(query):
        page = broker.admin("GET", f"{BROWSE}?{query}")
        return page, [base64.b64decode(each["payload"]).decode() for each in page["messages"]]

    page, seen = browse("")
    assert (seen, page["first"], page["end"]) == (numbers(50, 50), 0, 100)
    page, seen = {"next": 0}, []
    while page["next"] < 100:
        page, more = browse(f"from={page['next']}&limit=9")
        seen += more
    assert seen == numbers(100)
    page, _ = browse("from=10&limit=1")
    assert browse(f"id={page['messages'][0]['id']}&limit=2")[1] == ["10", "11"]
    assert browse("publishTime=0&limit=1")[1] == ["0"]
    assert browse("from=42&limit=1&payloadBytes=1")[1] == ["4"]
    assert browse("from=1000")[1] == []
    for query in ("limit=0", "id=1", "id=a:b", "id=1:2:3:4:5", "payloadBytes=-1"):
        assert broker.request("GET", f"{BROWSE}?{query}")[0] == 400, query
    stats = broker.admin("GET", f"{TOPICS}/t/stats")
    assert (list(stats["subscriptions"]), stats["msgOutCounter"]) == (["s"], 0)
