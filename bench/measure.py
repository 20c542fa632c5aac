#!/usr/bin/env python3
"""Measures a build of Geminga against the disk that it runs on. Run it as `./dev bench`.

Every round takes each measurement once, so that they share the machine's moods. The table gives
the median and the range. Only ratios within one run mean anything.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from s3_server import KEY_ID, SECRET, S3Server

from broker import NAMESPACE, TOPICS, Broker, serving, summary_of, wait_for

MIB = 1 << 20
OFFLOADED_MESSAGES = 500_000
WARM_UP = 0.4  # of each run; by then a new store's file has stopped growing
SHAPES = {"1 ms batches": [], "batches of 100": ["-bm", "100", "-b", "1000"], "unbatched": ["-db"]}


class Bench:
    def __init__(self, binary: Path, baseline: Path | None, seconds: int) -> None:
        self.binary = binary
        self.baseline = baseline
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

    def against_baseline(self, folder: Path, shape: str, baseline: Path) -> None:
        """Both builds get the same load generator, and take turns at going first."""
        builds = [("this build", self.binary), ("baseline", baseline)]
        if len(self.samples[f"baseline, {shape} (MB/s)"]) % 2:
            builds.reverse()
        for name, binary in builds:
            with serving(binary, folder / name) as broker:
                broker.binary = self.binary
                summary = self.produce(broker, *SHAPES[shape], "t")
                self.samples[f"{name}, {shape} (MB/s)"].append(summary["bytesPerSecond"] / 1e6)
                cpu_ns = 1e9 * broker.cpu_seconds() / summary["messages"]
                self.samples[f"{name}, {shape}, CPU per message (ns)"].append(cpu_ns)

    def delayed(self, folder: Path) -> None:
        """Publishes beside a million messages that are not due, and beside none."""
        for name, count in [("no delayed messages", 0), ("a million delayed", 1_000_000)]:
            with serving(self.binary, folder / str(count)) as broker:
                consumer = broker.perf("consume", "-st", "Shared", "later")
                wait_for(lambda: "later" in str(broker.admin("GET", TOPICS)))
                if count:
                    flags = ["-r", "0", "-s", "100", "-db", "--delay", "3600", "-m", str(count)]
                    summary_of(broker.perf("produce", *flags, "later"))
                    time.sleep(3)
                    self.samples[f"memory with {name} (MB)"].append(broker.resident_mb())
                rate = self.produce(broker, "t")["bytesPerSecond"]
                self.samples[f"1 topic beside {name} (MB/s)"].append(rate / 1e6)
                consumer.terminate()
                consumer.communicate()

    def replicate(self, folder: Path) -> None:
        """Publishes a backlog while the other cluster is not known, and then lets it go."""
        with (
            serving(self.binary, folder / "a", clusterName="a") as source,
            serving(self.binary, folder / "b", clusterName="b") as target,
        ):
            source.admin("PUT", "/admin/v2/clusters/b", {})
            source.admin("POST", "/admin/v2/tenants/public", {"allowedClusters": ["a", "b"]})
            source.admin("POST", f"{NAMESPACE}/replication", ["a", "b"])
            target.admin("PUT", f"{TOPICS}/t/subscription/sub")
            sent = self.produce(source, "t")
            self.samples["publishing to be replicated (MB/s)"].append(sent["bytesPerSecond"] / 1e6)

            def arrived() -> int:
                return int(target.admin("GET", f"{TOPICS}/t/stats")["msgInCounter"])

            source.admin("POST", "/admin/v2/clusters/b", {"brokerServiceUrl": target.service_url})
            wait_for(arrived)
            began, head_start = time.perf_counter(), arrived()
            wait_for(lambda: arrived() == sent["messages"])
            size = (sent["messages"] - head_start) * 1024
            self.samples["replicating it (MB/s)"].append(size / 1e6 / (time.perf_counter() - began))

    def read_offloaded(self, folder: Path) -> None:
        os.environ.update(AWS_ACCESS_KEY_ID=KEY_ID, AWS_SECRET_ACCESS_KEY=SECRET, no_proxy="*")
        with S3Server(folder) as s3:
            s3.request("PUT", "bench")
            settings = {
                "managedLedgerMaxEntriesPerLedger": 500,
                "managedLedgerMinLedgerRolloverTimeMinutes": 0,
                "managedLedgerOffloadDriver": "aws-s3",
                "managedLedgerOffloadDeletionLagMs": 0,
                "s3ManagedLedgerOffloadBucket": "bench",
                "s3ManagedLedgerOffloadServiceEndpoint": s3.url,
            }
            count = ["-m", str(OFFLOADED_MESSAGES), "t"]
            with serving(self.binary, folder / "broker", False, **settings) as broker:
                broker.admin("PUT", f"{TOPICS}/t/subscription/sub")
                summary_of(broker.perf("produce", "-r", "0", *SHAPES["batches of 100"], *count))
                broker.admin("PUT", f"{TOPICS}/t/unload")
                broker.admin("PUT", f"{NAMESPACE}/offloadThreshold", 0)

                def all_offloaded() -> bool:
                    stats = broker.admin("GET", f"{TOPICS}/t/stats")
                    return bool(stats["offloadedStorageSize"] == stats["storageSize"])

                wait_for(all_offloaded)
            os.sync()
            keys = s3.keys("bench")
            began = time.perf_counter()
            size = s3.download("bench", keys)
            self.samples["downloading the objects (MB/s)"].append(
                size / 1e6 / (time.perf_counter() - began)
            )
            with serving(self.binary, folder / "broker", False, **settings) as broker:
                read = summary_of(broker.perf("consume", "-q", "10000", *count))
                self.samples["reading them offloaded (MB/s)"].append(read["bytesPerSecond"] / 1e6)

    def ratio(self, name: str, part: str, whole: str, unit: str = "MB/s") -> None:
        parts, wholes = self.samples.get(f"{part} ({unit})"), self.samples.get(f"{whole} ({unit})")
        if parts and wholes:
            self.samples[f"{name} (%)"] = [100 * a / b for a, b in zip(parts, wholes, strict=True)]

    def steps(self, groups: list[str]) -> Iterator[Callable[[Path], None]]:
        if "publish" in groups:
            yield partial(self.write_and_sync, name="disk, overwriting", span=256 * MIB)
            for shape, flags in SHAPES.items():
                yield partial(self.publish, name=f"1 topic, {shape}", flags=flags)
                many = [*flags, "-t", "1000"]
                yield partial(self.publish, name=f"1,000 topics, {shape}", flags=many)
            tls = ["--tls-allow-insecure"]
            yield partial(self.publish, name="1 topic, TLS", flags=tls, tls=True)
            yield partial(self.write_and_sync, name="disk, growing a file", span=None)
            yield self.backlog
            yield self.latency
        if "features" in groups:
            yield from (self.delayed, self.replicate, self.read_offloaded)
        if "baseline" in groups and self.baseline:
            for shape in ("1 ms batches", "unbatched"):
                yield partial(self.against_baseline, shape=shape, baseline=self.baseline)

    def run(self, rounds: int, parent: Path, groups: list[str]) -> None:
        steps = list(self.steps(groups)) * rounds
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
            ours, theirs = f"this build, {shape}", f"baseline, {shape}"
            self.ratio(f"against the baseline, {shape}", ours, theirs)
            cpu = ", CPU per message"
            self.ratio(f"against the baseline, {shape}{cpu}", ours + cpu, theirs + cpu, "ns")
        self.ratio(
            "a backlog against the growing file", "building a backlog", "disk, growing a file"
        )
        self.ratio(
            "beside a million delayed against none",
            "1 topic beside a million delayed",
            "1 topic beside no delayed messages",
        )
        self.ratio(
            "replicating against publishing", "replicating it", "publishing to be replicated"
        )
        self.ratio(
            "reading offloaded against a download",
            "reading them offloaded",
            "downloading the objects",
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
    parser.add_argument("--baseline", type=Path, help="another build, to compare this one with")
    groups = ["publish", "features", "baseline"]
    parser.add_argument("--only", choices=groups, action="append", help="a group of measurements")
    options = parser.parse_args()
    bench = Bench(options.binary, options.baseline, options.seconds)
    bench.run(options.rounds, options.folder, options.only or groups)
    bench.print_table()


if __name__ == "__main__":
    main()
