"""The wheel, installed in an environment outside the checkout."""

import os
import platform
import re
import shutil
import subprocess
import sys
import venv
import zipfile
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

import pytest
from runners import STRAY_VARIABLES, Project

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BORROWED = "pytest pluggy iniconfig packaging pygments pytest-xdist execnet pulsar-client certifi"


def pip(*arguments):
    command = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*command, *arguments], check=True)


@pytest.fixture(scope="module")
def wheel(dist):
    [wheel] = dist.glob(f"geminga-*_{platform.machine()}.whl")
    return wheel


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    """Has the wheel, and copies of this environment's pytest and client."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    for name in BORROWED.split():
        for file in metadata.files(name):
            if ".." not in file.parts and file.locate().exists():
                (packages / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file.locate(), packages / file)
    pip("--python", folder / "bin/python", "install", "--no-index", wheel)
    return folder


@pytest.fixture
def project(bare, environment, tmp_path):
    shutil.copytree(HERE / "python", tmp_path, dirs_exist_ok=True)
    (tmp_path / "init.yaml").write_text("topics: {a: {}}")
    return Project(bare, tmp_path, PATH=f"{environment}/bin:/usr/bin:/bin")


PYTEST = ["python", "-m", "pytest", "--strict-markers", "-W", "error"]


def test_the_command_is_the_program(environment, project, program):
    assert (environment / "bin/geminga").read_bytes() == program.read_bytes()
    assert project.run("geminga", "--version").startswith("geminga ")
    project.run("python", "-m", "geminga", "serve", "--init=absent", "--ephemeral", code=1)


def test_each_processor_has_a_typed_wheel_with_its_notices(dist):
    for program in dist.glob("geminga-linux-*"):
        processor = program.name.removeprefix("geminga-linux-")
        [wheel] = dist.glob(f"*manylinux_2_17_{processor}.musllinux_1_1_{processor}.whl")
        with zipfile.ZipFile(wheel) as archive:
            files = {Path(name).name: archive.read(name) for name in archive.namelist()}
        assert files["geminga"] == program.read_bytes()
        assert all(files[name] == (dist / name).read_bytes() for name in ("LICENSE", "NOTICE"))
        assert "py.typed" in files


@pytest.mark.parametrize("flags", [[], ["--numprocesses=2"]], ids=["alone", "xdist"])
def test_the_plugin_and_the_api(project, flags):
    shutil.copy(ROOT / "examples/python/test_orders.py", project.folder)
    output = project.run(*PYTEST, *flags, "passing.py", "test_orders.py")
    assert " passed" in output
    assert "Geminga log" not in output


def test_a_failure_shows_its_cause(project):
    output = project.run(*PYTEST, "--junit-xml=report.xml", "--tb=short", "failing.py", code=1)
    cases = ElementTree.parse(project.folder / "report.xml").iter("testcase")
    assert [case.get("name") for case in cases if len(case) == 0] == ["test_after_the_crash"]
    parts = re.split(r"^_+ .*?test_(\w+) _+$|^=+ short.*", output, flags=re.MULTILINE)
    report = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert re.search(r"Captured Geminga log.*pulsar://", report["first"], re.DOTALL)
    assert re.search(r"Captured Geminga log.*fail_admin. strikes", report["second"], re.DOTALL)
    assert "pulsar://" not in report["second"].partition("Captured")[2]
    assert "Geminga" not in report["without_a_broker"]
    assert "Geminga was ended by signal 9" in report["crash"]
    assert re.search(r"did not start.*init.yaml.*subscription", report["bad_init"], re.DOTALL)
    assert re.search(r"did not start.*brokerServicePort", report["bad_setting"], re.DOTALL)
    assert "not 'galaxy'" in report["bad_scope"]
    assert "takes only init=" in report["bad_marker"]


def test_the_ini_file_sets_up_a_whole_suite(project):
    (project.folder / "pytest.ini").write_text(
        "[pytest]\ngeminga_scope = session\ngeminga_init = init.yaml\n"
        "geminga_settings =\n  maxProducersPerTopic = 3\n"
    )
    for name in "ab":
        (project.folder / f"test_{name}.py").write_text(
            "from passing import setting, soil, topics\n"
            "def test(geminga, geminga_session):\n"
            "    assert geminga is geminga_session and topics(geminga) == ['a']\n"
            "    assert setting(geminga, 'maxProducersPerTopic') == '3'\n"
            "    soil(geminga)\n"
        )
    assert "2 passed" in project.run("env", "--chdir=tmp", *PYTEST, "..")


def test_a_project_keeps_its_own_fixture_and_marker_of_the_same_name(project):
    (project.folder / "conftest.py").write_text(
        "import pytest\n"
        "def pytest_configure(config): config.addinivalue_line('markers', 'geminga(init): own')\n"
        "@pytest.fixture\n"
        "def geminga(request): return request.node.get_closest_marker('geminga').kwargs\n"
    )
    (project.folder / "test_own.py").write_text(
        "import pytest\n"
        "@pytest.mark.geminga(init='[', own=1)\n"
        "def test(geminga): assert geminga == {'init': '[', 'own': 1}\n"
    )
    assert "1 passed" in project.run(*PYTEST)


def test_the_environment_sets_nothing(project):
    project.run(*PYTEST, "passing.py::test_the_clock", **STRAY_VARIABLES)


def test_a_killed_runner_leaves_nothing_even_if_its_fork_lives_on(project):
    (project.folder / "test_wait.py").write_text(
        "import os\n"
        "def test(geminga):\n"
        "    if os.fork(): print('broker', geminga.pid, flush=True)\n"
        "    os.read(0, 1)\n"
        "    os._exit(0)\n"
    )
    project.check_that_a_kill_leaves_nothing(*PYTEST, "--capture=no", "test_wait.py")


def test_the_api_needs_neither_pytest_nor_the_path(project, environment, wheel):
    pip("install", "--no-index", "--target", project.folder / "target", wheel)
    script = "import geminga\nwith geminga.Geminga() as b: print(geminga.find_program(), b)"
    python = environment / "bin/python"
    output = project.run(python, "-c", script, PATH="/absent")
    assert output.startswith(f"{environment}/bin/geminga <Geminga at http://")
    output = project.run(python, "-S", "-c", script, PATH="/absent", PYTHONPATH="target")
    assert output.startswith(f"{project.folder}/target/bin/geminga <Geminga at http://")


def test_an_unsupported_platform_is_told_the_supported_ones(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", "-d", tmp_path]
    start = [sys.executable, "-m", "geminga"]
    variables = {"PATH": "/absent", "PYTHONPATH": "packaging/python"}
    for command in (build, start):
        command = [shutil.which("setarch"), "linux32", *command]
        result = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
        assert result.returncode == 1
        assert "runs on Linux x86_64 and aarch64, and not on Linux " in result.stderr


def test_pip_installs_a_clone(tmp_path):
    """`./dev package` has compiled build/geminga, so the hook's `./dev build` has little to do."""
    pip("install", "--no-index", "--no-build-isolation", "--target", tmp_path, ROOT)
    assert (tmp_path / "bin/geminga").read_bytes() == (ROOT / "build/geminga").read_bytes()
    assert os.access(tmp_path / "bin/geminga", os.X_OK)
