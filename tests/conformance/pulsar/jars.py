"""Gets the jars of Pulsar's broker tests, compiles the adapter, and gives the JVMs' commands."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from standalone import BUILD, PULSAR_4, PULSAR_5, Release

HERE = Path(__file__).resolve().parent

# The base classes name these types of Pulsar's testmocks, or an Op within, and never use them here.
PLACEHOLDERS = (
    "org.apache.zookeeper.MockZooKeeper",
    "org.apache.zookeeper.MockZooKeeperSession",
    "org.apache.bookkeeper.client.PulsarMockBookKeeper",
    "org.apache.bookkeeper.client.PulsarMockLedgerHandle",
    "org.apache.bookkeeper.client.PulsarMockReadHandleInterceptor",
)
FLAGS = (
    "-Xmx1500m",
    "-XX:MaxDirectMemorySize=1500m",
    "-Xmn128m",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=256m",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",  # the placeholders have no superclasses
    "-Djdk.attach.allowAttachSelf",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
)


class Suite:
    """The tests of one release. Its lists and its part of the adapter are in `folder`."""

    def __init__(self, release: Release, folder: str) -> None:
        self.release = release
        self.folder = HERE / folder
        self.work = BUILD / "conformance" / release.name
        self.adapter = self.work / "adapter"
        # The tests open their resources as files, some of them by this path.
        self.tests = self.work / "src" / "test" / "resources"

    def jars(self) -> list[str]:
        return self.release.classpath(HERE).split(":")

    def install(self) -> None:
        jars, pom = self.jars(), HERE / self.release.pom
        if not self.tests.exists() or self.tests.stat().st_mtime < pom.stat().st_mtime:
            shutil.rmtree(self.tests, ignore_errors=True)
            [tests] = [jar for jar in jars if Path(jar).match("pulsar-broker-[0-9]*-tests.jar")]
            with zipfile.ZipFile(tests) as jar:
                jar.extractall(self.tests)
        sources = [*(HERE / "adapter").glob("*.java"), *self.folder.glob("*.java")]
        stamp = self.adapter / "compiled"
        if stamp.exists() and all(
            each.stat().st_mtime < stamp.stat().st_mtime for each in [*sources, Path(__file__)]
        ):
            return
        self.adapter.mkdir(exist_ok=True)
        for package, _, name in (each.rpartition(".") for each in PLACEHOLDERS):
            sources.append(self.adapter / f"{name}.java")
            sources[-1].write_text(
                f"package {package};\npublic class {name} {{ public enum Op {{}} }}\n"
            )
        compiler = [f"{self.release.jdk}javac", "-proc:none", "-Werror", "-d", str(self.adapter)]
        if subprocess.call([*compiler, "-cp", ":".join(jars), *sources]):
            sys.exit("The adapter does not compile")
        stamp.touch()

    def with_tests(self, main_class: str) -> list[str]:
        return self.command(main_class, [str(self.tests), *self.jars()])

    def without_tests(self, main_class: str) -> list[str]:
        rest = [jar for jar in self.jars() if not jar.endswith("-tests.jar")]
        return self.command(main_class, rest)

    def command(self, main_class: str, jars: list[str]) -> list[str]:
        classpath = ":".join([str(self.adapter), *jars])
        return self.release.java(f"geminga.adapter.{main_class}", FLAGS, classpath)


SUITES = {"pulsar": Suite(PULSAR_4, "."), "pulsar5": Suite(PULSAR_5, "pulsar5")}
