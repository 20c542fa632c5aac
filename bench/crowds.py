"""Shapes in which one client, or a crowd of them, could freeze the loop or fill the memory."""

import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from urllib.request import urlopen

import raw_client as raw
from processes import TOOL_LIMIT_S, cpu_seconds, expect, peak_memory, wait_for
from raw_client import Connection, Type
from stores import FLOOD
from trial import Figures, Trial

from broker import NAMESPACE, TOPICS, Broker, serving

LONGEST_TURN, PEAK, TOTAL_CPU = "longest turn (ms)", "peak memory (MB)", "CPU in all (s)"
LARGE = 4 * 2**20


@dataclass
class Crowd:
    broker: Broker
    stack: ExitStack

    def amount(self, full: int) -> int:
        return self.broker.trial.amount(full)

    def connect(self) -> Connection:
        connection = Connection(self.broker.service_url)
        self.stack.enter_context(connection.socket)
        return connection

    def fetch(self, path: str) -> bytes:
        with urlopen(self.broker.web_url + path, timeout=TOOL_LIMIT_S) as response:
            return bytes(response.read())

    def fill(self, count: int, *flags: object, size: int = 16) -> None:
        self.broker.perf(*FLOOD, "-db", "-s", size, "-m", count, *flags, "t")

    def join(self, count: int, kind: int, priority: int = 0, topic: str = "t") -> Connection:
        connection = self.connect()
        commands = (raw.subscribe(i, kind, topic=topic, priority=priority) for i in range(count))
        connection.ask(commands, Type.SUCCESS, count)
        return connection

    def await_departure(self) -> None:
        none = rb"pulsar_broker_consumers_count\S+ 0\n"
        wait_for(lambda: re.search(none, self.fetch("/metrics")))

    def make_topics(self, count: int) -> None:
        connection = self.connect()
        commands = (raw.producer(i, f"topic-{i}") for i in range(count))
        connection.ask(commands, Type.PRODUCER_SUCCESS, count)
        connection.socket.close()


@dataclass(frozen=True)
class Shape:
    name: str
    title: str
    run: Callable[[Crowd], None]
    settings: dict[str, object] = field(default_factory=dict)

    def measure(self, trial: Trial) -> Iterator[Figures]:
        """The figures cover the broker's whole life, and so the preparation too."""
        with serving(trial, "broker", (), **self.settings) as broker, ExitStack() as stack:
            peak_mb = stack.enter_context(peak_memory(broker.pid))
            crowd = Crowd(broker, stack)
            self.run(crowd)
            turn = re.search(rb"\ngeminga_longest_turn_seconds\S+ (\S+)", crowd.fetch("/metrics"))
            figures = {PEAK: peak_mb(), TOTAL_CPU: cpu_seconds(broker.pid)}
            yield ({LONGEST_TURN: 1000 * float(turn[1])} if turn else {}) | figures


def key_shared_close(crowd: Crowd) -> None:
    consumers, count = crowd.amount(1000), crowd.amount(200_000)
    connection = crowd.join(consumers, raw.KEY_SHARED)
    crowd.fill(count, "-mk", "random")
    connection.ask((raw.flow(i, count) for i in range(consumers)), Type.MESSAGE, count)
    crowd.join(crowd.amount(100), raw.KEY_SHARED)
    connection.socket.close()
    crowd.connect().tell()


def key_shared_stuck(crowd: Crowd) -> None:
    consumers, count = crowd.amount(1000), crowd.amount(200_000)
    connection = crowd.join(consumers, raw.KEY_SHARED)
    crowd.fill(count, "-mk", "random")
    connection.tell(raw.flow(i, count) for i in range(0, consumers, 2))
    raw.exchange([connection], lambda: False, quiet_s=0.5)
    for i in range(1, consumers, 2):
        connection.tell([raw.flow(i, count)])
    raw.exchange([connection], lambda: connection.seen[Type.MESSAGE] == count)


def shared_priority(crowd: Crowd) -> None:
    consumers, count = crowd.amount(1000), crowd.amount(200_000)
    connection = crowd.join(consumers, raw.SHARED, priority=1)
    crowd.fill(count)
    connection.ask((raw.flow(i, count) for i in range(consumers)), Type.MESSAGE, count)


def many_consumers(crowd: Crowd) -> None:
    crowd.broker.admin("PUT", f"{TOPICS}/p/partitions", 2)
    for kind, topic in (raw.SHARED, "t"), (raw.KEY_SHARED, "k"), (raw.FAILOVER, "p-partition-1"):
        count = crowd.amount(20_000)
        connection = crowd.join(count, kind, topic=topic)
        listed = crowd.broker.stats(topic)["subscriptions"]["sub"]["consumers"]
        expect("consumers", len(listed), count)
        connection.socket.close()
        crowd.await_departure()


def shared_rate(crowd: Crowd) -> None:
    count, connection = crowd.amount(10_000), crowd.connect()
    rate = {"dispatchThrottlingRateInMsg": 2 * count, "ratePeriodInSecond": 1}
    crowd.broker.admin("POST", f"{NAMESPACE}/dispatchRate", rate)
    crowd.broker.subscribe("t")
    crowd.fill(4)
    commands = (raw.subscribe(i, raw.SHARED, f"s{i}") + raw.flow(i, 4) for i in range(count))
    connection.ask(commands, Type.MESSAGE, 4 * count)


def many_producers(crowd: Crowd) -> None:
    count, connection = crowd.amount(30_000), crowd.connect()
    connection.ask(map(raw.producer, range(count)), Type.PRODUCER_SUCCESS, count)
    connection.ask((raw.send(i, 0, b"x") for i in range(count)), Type.SEND_RECEIPT, count)
    expect("publishers", len(crowd.broker.stats("t")["publishers"]), count)
    connection.socket.close()
    wait_for(lambda: not crowd.broker.stats("t")["publishers"])


def many_connections(crowd: Crowd) -> None:
    connections = [crowd.connect() for _ in range(crowd.amount(10_000))]
    for i, each in enumerate(connections):
        each.socket.sendall(raw.subscribe(i, raw.SHARED, f"s{i}") + raw.flow(i, 1))
    for each in connections:
        each.tell()
    crowd.fill(2)
    crowd.fetch(f"{TOPICS}/t/backlog")
    for each in connections:
        each.socket.close()
    crowd.await_departure()


def patterns(crowd: Crowd) -> None:
    crowd.make_topics(crowd.amount(10_000))
    count, connection = crowd.amount(1000), crowd.connect()
    namespace, pattern = "public/default", "persistent://public/default/topic-.*"
    poll = raw.frame(Type.GET_TOPICS, {1: 1, 2: namespace, 4: pattern})
    connection.ask([poll] * count, Type.TOPICS, count)
    watches = (raw.frame(Type.WATCH, {1: i, 2: i, 3: namespace, 4: pattern}) for i in range(count))
    connection.ask(watches, Type.WATCH_SUCCESS, count)
    crowd.broker.admin("PUT", f"{TOPICS}/topic-new")
    raw.exchange([connection], lambda: connection.seen[Type.WATCH_UPDATE] == count)


def whole_namespace(crowd: Crowd) -> None:
    crowd.make_topics(crowd.amount(10_000))
    crowd.broker.admin("POST", f"{NAMESPACE}/messageTTL", 3600)
    crowd.broker.admin("POST", f"{NAMESPACE}/permissions/role", ["produce"])
    crowd.broker.admin("PUT", f"{NAMESPACE}/unload")
    crowd.fetch("/metrics")
    crowd.broker.admin("DELETE", f"{NAMESPACE}?force=true")


def partitions(crowd: Crowd) -> None:
    crowd.broker.admin("PUT", f"{TOPICS}/t/partitions", crowd.amount(10_000))
    crowd.broker.subscribe("t")
    crowd.fetch(f"{TOPICS}/t/partitioned-stats")
    crowd.broker.admin("DELETE", f"{TOPICS}/t/partitions")


def schema_history(crowd: Crowd) -> None:
    def record(version: int) -> str:
        fields = [{"name": f"f{version}_{i}", "type": "int"} for i in range(8)]
        optional = [each | {"default": 0} for each in fields]
        return json.dumps({"type": "record", "name": "R", "fields": optional})

    strategy, path = (
        f"{NAMESPACE}/schemaCompatibilityStrategy",
        "/admin/v2/schemas/public/default/t",
    )
    crowd.broker.admin("PUT", strategy, "ALWAYS_COMPATIBLE")
    versions, count = crowd.amount(9999), crowd.amount(100)
    for version in range(versions + 1):
        if version == versions:
            crowd.broker.admin("PUT", strategy, "FULL_TRANSITIVE")
        crowd.broker.admin("POST", f"{path}/schema", {"type": "AVRO", "schema": record(version)})
    commands = (raw.subscribe(i, raw.SHARED, avro=record(0)) for i in range(count))
    crowd.connect().ask(commands, Type.SUCCESS, count)
    crowd.fetch(f"{path}/schemas")


def redelivery(crowd: Crowd) -> None:
    count, connection = crowd.amount(500_000), crowd.join(1, raw.SHARED)
    crowd.fill(count)
    connection.ask([raw.flow(0, 2 * count)], Type.MESSAGE, count)
    connection.ask([raw.frame(Type.REDELIVER, {1: 0})], Type.MESSAGE, count)
    crowd.broker.admin("POST", f"{TOPICS}/t/subscription/sub/skip_all")


def unacknowledged(crowd: Crowd) -> None:
    count = crowd.amount(500_000)
    crowd.broker.subscribe("t")
    crowd.fill(count, "-mk", "random")
    for method, path in ("POST", "subscription/sub/resetcursor/0"), ("PUT", "unload"):
        crowd.join(1, raw.KEY_SHARED).ask([raw.flow(0, count)], Type.MESSAGE, count)
        crowd.broker.admin(method, f"{TOPICS}/t/{path}")


def long_ack(crowd: Crowd) -> None:
    count, connection = crowd.amount(50_000), crowd.join(1, raw.SHARED)
    crowd.fill(count)
    connection.ask([raw.flow(0, count)], Type.MESSAGE, count)
    ledger = crowd.broker.admin("GET", f"{TOPICS}/t/lastMessageId")["ledgerId"]
    connection.tell([raw.ack(0, ((ledger, entry) for entry in range(count)))])
    expect("backlog", crowd.broker.backlog("t"), 0)


def transactions(crowd: Crowd) -> None:
    count = crowd.amount(100_000)
    commands = (raw.frame(Type.NEW_TXN, {1: i, 2: 3_600_000}) for i in range(count))
    crowd.connect().ask(commands, Type.NEW_TXN_RESPONSE, count)
    slow = crowd.broker.admin("GET", "/admin/v3/transactions/slowTransactions/0")
    expect("open transactions", len(slow), count)


def unread_output(crowd: Crowd) -> None:
    crowd.broker.subscribe("t")
    crowd.fill(8, size=LARGE)
    time.sleep(2.5)  # the backlog leaves the cache
    for i in range(crowd.amount(300)):
        crowd.connect().socket.sendall(raw.subscribe(0, raw.EXCLUSIVE, f"s{i}") + raw.flow(0, 1000))
    crowd.join(1, raw.EXCLUSIVE).ask([raw.flow(0, 1)], Type.MESSAGE, 1)
    time.sleep(2)


def throttled_sends(crowd: Crowd) -> None:
    crowd.broker.admin("POST", f"{NAMESPACE}/publishRate", {"publishThrottlingRateInMsg": 1})
    connections = [crowd.connect() for _ in range(crowd.amount(300))]
    message = raw.send(0, 0, bytes(LARGE))
    for each in connections:
        each.ask([raw.producer(0)], Type.PRODUCER_SUCCESS, 1)
        each.queue(message)
    raw.exchange(connections, lambda: False, quiet_s=0.5)


def cold_fan_out(crowd: Crowd) -> None:
    count, connection = crowd.amount(2000), crowd.connect()
    connection.ask(
        (raw.subscribe(i, raw.SHARED, f"s{i}") for i in range(count)), Type.SUCCESS, count
    )
    crowd.fill(1, size=256 * 1024)
    time.sleep(2.5)  # it leaves the cache
    connection.ask((raw.flow(i, 1) for i in range(count)), Type.MESSAGE, count)


NO_LIMITS: dict[str, object] = {
    "maxUnackedMessagesPerConsumer": 0,
    "maxUnackedMessagesPerSubscription": 0,
}

SHAPES = [
    Shape(
        "key-shared-close",
        "1,000 Key_Shared consumers close, with 200,000 unacknowledged",
        key_shared_close,
    ),
    Shape("key-shared-stuck", "1,000 Key_Shared consumers, half without permits", key_shared_stuck),
    Shape("priority", "1,000 Shared consumers of priority 1", shared_priority),
    Shape("consumers", "20,000 consumers of each type join, are listed and leave", many_consumers),
    Shape(
        "producers",
        "30,000 deduplicated producers",
        many_producers,
        {"brokerDeduplicationEnabled": "true"},
    ),
    Shape("connections", "10,000 consumers' connections open and close", many_connections),
    Shape("patterns", "1,000 polls and watchers of 10,000 topics", patterns),
    Shape(
        "namespace",
        "A policy, a grant, an unload and a deletion of 10,000 topics",
        whole_namespace,
        {"forceDeleteNamespaceAllowed": "true"},
    ),
    Shape("partitions", "A topic of 10,000 partitions comes and goes", partitions),
    Shape("schemas", "100 consumers against 10,000 schema versions", schema_history),
    Shape("redelivery", "500,000 messages are redelivered and skipped", redelivery, NO_LIMITS),
    Shape("unacked", "A seek and an unload with 500,000 unacknowledged", unacknowledged, NO_LIMITS),
    Shape("long-ack", "One acknowledgement names 50,000 messages", long_ack),
    Shape(
        "transactions",
        "100,000 open transactions are listed",
        transactions,
        {"transactionCoordinatorEnabled": "true"},
    ),
    Shape("unread", "300 consumers do not read messages of 4 MiB", unread_output),
    Shape("throttled", "300 throttled producers send 4 MiB each", throttled_sends),
    Shape("cold-fan-out", "2,000 subscriptions on one connection read from the disk", cold_fan_out),
    Shape("rate", "10,000 subscriptions share a dispatch rate", shared_rate),
]
