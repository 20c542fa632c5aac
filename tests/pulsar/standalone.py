"""Apache Pulsar's standalone broker, run from its Maven jars on free ports of loopback.

with Pulsar(folder, brokerDeduplicationEnabled="true") as pulsar:
    print(pulsar.url, pulsar.web_url)
"""

import contextlib
import socket
import subprocess
import time
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
START_LIMIT_S = 300

# For tests that do not measure: little memory, and only the quick compiler.
SMALL = (
    "-Xmx768m",
    "-XX:MaxDirectMemorySize=768m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
)
# The memory that bin/pulsar gives a broker.
FULL_SIZE = ("-Xms2g", "-Xmx2g", "-XX:MaxDirectMemorySize=4g", "-XX:+AlwaysPreTouch")

OPENED_PACKAGES = (
    "java.base/java.io",
    "java.base/java.lang",
    "java.base/java.nio",
    "java.base/java.util.zip",
    "java.base/jdk.internal.misc",
    "java.base/jdk.internal.platform",
    "java.base/sun.net",
    "java.management/sun.management",
    "jdk.management/com.sun.management.internal",
)
DRIVERS = "org.apache.pulsar.metadata.bookkeeper"
PROPERTIES = {
    "io.netty.tryReflectionSetAccessible": "true",
    "java.net.preferIPv4Stack": "true",
    "bookkeeper.metadata.bookie.drivers": f"{DRIVERS}.PulsarMetadataBookieDriver",
    "bookkeeper.metadata.client.drivers": f"{DRIVERS}.PulsarMetadataClientDriver",
    "log4j2.configurationFile": str(HERE / "log4j2.properties"),
}

# The jars carry no standalone.conf. One file configures both the broker and its bookie.
SETTINGS = {
    "clusterName": "standalone",
    "bindAddress": "127.0.0.1",
    "advertisedAddress": "127.0.0.1",
    "listeningInterface": "lo",
    "allowLoopback": "true",
    "managedLedgerDefaultEnsembleSize": "1",
    "managedLedgerDefaultWriteQuorum": "1",
    "managedLedgerDefaultAckQuorum": "1",
    "loadManagerClassName": "org.apache.pulsar.broker.loadbalance.NoopLoadManager",
    "loadBalancerEnabled": "false",
    "backlogQuotaDefaultLimitGB": "10",
    "ledgerStorageClass": "org.apache.bookkeeper.bookie.storage.ldb.DbLedgerStorage",
    "nettyMaxFrameSizeBytes": "5253120",
    "journalSyncData": "false",
    "journalMaxGroupWaitMSec": "1",
    "diskUsageThreshold": "0.99",
    "diskUsageWarnThreshold": "0.99",
}


@dataclass(frozen=True)
class Release:
    """A release of Pulsar, and the Java that it runs on."""

    name: str
    pom: str  # in each folder that needs its jars
    jdk: str  # what stands before `java` and `javac`

    def classpath(self, folder: Path = HERE) -> str:
        """Has Maven download the jars that the folder names, the first time."""
        pom = folder / self.pom
        saved = BUILD / f"{'-'.join(folder.relative_to(BUILD.parent).parts)}.{self.name}.classpath"
        changed = max(each.stat().st_mtime for each in (pom, HERE / self.pom))
        if not saved.exists() or saved.stat().st_mtime < changed:
            maven = ["mvn", "--batch-mode", "--quiet", "--file", str(pom)]
            goal = ["dependency:build-classpath", f"-Dmdep.outputFile={saved}"]
            subprocess.run([*maven, *goal], check=True)
            saved.touch()
        return saved.read_text().strip()

    def java(self, main_class: str, flags: Sequence[str] = SMALL, jars: str = "") -> list[str]:
        """The start of a command that runs one of Pulsar's programs."""
        opens = [f"--add-opens={package}=ALL-UNNAMED" for package in OPENED_PACKAGES]
        properties = [f"-D{key}={value}" for key, value in PROPERTIES.items()]
        jars = jars or self.classpath()
        return [f"{self.jdk}java", *flags, *opens, *properties, "-cp", jars, main_class]


PULSAR_4 = Release("pulsar", "pom.xml", "")
# It needs a newer Java than Debian 12's, which ./dev installs.
PULSAR_5 = Release("pulsar5", "pom-5.xml", f"{BUILD}/openjdk/bin/")


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


class Pulsar:
    """Keeps its data and its log in `folder`, and its ports from one start to the next."""

    def __init__(
        self,
        folder: Path,
        java_flags: Sequence[str] = SMALL,
        release: Release = PULSAR_4,
        /,
        **settings: object,
    ) -> None:
        port, web_port = free_ports(2)
        self.folder, self.java_flags, self.release = folder, java_flags, release
        self.settings = (
            SETTINGS | {"brokerServicePort": port, "webServicePort": web_port} | settings
        )
        self.url = f"pulsar://127.0.0.1:{self.settings['brokerServicePort']}"
        self.web_url = f"http://127.0.0.1:{self.settings['webServicePort']}"
        self.log = folder / "pulsar.log"

    def start(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        lines = [f"{key}={value}\n" for key, value in self.settings.items()]
        (self.folder / "standalone.conf").write_text("".join(lines))
        command = self.release.java("org.apache.pulsar.PulsarStandaloneStarter", self.java_flags)
        command += ["--config", "standalone.conf", "--no-functions-worker", "--no-stream-storage"]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        try:
            self.await_ready()
        except BaseException:
            self.stop()
            raise
        return self

    def await_ready(self) -> None:
        """The ports open before the namespaces exist, and pulsar/system is created last."""
        deadline = time.monotonic() + START_LIMIT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                last = f"{self.web_url}/admin/v2/namespaces/pulsar/system"
                urllib.request.urlopen(last, timeout=30).close()
                return
            time.sleep(0.5)
        raise RuntimeError(f"Pulsar did not start:\n{self.log.read_text()[-4000:]}")

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
