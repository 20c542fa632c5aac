"""The Java pulsar-perf, at each broker's peak and as a check on `geminga perf`."""

import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from loads import Load, new_topic, read_back
from peer_pulsar import BOUNDED, own_namespace, residents
from processes import Failed, Missing, cpu_seconds, expect, running, wait_for
from standalone import PULSAR_4, Release
from trial import BANDWIDTH, GENERATOR_CPU, P50, P99, RATE, Figures, Trial, throughput

from broker import Broker, numbers, path_of, serving

HERE = Path(__file__).resolve().parent
MAIN_CLASS = "org.apache.pulsar.testclient.PulsarPerfTestTool"
JAVA_FLAGS = ("-Xmx1g", "-XX:MaxDirectMemorySize=1g", "-XX:+UseParallelGC")
REPORT = re.compile(
    r"Throughput \w+: +(\d+) msg --- +([\d.]+) +msg/s --- +([\d.]+) Mbit/s"
    r".* med: +([\d.]+) .* 99pct: +([\d.]+)"
)
LAST_WORDS = "Aggregated latency stats"
CHECKED_RATE = 2000
FIRST_REPORT_S = 12  # with the start of the JVM
WARM_UP_S = 6  # from its first message


@contextmanager
def java_perf(
    broker: Broker, *arguments: object, release: Release = PULSAR_4
) -> Iterator[tuple[int, Path]]:
    """Yields its process id and its log."""
    log = broker.trial.folder / f"java-{next(numbers)}.log"
    conf = log.with_suffix(".conf")
    conf.write_text(f"brokerServiceUrl={broker.service_url}\nwebServiceUrl={broker.web_url}\n")
    try:
        command = release.java(MAIN_CLASS, JAVA_FLAGS, release.classpath(HERE))
    except (OSError, subprocess.CalledProcessError) as error:
        raise Missing("Maven could not fetch pulsar-testclient") from error
    with running([*command, conf, *arguments], log) as process:
        yield process.pid, log


def report(log: Path, number: int) -> tuple[int, Figures]:
    """The messages so far, and the interval's figures. It reports every ten seconds, and its first
    report includes its start."""

    def has_reported() -> bool:
        return len(REPORT.findall(log.read_text())) >= number

    with suppress(Failed):
        wait_for(lambda: has_reported() or LAST_WORDS in log.read_text(), 60, pause_s=0.1)
    if not has_reported():
        raise Failed(f"pulsar-perf made no report: {log.read_text()[-300:]}")
    count, rate, mbit, p50, p99 = map(float, REPORT.findall(log.read_text())[number - 1])
    return int(count), {RATE: rate, BANDWIDTH: mbit * 2**20 / 8e6, P50: p50, P99: p99}


def final_count(broker: Broker, topic: str) -> int:
    """The messages that a producer had in flight when it was stopped may still be stored."""
    wait_for(lambda: not broker.stats(topic)["publishers"])
    counts = [-1, broker.stats(topic)["msgInCounter"]]
    while counts[-1] != counts[-2]:
        time.sleep(0.5)
        counts.append(broker.stats(topic)["msgInCounter"])
    return int(counts[-1])


def java_producer(trial: Trial) -> Iterator[Figures]:
    with serving(trial) as broker:
        with java_perf(broker, "produce", "-r", CHECKED_RATE, "-db", "t") as (_, log):
            count, figures = report(log, 2)
        expect("the broker has them all", broker.stats("t")["msgInCounter"] >= count, True)
        read_back(broker, Load(), "t", final_count(broker, "t"), proven=False)
    yield figures


def both_consumers(trial: Trial) -> Iterator[Figures]:
    """The two get the same messages, so that a stall of the disk shows in both or in neither."""
    with (
        serving(trial) as broker,
        broker.start_perf("produce", "-r", CHECKED_RATE, "-db", "t"),
        broker.start_perf("consume", "-ss", "ours", "--warmup-time", FIRST_REPORT_S, "t") as ours,
        java_perf(broker, "consume", "t") as (_, log),
    ):
        figures = report(log, 2)[1]
        summary = ours.stop()
    yield figures | {
        f"geminga perf, {RATE}": summary["messagesPerSecond"],
        f"geminga perf, {P50}": summary["latencyMs"]["p50"],
        f"geminga perf, {P99}": summary["latencyMs"]["p99"],
    }


def java_peak(broker: Broker, namespace: str) -> Figures:
    """The rate is by the broker's count, since pulsar-perf reports too seldom for a short run."""
    trial, topic = broker.trial, new_topic(Load(), namespace)
    broker.admin("PUT", path_of(topic))
    with java_perf(broker, "produce", "-r", 10**8, *BOUNDED.split(), topic) as (pid, log):

        def sample() -> tuple[float, ...]:
            count = broker.stats(topic)["msgInCounter"]
            return count, time.perf_counter(), cpu_seconds(broker.pid), cpu_seconds(pid)

        try:
            wait_for(lambda: broker.stats(topic)["msgInCounter"], 60, pause_s=0.1)
        except Failed:
            raise Failed(f"pulsar-perf sent nothing: {log.read_text()[-300:]}") from None
        time.sleep(WARM_UP_S / trial.shrink)
        before = sample()
        time.sleep(trial.seconds)
        count, seconds, cpu_s, java_s = (b - a for a, b in zip(before, sample(), strict=True))
    expect("any messages from pulsar-perf", count > 0, True)
    read_back(broker, Load(), topic, final_count(broker, topic), proven=False)
    figures = throughput(count / seconds, Load().size, cpu_s, int(count))
    return figures | {GENERATOR_CPU: 1e6 * java_s / count}


def java_peak_on_geminga(trial: Trial) -> Iterator[Figures]:
    with serving(trial) as broker:
        yield java_peak(broker, "public/default")


def java_peak_on_pulsar(trial: Trial) -> Iterator[Figures]:
    with residents[PULSAR_4].awake(trial) as broker, own_namespace(broker) as namespace:
        figures = java_peak(broker, namespace)
    yield figures
