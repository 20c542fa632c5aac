"""Everything that the benchmark measures, as rows."""

from dataclasses import dataclass
from functools import partial

import aftermath
import crowds
import features
import java_perf
import scalable
import searches
import stores
import yardsticks
from loads import Load, on_geminga
from peer_others import (
    NATS_BATCHED,
    NATS_UNBATCHED,
    REDIS_PACKED,
    REDIS_PIPELINED,
    on_nats,
    on_redis,
)
from peer_pulsar import BATCHED, UNBATCHED, on_pulsar
from standalone import PULSAR_5
from trial import Measure

SYSTEMS = {
    "geminga": "Geminga",
    "baseline": "Baseline",
    "pulsar": "Pulsar",
    "pulsar5": "Pulsar 5",
    "nats": "JetStream",
    "redis": "Redis",
    "disk": "The disk",
    "loopback": "Loopback",
    "java": "pulsar-perf",
}


@dataclass(frozen=True)
class Entrant:
    measure: Measure
    settings: tuple[str, ...] = ("",)  # each is tried once, and the fastest is kept


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    entrants: dict[str, Entrant]  # by system
    once: bool = False  # it is slow to prepare, and takes its own samples


@dataclass(frozen=True)
class Group:
    name: str
    title: str
    rounds: int
    seconds: float
    rows: list[Row]


def ours(name: str, title: str, work: Load | Measure, once: bool = False) -> Row:
    measure = partial(on_geminga, work) if isinstance(work, Load) else work
    return Row(name, title, {"geminga": Entrant(measure)}, once)


def both(name: str, title: str, load: Load, **others: Entrant) -> Row:
    pair = {
        "geminga": Entrant(partial(on_geminga, load)),
        "pulsar": Entrant(partial(on_pulsar, load)),
    }
    return Row(name, title, pair | others)


def contest(name: str, title: str, batched: bool, synced: bool) -> Row:
    """1 KiB messages as fast as each takes them. Only the peers' settings are tuned."""
    load = Load(produce="" if batched else "-db")
    entrants = {
        "geminga": Entrant(partial(on_geminga, load, synced=synced)),
        "pulsar": Entrant(
            partial(on_pulsar, load, synced=synced), BATCHED if batched else UNBATCHED
        ),
        "nats": Entrant(
            partial(on_nats, synced=synced), NATS_BATCHED if batched else NATS_UNBATCHED
        ),
        "redis": Entrant(
            partial(on_redis, synced=synced, packed=100 if batched else 1),
            REDIS_PACKED if batched else REDIS_PIPELINED,
        ),
    }
    if synced:
        measure = partial(on_pulsar, load, release=PULSAR_5)
        entrants["pulsar5"] = Entrant(measure, entrants["pulsar"].settings)
    return Row(name, title, entrants)


HUNDREDS = "-bm 100 -b 1000"
STEADY = Load(produce="-db", rate=java_perf.CHECKED_RATE)

TARGETS = [
    Row("disk", "Synced writes, overwriting", {"disk": Entrant(yardsticks.disk_overwriting)}),
    contest("batched", "1 KiB, batched", batched=True, synced=True),
    ours("1000-topics", "1,000 topics, batched", Load(topics=1000)),
    contest("unbatched", "1 KiB, unbatched", batched=False, synced=True),
    both(
        "kept",
        "Batched, kept as a backlog",
        Load(kept=True),
        disk=Entrant(yardsticks.disk_growing),
    ),
    both(
        "fan-out",
        "Fan-out to 10",
        Load(consume="", subscriptions=10, deliveries_per_s=600_000),
        loopback=Entrant(yardsticks.loopback),
    ),
    Row(
        "java-peak",
        "Batched, from the Java pulsar-perf",
        {
            "geminga": Entrant(java_perf.java_peak_on_geminga),
            "pulsar": Entrant(java_perf.java_peak_on_pulsar),
        },
    ),
    Row(
        "one-in-flight",
        "One message in flight",
        {
            "geminga": Entrant(partial(on_geminga, Load(produce="-db -o 1"))),
            "redis": Entrant(on_redis, ("-c 1 -P 1",)),
            "disk": Entrant(yardsticks.disk_latency),
        },
    ),
    ours("start-empty", "An empty store", stores.start_empty),
    ours("aged", "A store aged by ten times its size", stores.aged, once=True),
    ours(
        "start-10000-topics",
        "A store of 10,000 topics",
        partial(stores.start_full, 10000, 10**8),
        once=True,
    ),
    ours("memory", "Memory after a load", aftermath.memory, once=True),
    ours("disk-space", "Clearing a backlog of 5 GB", aftermath.disk_space, once=True),
]

WORKLOADS = [
    ours("no-policies", "Consumed and kept, no policies", Load(consume="", retained=True)),
    ours("policies", "Consumed and kept, four policies", Load(consume="", policies=True)),
    both(
        "half-peak",
        "End to end, at half of Pulsar's peak",
        Load(consume="", half_of_peak="batched"),
    ),
    both("100b-batched", "100 B, batched", Load(100)),
    both("100b-unbatched", "100 B, unbatched", Load(100, "-db")),
    both("64k-batched", "64 KiB, batched", Load(65536)),
    both("64k-unbatched", "64 KiB, unbatched", Load(65536, "-db")),
    both("100-topics", "100 topics, batched", Load(topics=100)),
    ours("hundreds", "1 topic, batches of 100", Load(produce=HUNDREDS)),
    ours(
        "1000-topics-hundreds", "1,000 topics, batches of 100", Load(produce=HUNDREDS, topics=1000)
    ),
    ours("1000-topics-unbatched", "1,000 topics, unbatched", Load(produce="-db", topics=1000)),
    both("exclusive", "Exclusive", Load(consume="")),
    both("failover", "Failover, 2 consumers", Load(consume="-st Failover -n 2")),
    both("shared", "Shared, 4 consumers", Load(consume="-st Shared -n 4")),
    both(
        "key-shared",
        "Key_Shared, 4 consumers, unbatched",
        Load(produce="-db -mk random", consume="-st Key_Shared -n 4"),
    ),
    both(
        "fixed-rate",
        "End to end at 5,000 msg/s, unbatched",
        Load(produce="-db", consume="", rate=5000),
    ),
    ours(
        "non-persistent",
        "Non-persistent, at 100,000 msg/s",
        Load(consume="-q 10000000", persistent=False, rate=100_000),
    ),
    ours("non-persistent-peak", "Non-persistent, publishing only", Load(persistent=False)),
    ours("cold-drain", "Draining from a cold cache, while publishing", stores.drain_cold),
]

UNSYNCED = [
    contest("unsynced-batched", "1 KiB, batched", batched=True, synced=False),
    contest("unsynced-unbatched", "1 KiB, unbatched", batched=False, synced=False),
]

SCALE = [
    *(
        ours(
            f"topics-{n}",
            f"{n:,} topics, each consumed",
            Load(produce="-db", consume="", topics=n, memory=True),
        )
        for n in (1000, 10000)
    ),
    *(
        ours(
            f"connections-{n}",
            f"{n:,} connections, each with a producer",
            Load(produce="-db -o 10", connections=n, memory=True),
        )
        for n in (1000, 10000)
    ),
    *(
        ours(
            f"subscriptions-{n}",
            f"{n:,} subscriptions on a topic",
            Load(100, "-db", "", subscriptions=n, deliveries_per_s=10**6, memory=True),
        )
        for n in (1000, 10000)
    ),
    *(
        ours(f"backlog-{n}m", f"A backlog of {n} million", partial(stores.backlog, n * 10**6))
        for n in (1, 10)
    ),
    *(
        ours(f"holes-{n}m", f"{n} million acknowledgement holes", partial(stores.holes, n * 10**6))
        for n in (1, 10)
    ),
    ours("start-10gb", "A store of 10 GB", partial(stores.start_full, 100, 10**10), once=True),
    *(ours(f"crowd-{shape.name}", shape.title, shape.measure) for shape in crowds.SHAPES),
]

FEATURES = [
    ours("plain", "Plain TCP", Load()),
    ours("tls", "TLS", Load(tls=True)),
    ours("delayed", "Beside a million delayed messages", features.delayed),
    ours("replicated", "Replicating a backlog", features.replicated),
    ours("offloaded", "Reading offloaded messages", features.offloaded),
    ours("search-batched", "Searching 1 GB of JSON, batched", partial(searches.searched, "")),
    ours("search-unbatched", "The same, unbatched", partial(searches.searched, "-db")),
]

CHECK = [
    Row(
        "check-produce",
        "Producing 2,000 msg/s to Geminga",
        {"geminga": Entrant(partial(on_geminga, STEADY)), "java": Entrant(java_perf.java_producer)},
    ),
    Row(
        "check-consume",
        "Consuming 2,000 msg/s from Geminga",
        {"java": Entrant(java_perf.both_consumers)},
    ),
]

V5 = [
    Row(
        name,
        title,
        {
            "geminga": Entrant(partial(scalable.on_geminga, is_scalable)),
            "pulsar5": Entrant(partial(scalable.on_pulsar, is_scalable)),
        },
    )
    for name, title, is_scalable in (
        ("v5-ordinary", "An ordinary topic", False),
        ("v5-scalable", "A scalable topic of one segment", True),
    )
]

GROUPS = [
    Group("targets", "Synced, beside the peers", rounds=5, seconds=4, rows=TARGETS),
    Group("workloads", "Other workloads, synced", rounds=3, seconds=3, rows=WORKLOADS),
    Group("check", "geminga perf beside pulsar-perf", rounds=1, seconds=6, rows=CHECK),
    Group("v5", "From Pulsar 5's V5 client", rounds=5, seconds=10, rows=V5),
    Group("unsynced", "Unsynced, beside the peers", rounds=3, seconds=3, rows=UNSYNCED),
    Group("scale", "Scale", rounds=3, seconds=3, rows=SCALE),
    Group("features", "Features", rounds=3, seconds=3, rows=FEATURES),
]
