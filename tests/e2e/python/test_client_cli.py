"""`geminga client` against a real broker, with the official client on the other side."""

import json
import re
import select
import shlex
import signal
import socket
import subprocess
import threading
import time

import pulsar
import pytest
from harness import (
    BINARY,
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
from tools import complaint, output

RECORD = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "note", "type": ["null", "string"], "default": None},
        {"name": "tags", "type": {"type": "array", "items": "string"}},
        {"name": "price", "type": "double"},
    ],
}


class Tool:
    def __init__(self, broker):
        self.words = ["client", "--url", broker.url]

    def __call__(self, line, *more, **options):
        return output(*self.words, *shlex.split(line), *more, **options)

    def contents(self, line):
        return self(line, "--content-only").splitlines()

    def fails(self, line, *more, **options):
        return complaint(*self.words, *shlex.split(line), *more, **options)

    def start(self, line):
        command = [BINARY, *self.words, *shlex.split(line)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


@pytest.fixture
def tool(broker):
    return Tool(broker)


@pytest.fixture
def keeper(client):
    return subscribe(client, name="keeper")


def test_produce_sends_messages_files_keys_and_properties(tool, keeper, tmp_path):
    (tmp_path / "file").write_bytes(b"x,\0y")
    said = tool(f"produce t -m a,b -f {tmp_path}/file -n 2 -k key -p a=1,b=2,3")
    assert said == "6 messages successfully produced\n"
    messages = receive(keeper, 6)
    assert texts(messages) == ["a", "b", "x,\0y"] * 2
    assert (messages[0].partition_key(), messages[0].properties()) == (
        "key",
        {"a": "1", "b": "2,3"},
    )
    tool(r"produce t -m 'a,b|c' -s '\|'")
    assert texts(receive(keeper, 2)) == ["a,b", "c"]


def test_produce_reads_standard_input(tool, keeper):
    tool("produce t", stdin="\n".join(numbers(3000)) + "\r\n\nlast")
    assert texts(receive(keeper, 3002)) == [*numbers(3000), "", "last"]
    tool("produce t -f -", stdin="one\nmessage")
    assert texts(receive(keeper, 1)) == ["one\nmessage"]


def test_a_line_is_sent_while_the_pipe_stays_open(tool, keeper):
    with tool.start("produce t") as process:
        print("first", file=process.stdin, flush=True)
        assert texts(receive(keeper, 1)) == ["first"]
        process.send_signal(signal.SIGINT)
        assert process.stdout.read() == "1 messages successfully produced\n"
        assert process.wait(30) == 0


def test_partitions_go_by_javas_hash_or_in_turn(broker, client, tool):
    broker.admin("PUT", f"{TOPICS}/t/partitions", 5)
    consumer = subscribe(client)
    tool("produce t -m a -k 'é😀'")
    java_hash = (0xE9 * 31 + 0xD83D) * 31 + 0xDE00
    assert consumer.receive(20_000).topic_name().endswith(f"-{java_hash % 5}")
    tool("produce t -m b -n 5")
    assert len({message.topic_name() for message in receive(consumer, 5)}) == 5
    assert sorted(tool.contents("consume t -s all -p Earliest -n 6")) == list("abbbbb")


def test_a_rate_is_not_exceeded(tool, keeper):
    tool("produce t -m a -n 5 -r 10")
    times = [message.publish_timestamp() for message in receive(keeper, 5)]
    assert times[-1] - times[0] >= 350


def test_consume_prints_as_pulsar_client_does_and_acknowledges(broker, client, tool):
    client.create_producer("t").send(
        b"hi", partition_key="k", properties={"a": "b"}, event_timestamp=7
    )
    publish(client, ["AB", "rest"])
    assert re.fullmatch(
        r"----- got message -----\npublishTime:\[\d{13}\], eventTime:\[7\], key:\[k\], "
        r"properties:\[a=b\], content:hi\n1 messages successfully consumed\n",
        tool("consume t -s s -p Earliest -t Shared"),
    )
    assert re.search(
        r"key:\[null\], properties:\[\], content:00000000 41 42 +AB\n.*message-id:\d+:1:-1",
        tool("consume t -s s --hex -mp"),
    )
    assert broker.subscription()["msgBacklog"] == 1


def test_only_the_printed_part_of_a_batch_is_acknowledged(client, tool):
    producer = client.create_producer(
        "t",
        batching_enabled=True,
        batching_max_messages=70,
        batching_max_publish_delay_ms=60_000,
        compression_type=pulsar.CompressionType.ZSTD,
    )
    results = publish_async(producer, numbers(140))
    eventually(lambda: len(results) == 140)
    assert tool.contents("consume t -s s -p Earliest -n 3") == numbers(3)
    assert tool.contents("consume t -s s -n 64") == numbers(64, 3)
    assert tool.contents("consume t -s s -n 73") == numbers(73, 67)


def test_chunks(start_broker):
    broker = start_broker(maxMessageSize=20_000)
    tool, client, big = Tool(broker), broker.client(), "0123456789" * 5000
    keeper = subscribe(client, name="keeper")
    assert "--chunking" in tool.fails("produce t -m", big)
    tool("produce t -c -n 2 -m", big)
    assert texts(receive(keeper, 2)) == [big, big]
    assert tool.contents("consume t -s s -p Earliest -n 2") == [big, big]
    assert broker.subscription()["msgBacklog"] == 0
    client.close()


def test_a_pattern_finds_its_topics(broker, client, tool):
    broker.admin("PUT", f"{TOPICS}/a-2/partitions", 2)
    for topic in ("b-1", "a-1", "a-2"):
        publish(client, [topic], topic)
    assert sorted(tool.contents(r"consume 'a-\d' --regex -s s -p Earliest -n 2")) == ["a-1", "a-2"]
    assert broker.admin("GET", f"{TOPICS}/b-1/subscriptions") == []


def test_a_pattern_outlasts_the_deletion_of_a_topic(broker, client, tool):
    publish(client, ["first"], "a-1")
    publish(client, [], "a-2")
    with tool.start("consume a-.* --regex -s s -p Earliest -n 2 --content-only") as process:
        assert process.stdout.readline() == "first\n"
        broker.admin("DELETE", f"{TOPICS}/a-1?force=true")
        publish(client, ["second"], "a-2")
        assert process.stdout.read() == "second\n"
        assert process.wait(30) == 0
    assert broker.admin("GET", TOPICS) == ["persistent://public/default/a-2"]


def test_what_cannot_be_written_is_not_acknowledged(broker, client, tool):
    publish(client, "ab")
    line = shlex.join([BINARY, *tool.words]) + " consume t -s s -p Earliest >/dev/full"
    assert "Cannot write the output" in complaint("-c", line, program="bash")
    assert broker.subscription()["msgBacklog"] == 2


def test_timestamps_bound_what_is_consumed(client, tool, keeper):
    for text in "abcd":
        publish(client, [text])
        time.sleep(0.003)
    _, start, end, _ = (message.publish_timestamp() for message in receive(keeper, 4))
    assert tool.contents(f"consume t -s s -n 0 -stp {start} -etp {end}") == ["b", "c"]


def test_read_starts_where_it_is_told(broker, client, tool, keeper):
    second = publish(client, "abc")[1]
    start = f"{second.ledger_id()}:{second.entry_id()}"
    assert tool.contents("read t -m earliest -n 3") == list("abc")
    assert tool.contents(f"read t -m {start}") == ["c"]
    assert tool.contents(f"read t -m {start} -i") == ["b"]
    assert tool.contents("read t -i") == ["c"]
    assert broker.admin("GET", f"{TOPICS}/t/subscriptions") == ["keeper"]


@pytest.mark.parametrize("line", ["consume t -s s -p Earliest", "read t -m earliest"])
def test_receiving_outlasts_an_unload(broker, client, tool, keeper, line):
    publish(client, ["before"])
    with tool.start(f"{line} -n 0 --content-only") as process:
        assert process.stdout.readline() == "before\n"
        eventually(lambda: "read" in line or broker.subscription()["msgBacklog"] == 0)
        broker.admin("PUT", f"{TOPICS}/t/unload")
        publish(client, ["after"])
        assert process.stdout.readline() == "after\n"
        process.terminate()
        assert process.wait(30) == 0


def test_avro_is_typed_as_json_and_shown_by_its_schema(client, tool):
    schema = f"avro:{json.dumps(RECORD)}"
    order = '{"id": -2, "note": {"string": "hi"}, "tags": ["a"], "price": 0.5}'
    tool("produce t -vs", schema, stdin=order)
    assert read_all(client)[0].data() == b"\x03\x02\x04hi\x02\x02a\x00" + bytes(6) + b"\xe0\x3f"
    assert tool.contents("read t -m earliest -st auto_consume") == [
        "{id=-2, note=hi, tags=[a], price=0.5}"
    ]
    assert "id: expected a value of type long" in tool.fails(
        "produce t -vs", schema, stdin='{"id": "x"}'
    )
    assert "IncompatibleSchema" in tool.fails("produce t -vs string -m a")


def test_a_schema_that_cannot_be_parsed_leaves_bytes(broker, tool):
    value = '{"id": 1, "tags": [], "price": 0.5}'
    tool("produce t -vs", f"json:{json.dumps(RECORD)}", stdin=value)

    def spoil_schemas(listener):
        """Geminga stores no invalid schema, so a relay has to make one."""
        address = ("127.0.0.1", int(broker.url.rpartition(":")[2]))
        with listener.accept()[0] as near, socket.create_connection(address) as far:
            while True:
                source = select.select([near, far], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (far if source is near else near).sendall(data.replace(b"record", b"rekord"))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=spoil_schemas, args=[listener], daemon=True).start()
        url = f"pulsar://127.0.0.1:{listener.getsockname()[1]}"
        words = shlex.split(f"client --url {url} read t -m earliest -st auto_consume")
        done = subprocess.run(
            [BINARY, *words, "--content-only"], capture_output=True, text=True, timeout=30
        )
    assert (done.returncode, done.stdout) == (0, f"{value}\n")
    assert "shown as bytes" in done.stderr


@pytest.mark.parametrize("encoding", ["inline", "separated"])
def test_key_value_schemas(tool, encoding):
    tool(f"produce t -kvet {encoding} -kvk k -vs string -m v")
    part = "{{type=class java.lang.String, value={}}}".format
    assert tool.contents("read t -m earliest -st auto_consume") == [
        f"{{key={part('k')}, value={part('v')}}}"
    ]


def test_failures_say_why(client, tool, keeper):
    assert "ConsumerBusy" in tool.fails("consume t -s keeper")
    assert "--subscription-name" in tool.fails("consume t", code=2)
    assert "--start-message-id" in tool.fails("read t -m 5", code=2)
    assert "key=value" in tool.fails("produce t -m a -p novalue", code=2)
    assert "absent" in tool.fails("produce t -m a -f absent")
    assert drain(keeper, 100) == []


def test_entry_metadata_is_shown_and_does_not_trouble_the_official_client(start_broker):
    classes = "org.apache.pulsar.common.intercept.Append{}MetadataInterceptor"
    broker = start_broker(
        brokerEntryMetadataInterceptors=",".join(map(classes.format, ["Index", "BrokerTimestamp"])),
        exposingBrokerEntryMetadataToClientEnabled="true",
    )
    client = broker.client()
    consumer = subscribe(client)
    producer = client.create_producer(
        "t", batching_enabled=True, batching_max_publish_delay_ms=60000
    )
    for text in numbers(3):
        producer.send_async(text.encode(), None)
    producer.flush()
    assert texts(receive(consumer, 3)) == numbers(3)
    client.close()

    shown = Tool(broker)("consume t -s other -p Earliest -n 3 -mp")
    assert re.findall(r"index:Optional\[(\d+)\]", shown) == numbers(3)
    assert shown.count(", publish-time:") == 3
    peeked = output(
        "admin", "--admin-url", broker.web_url, "topics", "peek-messages", "t", "-s", "s"
    )
    assert "Broker entry metadata index: 2\n" in peeked
    assert re.search(r"Broker entry metadata timestamp: \d{13}\n", peeked)
