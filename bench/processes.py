"""Starting, watching and ending the programs under measurement."""

import contextlib
import os
import resource
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

TOOL_LIMIT_S = 300


class Failed(Exception):
    """A run went wrong, or what was sent did not arrive."""


class Missing(Exception):
    """A peer is not installed, or does not start."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failed(f"{what}: {found}, and not {wanted}")


def wait_for(condition: Callable[[], object], seconds: float = 180, pause_s: float = 0.01) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise Failed(f"waited {seconds} s in vain for {condition.__qualname__}")
        time.sleep(pause_s)


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def ended_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def memory_mb(pid: int, field: str = "RssAnon") -> float:
    """RssAnon is the process's own. VmRSS adds mapped files, which the kernel can take back."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6


@contextlib.contextmanager
def peak_memory(pid: int) -> Iterator[Callable[[], float]]:
    """Samples memory_mb() during the block, and yields a function that gives the most so far."""
    samples, over = [memory_mb(pid)], threading.Event()

    def sample() -> None:
        while not over.wait(0.005):
            samples.append(memory_mb(pid))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield lambda: max(samples)
    finally:
        over.set()
        sampler.join()


def disk_bytes(folder: Path) -> int:
    total = 0
    for file in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += file.stat().st_blocks * 512
    return total


def output_of(command: Sequence[object]) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=TOOL_LIMIT_S, check=False)
    if done.returncode != 0:
        raise Failed(f"{Path(words[0]).name}: {(done.stderr or done.stdout).strip()[-300:]}")
    return done.stdout


@contextlib.contextmanager
def running(command: Sequence[object], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """The process does not outlive the block."""
    with log.open("w") as out:
        process = subprocess.Popen([str(word) for word in command], stdout=out, stderr=out)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            # An interrupt can leave Popen's lock taken, and wait() would then never return.
            with contextlib.suppress(ChildProcessError):
                process.returncode = os.waitstatus_to_exitcode(os.waitpid(process.pid, 0)[1])


def await_start(process: subprocess.Popen[bytes], log: Path, ready: Callable[[], object]) -> None:
    wait_for(lambda: ready() or process.poll() is not None, pause_s=0.0002)
    if not ready():
        name = Path(str(process.args[0] if isinstance(process.args, list) else process.args)).name
        raise Failed(f"{name} did not start: {log.read_text().strip()[-300:]}")
