"""Geminga's own clients on a scalable topic whose layout changes under them."""

import json
import signal
import subprocess

import pytest
from harness import BINARY, eventually, numbers
from test_websocket import Socket, bodies
from tools import complaint
from websockets.exceptions import InvalidStatus

TOPIC = "topic://public/default/t"
PATH = "/admin/v2/scalable/public/default/t"
# Each change comes once one of these segments has a message.
CHANGES = (([0], "split/0"), ([1, 2], "merge/1/2"), ([3], "split/3"))


@pytest.fixture(autouse=True)
def topic(broker):
    broker.admin("PUT", PATH)


@pytest.fixture
def start():
    processes = []

    def start(*words):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        processes.append(subprocess.Popen([BINARY, *words], text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def finish(process):
    printed = process.communicate(timeout=60)[0]
    assert process.returncode == 0
    return printed


def subscriptions(broker):
    return broker.admin("GET", f"{PATH}/stats")["subscriptions"]


def await_use(broker, *ids):
    paths = [f"{PATH}/segments/{id}/stats" for id in ids]
    eventually(lambda: any(broker.admin("GET", path)["storageSize"] for path in paths))


def test_client_sends_and_shows_each_message_once_and_in_order(broker, start):
    client = ["client", "--url", broker.url]
    consumer = start(*client, "consume", TOPIC, "-s", "s", "-n", "6000", "--content-only")
    eventually(lambda: subscriptions(broker))
    producer = start(*client, "produce", TOPIC, "-k", "k")
    for step, (ids, change) in enumerate(CHANGES):
        print(*numbers(2000, 2000 * step), sep="\n", file=producer.stdin, flush=True)
        await_use(broker, *ids)
        broker.admin("POST", f"{PATH}/{change}")
    assert finish(producer) == "6000 messages successfully produced\n"
    assert finish(consumer).split() == numbers(6000)
    assert "name one segment" in complaint("client", "read", TOPIC, code=2)


def test_perf_receives_and_verifies_all_that_it_has_had_confirmed(broker, start):
    flags = ["-u", broker.url, "--verify", "--json", TOPIC]
    consumer = start("perf", "consume", *flags)
    eventually(lambda: subscriptions(broker))
    producer = start("perf", "produce", "-r", "20000", "-s", "64", *flags)
    for ids, change in CHANGES:
        await_use(broker, *ids)
        broker.admin("POST", f"{PATH}/{change}")
    await_use(broker, 4, 5)
    producer.send_signal(signal.SIGINT)
    produced = json.loads(finish(producer))["messages"]
    eventually(lambda: subscriptions(broker)["sub"]["msgBacklog"] == 0)
    consumer.send_signal(signal.SIGINT)
    assert json.loads(finish(consumer))["messages"] == produced


def test_websockets_follow_a_split(broker):
    consumer = Socket(broker, "consumer", "t/s", domain="topic")
    producer = Socket(broker, "producer", "t", domain="topic")
    producer.publish("before", key="k")
    broker.admin("POST", f"{PATH}/split/0")
    producer.publish("after", key="k")
    assert bodies(consumer.take(2)) == ["before", "after"]
    with pytest.raises(InvalidStatus, match="400"):
        Socket(broker, "reader", "t", domain="topic")
