"""The Go module, fetched from its GOPROXY folder by a project outside the checkout."""

import re
import shutil
import zipfile
from pathlib import Path

import pytest
from runners import STRAY_VARIABLES, Project

MODULE = "geminga.invalid/gemingatest"


@pytest.fixture(scope="module")
def project(bare, dist, tmp_path_factory):
    """Has the test binary ./tests."""
    folder = tmp_path_factory.mktemp("go")
    shutil.copytree(Path(__file__).parent / "go", folder, dirs_exist_ok=True)
    (folder / "init.yaml").write_text("topics: {a: {}}")
    proxy = shutil.copytree(dist / "go", folder / "_proxy")
    project = Project(bare, folder, GOMODCACHE=folder / "_modules", GOFLAGS="-modcacherw")
    project.run("go", "mod", "init", "example.com/project")
    project.run("go", "get", MODULE, GOPROXY=proxy.as_uri(), GONOSUMDB="geminga.invalid")
    project.run("go", "test", "-c", "-vet=off", "-o", "tests", GOPROXY="off")
    return project


def test_the_module_has_each_program_and_the_notices(dist):
    [module] = dist.glob(f"go/{MODULE}/@v/*.zip")
    with zipfile.ZipFile(module) as archive:
        files = {Path(name).name: archive.read(name) for name in archive.namelist()}
    for path in [*dist.glob("geminga-linux-*"), dist / "LICENSE", dist / "NOTICE"]:
        assert files[path.name] == path.read_bytes()
    for processor, goarch in [("x86_64", "amd64"), ("aarch64", "arm64")]:
        if (name := f"geminga-linux-{processor}") in files:
            assert f"//go:embed {name}\n" in files[f"embed_linux_{goarch}.go"].decode()


def test_every_scope_and_control(project):
    output = project.run("./tests", "-test.run=^TestPass", "-test.parallel=8", "-test.v", PATH="")
    assert output.count("\n--- PASS: TestPass") == 8
    assert "Geminga's log" not in output


def test_a_failure_shows_its_cause(project):
    output = project.run("./tests", "-test.run=^TestFail", code=1)
    parts = re.split(r"^--- FAIL: TestFail(\w+)", output, flags=re.MULTILINE)
    report = dict(zip(parts[1::2], parts[2::2], strict=True))
    for name, pattern in {
        "Refused": r"project_test.go:\d+: GET \S+/absent/stats: 404.*Geminga's log.*pulsar://",
        "Shared": "Geminga's log.*fail_admin. strikes",
        "Nested": "in it or in them, not in both",
        "Crash": r"Geminga failed \(signal: killed\)",
        "BadInit": "did not start.*init.yaml.*subscription",
        "TwoInits": "both Init and InitFile",
    }.items():
        assert re.search(pattern, report[name], re.DOTALL), output
    assert "pulsar://" not in report["Shared"]


def test_a_turn_that_never_comes_is_explained(project):
    # The message counts even if a busy machine then runs into the timeout.
    runner = project.start("./tests", "-test.run=TooLate", "-test.timeout=3s", "-test.v")
    assert "TestParallelTooLate/early still has the shared Geminga" in runner.communicate()[0]


def test_the_variable_wins_over_the_embedded_program(project):
    assert "did not start (exit status 1)" in project.run("./tests", code=1, GEMINGA="false")


def test_the_environment_sets_nothing(project):
    project.run("./tests", "-test.run=TestPassWithSettings", **STRAY_VARIABLES)


def test_a_killed_runner_leaves_nothing(project):
    project.check_that_a_kill_leaves_nothing("./tests", "-test.run=TestWait")
