"""A stream of messages through a broker, with a check of their count, order and content."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from processes import Missing, cpu_seconds, ended_children_cpu_seconds, expect, memory_mb, wait_for
from trial import GENERATOR_CPU, P50, P99, RATE, WARM_UP, Figures, Trial, throughput
from witness import witness

from broker import NAMESPACE, Broker, Perf, numbers, serving, tls_settings

MOST_IN_STATS = 100  # subscriptions
MEMORY_OPEN, MEMORY_AFTER = "memory when open (MB)", "memory after (MB)"
UNREACHED_POLICIES: dict[str, object] = {
    "messageTTL": 86400,
    "retention": {"retentionTimeInMinutes": 1440, "retentionSizeInMB": 102400},
    "backlogQuota": {"limitSize": 50 << 30, "limitTime": -1, "policy": "producer_request_hold"},
    "publishRate": {"publishThrottlingRateInMsg": 10**9, "publishThrottlingRateInByte": 10**12},
    "dispatchRate": {
        "dispatchThrottlingRateInMsg": 10**9,
        "dispatchThrottlingRateInByte": 10**12,
        "ratePeriodInSecond": 1,
    },
}


@dataclass(frozen=True)
class Load:
    size: int = 1024
    produce: str = ""  # more flags
    consume: str | None = None  # likewise; None is no consumer
    topics: int = 1
    connections: int = 1  # of producers, each with one on every topic
    subscriptions: int = 1
    rate: int = 0
    half_of_peak: str | None = None  # the row whose rate on synced Pulsar is twice this load's
    deliveries_per_s: int = 0  # fixes the count, where consumers would never catch up otherwise
    kept: bool = False  # a subscription without a consumer holds every message
    persistent: bool = True
    policies: bool = False
    retained: bool = False  # consumed messages stay, as under a retention that is not reached
    tls: bool = False
    memory: bool = False  # report it

    def topics_named(self, name: str) -> list[str]:
        return [f"{name}-{i}" for i in range(self.topics)] if self.topics > 1 else [name]

    def tls_flags(self) -> list[str]:
        return ["--tls-allow-insecure"] if self.tls else []

    def shrunk(self, trial: Trial) -> "Load":
        topics, connections, subscriptions = (
            trial.amount(count) if count > 1 else 1
            for count in (self.topics, self.connections, self.subscriptions)
        )
        return replace(self, topics=topics, connections=connections, subscriptions=subscriptions)


def rate_of(load: Load, trial: Trial) -> int:
    if not load.half_of_peak:
        return load.rate
    peak = trial.median_of(load.half_of_peak, "pulsar", RATE)
    if peak is None:
        raise Missing(f"needs the figure of {load.half_of_peak}/pulsar")
    return int(peak / 2)


def producer_flags(load: Load, trial: Trial) -> list[object]:
    flags: list[object] = ["-r", rate_of(load, trial), "-s", load.size, "-t", load.topics]
    flags += ["-c", load.connections, "-n", load.connections, *load.produce.split(), *trial.flags]
    flags += ["--verify", *load.tls_flags()]
    if load.deliveries_per_s:
        deliveries = trial.amount(int(load.deliveries_per_s * trial.seconds))
        return [*flags, "-m", max(deliveries // load.subscriptions, 1)]
    return [*flags, "-time", trial.seconds]


def await_consumed(broker: Broker, topics: list[str], load: Load, consumer: Perf) -> None:
    """Also returns if the consumer has failed."""

    def is_consumed() -> bool:
        if load.subscriptions * len(topics) <= MOST_IN_STATS:
            return not any(map(broker.backlog, topics))
        # Their stats would cost the broker more than their messages. Only Geminga has such rows.
        sums = broker.admin("GET", "/geminga/v1/namespaces/public/default/bundles")
        return "msgBacklog" not in sums

    if not load.persistent:
        time.sleep(0.5)  # it has no backlog to ask about, and the rest is in the socket
    wait_for(lambda: consumer.process.poll() is not None or is_consumed(), pause_s=0.2)


def check_received(summary: Any, count: int) -> None:
    """`perf --verify` has seen to the order. It cannot know where a stream starts and ends."""
    expect("messages received", summary["messages"], count)
    expect("messages missed at the start", summary["verified"]["earlier"], 0)
    expect("payloads verified", summary["verified"]["payloads"], count)


def read_back(broker: Broker, load: Load, name: str, sent: int, proven: bool = True) -> None:
    """Verifies what the broker has kept, which must reach to each producer's last message. A broker
    may drop the oldest messages of a topic that has no subscription."""
    flags = ["--verify", "-sp", "Earliest", "-q", 10000, "-t", load.topics, *load.tls_flags()]
    topics = load.topics_named(name)
    with broker.start_perf("consume", *flags, name) as consumer:
        await_consumed(broker, topics, load, consumer)
        summary = consumer.stop()
    count, verified = summary["messages"], summary["verified"]
    if load.kept:
        check_received(summary, sent)
    expect("any messages read back", count > 0, True)
    expect("payloads verified", verified["payloads"], count if proven else 0)
    # Of a producer whose messages have all been dropped, nothing tells how many there were.
    if verified["producers"] >= len(topics) * load.connections:
        expect("messages read back or dropped before them", count + verified["earlier"], sent)


def new_topic(load: Load, namespace: str = "public/default") -> str:
    return f"{'' if load.persistent else 'non-'}persistent://{namespace}/t{next(numbers)}"


def send_load(broker: Broker, load: Load, name: str) -> tuple[Figures, int]:
    """Returns the figures, and how many messages were sent. Rates and latencies are the consumers'
    if there are any, and otherwise the producers'."""
    trial, topics = broker.trial, load.topics_named(name)
    warm_up = ["--warmup-time", trial.seconds * WARM_UP]
    consumer_flags = [
        "--verify",
        "-q",
        10000,
        "-t",
        load.topics,
        "-ns",
        load.subscriptions,
        *warm_up,
    ]
    paced = rate_of(load, trial) > 0
    witnessed: Figures = {}
    if load.kept:
        broker.subscribe(name)

    generator_before = ended_children_cpu_seconds()
    with ExitStack() as stack:
        consumer = None
        if load.consume is not None:
            consuming = broker.start_perf("consume", *consumer_flags, *load.consume.split(), name)
            consumer = stack.enter_context(consuming)
        producing = broker.start_perf("produce", *producer_flags(load, trial), *warm_up, name)
        producer = stack.enter_context(producing)
        cpu_before, memory_open = cpu_seconds(broker.pid), memory_mb(broker.pid)
        with witness(witnessed, trial.seconds * WARM_UP) if paced else nullcontext():
            summary: Any = producer.summary()
        messages = summary["messages"]
        if consumer:
            await_consumed(broker, topics, load, consumer)
        cpu_s = cpu_seconds(broker.pid) - cpu_before
        if consumer:
            summary = consumer.stop()

    memory_after = memory_mb(broker.pid)
    stored = sum(broker.stats(topic)["msgInCounter"] for topic in topics)
    expect("messages that the broker counted", stored, messages)
    if consumer:
        check_received(summary, messages * load.subscriptions)
    figures = throughput(summary["messagesPerSecond"], load.size, cpu_s, summary["messages"])
    figures[GENERATOR_CPU] = (
        1e6 * (ended_children_cpu_seconds() - generator_before) / summary["messages"]
    )
    if paced or load.produce.endswith("-o 1"):
        figures |= {P50: summary["latencyMs"]["p50"], P99: summary["latencyMs"]["p99"]}
    if load.memory:
        figures |= {MEMORY_OPEN: memory_open, MEMORY_AFTER: memory_after}
    return figures | witnessed, messages


def drive(broker: Broker, load: Load, namespace: str = "public/default") -> Figures:
    load, name = load.shrunk(broker.trial), new_topic(load, namespace)
    figures, sent = send_load(broker, load, name)
    if load.consume is None and load.persistent:
        read_back(broker, load, name, sent)
    return figures


def on_geminga(load: Load, trial: Trial, synced: bool = True) -> Iterator[Figures]:
    settings = tls_settings(trial.folder) if load.tls else {}
    if load.retained:
        settings["consumedMessageGraceSizeInMB"] = 102400
    with serving(trial, "broker", [] if synced else ["--ephemeral"], **settings) as broker:
        for policy, value in UNREACHED_POLICIES.items() if load.policies else ():
            broker.admin("POST", f"{NAMESPACE}/{policy}", value)
        yield drive(broker, load)
