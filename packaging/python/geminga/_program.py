"""Where the program is, and where it can run."""

from __future__ import annotations

import os
import platform
import shutil
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from ._errors import GemingaError


def check_platform() -> None:
    system, processor = platform.system(), platform.machine()
    if system != "Linux" or processor not in ("x86_64", "aarch64"):
        raise GemingaError(
            f"Geminga runs on Linux x86_64 and aarch64, and not on {system} {processor}"
        )


def _installed_places() -> Iterator[Path]:
    packages = Path(__file__).parents[1]
    # An editable install keeps its record away from the sources.
    for wheel in metadata.distributions(name="geminga", path=[str(packages), *sys.path]):
        # `pip install --target` moves the program after it has written the record.
        yield Path(str(wheel.locate_file("bin/geminga")))
        yield from (Path(file.locate()) for file in wheel.files or () if file.name == "geminga")


def find_program() -> Path:
    """The program that the variable GEMINGA names, or else the wheel's, or else the PATH's."""
    if named := os.environ.get("GEMINGA"):
        if found := shutil.which(named):
            return Path(found)
        raise GemingaError(f"The variable GEMINGA names {named}, which is not a program")
    for place in _installed_places():
        if place.is_file():
            return place.resolve()
    if found := shutil.which("geminga"):
        return Path(found)
    check_platform()
    raise GemingaError("There is no geminga on the PATH. Install its wheel, or set GEMINGA")
