"""That `geminga perf --verify` passes what is right, and catches what a faulty broker could do."""

import json
import socket
import struct
import subprocess
import threading

import pytest
import raw_client as raw
from harness import BINARY, TOPICS, publish_async, read_all
from raw_client import Type

PARTITIONS_RESPONSE, LOOKUP_RESPONSE, CONNECTED = 22, 24, 3


def run(broker, *arguments):
    result = broker.perf(*arguments, "--verify", "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("produce", "consume"),
    [
        ("-s 32", "-st Exclusive"),
        ("-s 20000 -db", "-st Failover -n 2"),
        ("-bm 7 -z LZ4", "-st Shared -n 3 -q 10"),
        ("-db -mk random", "-st Key_Shared -n 3 -q 10"),
    ],
)
def test_what_is_right_passes(broker, produce, consume):
    run(broker, "produce", "-r", "0", "-m", "600", "-t", "2", "-n", "3", *produce.split(), "t")
    flags = ["-sp", "Earliest", "-t", "2", "-ns", "2", "-m", "1200", *consume.split()]
    verified = run(broker, "consume", *flags, "t")["verified"]
    assert verified == {"producers": 12, "payloads": 1200, "earlier": 0}


@pytest.fixture
def sent(broker, client):
    """Six payloads of the producer p-0 on the topic t, which is then deleted."""
    run(broker, "produce", "-r", "0", "-m", "6", "-s", "64", "-pn", "p", "t")
    payloads = [message.data() for message in read_all(client)]
    broker.admin("DELETE", f"{TOPICS}/t?force=true")
    return payloads


def replay(broker, client, payloads, kind="Exclusive", topic="t", batched=False):
    """Has the official client send them, with right checksums, and returns what a consumer says."""
    producer = client.create_producer(topic, producer_name="p-0", batching_enabled=batched)
    for payload in payloads:
        producer.send_async(payload, None, partition_key="key")
    producer.flush()
    producer.close()
    flags = ["--verify", "-sp", "Earliest", "-st", kind, "-m", str(len(payloads))]
    return broker.perf("consume", *flags, topic)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(
    ("kind", "order", "complaint"),
    [
        ("Exclusive", "012345", None),
        ("Exclusive", "01345", "message 3 came where 2 was due"),
        ("Exclusive", "0122345", "message 2 came where 3 was due"),
        ("Exclusive", "013245", "message 3 came where 2 was due"),
        ("Failover", "102345", "message 0 came where 2 was due"),
        ("Shared", "103254", None),
        ("Shared", "01345", "message 2 is missing"),
        ("Shared", "0123145", "message 1 came twice"),
        ("Key_Shared", "01345", "message 2 is missing"),
        ("Key_Shared", "013245", "message 2 came after a later one with its key"),
    ],
)
def test_a_gap_a_duplicate_and_a_swap_are_caught(
    broker, client, sent, batched, kind, order, complaint
):
    result = replay(broker, client, [sent[int(i)] for i in order], kind, batched=batched)
    assert result.returncode == (1 if complaint else 0), result.stderr
    assert (
        not complaint or f"{complaint}, from p-0 on persistent://public/default/t" in result.stderr
    )


def test_a_wrong_byte_is_caught_wherever_it_is(broker, client, sent):
    good = sent[1]
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in range(len(good))]
    for wrong in [*flipped, good[:-1], good[:20], good + b"A"]:
        result = replay(broker, client, [sent[0], wrong], batched=True)
        assert result.returncode == 1
        assert "is not what was sent" in result.stderr
        broker.admin("DELETE", f"{TOPICS}/t?force=true")


def test_a_message_of_another_topic_is_caught(broker, client, sent):
    assert "message 0 is not what was sent" in replay(broker, client, sent, topic="other").stderr


def test_a_late_start_is_reported(broker, client, sent):
    lines = replay(broker, client, sent[4:]).stdout
    assert "Verified --- 1 producers --- 2 payloads --- 4 earlier messages not received" in lines


def test_other_producers_are_followed_by_their_sequence_ids(broker, client):
    producer = client.create_producer("t", batching_enabled=True)
    publish_async(producer, ["a", "b", "c"])
    producer.flush()
    assert run(broker, "read", "-n", "3", "t")["verified"] == {
        "producers": 1,
        "payloads": 0,
        "earlier": 0,
    }
    producer.send(b"e", sequence_id=4)
    assert (
        "message 4 came where 3 was due" in broker.perf("read", "--verify", "-n", "4", "t").stderr
    )


def answer_a_producer(server, entry_ids):
    """Plays a broker whose receipts have these entry ids."""
    replies = [
        (CONNECTED, {1: "mock"}),
        (PARTITIONS_RESPONSE, {1: 0, 2: 1}),
        (LOOKUP_RESPONSE, {3: 1, 4: 2}),
        (Type.PRODUCER_SUCCESS, {1: 3, 2: "p"}),
    ]
    for number, entry_id in enumerate(entry_ids):
        replies.append((Type.SEND_RECEIPT, {1: 1, 2: number, 3: raw.encode({1: 7, 2: entry_id})}))
    with server.accept()[0] as connection, connection.makefile("rb") as frames:
        for reply in replies:
            frames.read(struct.unpack(">I", frames.read(4))[0])
            connection.sendall(raw.frame(*reply))
        frames.read()


@pytest.mark.parametrize(
    ("entry_ids", "complaint"),
    [([0, 5], ""), ([1, 0], "7:0 came after one for 7:1"), ([1, 1], "7:1 came after one for 7:1")],
)
def test_receipts_must_ascend(entry_ids, complaint):
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer_a_producer, args=(server, entry_ids), daemon=True).start()
        url = f"pulsar://127.0.0.1:{server.getsockname()[1]}"
        command = [BINARY, "perf", "produce", "--verify", "-db", "-m", "2", "-u", url, "t"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == (1 if complaint else 0), result.stderr
    assert complaint in result.stderr
