"""One run of `geminga serve`, which cannot outlive this process."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
import time
import weakref
from collections.abc import Mapping
from pathlib import Path

from ._errors import GemingaError
from ._program import find_program

# The broker would take these variables as settings, but they are meant for something else.
FOREIGN_VARIABLE = re.compile("[a-z][A-Za-z0-9]*|PULSAR_.*|GEMINGA_CONTAINER")


class Process:
    """Is ready once it is made, and by then has no file left in the temporary folder."""

    def __init__(self, init: str | Path, settings: Mapping[str, str], timeout: float) -> None:
        self._timeout = timeout
        self._last_log = b""
        self._owner = os.getpid()
        command = [str(find_program()), "serve", "--ephemeral", "--test-controls"]
        command += [f"--set={key}={value}" for key, value in settings.items()]
        with tempfile.TemporaryDirectory(prefix="geminga-") as folder:
            if isinstance(init, Path):
                command.append(f"--init={init}")
            elif init:
                Path(folder, "init.yaml").write_text(init, encoding="utf-8")
                command.append(f"--init={folder}/init.yaml")
            ready_file = Path(folder, "ready.json")
            self._spawn([*command, "--stop-with-stdin", f"--ready-file={ready_file}"])
            try:
                self.urls = self._await_urls(ready_file)
            except BaseException:
                self._reap()
                raise

    def _spawn(self, command: list[str]) -> None:
        self._log_file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        try:
            # In a session of its own, the broker is still there for the clean-up after Ctrl-C.
            self._child = subprocess.Popen(
                command,
                bufsize=0,
                env={k: v for k, v in os.environ.items() if not FOREIGN_VARIABLE.fullmatch(k)},
                stdin=subprocess.PIPE,
                stdout=self._log_file,
                stderr=self._log_file,
                start_new_session=True,
            )
        except OSError as error:
            self._log_file.close()
            raise GemingaError(f"Geminga did not start: {error}") from error
        self.pid = self._child.pid
        _processes.add(self)

    def _await_urls(self, ready_file: Path) -> dict[str, str]:
        deadline = time.monotonic() + self._timeout
        while not ready_file.exists():
            if not self.running:
                raise self._failure(f"did not start, and {self._ending()}")
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready in {self._timeout:g} s")
            time.sleep(0.002)
        urls: dict[str, str] = json.loads(ready_file.read_bytes())
        return urls

    @property
    def running(self) -> bool:
        if os.getpid() == self._owner:
            return self._child.poll() is None
        # A fork cannot wait for the broker, and poll() would take that for its end.
        try:
            os.kill(self.pid, 0)
        except OSError:
            return False
        return self._child.returncode is None

    @property
    def log(self) -> str:
        return self._read_log().decode(errors="replace")

    def stop(self) -> None:
        """Raises an error, once, unless the broker ends cleanly. A forked copy does nothing."""
        if self._log_file.closed or os.getpid() != self._owner:
            return
        try:
            self._child.terminate()
            self._child.wait(self._timeout)
        except subprocess.TimeoutExpired:
            raise self._failure(f"did not stop in {self._timeout:g} s, and was killed") from None
        finally:
            self._reap()
        if self._child.returncode != 0:
            raise self._failure(self._ending())

    def close_pipe(self) -> None:
        if self._child.stdin:
            self._child.stdin.close()

    def _reap(self) -> None:
        self._child.kill()
        self._child.wait()
        self.close_pipe()
        self._last_log = self._read_log()
        self._log_file.close()

    def _read_log(self) -> bytes:
        if self._log_file.closed:
            return self._last_log
        # The broker shares the file's position, which pread leaves alone.
        descriptor = self._log_file.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0)

    def _ending(self) -> str:
        code = self._child.returncode
        return f"was ended by signal {-code}" if code < 0 else f"exited with {code}"

    def _failure(self, what: str) -> GemingaError:
        return GemingaError(f"Geminga {what}. Its log:\n{self.log}".rstrip())


_processes: weakref.WeakSet[Process] = weakref.WeakSet()


def _close_inherited_pipes() -> None:
    """A fork that kept a broker's pipe would keep that broker alive."""
    for process in _processes:
        process.close_pipe()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited_pipes)
