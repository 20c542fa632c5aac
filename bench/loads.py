"""A stream of messages through a broker, with a check that every one of them arrived."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from processes import Missing, cpu_seconds, expect, memory_mb, wait_for
from trial import P50, P99, RATE, WARM_UP, Figures, Trial, throughput
from witness import witness

from broker import NAMESPACE, Broker, numbers, serving, tls_settings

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
    flags += ["--tls-allow-insecure"] if load.tls else []
    if load.deliveries_per_s:
        deliveries = trial.amount(int(load.deliveries_per_s * trial.seconds))
        return [*flags, "-m", max(deliveries // load.subscriptions, 1)]
    return [*flags, "-time", trial.seconds]


def await_consumed(broker: Broker, topics: list[str], load: Load) -> None:
    if load.subscriptions * len(topics) > MOST_IN_STATS:
        # Their stats would cost the broker more than their messages. Only Geminga has such rows.
        sums = "/geminga/v1/namespaces/public/default/bundles"
        wait_for(lambda: "msgBacklog" not in broker.admin("GET", sums), pause_s=0.2)
        return
    if not load.persistent:
        time.sleep(0.5)  # it has no backlog to ask about, and the rest is in the socket
    wait_for(lambda: not any(map(broker.backlog, topics)), pause_s=0.2)


def drive(broker: Broker, load: Load, namespace: str = "public/default") -> Figures:
    """Rates and latencies are the consumers' if there are any, and otherwise the producers'."""
    trial = broker.trial
    load = load.shrunk(trial)
    domain = "persistent" if load.persistent else "non-persistent"
    name = f"{domain}://{namespace}/t{next(numbers)}"
    topics = [f"{name}-{i}" for i in range(load.topics)] if load.topics > 1 else [name]
    warm_up = ["--warmup-time", trial.seconds * WARM_UP]
    consumer_flags = ["-q", 10000, "-t", load.topics, "-ns", load.subscriptions, *warm_up]
    paced = rate_of(load, trial) > 0
    witnessed: Figures = {}
    if load.kept:
        broker.admin("PUT", f"/admin/v2/{name.replace('://', '/')}/subscription/sub")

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
            await_consumed(broker, topics, load)
        cpu_s = cpu_seconds(broker.pid) - cpu_before
        if consumer:
            summary = consumer.stop()

    memory_after = memory_mb(broker.pid)
    stored = sum(broker.stats(topic)["msgInCounter"] for topic in topics)
    expect("messages that the broker counted", stored, messages)
    if consumer:
        expect("messages received", summary["messages"], messages * load.subscriptions)
    figures = throughput(summary["messagesPerSecond"], load.size, cpu_s, summary["messages"])
    if paced or load.produce.endswith("-o 1"):
        figures |= {P50: summary["latencyMs"]["p50"], P99: summary["latencyMs"]["p99"]}
    if load.memory:
        figures |= {MEMORY_OPEN: memory_open, MEMORY_AFTER: memory_after}
    return figures | witnessed


def on_geminga(load: Load, trial: Trial, synced: bool = True) -> Iterator[Figures]:
    settings = tls_settings(trial.folder) if load.tls else {}
    if load.retained:
        settings["consumedMessageGraceSizeInMB"] = 102400
    with serving(trial, "broker", [] if synced else ["--ephemeral"], **settings) as broker:
        for policy, value in UNREACHED_POLICIES.items() if load.policies else ():
            broker.admin("POST", f"{NAMESPACE}/{policy}", value)
        yield drive(broker, load)
