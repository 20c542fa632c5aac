"""Checks on a user's test runner, whatever its language."""

import os
import re
import signal
import subprocess
from pathlib import Path

from harness import eventually

# Each of these would stop a broker's start if it got through.
STRAY_VARIABLES = {
    "authenticationEnabled": "true",
    "PULSAR_PREFIX_maxTenants": "many",
    "PULSAR_AUTHENTICATION_ENABLED": "true",
}


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Project:
    """A folder outside the checkout, whose commands run bare and with a TMPDIR of their own."""

    def __init__(self, bare, folder, **variables):
        self.bare, self.folder, self.variables = bare, folder, variables
        self.temporary = folder / "tmp"
        self.temporary.mkdir()

    def start(self, *command, **variables):
        variables = {"TMPDIR": self.temporary, **self.variables, **variables}
        return subprocess.Popen(
            [*self.bare, "env", *(f"{k}={v}" for k, v in variables.items()), *command],
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *command, code=0, **variables):
        """Returns the command's output, and checks that it has left no file of a broker."""
        process = self.start(*command, **variables)
        output, _ = process.communicate()
        assert process.returncode == code, output
        assert not list(self.temporary.glob("geminga*"))
        return output

    def check_that_a_kill_leaves_nothing(self, *command):
        """The command prints `broker PID`, and then waits for its standard input to end."""
        before = set(self.temporary.iterdir())
        with self.start(*command) as runner:
            pids = (int(m[1]) for line in runner.stdout if (m := re.search(r"broker (\d+)", line)))
            broker = next(pids)
            assert is_alive(broker)
            os.kill(runner.pid, signal.SIGKILL)
            eventually(lambda: not is_alive(broker), seconds=10)
        assert set(self.temporary.iterdir()) == before
