"""Which cases run, and in what order. Every round takes each once, so that they share the
machine's moods."""

import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from http.client import HTTPException
from pathlib import Path

from peer_pulsar import residents
from processes import Failed, Missing
from results import Result, Results
from trial import RATE, Figures, Trial
from workloads import GROUPS, Entrant, Group, Row

TRYING = 0.4  # of a run's time, for each trial of a peer's settings
FAILURES = (Failed, OSError, HTTPException, subprocess.TimeoutExpired)


@dataclass(frozen=True)
class Case:
    group: Group
    row: Row
    system: str
    entrant: Entrant

    @property
    def name(self) -> str:
        return f"{self.row.name}/{self.system}"

    def matches(self, pattern: str) -> bool:
        if pattern == "baseline":
            return self.row.name in ("batched", "unbatched") and self.system in ("geminga", pattern)
        what, _, system = pattern.partition("/")
        if system and not fnmatch("geminga" if self.system == "baseline" else self.system, system):
            return False
        return fnmatch(self.group.name, what) or fnmatch(self.row.name, what)


def all_cases(with_baseline: bool) -> Iterator[Case]:
    for group in GROUPS:
        for row in group.rows:
            for system, entrant in row.entrants.items():
                yield Case(group, row, system, entrant)
                if system == "geminga" and with_baseline:
                    yield Case(group, row, "baseline", entrant)


def schedule(cases: list[Case], rounds: int | None) -> Iterator[Case]:
    """Every other round runs backwards, so that neither side of a ratio always goes first."""
    for group in GROUPS:
        entered = [case for case in cases if case.group is group]
        repeated = [case for case in entered if not case.row.once]
        for number in range(rounds or group.rounds):
            yield from reversed(repeated) if number % 2 else repeated
        yield from (case for case in entered if case.row.once)


class Runner:
    def __init__(self, options: Namespace, results: Results, scratch: Path, machine: str) -> None:
        self.options, self.results, self.scratch, self.machine = options, results, scratch, machine
        self.run = time.strftime("%Y-%m-%d %H:%M:%S")
        self.began = time.monotonic()
        self.begun: set[str] = set()
        self.missing: dict[str, str] = {}  # why, by system
        self.place = ""

    def show(self, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self.began), 60)
        line = f"{minutes}:{seconds:02} {self.place} {text}"
        print(f"\r\033[K{line}" if sys.stderr.isatty() else line + "\n", end="", file=sys.stderr)
        sys.stderr.flush()

    def take(self, case: Case, flags: str, share: float = 1) -> list[Figures]:
        self.show(f"{case.name} {flags}")
        options = self.options
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            trial = Trial(
                folder=Path(folder),
                binary=options.baseline if case.system == "baseline" else options.binary,
                generator=options.binary,
                seconds=(options.seconds or case.group.seconds) * share,
                shrink=options.shrink,
                flags=tuple(flags.split()),
                median_of=self.results.median,
            )
            samples = list(case.entrant.measure(trial))
        os.sync()
        return samples

    def try_settings(self, case: Case) -> dict[str, float]:
        """There and back, or the last would win for having had the warmest peer."""
        tried = dict.fromkeys(case.entrant.settings, 0.0)
        for flags in [*tried, *reversed(tried)]:
            try:
                tried[flags] += self.take(case, flags, TRYING)[0][RATE] / 2
            except FAILURES as error:
                self.show(f"{case.name} {flags}: {error}\n")
        return tried

    def begin(self, case: Case) -> None:
        """Replaces an earlier run's result, but keeps what it found out about the settings."""
        earlier, settings = self.results.cases.get(case.name), case.entrant.settings
        conditions = f"{self.machine}; {self.options.seconds or case.group.seconds:g} s a run"
        result = self.results.cases[case.name] = Result(self.run, conditions, settings=settings[0])
        self.begun.add(case.name)
        if len(settings) > 1 and case.system not in self.missing:
            known = earlier and tuple(earlier.tried) == settings and not self.options.retune
            kept = earlier.tried if earlier and known else {}
            result.tried = kept if any(kept.values()) else self.try_settings(case)
            result.settings = max(settings, key=result.tried.__getitem__)

    def has_worked(self, system: str) -> bool:
        cases = self.results.cases
        return any(name.endswith(f"/{system}") and cases[name].samples for name in self.begun)

    def step(self, case: Case) -> None:
        try:
            if case.name not in self.begun:
                self.begin(case)
            result = self.results.cases[case.name]
            if case.system in self.missing:
                raise Missing(self.missing[case.system])
            for figures in [] if result.problem else self.take(case, result.settings):
                result.add(figures)
        except Missing as error:
            if case.system not in ("geminga", "baseline") and not self.has_worked(case.system):
                self.missing[case.system] = str(error)
            self.results.cases[case.name].problem = " ".join(f"missing: {error}".split())
        except FAILURES as error:
            self.results.cases[case.name].problem = " ".join(f"failed: {error}".split())
            self.show(f"{case.name} failed: {error}\n")
        self.results.save()

    def run_all(self, cases: list[Case]) -> bool:
        """Returns whether none failed. A missing peer is no failure."""
        steps = list(schedule(cases, self.options.rounds))
        try:
            for number, case in enumerate(steps, 1):
                self.place = f"[{number}/{len(steps)}]"
                self.step(case)
        finally:
            for resident in residents.values():
                resident.stop()
        self.show("done\n")
        problems = (self.results.cases[name].problem or "" for name in self.begun)
        return not any(problem.startswith("failed") for problem in problems)
