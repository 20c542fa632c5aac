"""Measurements of a store with a history: large, cold, aged or full of holes."""

import os
import random
import time
from collections.abc import Iterator
from pathlib import Path

from loads import Load, check_received, drive
from processes import cpu_seconds, disk_bytes, expect, memory_mb
from trial import BANDWIDTH, CPU, RATE, Figures, Trial

from broker import TOPICS, Broker, serving

START, COLD_START = "start (ms)", "start from a cold cache (ms)"
IDLE, MEMORY = "idle memory (MB)", "memory (MB)"
FRESH = "fresh (MB/s)"
STARTS = 3
SETTLE_S = 3  # by then a broker has given back what it no longer needs
FLOOD = ("produce", "-r", 0)

AGED_BYTES = 400 * 10**6
AGED_SAMPLES = 5
AGEING_STEPS = 12  # writes that make up the store's size
AGEING_TOPICS = 8  # in each of them
AGEING_SHAPES = ((200, "-bm", 10), (1024, "-db"), (1024, "-bm", 100), (65536, "-db"))


def forget_cached(folder: Path) -> None:
    """Has the kernel drop the pages of files that nothing has mapped."""
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def settled_mb(broker: Broker) -> float:
    time.sleep(SETTLE_S / broker.trial.shrink)
    return memory_mb(broker.pid)


def start_empty(trial: Trial) -> Iterator[Figures]:
    for number in range(STARTS):
        with serving(trial, str(number)) as broker:
            yield {START: broker.start_ms, IDLE: memory_mb(broker.pid, "VmRSS")}


def start_full(topic_count: int, size: int, trial: Trial) -> Iterator[Figures]:
    """Each topic has a subscription, and together they hold a backlog of `size` bytes."""
    topics = [f"t-{i}" for i in range(trial.amount(topic_count))]
    count = max(trial.amount(size // 1024), len(topics))
    shape = ["--verify", "-t", len(topics), "t"]
    with serving(trial) as broker:
        for topic in topics:
            broker.subscribe(topic)
        broker.perf(*FLOOD, "-bm", 100, "-b", 1000, "-m", count, *shape)
    for _ in range(STARTS):
        forget_cached(trial.folder)
        with serving(trial) as broker:
            cold_ms = broker.start_ms
        with serving(trial) as broker:
            time.sleep(1 / trial.shrink)
            idle_mb = memory_mb(broker.pid, "VmRSS")
            stored = sum(broker.stats(topic)["backlogSize"] for topic in topics)
            expect("the backlog is all there", stored >= count * 1024, True)
            yield {START: broker.start_ms, COLD_START: cold_ms, IDLE: idle_mb}
    with serving(trial) as broker:
        check_received(broker.perf("consume", "-q", 10000, "-m", count, *shape), count)


def drain_cold(trial: Trial) -> Iterator[Figures]:
    """Drains 1 GB that is not in the page cache, while 20,000 messages a second join it."""
    count = trial.amount(10**6)
    with serving(trial) as broker:
        broker.subscribe("t")
        broker.perf(*FLOOD, "--verify", "-m", count, "t")
    forget_cached(trial.folder)
    with serving(trial) as broker:
        producing = broker.start_perf("produce", "--verify", "-r", 20000, "--warmup-time", 0, "t")
        with producing as producer:
            drained = broker.perf("consume", "--verify", "-q", 10000, "-m", count, "t")
            beside = producer.stop()
        rest = count + beside["messages"] - drained["messages"]
        if rest:
            later = broker.perf("consume", "--verify", "-m", rest, "t")
            expect("the rest", later["messages"], rest)
        expect("the backlog", broker.backlog("t"), 0)
    yield {
        BANDWIDTH: drained["bytesPerSecond"] / 1e6,
        "publishing meanwhile, p99 (ms)": beside["latencyMs"]["p99"],
    }


def age(broker: Broker, size: int) -> None:
    """Writes ten times `size` in mixed shapes, and frees random topics in whole or in part, so that
    about `size` stays."""
    chance = random.Random(1)
    live: dict[str, float] = {}
    for step in range(10 * AGEING_STEPS // min(broker.trial.shrink, 10)):
        topics = [f"age{step}-{i}" for i in range(AGEING_TOPICS)]
        message_size, *shape = chance.choice(AGEING_SHAPES)
        count = max(size // AGEING_STEPS // message_size, AGEING_TOPICS)
        for topic in topics:
            broker.subscribe(topic)
            live[topic] = count * message_size / AGEING_TOPICS
        broker.perf(*FLOOD, "-s", message_size, *shape, "-m", count, *topics)
        while sum(live.values()) > size:
            topic = chance.choice(list(live))
            if chance.random() < 0.5 and (half := broker.backlog(topic) // 2):
                broker.admin("POST", f"{TOPICS}/{topic}/subscription/sub/skip/{half}")
                broker.admin("POST", f"{TOPICS}/{topic}/trim")
                live[topic] /= 2
            else:
                broker.admin("DELETE", f"{TOPICS}/{topic}?force=true")
                del live[topic]


def aged(trial: Trial) -> Iterator[Figures]:
    with serving(trial, "aged") as old:
        age(old, trial.amount(AGED_BYTES))
        file_mb = disk_bytes(trial.folder / "aged") / 1e6
        for number in range(AGED_SAMPLES):
            with serving(trial, f"fresh{number}") as new:
                fresh = drive(new, Load())
            figures = drive(old, Load())
            yield figures | {
                FRESH: fresh[BANDWIDTH],
                f"fresh, {CPU}": fresh[CPU],
                "on disk (MB)": file_mb,
            }


def backlog(count: int, trial: Trial) -> Iterator[Figures]:
    """Unbatched messages of 100 bytes, so that each is an entry."""
    count = trial.amount(count)
    with serving(trial) as broker:
        broker.subscribe("t")
        flags = ["--verify", "-db", "-s", 100, "-m", count, "--warmup-time", 0]
        filled = broker.perf(*FLOOD, *flags, "t")
        held_mb = settled_mb(broker)
    with serving(trial) as broker:
        expect("the backlog", broker.backlog("t"), count)
        drained = broker.perf("consume", "--verify", "-q", 10000, "-m", count, "t")
        check_received(drained, count)
        expect("the backlog afterwards", broker.backlog("t"), 0)
        yield {
            "filling (msg/s)": filled["messagesPerSecond"],
            RATE: drained["messagesPerSecond"],
            CPU: 1e6 * cpu_seconds(broker.pid) / count,
            MEMORY: held_mb,
            START: broker.start_ms,
        }


def holes(count: int, trial: Trial) -> Iterator[Figures]:
    """Acknowledges every other message, restarts, and then consumes those in between."""
    count = trial.amount(count)
    with serving(trial) as broker:
        broker.subscribe("t")
        broker.perf(*FLOOD, "-db", "-s", 16, "-m", 2 * count, "t")
        cpu_before = cpu_seconds(broker.pid)
        flags = ["--verify", "-q", 10000, "--ack-every", 2, "-m", 2 * count]
        made = broker.perf("consume", *flags, "t")
        cpu_s = cpu_seconds(broker.pid) - cpu_before
        held_mb = settled_mb(broker)
    with serving(trial) as broker:
        expect("holes after a restart", broker.backlog("t"), count)
        closed = broker.perf("consume", "-q", 10000, "-m", count, "t")
        expect("the backlog afterwards", broker.backlog("t"), 0)
        yield {
            RATE: made["messagesPerSecond"],
            "closing them (msg/s)": closed["messagesPerSecond"],
            CPU: 1e6 * cpu_s / made["messages"],
            MEMORY: held_mb,
            START: broker.start_ms,
        }
