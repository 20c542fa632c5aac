"""The samples of every run so far, in results.json. A case that is run again replaces its own."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from trial import Figures


@dataclass
class Result:
    run: str  # when it began. Samples of one run were interleaved, and pair up round by round
    conditions: str
    samples: dict[str, list[float]] = field(default_factory=dict)
    settings: str = ""
    tried: dict[str, float] = field(default_factory=dict)  # msg/s, or 0 for a failure
    problem: str | None = None

    def add(self, figures: Figures) -> None:
        for name, value in figures.items():
            self.samples.setdefault(name, []).append(value)


class Results:
    def __init__(self, folder: Path) -> None:
        self.file = folder / "results.json"
        saved = json.loads(self.file.read_text()) if self.file.exists() else {}
        self.cases = {case: Result(**fields) for case, fields in saved.items()}

    def save(self) -> None:
        draft = self.file.with_suffix(".new")
        cases = {case: asdict(result) for case, result in self.cases.items()}
        draft.write_text(json.dumps(cases, indent=1, ensure_ascii=False) + "\n")
        draft.replace(self.file)

    def samples(self, case: str, figure: str) -> list[float]:
        """None of a case that has failed in any round."""
        result = self.cases.get(case)
        return result.samples.get(figure, []) if result and not result.problem else []

    def median(self, row: str, system: str, figure: str) -> float | None:
        samples = self.samples(f"{row}/{system}", figure)
        return statistics.median(samples) if samples else None
