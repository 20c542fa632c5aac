"""What is compared with what, and the aims."""

import statistics
from dataclasses import dataclass

from aftermath import AFTER, BACKLOG, GROWTH, LEFT, MEMORY_LOADS
from features import YARDSTICK
from loads import MEMORY_OPEN
from results import Results
from searches import FILTERS, READING, USUAL_P99
from stores import FRESH, IDLE, MEMORY, START
from trial import BANDWIDTH, CPU, P50, P99, RATE


@dataclass(frozen=True)
class Comparison:
    title: str
    case: str  # ROW/SYSTEM, or a ROW of Geminga's
    against: str | None = None  # likewise. Without it, the figure stands by itself
    figure: str = RATE
    against_figure: str | None = None  # if it is another
    unit: str = "x"
    at_least: float | None = None
    below: float | None = None
    alternative: "Comparison | None" = None  # to meet either of the two is enough

    def cases(self) -> list[str]:
        named = [case for case in (self.case, self.against) if case]
        return [case if "/" in case else f"{case}/geminga" for case in named]

    def values(self, results: Results) -> list[float]:
        """A ratio for each round, or of the medians if the two sides come from different runs."""
        cases = self.cases()
        parts = results.samples(cases[0], self.figure)
        if not self.against:
            return parts
        wholes = results.samples(cases[1], self.against_figure or self.figure)
        if not parts or not wholes or 0 in wholes:
            return []
        if len({results.cases[case].run for case in cases}) > 1 or len(parts) != len(wholes):
            parts, wholes = [statistics.median(parts)], [statistics.median(wholes)]
        scale = 100 if self.unit == "%" else 1
        return [scale * part / whole for part, whole in zip(parts, wholes, strict=True)]

    def aim(self) -> str:
        if self.at_least is not None:
            return f"{self.at_least:g}{self.unit}"
        return "" if self.below is None else f"below {self.below:g}{self.unit}"

    def is_met(self, results: Results) -> bool | None:
        """By the median. None if there is no aim, or no figure."""
        if not (values := self.values(results)):
            return None
        value = statistics.median(values)
        if self.at_least is not None:
            return value >= self.at_least
        return None if self.below is None else value < self.below


def tenfold(kind: str, small: str, large: str, memory: str) -> list[Comparison]:
    """Work that grows no faster than the load takes 1x the CPU and at most 10x the memory."""
    cases = f"{kind}-{large}", f"{kind}-{small}"
    return [
        Comparison(f"Ten times the {kind}: CPU per message", *cases, CPU),
        Comparison(f"Ten times the {kind}: memory", *cases, memory, below=10),
    ]


def searching(shape: str) -> list[Comparison]:
    row = f"search-{shape}"
    times = [
        Comparison(
            f"A search {way.removesuffix(' (s)')} against reading, {shape}",
            row,
            row,
            way,
            READING,
            below=5,
        )
        for way in FILTERS
    ]
    title = f"Publishers' p99 during searches against none, {shape}"
    return [*times, Comparison(title, row, row, P99, USUAL_P99, below=2)]


C = Comparison
PEERS = {"pulsar": "Pulsar", "nats": "JetStream", "redis": "Redis"}
SHAPES = ("batched", "unbatched")

COMPARISONS = {
    "Targets": [
        C(
            "One in flight, p50 against Redis's",
            "one-in-flight",
            "one-in-flight/redis",
            P50,
            below=1,
        ),
        C("Against synced Pulsar, batched", "batched", "batched/pulsar", at_least=3.5),
        C("Against synced Pulsar, unbatched", "unbatched", "unbatched/pulsar", at_least=8),
        C("Kept as a backlog, against synced Pulsar", "kept", "kept/pulsar", at_least=2.5),
        C(
            "Fan-out to 10, against synced Pulsar or against loopback",
            "fan-out",
            "fan-out/pulsar",
            at_least=2,
            alternative=C("", "fan-out", "fan-out/loopback", BANDWIDTH, unit="%", at_least=80),
        ),
        C("1,000 topics against one", "1000-topics", "batched", unit="%", at_least=75),
        C(
            "1 KiB in batches against the disk",
            "batched",
            "disk/disk",
            BANDWIDTH,
            unit="%",
            at_least=70,
        ),
        C("An aged store against a fresh one", "aged", "aged", BANDWIDTH, FRESH, "%", at_least=90),
        *(
            C(
                f"Memory after load, {load}",
                "memory",
                figure=f"{load}, {AFTER}",
                unit=" MB",
                below=most,
            )
            for load, most in zip(MEMORY_LOADS, (64, 160, 100), strict=True)
        ),
        *(
            C(
                f"Memory a minute later, less before, {load}",
                "memory",
                figure=f"{load}, {GROWTH}",
                unit=" MB",
                below=20,
            )
            for load in MEMORY_LOADS
        ),
        C("Start, with 10,000 topics", "start-10000-topics", figure=START, unit=" ms", below=100),
        C("Start, empty", "start-empty", figure=START, unit=" ms", below=9.5),
        C("Idle memory, empty", "start-empty", figure=IDLE, unit=" MB", below=9.5),
        C(
            "On disk a minute after clearing 5 GB, against those",
            "disk-space",
            "disk-space",
            LEFT,
            BACKLOG,
            "%",
            below=10,
        ),
        C("From the Java pulsar-perf, against synced Pulsar", "java-peak", "java-peak/pulsar"),
        *(
            C(f"Against synced {PEERS[peer]}, {shape}", shape, f"{shape}/{peer}", at_least=2)
            for peer in ("nats", "redis")
            for shape in SHAPES
        ),
        C(
            "p99 end to end at half of Pulsar's peak, against Pulsar's",
            "half-peak",
            "half-peak/pulsar",
            P99,
            below=1,
        ),
        C(
            "Four policies set but not reached, against none",
            "policies",
            "no-policies",
            unit="%",
            at_least=95,
        ),
        C(
            "A scalable topic of one segment, against an ordinary one",
            "v5-scalable",
            "v5-ordinary",
            unit="%",
            at_least=90,
        ),
        C("Start, with 10 GB stored", "start-10gb", figure=START, unit=" ms", below=25),
        C("Idle memory, with 10 GB stored", "start-10gb", figure=IDLE, unit=" MB", below=15),
        *(each for shape in SHAPES for each in searching(shape)),
    ],
    "Other ratios": [
        *(
            C(f"Against synced Pulsar 5, {row}", row, f"{row}/pulsar5")
            for row in (*SHAPES, "v5-ordinary", "v5-scalable")
        ),
        C(
            "A scalable topic against an ordinary one: CPU per message",
            "v5-scalable",
            "v5-ordinary",
            CPU,
            unit="%",
        ),
        *(
            C(
                f"Unsynced against unsynced {title}, {shape}",
                f"unsynced-{shape}",
                f"unsynced-{shape}/{peer}",
            )
            for peer, title in PEERS.items()
            for shape in SHAPES
        ),
        C("Kept as a backlog, against a growing file", "kept", "kept/disk", BANDWIDTH, unit="%"),
        C("1,000 topics against one, batches of 100", "1000-topics-hundreds", "hundreds", unit="%"),
        C("1,000 topics against one, unbatched", "1000-topics-unbatched", "unbatched", unit="%"),
        C("TLS against plain TCP", "tls", "plain", unit="%"),
        C(
            "Beside a million delayed messages, against none",
            "delayed",
            "delayed",
            BANDWIDTH,
            YARDSTICK,
            "%",
        ),
        C(
            "Replicating a backlog against publishing it",
            "replicated",
            "replicated",
            BANDWIDTH,
            YARDSTICK,
            "%",
            50,
        ),
        C(
            "Reading offloaded messages against a download",
            "offloaded",
            "offloaded",
            BANDWIDTH,
            YARDSTICK,
            "%",
            50,
        ),
    ],
    "Growth": [
        *tenfold("topics", "1000", "10000", MEMORY_OPEN),
        *tenfold("connections", "1000", "10000", MEMORY_OPEN),
        *tenfold("subscriptions", "1000", "10000", MEMORY_OPEN),
        *tenfold("backlog", "1m", "10m", MEMORY),
        *tenfold("holes", "1m", "10m", MEMORY),
    ],
}
