"""Finding messages from the command line, as a real client has written them."""

import io
import json
import signal
import subprocess
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import fastavro
import pulsar
import pytest
from harness import BINARY, SHARED, TOPICS, Broker, eventually, publish, publish_async, subscribe
from tools import run

LOGICAL = {
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2},
    "day": {"type": "int", "logicalType": "date"},
    "hour": {"type": "long", "logicalType": "time-micros"},
    "moment": {"type": "long", "logicalType": "timestamp-micros"},
    "id": {"type": "string", "logicalType": "uuid"},
    "weight": "float",
    "zero": "double",
    "count": ["null", "long"],
}
ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [{"name": name, "type": kind} for name, kind in LOGICAL.items()],
}


def admin(broker: Broker, *words: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
    return run("admin", "--admin-url", broker.web_url, *words, stdin=stdin)


def lines(broker: Broker, *words: object) -> list[Any]:
    done = admin(broker, "topics", *words)
    assert done.returncode == 0, done.stderr
    return [json.loads(line, parse_float=Decimal) for line in done.stdout.splitlines()]


def values(broker: Broker, *words: object) -> list[Any]:
    return [line["value"] for line in lines(broker, *words)]


def test_avro_is_exact_and_its_export_gives_a_consumer_the_same_bytes(
    broker: Broker, client: pulsar.Client, tmp_path: Path
) -> None:
    order = {
        "price": Decimal("-1234567890123456789012345678.90"),
        "day": date(1, 2, 3),
        "hour": time(23, 59, 59, 1),
        "moment": datetime(1969, 3, 1, 12, 0, 0, 250, UTC),
        "id": uuid.UUID(int=7),
        "weight": 123456.75,
        "zero": -0.0,
        "count": 2**53 + 1,
    }
    schema = pulsar.schema.AvroSchema(None, ORDER)
    client.create_producer("t", schema=schema).send(order, sequence_id=2**60 + 1)
    [found] = lines(
        broker, "search", "t", "--where", "value.price < -1234567890123456789012345678.8"
    )
    assert found["sequenceId"] == 2**60 + 1
    assert {name: str(value) for name, value in found["value"].items()} == {
        **{name: str(value) for name, value in order.items()},
        "moment": "1969-03-01T12:00:00.000250Z",
    }

    fixture = tmp_path / "fixture.jsonl"
    exported = admin(broker, "topics", "export", "t").stdout
    fixture.write_text(exported + exported.replace("123456.75", "0.5"))
    consumer = subscribe(client, "copy", schema=schema)
    assert admin(broker, "topics", "import", "copy", fixture).stdout == "Sent 2 messages\n"
    expected = io.BytesIO()
    fastavro.schemaless_writer(expected, ORDER, order)
    assert consumer.receive(20_000).data() == expected.getvalue()
    assert consumer.receive(20_000).value() == {**order, "weight": 0.5}

    refused = admin(broker, "topics", "import", "copy", "-", stdin='\n{"value":{"\\u001b[2J":1}}')
    assert "line 2: value: ?[2J: Order has no such field" in refused.stderr


@pytest.mark.parametrize("codec", ["LZ4", "ZLib", "ZSTD", "SNAPPY"])
def test_batches_and_chunks_in_each_compression(start_broker: Any, codec: str) -> None:
    broker = start_broker(maxMessageSize=2048)
    client = broker.client()
    compression = getattr(pulsar.CompressionType, codec)
    producer = client.create_producer("t", compression_type=compression, batching_enabled=True)
    publish_async(producer, ["hay", '{"word": "caf\\u00e9"}', "hay"])
    producer.flush()
    large = " ".join(str(uuid.uuid5(uuid.NAMESPACE_URL, str(n))) for n in range(300)) + " Café"
    producer = client.create_producer("t", compression_type=compression, chunking_enabled=True)
    producer.send(large.encode())
    client.close()
    member, whole = lines(broker, "search", "t", "--text", "CAFÉ")
    assert (member["value"], whole["value"]) == ({"word": "café"}, large)
    assert whole["chunks"] > 1
    assert admin(broker, "topics", "message", "t", whole["id"], "--payload").stdout == large


def test_an_encrypted_message_is_found_by_its_key_and_can_be_sent_back(
    broker: Broker, client: pulsar.Client, tmp_path: Path
) -> None:
    private, public = str(tmp_path / "private.pem"), str(tmp_path / "public.pem")
    subprocess.run(["openssl", "genrsa", "-out", private], check=True)
    subprocess.run(["openssl", "rsa", "-in", private, "-pubout", "-out", public], check=True)
    keys = pulsar.CryptoKeyReader(public, private)
    consumer = subscribe(client, crypto_key_reader=keys)
    producer = client.create_producer("dlq", encryption_key="k", crypto_key_reader=keys)
    producer.send(b"secret", partition_key="who", properties={"REAL_TOPIC": "t"})
    [found] = lines(broker, "search", "dlq", "--key", "who")
    assert (found["format"], found["problem"]) == ("bytes", "It is encrypted")
    done = admin(broker, "topics", "search", "dlq", "--text", "secret")
    assert (done.stdout, done.stderr) == (
        "",
        "1 message could not be read, and might have matched\n",
    )
    lines(broker, "send-back", "dlq")
    assert consumer.receive(20_000).data() == b"secret"


def test_a_clients_dead_letter_is_followed_and_sent_back_once(
    broker: Broker, client: pulsar.Client
) -> None:
    policy = pulsar.ConsumerDeadLetterPolicy(1, "dlq", "inbox")
    consumer = subscribe(
        client,
        consumer_type=SHARED,
        consumer_name="ann",
        dead_letter_policy=policy,
        negative_ack_redelivery_delay_ms=10,
    )
    broker.admin("PUT", f"{TOPICS}/dlq/subscription/again")
    publish(client, ["poison"])
    message = consumer.receive(20_000)
    [found] = lines(broker, "search", "t")
    [fate] = lines(broker, "follow", "t", found["id"])
    assert (fate["state"], fate["consumer"]["name"]) == ("delivered", "ann")
    consumer.negative_acknowledge(message)
    consumer.negative_acknowledge(consumer.receive(20_000))
    eventually(lambda: lines(broker, "follow", "t", found["id"])[0]["state"] == "acknowledged")

    assert len(lines(broker, "send-back", "dlq", "-s", "again")) == 1
    assert lines(broker, "send-back", "dlq", "-s", "again") == []
    message = consumer.receive(20_000)
    assert (message.data(), message.properties()) == (b"poison", {})


def test_a_search_continues_and_keeps_the_terminal_safe(
    broker: Broker, client: pulsar.Client
) -> None:
    texts = ["\x1b]0;title\x07", "\x1b[2J\x9b2J\u202e", "three"]
    client.create_producer("t").send(b"", properties={texts[0]: texts[1]})
    publish(client, texts[1:])
    first = admin(broker, "namespaces", "search", "public/default", "-n", 2, "--since", "10m")
    assert first.stdout.replace("\n", "").isprintable()
    assert json.loads(first.stdout.split("\n")[0])["properties"] == {texts[0]: texts[1]}
    assert values(broker, "search", "t", "--continue", first.stderr.split()[-1]) == texts[2:]
    assert values(broker, "search", "t", "--until", "10m") == []

    wrong = admin(broker, "topics", "search", "t", "--where", "key = k")
    assert wrong.returncode == 1
    assert "at column 7\n  key = k\n        ^" in wrong.stderr


@pytest.mark.parametrize("topic", ["t", "non-persistent://public/default/t"])
def test_a_tail_counts_what_it_leaves_out_and_outlasts_a_kill(
    broker: Broker, topic: str, tmp_path: Path
) -> None:
    def send(*texts: object) -> None:
        body = "".join(json.dumps({"value": text}) + "\n" for text in texts)
        assert admin(broker, "topics", "import", topic, "-", stdin=body).returncode == 0

    def is_shown(word: str) -> bool:
        send(word)
        return word in out.read_text()

    send("first")
    out, err = tmp_path / "out", tmp_path / "err"
    command = [BINARY, "admin", "--admin-url", broker.web_url, "topics", "tail", topic]
    with (
        out.open("w") as stdout,
        err.open("w") as stderr,
        subprocess.Popen([*command, "--rate", "20"], stdout=stdout, stderr=stderr) as tail,
    ):
        try:
            eventually(lambda: is_shown("before"))
            send(*["burst"] * 500)
            eventually(lambda: "left out" in err.read_text())
            broker.kill()
            broker.start()
            eventually(lambda: is_shown("after"))
        finally:
            tail.send_signal(signal.SIGINT)
    assert tail.returncode == 0
    assert "first" not in out.read_text()
    assert "The tail goes on when it is back" in err.read_text()
