"""Puts the program in the wheel as a script, so that the command is the program itself.

GEMINGA_WHEEL_PROGRAM names a self-contained program, with its NOTICE beside it. Without that
variable, the program is compiled for this machine.
"""

import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))

from geminga import GemingaError
from geminga._program import check_platform


class ProgramHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if named := os.environ.get("GEMINGA_WHEEL_PROGRAM"):
            program = Path(named).resolve()
            notice = program.with_name("NOTICE")
            processor = program.name.removeprefix("geminga-linux-")
            # A static program runs beside any C library.
            systems = ["manylinux2014", "manylinux_2_17", "musllinux_1_1"]
        else:
            program, notice = self.compile(), Path(self.root, "NOTICE")
            processor, systems = platform.machine(), ["linux"]
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + ".".join(f"{system}_{processor}" for system in systems)
        build_data["shared_scripts"] = {str(program): "geminga"}
        build_data["extra_metadata"] = {str(notice): "NOTICE"}

    def compile(self) -> Path:
        try:
            check_platform()
        except GemingaError as error:
            sys.exit(str(error))
        if subprocess.run([Path(self.root, "dev"), "build"]).returncode != 0:
            sys.exit("`./dev build` could not compile Geminga, for the reason above")
        return Path(self.root, "build", "geminga")
