"""What a measurement is given, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

# One sample. A figure's name ends in its unit.
Figures = dict[str, float]

RATE = "msg/s"
BANDWIDTH = "MB/s"
CPU = "CPU per message (µs)"
GENERATOR_CPU = "the generator's CPU per message (µs)"
P50, P99 = "p50 (ms)", "p99 (ms)"

WARM_UP = 0.35  # of each run; by then the file of a store with one topic has stopped growing


@dataclass(frozen=True)
class Trial:
    folder: Path  # empty, on the disk to measure, and removed afterwards
    binary: Path  # the broker to measure
    generator: Path  # the build whose `perf` makes the load
    seconds: float = 1
    shrink: int = 1  # divides every fixed amount
    flags: tuple[str, ...] = ()  # the peer's best settings, or those being tried
    # Of an earlier row, system and figure.
    median_of: Callable[[str, str, str], float | None] = lambda *_: None

    def amount(self, full: int) -> int:
        return max(full // self.shrink, 2)


Measure = Callable[[Trial], Iterator[Figures]]


def throughput(rate: float, size: int, cpu_s: float, messages: int) -> Figures:
    return {RATE: rate, BANDWIDTH: rate * size / 1e6, CPU: 1e6 * cpu_s / messages}
