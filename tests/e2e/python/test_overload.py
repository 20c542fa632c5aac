"""Clients that misbehave, beside one that must still be served. The broker is the optimised build
under a memory cap, past which an allocation fails and the broker stops."""

import json
import selectors
import socket
import struct
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pulsar
import pytest
from harness import NAMESPACE, RELEASE, TOPICS, eventually, publish, receive, subscribe, texts

MIB = 2**20
pytestmark = pytest.mark.native
CAPPED = {"binary": RELEASE, "wrapper": ["prlimit", f"--data={600 * MIB}"]}


class Bystander:
    def __init__(self, broker):
        self.broker, self.client = broker, broker.client()
        self.consumer = subscribe(self.client, "bystander")

    def is_served(self):
        publish(self.client, ["still"], "bystander")
        return texts(receive(self.consumer, 1, ack=True)) == ["still"]


@pytest.fixture
def bystander(start_broker):
    bystander = Bystander(start_broker(**CAPPED))
    yield bystander
    assert bystander.is_served()
    bystander.client.close()


def dial(url, data=b""):
    connection = socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=30)
    with suppress(ConnectionError):
        connection.sendall(data)
    return connection


def is_closed(connection):
    with suppress(ConnectionError):
        while connection.recv(MIB):
            pass
    return True


def upgrade(kind, query=""):
    return (
        f"GET /ws/v2/{kind}/persistent/public/default/t{query} HTTP/1.1\r\n"
        "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    ).encode()


def push(connections, data):
    """Sends `data` on each, until the broker has taken it all or has stopped reading."""
    with selectors.DefaultSelector() as selector:
        for connection in connections:
            connection.setblocking(False)
            selector.register(connection, selectors.EVENT_WRITE, [memoryview(data)])
        while ready := selector.select(0.3):
            for key, _ in ready:
                try:
                    key.data[0] = key.data[0][key.fileobj.send(key.data[0]) :]
                except ConnectionError:
                    key.data[0] = b""
                if not key.data[0]:
                    selector.unregister(key.fileobj)


def status_of(broker, method, path, body=b"", headers=""):
    head = f"{method} {path} HTTP/1.1\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
    with dial(broker.web_url, head.encode() + body) as connection:
        return int(connection.recv(100).split()[1])


def test_each_limit_of_http_gets_a_refusal(bystander):
    tenant = "/admin/v2/tenants/x"
    many = json.dumps({"adminRoles": [str(n) for n in range(20_000)]}).encode()
    laughs = "a0: &a0 [x]\n" + "".join(
        f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
    )
    deep_avro = '{"type":"array","items":' * 1500 + '"int"' + "}" * 1500
    schema = json.dumps({"type": "AVRO", "schema": deep_avro}).encode()
    for status, *request in [
        (413, "PUT", tenant, b" " * (MIB + 1)),
        (413, "POST", "/topics/persistent/public/default/t", b" " * (MIB + 1)),
        (413, "POST", "/geminga/v1/setup", b" " * (16 * MIB + 1)),
        (413, "PUT", tenant, many),
        (400, "PUT", tenant, b"[" * 500_000),
        (400, "PUT", tenant, b"[" * 40 + b"]" * 40),
        (413, "POST", "/geminga/v1/setup", laughs.encode()),
        (400, "POST", "/geminga/v1/setup", b"[" * 500_000),
        (422, "POST", "/admin/v2/schemas/public/default/t/schema", schema),
        (431, "GET", tenant, b"", f"X: {'a' * 40_000}\r\n"),
        (431, "GET", tenant, b"", "X:\r\n" * 256),
        (412, "PUT", f"{TOPICS}/{'n' * 5000}"),
        (406, "PUT", f"{TOPICS}/t/partitions", b"100001"),
        (400, "PUT", f"{NAMESPACE}2", b'{"bundles":{"numBundles":2049}}'),
        (404, "GET", "/a" * 10_000),
    ]:
        assert status_of(bystander.broker, *request) == status, request[:2]


def test_frames_that_are_too_large_or_never_finished(bystander):
    broker = bystander.broker
    for size in (6 * MIB, 2**32 - 1):
        with dial(broker.url, struct.pack(">II", size, 1)) as connection:
            assert is_closed(connection)
    with ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(dial(broker.url, struct.pack(">II", 5 * MIB, 1)))
            head = f"PUT /geminga/v1/x HTTP/1.1\r\nContent-Length: {MIB}\r\n\r\n["
            stack.enter_context(dial(broker.web_url, head.encode()))
            stack.enter_context(dial(broker.web_url, b"GET / HT"))
            stack.enter_context(dial(broker.url)).shutdown(socket.SHUT_WR)
        assert bystander.is_served()
        assert broker.admin("GET", "/admin/v2/clusters") == ["standalone"]


@pytest.mark.parametrize(
    ("port", "count", "start", "size"),
    [
        ("url", 300, struct.pack(">II", 5 * MIB, 1), 200_000),
        (
            "web_url",
            50,
            b"POST /geminga/v1/setup HTTP/1.1\r\nContent-Length: 16777216\r\n\r\n",
            15 * MIB,
        ),
        ("web_url", 700, upgrade("producer") + b"\x81\xff" + struct.pack(">QI", MIB, 0), 70_000),
    ],
    ids=["frames", "bodies", "texts"],
)
def test_more_unfinished_input_than_there_is_memory(bystander, port, count, start, size):
    broker = bystander.broker
    with ExitStack() as stack:
        connections = [stack.enter_context(dial(getattr(broker, port))) for _ in range(count)]
        push(connections, start + b" " * size)
        assert bystander.is_served()
        bystander.client.create_producer("large").send(bytes(500_000))
        eventually(lambda: "its input stays unfinished" in broker.log.read_text())


def test_texts_in_the_smallest_fragments(bystander):
    fragments = b"\x01\x81\0\0\0\0 " + b"\x00\x81\0\0\0\0 " * 1_000_000
    ping, pong = b"\x89\x80\0\0\0\0", b"\x8a\0"
    with ExitStack() as stack:
        for _ in range(8):
            connection = dial(bystander.broker.web_url, upgrade("producer") + fragments + ping)
            replies = stack.enter_context(stack.enter_context(connection).makefile("rb"))
            while replies.readline().strip():
                pass
            assert replies.read(2) == pong


def test_clients_that_ask_and_never_read(bystander):
    request = b"GET /geminga/v1/openapi.json HTTP/1.1\r\n\r\n"
    with ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(dial(bystander.broker.web_url, request * 1000))
        assert bystander.is_served()


def test_compression_bombs(bystander):
    broker = bystander.broker
    broker.admin("POST", f"{NAMESPACE}/entryFilters", {"entryFilterNames": "property-match"})
    for name in ("s", "keeper"):
        broker.admin("PUT", f"{TOPICS}/t/subscription/{name}")
    broker.admin("PUT", f"{TOPICS}/t/subscription/s/properties", {"filter.color": "red"})
    producer = bystander.client.create_producer("t", compression_type=pulsar.CompressionType.ZSTD)
    producer.send(bytes(200 * MIB))
    for _ in range(20):
        producer.send(bytes(30 * MIB), partition_key="k")

    status, reply = broker.request("GET", f"{TOPICS}/t/examinemessage?initialPosition=earliest")
    assert (status, "expands to more than" in reply["reason"]) == (413, True)
    page = broker.admin("GET", "/geminga/v1/topics/persistent/public/default/t/messages")
    assert "expands to more than" in page["messages"][0]["error"]
    assert [message["size"] for message in page["messages"][1:]] == [30 * MIB] * 20

    filtered = subscribe(bystander.client)
    eventually(lambda: broker.subscription()["msgBacklog"] == 0)
    filtered.close()

    with ExitStack() as stack:
        for _ in range(30):
            stack.enter_context(
                dial(broker.web_url, upgrade("reader", "?messageId=earliest"))
            ).recv(1)
        broker.admin("PUT", f"{TOPICS}/t/compaction")
        eventually(lambda: broker.admin("GET", f"{TOPICS}/t/compaction")["status"] == "SUCCESS")
        assert bystander.is_served()


def test_running_out_of_file_descriptors(start_broker):
    broker = start_broker(wrapper=["prlimit", "--nofile=128:128"])
    bystander = Bystander(broker)
    with ExitStack() as stack:
        connections = [stack.enter_context(dial(broker.web_url)) for _ in range(200)]
        assert is_closed(connections[-1])
        assert bystander.is_served()
        assert broker.log.read_text().count("file descriptors") == 1
    eventually(lambda: answers(broker))
    bystander.client.close()


def answers(broker):
    with suppress(OSError, IndexError):
        return status_of(broker, "GET", "/status.html") == 200
    return False


def test_web_sockets_that_leave_large_messages_unread(bystander):
    broker = bystander.broker
    broker.admin("PUT", f"{TOPICS}/t/subscription/keeper")
    producer = bystander.client.create_producer("t")
    for _ in range(4):
        producer.send(bytes(4 * MIB))
    with ExitStack() as stack:
        for _ in range(150):
            stack.enter_context(dial(broker.web_url, upgrade("reader", "?messageId=earliest")))
        assert bystander.is_served()
        eventually(lambda: "its output stays unread" in broker.log.read_text())


def test_web_sockets_that_send_far_beyond_a_publish_rate(bystander):
    broker = bystander.broker
    broker.admin("PUT", f"{TOPICS}/t")
    broker.admin("POST", f"{TOPICS}/t/publishRate", {"publishThrottlingRateInMsg": 1})
    text = json.dumps({"payload": "A" * 1_000_000}).encode()
    frame = b"\x81\xff" + struct.pack(">QI", len(text), 0) + text
    with ExitStack() as stack:
        connections = [stack.enter_context(dial(broker.web_url)) for _ in range(200)]
        push(connections, upgrade("producer") + frame * 6)
        assert bystander.is_served()
