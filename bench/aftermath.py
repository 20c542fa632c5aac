"""What a broker still holds a minute after its load: memory, and space on the disk.

No speed is measured here, so each broker waits out its minute while the next gets its load.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from loads import MEMORY_AFTER, Load, check_received, new_topic, read_back, send_load
from processes import disk_bytes, expect, memory_mb
from stores import FLOOD, settled_mb
from trial import Figures, Trial

from broker import TOPICS, Broker, serving

MINUTE_S = 60
SAMPLES = 3
BACKLOG_BYTES = 5 * 10**9

MEMORY_LOADS = {
    "1,000 topics": Load(produce="-db", consume="", topics=1000, memory=True),
    "10,000 topics": Load(produce="-db", consume="", topics=10000, memory=True),
    "10,000 connections": Load(produce="-db -o 10", connections=10000, memory=True),
}
AFTER, GROWTH = "after load (MB)", "a minute later, less before (MB)"
BACKLOG, LEFT = "backlog (MB)", "on disk a minute after clearing (MB)"

# Gives a new broker its load, and returns what measures it a minute later.
Burden = Callable[[Broker], Callable[[], Figures]]


def a_minute_later(trial: Trial, burdens: list[Burden]) -> Iterator[Figures]:
    abandoned = threading.Event()

    def measure_later(measure: Callable[[], Figures]) -> Figures:
        return {} if abandoned.wait(MINUTE_S / trial.shrink) else measure()

    with ExitStack() as brokers, ThreadPoolExecutor(len(burdens)) as pool, ExitStack() as waits:
        waits.callback(abandoned.set)
        samples = []
        for number, burden in enumerate(burdens):
            measure = burden(brokers.enter_context(serving(trial, str(number))))
            samples.append(pool.submit(measure_later, measure))
        yield from (sample.result() for sample in samples)


def load_memory(title: str, load: Load, broker: Broker) -> Callable[[], Figures]:
    """The topics and subscriptions outlast the load, so they are made before "before"."""
    load, topic = load.shrunk(broker.trial), new_topic(load)
    empty = memory_mb(broker.pid)
    for each in load.topics_named(topic) if load.consume is not None else ():
        broker.subscribe(each)
    before = settled_mb(broker) if load.consume is not None else empty
    figures, sent = send_load(broker, load, topic)

    def measure() -> Figures:
        later = memory_mb(broker.pid)
        if load.consume is None:
            read_back(broker, load, topic, sent)
        found = {
            "empty (MB)": empty,
            "before (MB)": before,
            AFTER: figures[MEMORY_AFTER],
            "a minute later (MB)": later,
            GROWTH: later - before,
        }
        return {f"{title}, {name}": value for name, value in found.items()}

    return measure


def memory(trial: Trial) -> Iterator[Figures]:
    burdens: list[Burden] = [partial(load_memory, *each) for each in MEMORY_LOADS.items()]
    return a_minute_later(trial, burdens * SAMPLES)


def fill_and_clear(broker: Broker) -> Callable[[], Figures]:
    count = broker.trial.amount(BACKLOG_BYTES // 1024)
    broker.subscribe("t")
    broker.perf(*FLOOD, "--verify", "-m", count, "t")
    check_received(broker.perf("read", "--verify", "-q", 10000, "-n", count, "t"), count)
    full_mb = disk_bytes(broker.folder / "data") / 1e6
    broker.admin("POST", f"{TOPICS}/t/subscription/sub/skip_all")
    expect("the backlog", broker.backlog("t"), 0)
    return lambda: {
        BACKLOG: count * 1024 / 1e6,
        "on disk when full (MB)": full_mb,
        LEFT: disk_bytes(broker.folder / "data") / 1e6,
    }


def disk_space(trial: Trial) -> Iterator[Figures]:
    return a_minute_later(trial, [fill_and_clear] * SAMPLES)
