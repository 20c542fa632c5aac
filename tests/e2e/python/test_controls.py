"""The clock, faults and explain, as the official client and the command line meet them."""

import time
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
    publish,
    publish_async,
    read_all,
    receive,
    subscribe,
    texts,
)
from tools import complaint, output

DAY = 24 * 3600
FAULTS = "/geminga/v1/faults"


@pytest.fixture
def broker(start_broker):
    return start_broker(flags=["--test-controls"])


def advance(broker, seconds):
    return broker.admin("POST", "/geminga/v1/clock/advance", {"seconds": seconds})


def add_fault(broker, kind, **fields):
    """Returns a function that counts its hits."""
    fault = broker.admin("POST", FAULTS, {"kind": kind, **fields})
    return lambda: broker.admin("GET", f"{FAULTS}/{fault['id']}")["hits"]


def codes(broker, names="t/s"):
    reply = broker.admin("GET", f"/geminga/v1/explain/persistent/public/default/{names}")
    return [reason["code"] for reason in reply["reasons"]]


def test_what_a_jump_does_outlasts_a_kill_and_the_flag(broker, client):
    broker.admin("POST", f"{NAMESPACE}/messageTTL", DAY)
    broker.admin("PUT", f"{TOPICS}/t/subscription/s")
    publish(client, ["stale"])
    before = advance(broker, 7 * DAY)
    broker.kill()
    broker.flags = []
    broker.start()
    assert broker.request("GET", FAULTS)[0] == 403
    assert broker.subscription()["msgBacklog"] == 0
    assert codes(broker, "t") == []
    broker.stop()
    broker.flags = ["--test-controls"]
    assert broker.start().admin("GET", "/geminga/v1/clock")["nowMs"] >= before["nowMs"]


def test_clients_carry_on_across_a_jump(broker, client):
    broker.admin("POST", f"{NAMESPACE}/messageTTL", 2 * DAY)
    consumer = subscribe(client, consumer_type=SHARED)
    producer = client.create_producer("t")
    since = broker.subscription()["consumers"][0]["connectedSince"]
    producer.send(b"tomorrow", deliver_after=timedelta(days=1))
    assert codes(broker) == ["delayed"]
    advance(broker, 30 * DAY)
    assert texts(receive(consumer, 1)) == ["tomorrow"]

    producer.send(b"in an hour", deliver_after=timedelta(hours=1))
    producer.send(b"now")
    assert texts(drain(consumer)) == ["now"]
    advance(broker, 3600)
    assert texts(receive(consumer, 1)) == ["in an hour"]
    assert broker.subscription()["consumers"][0]["connectedSince"] == since


def test_a_failed_send_raises_and_the_next_goes_through(broker, client):
    producer = client.create_producer("t")
    add_fault(broker, "fail_send", count=1)
    with pytest.raises(pulsar.ChecksumError):
        producer.send(b"refused")
    producer.send(b"taken")
    assert texts(read_all(client)) == ["taken"]


@pytest.mark.parametrize("error", ["PersistenceError", "ServiceNotReady"])
def test_a_passing_error_is_retried_in_order(broker, client, error):
    producer = client.create_producer("t")
    hits = add_fault(broker, "fail_send", error=error, after=3, count=1)
    results = publish_async(producer, numbers(10))
    eventually(lambda: len(results) == 10)
    assert set(results) == {pulsar.Result.Ok}
    assert hits() == 1
    assert texts(read_all(client)) == numbers(10)


@pytest.mark.parametrize(("deduplication", "copies"), [(False, 2), (True, 1)])
def test_a_lost_receipt_doubles_a_message_without_deduplication(
    broker, client, deduplication, copies
):
    broker.admin("POST", f"{NAMESPACE}/deduplication", deduplication)
    add_fault(broker, "lose_receipt", topic="t", count=1)
    publish(client, ["once"])
    assert texts(read_all(client)) == ["once"] * copies


def test_a_receipt_lost_in_silence_times_out_a_send_that_was_stored(broker, client):
    producer = client.create_producer("t", send_timeout_millis=300)
    add_fault(broker, "lose_receipt", disconnect=False, count=1)
    with pytest.raises(pulsar.Timeout):
        producer.send(b"stored")
    producer.send(b"next")
    assert texts(read_all(client)) == ["stored", "next"]


def test_latency_holds_a_send_back(broker, client):
    producer = client.create_producer("t")
    add_fault(broker, "delay_send", millis=300)
    start = time.monotonic()
    producer.send(b"slow")
    assert time.monotonic() - start >= 0.29


def test_dropped_connections_bring_back_what_was_not_acknowledged(broker, client):
    consumer = subscribe(client, consumer_type=SHARED)
    publish(client, ["a"])
    assert texts(receive(consumer, 1)) == ["a"]
    assert add_fault(broker, "drop_connections", topic="t")() == 1
    assert texts(receive(consumer, 1)) == ["a"]


def test_deduplication_rides_out_a_storm_of_faults(broker, client):
    broker.admin("POST", f"{NAMESPACE}/deduplication", True)
    producer = client.create_producer("t", send_timeout_millis=0)
    hits = [
        add_fault(broker, "lose_receipt", chance=0.05, seed=1, count=2),
        add_fault(broker, "drop_connections", chance=0.05, seed=2, count=2),
        add_fault(broker, "fail_send", error="PersistenceError", chance=0.05, seed=3, count=2),
        add_fault(broker, "delay_send", millis=20, chance=0.05, seed=4),
    ]
    results = publish_async(producer, numbers(300))
    eventually(lambda: len(results) == 300)
    assert all(count() >= 2 for count in hits)
    assert texts(read_all(client)) == numbers(300)


def test_a_message_comes_twice_under_one_id(broker, client):
    consumer = subscribe(client)
    add_fault(broker, "deliver_twice", count=1)
    publish(client, ["a", "b"])
    messages = receive(consumer, 3)
    assert texts(messages) == ["a", "a", "b"]
    assert messages[0].message_id() == messages[1].message_id()


def test_a_failed_lookup_is_retried_or_raised_by_its_error(broker, client):
    hits = add_fault(broker, "fail_lookup", topic="t", count=2)
    publish(client, ["a"])
    assert hits() == 2
    add_fault(broker, "fail_lookup", topic="u", error="AuthorizationError")
    with pytest.raises(pulsar.AuthorizationError):
        client.create_producer("u")


def test_explain_follows_a_consumer(broker, client):
    broker.admin("PUT", f"{TOPICS}/t/subscription/s")
    publish(client, numbers(5))
    assert codes(broker) == ["no_consumers"]
    consumer = subscribe(client, receiver_queue_size=2)
    eventually(lambda: broker.subscription()["msgOutCounter"] == 2)
    assert codes(broker) == ["no_permits"]
    receive(consumer, 5, ack=True)
    eventually(lambda: codes(broker) == ["caught_up"])


def test_the_command_line(broker, client):
    def admin(*words, outcome=output, **options):
        return outcome("admin", "--admin-url", broker.web_url, *words, **options)

    assert admin("clock", "advance", "7d").endswith("Z (7d ahead)\n")
    assert admin("clock", "advance", "3600.5").endswith("Z (7d 1h ahead)\n")
    assert admin("clock", "get").endswith("Z (7d 1h ahead)\n")
    assert "a time such as" in admin("clock", "advance", "soon", outcome=complaint, code=2)

    consumer = subscribe(client)
    assert admin("faults", "add", "pause_dispatch", "--topic", "t", "--seconds", "600") == "1\n"
    assert admin("faults", "add", "lose_receipt", "-t", "u", "--no-disconnect") == "2\n"
    row = admin("faults", "list").splitlines()[2]
    assert row.split() == ["2", "lose_receipt", "active", "0", "topic=u", "disconnect=false"]
    assert "pause_dispatch" in admin("faults", "add", "explode", outcome=complaint)
    publish(client, ["a"])
    assert admin("topics", "explain", "t", "-s", "s").startswith("paused\n  Fault 1 pauses")
    assert admin("topics", "explain", "t").startswith("backlog (storage)\n  Subscription 's'")
    admin("faults", "remove", "1")
    assert texts(receive(consumer, 1)) == ["a"]
    admin("faults", "clear")
    assert admin("faults", "list") == "No faults\n"
