"""Apache Pulsar standalone, under the same load generator as Geminga.

It takes too long to warm up to start it for each run. So one stays, and is suspended between its
runs, so that its housekeeping disturbs no other peer. What falls due meanwhile is done when it
wakes, and its run waits for that.
"""

import atexit
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from loads import Load, drive
from processes import Missing, cpu_seconds, disk_bytes
from standalone import FULL_SIZE, PULSAR_4, PULSAR_5, Pulsar, Release
from trial import Figures, Trial

from broker import Broker, numbers

MOST_DISK_BYTES = 8 * 10**9  # beyond this, a new one takes its place
WARM_UP_S = 7  # for each of these loads
WARM_UP_LOADS = (Load(produce="-db -o 2000", consume=""), Load(100, "-o 20000 -bm 100", ""))
LONGEST_SETTLING_S, QUIET_S, QUIET_CORES = 6, 0.3, 0.1
JAVA_FLAGS = (*FULL_SIZE, "-XX:+UseParallelGC")
SETTINGS = {
    "journalWriteData": "true",
    "forceDeleteNamespaceAllowed": "true",
    "flushInterval": 60000,
    "dbStorage_readAheadCacheBatchSize": 1000,
    # These only give back disk sooner.
    "journalMaxBackups": 0,
    "journalMaxSizeMB": 512,
    "gcWaitTime": 20000,
}

# The Java client's default, and the setting of rows that try no others. It keeps an unlimited
# rate from filling the broker's memory.
BOUNDED = "-ml 64M"
BATCHED = (BOUNDED, "-ml 16M -bb 131072", "-ml 64M -bb 131072 -c 4 -n 4", "-ml 256M -bm 4000 -b 5")
UNBATCHED = ("-o 1000", "-o 20000", "-o 2000 -c 4 -n 4")


def settle(pid: int) -> None:
    """Waits for overdue flushes, deletions and compilation, and for the disk to take their work."""
    deadline = time.monotonic() + LONGEST_SETTLING_S
    while time.monotonic() < deadline:
        before = cpu_seconds(pid)
        time.sleep(QUIET_S)
        os.sync()
        if cpu_seconds(pid) - before < QUIET_S * QUIET_CORES:
            return


class Resident:
    def __init__(self, release: Release) -> None:
        self.release = release
        self.pulsar: Pulsar | None = None
        self.synced = False
        atexit.register(self.stop)

    def stop(self) -> None:
        if self.pulsar:
            self.pulsar.process.kill()
            self.pulsar.process.wait()
            shutil.rmtree(self.pulsar.folder, ignore_errors=True)
            self.pulsar = None

    def start(self, trial: Trial, synced: bool) -> Pulsar:
        self.stop()
        folder = trial.folder.with_name(self.release.name)
        settings = SETTINGS | {"journalSyncData": str(synced).lower()}
        try:
            self.pulsar = Pulsar(folder, JAVA_FLAGS, self.release, **settings).start()
            self.synced = synced
        except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
            raise Missing(str(error).splitlines()[0]) from error
        warming = replace(trial, seconds=WARM_UP_S / trial.shrink, flags=())
        for load in WARM_UP_LOADS:
            drive(broker_of(self.pulsar, warming), load)
        return self.pulsar

    @contextmanager
    def awake(self, trial: Trial, synced: bool = True) -> Iterator[Broker]:
        pulsar = self.pulsar
        try:
            if not pulsar or self.synced != synced or disk_bytes(pulsar.folder) > MOST_DISK_BYTES:
                pulsar = self.start(trial, synced)
            os.kill(pulsar.process.pid, signal.SIGCONT)
            settle(pulsar.process.pid)
            yield broker_of(pulsar, trial)
            os.kill(pulsar.process.pid, signal.SIGSTOP)
        except BaseException:
            self.stop()
            raise


def broker_of(pulsar: Pulsar, trial: Trial) -> Broker:
    return Broker(trial, pulsar.process.pid, pulsar.url, pulsar.web_url)


residents = {release: Resident(release) for release in (PULSAR_4, PULSAR_5)}


@contextmanager
def own_namespace(broker: Broker) -> Iterator[str]:
    """Its deletion gives back the run's disk."""
    namespace = f"public/run{next(numbers)}"
    broker.admin("PUT", f"/admin/v2/namespaces/{namespace}")
    yield namespace
    broker.admin("DELETE", f"/admin/v2/namespaces/{namespace}?force=true")


def on_pulsar(
    load: Load, trial: Trial, synced: bool = True, release: Release = PULSAR_4
) -> Iterator[Figures]:
    bounded = replace(trial, flags=trial.flags or tuple(BOUNDED.split()))
    with residents[release].awake(bounded, synced) as broker, own_namespace(broker) as namespace:
        figures = drive(broker, load, namespace)
    yield figures
