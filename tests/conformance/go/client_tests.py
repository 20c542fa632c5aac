"""Runs the tests of Apache's pulsar-client-go, unmodified, against Geminga.

Each test gets a broker of its own. Their ports are fixed, so each pair runs in a private network
namespace, several at a time. Where there can be none, they run one by one on the real ports.

Some tests race with their own goroutines, whatever the broker does. So what fails is tried again
alone, unless its broker crashed.
"""

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from one import CRASHED
from private_network import PRIVATE, works

MODULE = "github.com/apache/pulsar-client-go@v0.20.0"
PACKAGES = ["pulsar", "pulsaradmin/pkg/admin"]  # no other uses a broker
TAGS = "clustered,extensible_load_manager"
PORTS = [6650, 6651, 8080, 8081, 8443]  # the tests count on 8081 being closed

# These expect the client's other set-up, where the broker is "broker-1" and has no transactions.
ON_BROKER_1 = {
    "TestClientClusteredTestSuite",
    "TestReaderClusteredTestSuite",
    "TestTransactionDisabled",
}

HERE = Path(__file__).resolve().parent
WORK = HERE.parents[2] / "build" / "conformance" / "go"
SOURCE = WORK / MODULE.rsplit("/", 1)[1]
LOGS = WORK / "logs"
OWN_HOSTS = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"']
OWN_HOSTS += [str(HERE / "hosts")]

Outcome = Literal["passed", "failed", "crashed"]


@dataclass(frozen=True)
class Test:
    package: str
    name: str

    def log(self, attempt: int) -> Path:
        return LOGS / f"{Path(self.package).name}.{self.name}.{attempt}.log"


def program_of(package: str) -> Path:
    return SOURCE / package / "suite.test"


def fetch() -> None:
    """Copies the module out of Go's cache, since some tests write beside their sources."""
    if SOURCE.exists():
        return
    WORK.mkdir(parents=True, exist_ok=True)
    module = json.loads(
        subprocess.check_output(["go", "mod", "download", "-json", MODULE], cwd=WORK)
    )
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        draft = shutil.copytree(module["Dir"], Path(folder) / "module")
        subprocess.run(["chmod", "-R", "u+w", draft], check=True)
        draft.rename(SOURCE)


def compile_tests(package: str) -> list[Test]:
    program = program_of(package)
    if not program.exists():
        command = ["go", "test", "-c", "-vet=off", f"-tags={TAGS}", f"-o={program}"]
        subprocess.run(command, cwd=program.parent, check=True)
    listing = subprocess.check_output([program, "-test.list=^Test"], cwd=program.parent, text=True)
    return [Test(package, name) for name in listing.split() if name.startswith("Test")]


def read_left_out(tests: list[Test]) -> dict[str, str]:
    lines = (HERE / "left_out.txt").read_text().splitlines()
    reasons = dict(line.split(maxsplit=1) for line in lines if line and not line.startswith("#"))
    if unknown := reasons.keys() - {test.name for test in tests}:
        sys.exit(f"left_out.txt names tests that do not exist: {', '.join(sorted(unknown))}")
    return reasons


def insist_on_free_ports() -> None:
    for port in PORTS:
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                sys.exit(f"Port {port} is taken, and `unshare --net` is not allowed here")


def run(options: argparse.Namespace, wrapper: list[str], attempt: int, test: Test) -> Outcome:
    """A test that skips itself, or a part of itself, has not passed."""
    program = program_of(test.package)
    settings = options.set
    if test.name in ON_BROKER_1:
        wrapper = wrapper + OWN_HOSTS
        settings = [*settings, "advertisedAddress=broker-1", "transactionCoordinatorEnabled=false"]
    with tempfile.TemporaryDirectory(dir=WORK) as folder, test.log(attempt).open("w") as log:
        command = [*wrapper, sys.executable, str(HERE / "one.py"), str(options.binary.resolve())]
        command += [str(SOURCE), folder, *settings, "--"]
        command += [str(program), f"-test.run=^{test.name}$", "-test.v"]
        command += [f"-test.timeout={options.timeout}s"]
        status = subprocess.call(command, cwd=program.parent, stdout=log, stderr=log)
    output = test.log(attempt).read_text(errors="replace")
    passed = status == 0 and f"--- PASS: {test.name} " in output and "--- SKIP" not in output
    print("." if passed else "F", end="", flush=True)
    return "passed" if passed else "crashed" if status == CRASHED else "failed"


def show_failure(test: Test, attempt: int) -> None:
    """Prints the log's end too, since a CI job's files may not outlive it."""
    print(f"FAILED: {test.name}: see {os.path.relpath(test.log(attempt))}, which ends:")
    for line in test.log(attempt).read_text(errors="replace").splitlines()[-30:]:
        print(f"  {line}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev conformance go", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for test names")
    parser.add_argument("--binary", type=Path, required=True, help="./dev takes it from $GEMINGA")
    parser.add_argument("--jobs", type=int, default=4 * (os.cpu_count() or 1), help="tests at once")
    parser.add_argument("--timeout", type=int, default=300, help="seconds for one test")
    parser.add_argument("--set", action="append", default=[], help="a broker's key=value")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    fetch()
    tests = [test for package in PACKAGES for test in compile_tests(package)]
    reasons = read_left_out(tests)
    if not works(PRIVATE + OWN_HOSTS):
        reasons |= dict.fromkeys(
            ON_BROKER_1, "needs a private /etc/hosts, which is not allowed here"
        )
    tests = [test for test in tests if re.search(options.filter, test.name)]
    if not tests:
        sys.exit(f"No test matches '{options.filter}'")
    left_out = [test for test in tests if test.name in reasons]
    chosen = [test for test in tests if test.name not in reasons]

    isolated = works(PRIVATE)
    if not isolated:
        insist_on_free_ports()
    LOGS.mkdir(exist_ok=True)
    attempt = partial(run, options, PRIVATE if isolated else [])
    with ThreadPoolExecutor(options.jobs if isolated else 1) as pool:
        first = dict(zip(chosen, pool.map(partial(attempt, 1), chosen), strict=True))
    second = {test: attempt(2, test) for test in chosen if first[test] == "failed"}
    failed = [test for test, outcome in (first | second).items() if outcome != "passed"]

    print()
    for test in left_out:
        print(f"Left out: {test.name}: {reasons[test.name]}")
    for test in second:
        if test not in failed:
            print(f"Passed at the second try: {test.name}: see {os.path.relpath(test.log(1))}")
    for test in failed:
        show_failure(test, 2 if test in second else 1)
    print(f"{len(chosen) - len(failed)} passed, {len(failed)} failed, {len(left_out)} left out")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
