"""A JVM that runs one test class after another, in a network namespace of its own."""

import contextlib
import os
import queue
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from jars import Suite
from private_network import PRIVATE

MARK = "@@\t"
SET_UP_S = 120  # beyond a test's own limit, before the JVM is taken for stuck
MOST_TESTS = 300  # for one JVM, since tests leave threads and clients behind
# From the best to the worst. A test with several cases has the worst status among them.
STATUSES = ("skipped", "passed", "failed", "inside", "crashed")


@dataclass(frozen=True)
class Outcome:
    status: str
    detail: str = ""
    seconds: float = 0

    def joined(self, other: "Outcome") -> "Outcome":
        worst = max(self, other, key=lambda each: STATUSES.index(each.status))
        return Outcome(worst.status, worst.detail, self.seconds + other.seconds)


class Worker:
    def __init__(self, suite: Suite, broker: Sequence[str], seconds: int) -> None:
        """`broker` holds the last arguments of Worker.java, and `seconds` limits each test."""
        self.suite, self.broker, self.seconds = suite, broker, seconds
        self.process: subprocess.Popen[str] | None = None
        self.interrupted = False

    def start(self) -> subprocess.Popen[str]:
        self.scratch = tempfile.TemporaryDirectory(dir=self.suite.work, ignore_cleanup_errors=True)
        self.lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.tests = 0
        process = subprocess.Popen(
            [*PRIVATE, *self.suite.with_tests("Worker"), str(self.seconds), *self.broker],
            cwd=self.suite.work,
            env=os.environ | {"JAVA_TOOL_OPTIONS": f"-Djava.io.tmpdir={self.scratch.name}"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            process_group=0,
        )
        threading.Thread(target=relay, args=(process.stdout, self.lines), daemon=True).start()
        return process

    def interrupt(self) -> None:
        """Makes another thread's run end at once, and refuses later ones."""
        self.interrupted = True
        if process := self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def stop(self) -> None:
        """Ends the JVM and the brokers that it started."""
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None
            self.scratch.cleanup()

    def run(
        self, test_class: str, methods: list[str], log: Path, on_test: Callable[[], None]
    ) -> dict[str, Outcome]:
        """A test that hangs or ends the JVM fails, and the rest go on in a new one."""
        outcomes: dict[str, Outcome] = {}
        with log.open("a") as file:
            while left := [method for method in methods if method not in outcomes]:
                found = {} if self.interrupted else self.run_once(test_class, left, file, on_test)
                if self.interrupted:
                    raise InterruptedError
                never_run = Outcome("failed", "TestNG did not run it")
                outcomes |= found or dict.fromkeys(left, never_run)
        if self.tests > MOST_TESTS:
            self.stop()
        return {method: outcomes[method] for method in methods}

    def run_once(
        self, test_class: str, methods: list[str], log: IO[str], on_test: Callable[[], None]
    ) -> dict[str, Outcome]:
        self.process = self.process or self.start()
        self.tests += len(methods)
        print(test_class, *methods, file=self.process.stdin, flush=True)
        outcomes: dict[str, Outcome] = {}
        current, since = methods[0], time.monotonic()

        def note(method: str, status: str, detail: str) -> None:
            nonlocal since
            outcome = Outcome(status, detail, time.monotonic() - since)
            since = time.monotonic()
            if method in methods:
                if method not in outcomes:
                    on_test()
                outcomes[method] = (
                    outcomes[method].joined(outcome) if method in outcomes else outcome
                )

        while True:
            match self.next_event(log):
                case ["began", method, _]:
                    current = method
                case ["ended", method, status, detail]:
                    note(method, status, detail)
                case ["crashed", detail]:
                    note(
                        current, "crashed", f"{detail}, in this test or an earlier one of its class"
                    )
                case ["done"]:
                    return outcomes
                case [cause]:
                    note(current, "failed", cause)
                    self.stop()
                    return outcomes

    def next_event(self, log: IO[str]) -> list[str]:
        deadline = time.monotonic() + self.seconds + SET_UP_S
        with contextlib.suppress(queue.Empty, ValueError):
            while line := self.lines.get(timeout=deadline - time.monotonic()):
                log.write(line)
                if line.startswith(MARK):
                    log.flush()
                    return line.removeprefix(MARK).rstrip("\n").split("\t")
            return ["The JVM ended"]
        return ["It ran past the time limit"]


def relay(output: IO[str], lines: queue.SimpleQueue[str]) -> None:
    for line in output:
        lines.put(line)
    lines.put("")
