"""Pulsar 5's pulsar-perf and its V5 client, on an ordinary topic and on a scalable one."""

import re
from collections.abc import Iterator

from java_perf import java_perf, report
from loads import Load
from peer_pulsar import BOUNDED, own_namespace, residents
from processes import cpu_seconds, expect
from standalone import PULSAR_5
from trial import GENERATOR_CPU, RATE, Figures, Trial, throughput

from broker import Broker, numbers, serving

FAILURE_RATE = re.compile(r"failure +([\d.]+) msg/s")


def create(broker: Broker, name: str, scalable: bool) -> tuple[str, str]:
    """Returns the topic, and the path of the stats of what stores its messages."""
    if not scalable:
        broker.admin("PUT", f"/admin/v2/persistent/{name}")
        return f"persistent://{name}", f"/admin/v2/persistent/{name}/stats"
    path = f"/admin/v2/scalable/{name}"
    broker.admin("PUT", path)
    broker.admin("POST", f"{path}/autoScalePolicy", {"enabled": False})
    return f"topic://{name}", f"{path}/segments/0/stats"


def peak(broker: Broker, namespace: str, scalable: bool) -> Figures:
    """A segment's stats count no messages, so the rate is that of pulsar-perf's receipts. It exits
    with 0 even if it could not send, so its reports and the broker must both show that it did."""
    topic, stats_path = create(broker, f"{namespace}/t{next(numbers)}", scalable)
    flags = ["--client-api", "V5", "-r", 10**8, *BOUNDED.split()]
    with java_perf(broker, "produce", *flags, topic, release=PULSAR_5) as (pid, log):

        def sample(number: int) -> tuple[float, ...]:
            return report(log, number)[0], cpu_seconds(broker.pid), cpu_seconds(pid)

        count, cpu_s, java_s = (b - a for a, b in zip(sample(1), sample(2), strict=True))
        stats = broker.admin("GET", stats_path)
    expect("any messages from pulsar-perf", count > 0, True)
    expect("failed sends", any(map(float, FAILURE_RATE.findall(log.read_text())[:2])), False)
    expect("any bytes stored", stats["storageSize"] > 0, True)
    expect("the segment is sealed", bool(stats.get("terminated")), False)
    figures = throughput(report(log, 2)[1][RATE], Load().size, cpu_s, int(count))
    return figures | {GENERATOR_CPU: 1e6 * java_s / count}


def on_geminga(scalable: bool, trial: Trial) -> Iterator[Figures]:
    with serving(trial) as broker:
        yield peak(broker, "public/default", scalable)


def on_pulsar(scalable: bool, trial: Trial) -> Iterator[Figures]:
    with residents[PULSAR_5].awake(trial) as broker, own_namespace(broker) as namespace:
        figures = peak(broker, namespace, scalable)
    yield figures
