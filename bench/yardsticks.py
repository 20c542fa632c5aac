"""What the disk and loopback carry with no broker in between. Each is tried in several ways in
every round, and the best counts."""

import errno
import itertools
import mmap
import os
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from trial import BANDWIDTH, P50, P99, Figures, Trial

KIB, MIB = 1 << 10, 1 << 20
SPAN_MIB = 256  # of the file that is overwritten
PREALLOCATION = 64 * MIB
WAY_SHARE = 1 / 8  # of a run's time, for each way

CACHING = {"buffered": 0, "O_DIRECT": os.O_DIRECT}


def aligned_block(size: int) -> memoryview:
    """In huge pages if it can be, which a direct write hands to the disk in fewer pieces."""
    block = mmap.mmap(-1, size + 2 * MIB, mmap.MAP_PRIVATE)
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        block.madvise(mmap.MADV_HUGEPAGE)
    block.write(os.urandom(size))
    return memoryview(block)[:size]


def megabytes_per_s(steps: list[Callable[[], int]], seconds: float) -> float:
    """Repeats each step on a thread of its own. A step returns the bytes that it moved."""

    def repeat(step: Callable[[], int]) -> int:
        moved = step()
        while time.perf_counter() - began < seconds:
            moved += step()
        return moved

    with ThreadPoolExecutor(len(steps)) as pool:
        began = time.perf_counter()
        return sum(pool.map(repeat, steps)) / 1e6 / (time.perf_counter() - began)


def with_best(ways: Figures) -> Figures:
    return {BANDWIDTH: max(ways.values())} | {f"{way} (MB/s)": rate for way, rate in ways.items()}


@contextmanager
def opened(path: Path, flags: int) -> Iterator[int]:
    file = os.open(path, os.O_WRONLY | os.O_CREAT | flags)
    try:
        if flags & os.O_DIRECT:  # its writes would otherwise pay for dropping cached pages
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        yield file
    finally:
        os.close(file)


def ways_of_caching(folder: Path) -> dict[str, int]:
    """Some file systems refuse O_DIRECT."""
    try:
        with opened(folder / "probe", os.O_DIRECT):
            return CACHING
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return {"buffered": 0}


def synced_write(file: int, block: memoryview, offsets: Iterator[int]) -> int:
    written = os.pwrite(file, block, next(offsets))
    os.fdatasync(file)
    return written


def written_file(trial: Trial, size: int, span: int) -> Path:
    path, block = trial.folder / "disk", os.urandom(size)
    with path.open("wb", buffering=0) as file:
        for _ in range(span // size):
            file.write(block)
        os.fsync(file.fileno())
    return path


def disk_latency(trial: Trial) -> Iterator[Figures]:
    """Synced writes of 4 KiB over a written file, one at a time."""
    block, span = aligned_block(4 * KIB), trial.amount(256) * 4 * KIB
    path, ways = written_file(trial, len(block), span), []
    for flags in ways_of_caching(trial.folder).values():
        offsets, times = itertools.cycle(range(0, span, len(block))), [time.perf_counter()]
        with opened(path, flags) as file:
            while times[-1] - times[0] < trial.seconds * WAY_SHARE:
                synced_write(file, block, offsets)
                times.append(time.perf_counter())
        waits_ms = sorted(1000 * (after - before) for before, after in itertools.pairwise(times))
        ways.append({P50: waits_ms[len(waits_ms) // 2], P99: waits_ms[len(waits_ms) * 99 // 100]})
    yield min(ways, key=lambda way: way[P50])


def write_rate(trial: Trial, file: int, size: int, in_flight: int, offsets: Iterator[int]) -> float:
    step = partial(synced_write, file, aligned_block(size), offsets)
    return megabytes_per_s([step] * in_flight, trial.seconds * WAY_SHARE)


def ways_of_writing(trial: Trial) -> Iterator[tuple[str, int, int, int]]:
    """A name, the flags to open with, the size of a write, and how many are in flight."""
    for (caching, flags), size_mib, in_flight in itertools.product(
        ways_of_caching(trial.folder).items(), (1, 8), (1, 2)
    ):
        yield f"{caching}, {in_flight} x {size_mib} MiB", flags, size_mib * MIB, in_flight


def disk_overwriting(trial: Trial) -> Iterator[Figures]:
    """Synced writes, round and round a file that is already written."""
    span = max(trial.amount(SPAN_MIB), 16) * MIB
    path, ways = written_file(trial, MIB, span), {}
    for way, flags, size, in_flight in ways_of_writing(trial):
        with opened(path, flags) as file:
            offsets = itertools.cycle(range(0, span, size))
            ways[way] = write_rate(trial, file, size, in_flight, offsets)
    yield with_best(ways)


def preallocating(file: int, offset: int) -> int:
    """Keeps the file's end ahead of the writes, since those that move it take turns."""
    if offset % PREALLOCATION == 0:
        os.posix_fallocate(file, offset, 2 * PREALLOCATION)
    return offset


def disk_growing(trial: Trial) -> Iterator[Figures]:
    """Synced writes, ever onward in a new file. With two in flight, it is preallocated."""
    path, ways = trial.folder / "disk", {}
    for way, flags, size, in_flight in ways_of_writing(trial):
        with opened(path, flags) as file:
            offsets: Iterator[int] = itertools.count(0, size)
            if in_flight > 1:
                offsets = map(partial(preallocating, file), offsets)
            ways[way] = write_rate(trial, file, size, in_flight, offsets)
        path.unlink()
        os.sync()
    yield with_best(ways)


def send_until_closed(sender: socket.socket, block: memoryview) -> None:
    with sender:
        sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")  # as the broker does
        try:
            while True:
                sender.sendall(block)
        except ConnectionError:
            return


def stream_rate(trial: Trial, size: int, connections: int) -> float:
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        ThreadPoolExecutor(connections) as senders,
        ExitStack() as receivers,
    ):
        steps: list[Callable[[], int]] = []
        for _ in range(connections):
            receiver = receivers.enter_context(socket.create_connection(server.getsockname()))
            senders.submit(send_until_closed, server.accept()[0], aligned_block(size))
            steps.append(partial(receiver.recv_into, aligned_block(size)))
        return megabytes_per_s(steps, trial.seconds * WAY_SHARE)


def loopback(trial: Trial) -> Iterator[Figures]:
    """Bytes over TCP, which one thread sends and another reads and never looks at."""
    yield with_best(
        {
            f"{connections} x {size // KIB} KiB": stream_rate(trial, size, connections)
            for size, connections in itertools.product((256 * KIB, MIB), (1, 2))
        }
    )
