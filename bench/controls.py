"""Times a start, a reset and a jump of the clock, for docs/testing.md.

python3 bench/controls.py [PROGRAM]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trial import Trial

from broker import TOPICS, Broker

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "build/geminga"
EXAMPLE = f"--init={ROOT / 'examples/init.yaml'}"
WEEK_SECONDS = 7 * 24 * 3600


@contextmanager
def controlled(*flags: str) -> Iterator[Broker]:
    with tempfile.TemporaryDirectory() as folder:
        ready = Path(folder, "ready.json")
        command = [str(BINARY), "serve", "--test-controls", f"--ready-file={ready}", *flags]
        command += ["--set=brokerServicePort=0", "--set=webServicePort=0"]
        began = time.perf_counter()
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                while not ready.exists():
                    if process.poll() is not None:
                        sys.exit("The broker did not start")
                    time.sleep(0.0002)
                start_ms = (time.perf_counter() - began) * 1000
                urls = json.loads(ready.read_text())
                trial = Trial(Path(folder), BINARY, BINARY)
                yield Broker(
                    trial, process.pid, urls["brokerServiceUrl"], urls["webServiceUrl"], start_ms
                )
            finally:
                process.terminate()


def report(what: str, times: int, measure_ms: Callable[[], float]) -> None:
    print(f"| {what} | {statistics.median(measure_ms() for _ in range(times)):.1f} ms |")


def start_ms() -> float:
    with controlled("--ephemeral", EXAMPLE) as broker:
        return broker.start_ms


def post_ms(broker: Broker, route: str, body: object = None) -> float:
    began = time.perf_counter()
    broker.admin("POST", f"/geminga/v1/{route}", body)
    return (time.perf_counter() - began) * 1000


def report_reset(what: str, times: int, *flags: str) -> None:
    with controlled(*flags) as broker:
        report(what, times, lambda: post_ms(broker, "reset"))


def week_ms() -> float:
    with controlled("--ephemeral", EXAMPLE) as broker:
        return post_ms(broker, "clock/advance", {"seconds": WEEK_SECONDS})


def main(folder: Path) -> None:
    report("From `geminga serve --ephemeral` to the ready file", 21, start_ms)
    report("A jump of a week", 21, week_ms)
    report_reset("A reset, ephemeral", 101, "--ephemeral", EXAMPLE)
    report_reset("A reset, durable", 101, f"--data-dir={folder / 'small'}", EXAMPLE)

    many = folder / "many.json"
    topics = {f"topic-{i}": {"subscriptions": ["s"]} for i in range(10_000)}
    many.write_text(json.dumps({"topics": topics}))
    report_reset("A reset with an init file of 10,000 topics", 5, "--ephemeral", f"--init={many}")

    filled = f"--data-dir={folder / 'filled'}"
    with controlled(filled) as broker:
        broker.admin("PUT", f"{TOPICS}/t/subscription/s")
        broker.perf("produce", "t", "-m", "1000", "-s", "100000", "-r", "2000")
    report_reset("A reset to a folder that held 100 MB", 5, filled)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
