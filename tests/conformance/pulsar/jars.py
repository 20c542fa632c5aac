"""Gets the jars of Pulsar's broker tests, compiles the adapter, and gives the JVMs' commands."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from standalone import BUILD, classpath, java

HERE = Path(__file__).resolve().parent
POM = HERE / "pom.xml"
WORK = BUILD / "conformance" / "pulsar"
ADAPTER = WORK / "adapter"
# The tests open their resources as files, some of them by this path.
TESTS = WORK / "src" / "test" / "resources"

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


def jars() -> list[str]:
    return classpath(POM).split(":")


def install() -> None:
    if not TESTS.exists() or TESTS.stat().st_mtime < POM.stat().st_mtime:
        shutil.rmtree(TESTS, ignore_errors=True)
        [tests] = [jar for jar in jars() if Path(jar).match("pulsar-broker-[0-9]*-tests.jar")]
        with zipfile.ZipFile(tests) as jar:
            jar.extractall(TESTS)
    sources = [*(HERE / "adapter").glob("*.java")]
    stamp = ADAPTER / "compiled"
    if stamp.exists() and all(
        each.stat().st_mtime < stamp.stat().st_mtime for each in [*sources, Path(__file__)]
    ):
        return
    ADAPTER.mkdir(exist_ok=True)
    for package, _, name in (each.rpartition(".") for each in PLACEHOLDERS):
        sources.append(ADAPTER / f"{name}.java")
        sources[-1].write_text(
            f"package {package};\npublic class {name} {{ public enum Op {{}} }}\n"
        )
    compiler = ["javac", "-proc:none", "-Werror", "-d", str(ADAPTER), "-cp", classpath(POM)]
    if subprocess.call([*compiler, *sources]):
        sys.exit("The adapter does not compile")
    stamp.touch()


def with_tests(main_class: str) -> list[str]:
    return java(f"geminga.adapter.{main_class}", FLAGS, f"{ADAPTER}:{TESTS}:{classpath(POM)}")


def without_tests(main_class: str) -> list[str]:
    rest = [jar for jar in jars() if not jar.endswith("-tests.jar")]
    return java(f"geminga.adapter.{main_class}", FLAGS, ":".join([str(ADAPTER), *rest]))
