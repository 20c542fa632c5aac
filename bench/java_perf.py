"""The Java pulsar-perf, as a check on `geminga perf`.

It reports every ten seconds. Its first report includes its start, so the second is taken.
"""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from peer_pulsar import resident
from processes import Failed, Missing, expect, running, wait_for
from standalone import java
from trial import BANDWIDTH, P50, P99, RATE, Figures, Trial

from broker import Broker, numbers, serving

POM = Path(__file__).resolve().with_name("pom.xml")
MAIN_CLASS = "org.apache.pulsar.testclient.PulsarPerfTestTool"
JAVA_FLAGS = ("-Xmx1g", "-XX:MaxDirectMemorySize=1g", "-XX:+UseParallelGC")
REPORT = re.compile(
    r"Throughput \w+: +(\d+) msg --- +([\d.]+) +msg/s --- +([\d.]+) Mbit/s"
    r".* med: +([\d.]+) .* 99pct: +([\d.]+)"
)
CHECKED_RATE = 2000
FIRST_REPORT_S = 12  # with the start of the JVM


@contextmanager
def java_perf(broker: Broker, *arguments: object) -> Iterator[Path]:
    log = broker.trial.folder / f"java-{next(numbers)}.log"
    conf = log.with_suffix(".conf")
    conf.write_text(f"brokerServiceUrl={broker.service_url}\nwebServiceUrl={broker.web_url}\n")
    try:
        command = java(MAIN_CLASS, JAVA_FLAGS, POM)
    except (OSError, subprocess.CalledProcessError) as error:
        raise Missing("Maven could not fetch pulsar-testclient") from error
    with running([*command, conf, *arguments], log):
        yield log


def second_report(log: Path) -> tuple[int, Figures]:
    """The messages so far, and the interval's figures."""
    try:
        wait_for(lambda: len(REPORT.findall(log.read_text())) >= 2, 60, pause_s=0.1)
    except Failed:
        raise Failed(f"pulsar-perf made no report: {log.read_text()[-300:]}") from None
    count, rate, mbit, p50, p99 = map(float, REPORT.findall(log.read_text())[1])
    return int(count), {RATE: rate, BANDWIDTH: mbit * 2**20 / 8e6, P50: p50, P99: p99}


def produce_with_java(broker: Broker, *flags: object) -> Figures:
    topic = f"java{next(numbers)}"
    with java_perf(broker, "produce", *flags, topic) as log:
        count, figures = second_report(log)
    expect("the broker has them all", broker.stats(topic)["msgInCounter"] >= count, True)
    return figures


def java_producer(trial: Trial) -> Iterator[Figures]:
    with serving(trial) as broker:
        yield produce_with_java(broker, "-r", CHECKED_RATE, "-db")


def both_consumers(trial: Trial) -> Iterator[Figures]:
    """The two get the same messages, so that a stall of the disk shows in both or in neither."""
    with (
        serving(trial) as broker,
        broker.start_perf("produce", "-r", CHECKED_RATE, "-db", "t"),
        broker.start_perf("consume", "-ss", "ours", "--warmup-time", FIRST_REPORT_S, "t") as ours,
        java_perf(broker, "consume", "t") as log,
    ):
        figures = second_report(log)[1]
        summary = ours.stop()
    yield figures | {
        f"geminga perf, {RATE}": summary["messagesPerSecond"],
        f"geminga perf, {P50}": summary["latencyMs"]["p50"],
        f"geminga perf, {P99}": summary["latencyMs"]["p99"],
    }


def java_peak_on_pulsar(trial: Trial) -> Iterator[Figures]:
    with resident.awake(trial) as broker:
        figures = produce_with_java(broker, "-r", 10**8, "-ml", "64M")
    resident.stop()  # it now holds gigabytes
    yield {RATE: figures[RATE], BANDWIDTH: figures[BANDWIDTH]}
