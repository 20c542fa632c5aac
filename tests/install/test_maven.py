"""The Maven artifact, used by the project in maven/ from outside the checkout."""

import os
import re
import shutil
import subprocess
import zipfile
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import eventually
from runners import STRAY_VARIABLES, is_alive

HERE = Path(__file__).parent
QUICK = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
SCOPES = ["PerTest", "PerClass", "OneInstance", "WithoutReset", "Shared", "SharedToo"]


def after(script, *arguments):
    """The start of a command that first runs a script, in which the arguments are $1 and on."""
    return ["sh", "-c", f'{script} && shift {len(arguments)} && exec "$@"', "sh", *arguments]


def run(command, **options):
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, input="", **options
    )


@pytest.fixture(scope="module")
def version(program):
    return subprocess.check_output([program, "--version"], text=True).split()[1]


@pytest.fixture(scope="module")
def project(dist, bare, version, tmp_path_factory):
    """The project after `mvn test`, which runs its Spring tests."""
    project = tmp_path_factory.mktemp("maven") / "shop"
    shutil.copytree(HERE / "maven", project)
    repository = shutil.copytree(dist / "maven", project / "repository")
    # An empty folder hides whatever copy of the artifact is in Maven's cache.
    cached = Path.home() / ".m2/repository/geminga"
    cached.mkdir(parents=True, exist_ok=True)
    (project / "resolved").mkdir()
    maven = ["mvn", "--batch-mode", "--no-transfer-progress", "test"]
    maven += [f"-Dgeminga.repository={repository.as_uri()}", f"-Dgeminga.version={version}"]
    flags = [*QUICK, f"-Duser.home={Path.home()}", os.environ.get("MAVEN_OPTS", "")]
    result = run(
        [*bare, *after('mount --bind "$1" "$2"', project / "resolved", cached), *maven],
        cwd=project,
        env=os.environ | {"MAVEN_OPTS": " ".join(flags)},
    )
    (project / "log").write_text(result.stdout)
    assert list(project.glob("target/surefire-reports/*.xml")), result.stdout
    return project


@pytest.fixture
def temporary(tmp_path):
    """The JVM's temporary folder, in which no test may leave anything."""
    folder = tmp_path / "tmp"
    folder.mkdir()
    yield folder
    assert list(folder.iterdir()) == []


@pytest.fixture
def java(project, temporary):
    """A command for a JVM that has the resolved jar and JUnit, and no other library."""
    report = ElementTree.parse(next(project.glob("target/surefire-reports/*.xml")))
    jars = report.find(".//property[@name='surefire.test.class.path']").get("value").split(":")
    path = [jar for jar in jars if re.search("/org/(junit|opentest4j)/", jar)]
    path += [*project.glob("resolved/*/*/*.jar"), project / "target/test-classes"]
    return ["java", *QUICK, f"-Djava.io.tmpdir={temporary}", "-cp", ":".join(map(str, path))]


def test_the_artifact_has_the_programs_their_notices_and_its_sources(dist, version):
    stem = dist / f"maven/geminga/geminga-junit/{version}/geminga-junit-{version}"
    with zipfile.ZipFile(f"{stem}.jar") as jar:
        for program in dist.glob("geminga-linux-*"):
            assert jar.read(f"geminga/junit/{program.name}") == program.read_bytes()
        for name in ("LICENSE", "NOTICE"):
            assert jar.read(f"META-INF/{name}") == (dist / name).read_bytes()
    with zipfile.ZipFile(f"{stem}-sources.jar") as sources:
        assert "geminga/junit/GemingaExtension.java" in sources.namelist()
    dependencies = ElementTree.parse(f"{stem}.pom").findall("{*}dependencies/*")
    assert [dependency.findtext("{*}scope") for dependency in dependencies] == ["provided"]


def test_spring_keeps_its_clients_over_resets_and_classes(project):
    log = (project / "log").read_text()
    assert "Tests run: 6, Failures: 0, Errors: 0, Skipped: 0" in log, log
    assert "BUILD SUCCESS" in log
    assert "Connection refused" not in log
    assert "consumers came back" not in log


@pytest.mark.parametrize("parallel", [False, True])
def test_each_scope_has_its_brokers(bare, java, parallel):
    flags = [
        f"-Djunit.jupiter.execution.parallel.{setting}"
        for setting in (
            f"enabled={parallel}",
            "mode.default=concurrent",
            "config.strategy=fixed",
            "config.fixed.parallelism=6",
        )
    ]
    output = run([*bare, *java, *flags, "plain.Run", *(f"Scopes${s}" for s in SCOPES)]).stdout
    assert "18 passed, 0 failed" in output, output
    pids = defaultdict(set)
    for scope, pid, running in re.findall(r"used (\w+) (\d+) (\d+)", output):
        pids[scope].add(pid)
        assert parallel or running == "1"
    counts = {scope: len(brokers) for scope, brokers in pids.items()}
    assert counts == {"test": 4, "class": 1, "instance": 1, "suite": 1}


def test_the_options_the_clock_and_faults(bare, java):
    output = run([*bare, *java, "plain.Run", "Controls"]).stdout
    assert "7 passed, 0 failed" in output, output


def test_a_failure_shows_the_log(bare, java):
    classes = ["Failures", "Failures$BadInit", "Failures$Crash"]
    output = run([*bare, *java, "plain.Run", *classes]).stdout
    assert "2 passed, 4 failed" in output, output
    shown = re.findall(r"Geminga's log for (.*), which failed:\n.* WARN ", output)
    assert sorted(shown) == ["dynamic", "failing()"]
    assert output.count("which failed") == 2
    assert re.search(r"did not start, and exited with 1. Its log:\n(.+\n)*.*topcis", output)
    assert "Geminga exited with 137" in output


def test_killed_jvms_leave_nothing(bare, java):
    command = [*bare, *java, "plain.Run$Hold"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as one, subprocess.Popen(command, **pipes) as other:
        for jvm, pid in [(jvm, int(jvm.stdout.readline())) for jvm in (one, other)]:
            assert Path(f"/proc/{pid}/comm").read_text() == "geminga\n"
            jvm.kill()
            eventually(lambda pid=pid: not is_alive(pid))


def test_the_environment_sets_nothing(bare, java):
    result = run([*bare, *java, "plain.Run$Hold"], env=os.environ | STRAY_VARIABLES)
    assert result.returncode == 0, result.stdout


def test_without_proc_the_program_is_deleted_at_exit(bare, java):
    # The JVM itself needs the rest of /proc, and `exec` keeps the shell's pid.
    result = run([*bare, *after("mount -t tmpfs none /proc/$$/fd"), *java, "plain.Run$Hold"])
    assert result.returncode == 0, result.stdout


def test_a_noexec_folder_is_passed_over(bare, java, temporary, tmp_path):
    start = [*bare, *after('mount -t tmpfs -o noexec none "$1" && cd "$1"', temporary)]
    start += ["env", "-u", "XDG_RUNTIME_DIR", *java]
    result = run([*start, f"-Duser.home={tmp_path}", "plain.Run$Hold"])
    assert result.returncode == 0, result.stdout
    assert list(tmp_path.iterdir()) == [temporary]
    output = run([*start, f"-Duser.home={temporary}", "plain.Run$Hold"]).stdout
    assert "Point java.io.tmpdir at one that is writable and not mounted with noexec" in output


@pytest.mark.parametrize("platform", ["-Dos.name=Mac OS X", "-Dos.arch=riscv64"])
def test_another_platform_needs_a_program_of_its_own(bare, java, program, platform, tmp_path):
    command = [*java, platform, "-Djdk.lang.Process.launchMechanism=fork", "plain.Run$Hold"]
    output = run([*bare, *command]).stdout
    assert "supports Linux x86_64 and Linux aarch64" in output
    assert platform.partition("=")[2] in output
    result = run([*bare, "env", f"GEMINGA={shutil.copy(program, tmp_path)}", *command])
    assert result.returncode == 0, result.stdout
