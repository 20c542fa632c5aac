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
from functools import partial
from pathlib import Path
from typing import Any

MIB = 1 << 20
WARM_UP = 0.4  # of each run; by then a new store's file has stopped growing
SHAPES = {"1 ms batches": [], "batches of 100": ["-bm", "100", "-b", "1000"], "unbatched": ["-db"]}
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


def tls_flags(folder: Path) -> list[str]:
    """A TLS port, with a certificate made on the spot."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    settings = [f"tlsKeyFilePath={key}", f"tlsCertificateFilePath={certificate}"]
    return [f"--set={setting}" for setting in ["brokerServicePortTls=0", *settings]]


@contextmanager
def serving(binary: Path, folder: Path, tls: bool = False) -> Iterator[Broker]:
    ready = folder / "ready.json"
    command = [str(binary), "serve", "--data-dir", str(folder / "data"), "--ready-file", str(ready)]
    command += ["--set", "brokerServicePort=0", "--set", "webServicePort=0"]
    command += ["--set", "backlogQuotaDefaultLimitGB=-1"]
    command += tls_flags(folder) if tls else []
    began = time.perf_counter()
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        while not ready.exists():
            if process.poll() is not None:
                sys.exit("The broker did not start")
            time.sleep(0.0002)
        urls = json.loads(ready.read_text())
        service_url = urls["brokerServiceUrlTls" if tls else "brokerServiceUrl"]
        broker = Broker(binary, process.pid, service_url, urls["webServiceUrl"], 0)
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
        self.samples[f"{name} (MB/s)"].append(written / 1e6 / (time.perf_counter() - began))
        os.close(file)

    def produce(self, broker: Broker, *flags: str) -> Any:
        times = ["-time", str(self.seconds), "--warmup-time", str(self.seconds * WARM_UP)]
        return summary_of(broker.perf("produce", "-r", "0", *times, *flags))

    def publish(self, folder: Path, name: str, flags: list[str], tls: bool = False) -> None:
        with serving(self.binary, folder, tls) as broker:
            summary = self.produce(broker, *flags, "t")
            topics = [topic.rsplit("/", 1)[1] for topic in broker.admin("GET", TOPICS)]
            stored = sum(broker.admin("GET", f"{TOPICS}/{t}/stats")["msgInCounter"] for t in topics)
            if stored != summary["messages"]:
                sys.exit(f"{name}: {summary['messages']} receipts, but {stored} stored")
            self.samples[f"{name} (MB/s)"].append(summary["bytesPerSecond"] / 1e6)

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

    def steps(self) -> Iterator[Callable[[Path], None]]:
        yield partial(self.write_and_sync, name="disk, overwriting", span=256 * MIB)
        for shape, flags in SHAPES.items():
            yield partial(self.publish, name=f"1 topic, {shape}", flags=flags)
            yield partial(self.publish, name=f"1,000 topics, {shape}", flags=[*flags, "-t", "1000"])
        yield partial(self.publish, name="1 topic, TLS", flags=["--tls-allow-insecure"], tls=True)
        yield partial(self.write_and_sync, name="disk, growing a file", span=None)
        yield self.backlog
        yield self.latency

    def run(self, rounds: int, parent: Path) -> None:
        steps = list(self.steps()) * rounds
        for number, step in enumerate(steps, 1):
            print(f"\rstep {number} of {len(steps)}", end="", file=sys.stderr, flush=True)
            with tempfile.TemporaryDirectory(dir=parent, prefix="bench-") as folder:
                step(Path(folder))
            os.sync()
        print(file=sys.stderr)
        self.ratio("1 topic against the disk", "1 topic, 1 ms batches", "disk, overwriting")
        self.ratio("TLS against plain TCP", "1 topic, TLS", "1 topic, 1 ms batches")
        for shape in SHAPES:
            self.ratio(
                f"1,000 topics against 1, {shape}", f"1,000 topics, {shape}", f"1 topic, {shape}"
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
