#!/usr/bin/env python3
"""Measures a build of Geminga against the disk that it runs on. Run it as `./dev bench`.

Every round takes each measurement once, so that they share the machine's moods. The table gives
the median and the range. Only ratios within one run mean anything.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MIB = 1 << 20
WARM_UP = 0.4  # of each run; by then a new store's file has stopped growing
BATCHES_OF_100 = ("-bm", "100", "-b", "1000")
TOPICS = "/admin/v2/persistent/public/default"


@dataclass
class Broker:
    binary: Path
    pid: int
    service_url: str
    web_url: str
    start_ms: float

    def admin(self, method: str, path: str) -> Any:
        request = urllib.request.Request(self.web_url + path, method=method)
        with urllib.request.urlopen(request) as response:
            return json.loads(response.read() or "null")

    def perf(self, *arguments: str) -> subprocess.Popen[bytes]:
        command = [str(self.binary), "perf", *arguments, "--json", "-u", self.service_url]
        return subprocess.Popen(command, stdout=subprocess.PIPE)

    def resident_mb(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextmanager
def serving(binary: Path, folder: Path) -> Iterator[Broker]:
    ready = folder / "ready.json"
    command = [str(binary), "serve", "--data-dir", str(folder / "data"), "--ready-file", str(ready)]
    command += ["--set", "brokerServicePort=0", "--set", "webServicePort=0"]
    command += ["--set", "backlogQuotaDefaultLimitGB=-1"]
    began = time.perf_counter()
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        while not ready.exists():
            if process.poll() is not None:
                sys.exit("The broker did not start")
            time.sleep(0.0002)
        urls = json.loads(ready.read_text())
        broker = Broker(binary, process.pid, urls["brokerServiceUrl"], urls["webServiceUrl"], 0)
        broker.admin("GET", "/admin/v2/clusters")
        broker.start_ms = (time.perf_counter() - began) * 1000
        yield broker
    finally:
        process.terminate()
        process.wait()


def summary_of(perf: subprocess.Popen[bytes]) -> Any:
    output, _ = perf.communicate()
    if perf.returncode != 0:
        sys.exit("geminga perf failed")
    return json.loads(output)


class Bench:
    def __init__(self, binary: Path, seconds: int) -> None:
        self.binary = binary
        self.seconds = seconds
        self.samples: dict[str, list[float]] = defaultdict(list)

    def write_and_sync(self, folder: Path, name: str, span: int | None) -> None:
        """1 MiB writes, each synced: round and round a written file of `span` bytes, or onward."""
        block = os.urandom(MIB)
        file = os.open(folder / "disk", os.O_CREAT | os.O_WRONLY)
        for offset in range(0, span or 0, MIB):
            os.pwrite(file, block, offset)
        os.fsync(file)
        written = 0
        began = time.perf_counter()
        while time.perf_counter() - began < self.seconds / 2:
            written += os.pwrite(file, block, written % span if span else written)
            os.fdatasync(file)
        self.samples[name].append(written / 1e6 / (time.perf_counter() - began))
        os.close(file)

    def produce(self, broker: Broker, *flags: str) -> Any:
        times = ["-time", str(self.seconds), "--warmup-time", str(self.seconds * WARM_UP)]
        return summary_of(broker.perf("produce", "-r", "0", *times, *flags))

    def disk(self, folder: Path) -> None:
        self.write_and_sync(folder, "disk, overwriting (MB/s)", 256 * MIB)

    def growing_disk(self, folder: Path) -> None:
        self.write_and_sync(folder, "disk, growing a file (MB/s)", None)

    def publish(self, folder: Path, name: str, *flags: str) -> None:
        with serving(self.binary, folder) as broker:
            summary = self.produce(broker, *flags, "t")
            topics = [topic.rsplit("/", 1)[1] for topic in broker.admin("GET", TOPICS)]
            stored = sum(broker.admin("GET", f"{TOPICS}/{t}/stats")["msgInCounter"] for t in topics)
            if stored != summary["messages"]:
                sys.exit(f"{name}: {summary['messages']} receipts, but {stored} stored")
            self.samples[name].append(summary["bytesPerSecond"] / 1e6)

    def one_topic(self, folder: Path) -> None:
        self.publish(folder, "1 topic (MB/s)")

    def many_topics(self, folder: Path) -> None:
        self.publish(folder, "1,000 topics (MB/s)", "-t", "1000")

    def one_topic_equal_batches(self, folder: Path) -> None:
        self.publish(folder, "1 topic, batches of 100 (MB/s)", *BATCHES_OF_100)

    def many_topics_equal_batches(self, folder: Path) -> None:
        self.publish(folder, "1,000 topics, batches of 100 (MB/s)", *BATCHES_OF_100, "-t", "1000")

    def unbatched(self, folder: Path) -> None:
        self.publish(folder, "1 topic, unbatched (MB/s)", "-db")

    def backlog(self, folder: Path) -> None:
        """Builds a backlog, restarts on top of it, and drains it."""
        with serving(self.binary, folder) as broker:
            broker.admin("PUT", f"{TOPICS}/t/subscription/sub")
            sent = self.produce(broker, "t")
            self.samples["building a backlog (MB/s)"].append(sent["bytesPerSecond"] / 1e6)
        with serving(self.binary, folder) as broker:
            self.samples["start on that backlog (ms)"].append(broker.start_ms)
            drain = broker.perf("consume", "-q", "10000", "-m", str(sent["messages"]), "t")
            self.samples["draining it (MB/s)"].append(summary_of(drain)["bytesPerSecond"] / 1e6)
            time.sleep(4)
            self.samples["idle after that (MB)"].append(broker.resident_mb())

    def latency(self, folder: Path) -> None:
        with serving(self.binary, folder) as broker:
            self.samples["start, new store (ms)"].append(broker.start_ms)
            self.samples["idle, new store (MB)"].append(broker.resident_mb())
            summary = self.produce(broker, "-db", "-o", "1", "t")
            for point in ("p50", "p99"):
                self.samples[f"one in flight, {point} (ms)"].append(summary["latencyMs"][point])

    def ratio(self, name: str, part: str, whole: str) -> None:
        pairs = zip(self.samples[f"{part} (MB/s)"], self.samples[f"{whole} (MB/s)"], strict=True)
        self.samples[f"{name} (%)"] = [100 * a / b for a, b in pairs]

    def run(self, rounds: int, parent: Path) -> None:
        steps: list[Callable[[Path], None]] = [
            self.disk,
            self.one_topic,
            self.many_topics,
            self.one_topic_equal_batches,
            self.many_topics_equal_batches,
            self.unbatched,
            self.growing_disk,
            self.backlog,
            self.latency,
        ]
        for round_number in range(1, rounds + 1):
            for step in steps:
                print(f"round {round_number} of {rounds}: {step.__name__}", file=sys.stderr)
                with tempfile.TemporaryDirectory(dir=parent, prefix="bench-") as folder:
                    step(Path(folder))
                os.sync()
        self.ratio("1 topic against the disk", "1 topic", "disk, overwriting")
        self.ratio("1,000 topics against 1", "1,000 topics", "1 topic")
        self.ratio(
            "the same, batches of 100", "1,000 topics, batches of 100", "1 topic, batches of 100"
        )
        self.ratio(
            "a backlog against the growing file", "building a backlog", "disk, growing a file"
        )

    def print_table(self) -> None:
        print("| Measure | Median | Range |\n|---|---:|---:|")
        for name, values in self.samples.items():
            median = statistics.median(values)
            digits = 0 if median >= 100 else 1 if median >= 1 else 2
            spread = f"{min(values):,.{digits}f} to {max(values):,.{digits}f}"
            print(f"| {name} | {median:,.{digits}f} | {spread} |")


def main() -> None:
    build = Path(__file__).resolve().parent.parent / "build"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=build / "geminga")
    parser.add_argument("--folder", type=Path, default=build, help="on the disk to measure")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=8, help="of load per measurement")
    options = parser.parse_args()
    bench = Bench(options.binary, options.seconds)
    bench.run(options.rounds, options.folder)
    bench.print_table()


if __name__ == "__main__":
    main()
