"""Tells a broker's stalls from the machine's. A virtual machine may be frozen whole for a while,
and then a thread that only sleeps is late too."""

import contextlib
import itertools
import statistics
import threading
import time
from collections.abc import Iterator

from trial import Figures

LATENESS = "an idle thread's lateness, p99 (ms)"
TICK_S = 0.002


@contextlib.contextmanager
def witness(figures: Figures, warm_up_s: float) -> Iterator[None]:
    """Adds its figure when the block ends. As for messages, a stall counts against every tick that
    it holds up."""
    late_ms: list[float] = []
    over = threading.Event()

    def tick() -> None:
        for meant in itertools.count(time.monotonic() + warm_up_s, TICK_S):
            if over.wait(meant - time.monotonic()):
                return
            late_ms.append(1000 * (time.monotonic() - meant))

    thread = threading.Thread(target=tick, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
    if len(late_ms) > 1:
        figures[LATENESS] = statistics.quantiles(late_ms, n=100, method="inclusive")[-1]
