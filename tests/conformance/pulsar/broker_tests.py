"""Runs the tests of Apache Pulsar's broker module, as published, against Geminga.

A test applies if it passes through the same adapter against a real Pulsar: the control.
"""

import argparse
import os
import queue
import re
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jars import HERE, SUITES, Suite
from private_network import PRIVATE, works

from worker import Outcome, Worker

# The lists of a suite.
APPLIES = "applies.txt"
FAILING = "failing.txt"
LEFT_OUT = "left_out.txt"
SAMPLE = "sample.txt"
BOOKIE_CONF = HERE / "bookie.conf"
PACKAGE = "org.apache.pulsar."  # which the names of tests leave out
CLASS_PART = 25  # the most tests that one JVM takes at a time, so that all end together


def read_list(path: Path) -> dict[str, str]:
    """Each line has a name, and may go on with a reason."""
    lines = [line for line in path.read_text().splitlines() if line and not line.startswith("#")]
    return {name: reason.strip() for name, _, reason in (line.partition(" ") for line in lines)}


def catalog(suite: Suite) -> dict[str, str]:
    """Every test that the adapter can start, with the call by which it reaches inside, if any."""
    listing = subprocess.check_output([*suite.with_tests("Catalog"), suite.tests], text=True)
    rows = (line.removeprefix(PACKAGE).split("\t") for line in listing.splitlines())
    return {f"{test_class}.{method}": inside for test_class, method, inside in rows}


def batches(tests: Iterable[str], most: int) -> list[tuple[str, list[str]]]:
    methods: dict[str, list[str]] = {}
    for test_class, _, method in (test.rpartition(".") for test in sorted(tests)):
        methods.setdefault(test_class, []).append(method)
    return [
        (name, all[at : at + most])
        for name, all in methods.items()
        for at in range(0, len(all), most)
    ]


class Run:
    """Runs tests on several JVMs, and writes each outcome to its report as it comes."""

    def __init__(self, suite: Suite, options: argparse.Namespace, broker: Sequence[str]) -> None:
        self.folder = suite.work / broker[0]
        self.report = self.folder / "report.tsv"
        self.workers = [Worker(suite, broker, options.timeout) for _ in range(options.jobs)]
        self.idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in self.workers:
            self.idle.put(worker)
        self.outcomes: dict[str, Outcome] = {}
        self.lock = threading.Lock()
        self.ended = self.total = 0
        self.began = self.shown = time.monotonic()
        if not options.resume:
            shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.report.touch()
        for line in self.report.read_text().splitlines():
            test, status, seconds, detail = line.split("\t")
            self.outcomes[test] = Outcome(status, detail, float(seconds))

    def log_of(self, test_class: str) -> Path:
        return self.folder / f"{test_class}.log"

    def run(self, tests: list[str], most: int) -> None:
        self.total += len(tests)
        with ThreadPoolExecutor(len(self.workers)) as pool:
            try:
                list(pool.map(lambda batch: self.run_batch(*batch), batches(tests, most)))
            except KeyboardInterrupt:
                for worker in self.workers:
                    worker.interrupt()
                sys.exit("Interrupted. --resume goes on from here")

    def run_batch(self, test_class: str, methods: list[str]) -> None:
        worker = self.idle.get()
        found = worker.run(PACKAGE + test_class, methods, self.log_of(test_class), self.advance)
        self.idle.put(worker)
        with self.lock, self.report.open("a") as report:
            for method, each in found.items():
                self.outcomes[f"{test_class}.{method}"] = each
                fields = f"{test_class}.{method}", each.status, f"{each.seconds:.1f}", each.detail
                print(*fields, sep="\t", file=report)

    def advance(self) -> None:
        """Shows the progress: in place on a terminal, and each half minute in a log."""
        with self.lock:
            self.ended += 1
            now, on_terminal = time.monotonic(), sys.stdout.isatty()
            if on_terminal or now - self.shown > 30:
                self.shown = now
                line = f"{self.ended} of {self.total} tests, {now - self.began:.0f} s"
                print(line, end="\r" if on_terminal else "\n", flush=True)

    def having(self, status: str, tests: Iterable[str]) -> list[str]:
        return [test for test in tests if self.outcomes[test].status == status]

    def run_twice(self, tests: list[str], expected_to_fail: Iterable[str] = ()) -> list[str]:
        """What fails is tried again alone, as in Pulsar's CI. Returns what then passed.

        An expected failure runs only alone, since it may leave its class's broker in disorder.
        """
        doomed = set(expected_to_fail) & set(tests)
        try:
            self.run(sorted(set(tests) - self.outcomes.keys() - doomed), CLASS_PART)
            again = self.having("failed", sorted(set(tests) - doomed))
            self.run([*again, *doomed], 1)
            return self.having("passed", again)
        finally:
            for worker in self.workers:
                worker.stop()


def chosen(tests: Iterable[str], pattern: str) -> list[str]:
    return sorted(test for test in tests if re.search(pattern, test)) or sys.exit(
        f"No test matches '{pattern}'"
    )


def run_control(suite: Suite, options: argparse.Namespace) -> None:
    """Rewrites the list of what applies, for the tests that were chosen."""
    known, left_out = catalog(suite), read_list(suite.folder / LEFT_OUT)
    tried = [test for test in known if not {test, test.rpartition(".")[0]} & left_out.keys()]
    tests = chosen(tried, options.filter)
    outside = [test for test in tests if not known[test]]
    run = Run(suite, options, ["pulsar", *suite.without_tests("StandaloneHost"), str(BOOKIE_CONF)])
    run.run_twice(outside)
    listing = suite.folder / APPLIES
    applies = (read_list(listing).keys() - tests) | set(run.having("passed", outside))
    heading = [line for line in listing.read_text().splitlines() if line.startswith("#")]
    listing.write_text("".join(f"{line}\n" for line in [*heading, *sorted(applies)]))
    counts = Counter("inside" if known[test] else run.outcomes[test].status for test in tests)
    print(
        f"{counts['passed']} apply, {counts['inside']} reach inside the broker, {counts['failed']} "
        f"fail on Pulsar, {counts['skipped']} skip themselves: see {os.path.relpath(run.report)}"
    )


def run_geminga(suite: Suite, options: argparse.Namespace) -> None:
    failing = read_list(suite.folder / FAILING)
    tests = chosen(
        read_list(suite.folder / (SAMPLE if options.sample else APPLIES)), options.filter
    )
    run = Run(suite, options, ["geminga", str(options.binary.resolve())])
    for test in run.run_twice(tests, failing):
        print(f"Passed at the second try: {test}")
    passed = run.having("passed", tests)
    for test in sorted(failing.keys() & passed):
        print(f"Passed, though {FAILING} lists it: {test}")
    failed = [test for test in tests if test not in passed]
    excused = failing.keys() - run.having("crashed", tests)
    for test in failed:
        if test in excused:
            print(f"Fails as listed: {test}: {failing[test]}")
        else:
            log = os.path.relpath(run.log_of(test.rpartition(".")[0]))
            print(f"FAILED: {test}: {run.outcomes[test].detail}\n  see {log}")
    share = f"{len(passed) / len(tests):.1%}"
    print(f"{len(passed)} of {len(tests)} passed ({share}): see {os.path.relpath(run.report)}")
    sys.exit(1 if set(failed) - excused else 0)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev conformance", description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument(
        "filter",
        nargs="?",
        default="",
        help="a class's name, or a regular expression for Class.method",
    )
    parser.add_argument("--binary", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--sample", action="store_true", help="run only the tests that CI runs")
    parser.add_argument("--control", action="store_true", help=f"run Pulsar, and rewrite {APPLIES}")
    parser.add_argument(
        "--resume",
        action="store_true",
        help="keep the last report, and run what has not passed or reached inside",
    )
    parser.add_argument("--jobs", type=int, default=2 * (os.cpu_count() or 1), help="JVMs at once")
    parser.add_argument("--timeout", type=int, default=120, help="seconds for one test")
    options = parser.parse_intermixed_args()
    if options.jobs < 1 or options.timeout < 1:
        parser.error("--jobs and --timeout must be 1 or more")
    try:
        re.compile(options.filter)
    except re.error as mistake:
        parser.error(f"the filter is not a regular expression: {mistake}")
    return options


def main() -> None:
    options = parse_options()
    if not works(PRIVATE):
        sys.exit("These tests need a network of their own, and `unshare --net` is not allowed here")
    suite = SUITES[options.suite]
    suite.install()
    (run_control if options.control else run_geminga)(suite, options)


if __name__ == "__main__":
    main()
