"""NATS JetStream and Redis Streams, each under its own tool."""

import csv
import json
import shutil
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from processes import (
    Failed,
    Missing,
    await_start,
    cpu_seconds,
    expect,
    free_ports,
    output_of,
    running,
)
from trial import P50, P99, Figures, Trial, throughput

HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))
SIZE = 1024
MIB = 1 << 20

NATS_BATCHED = (
    "atomic --batch 1000",
    "atomic --batch 1000 --clients 4",
    "fast --batch 1000 --max-outstanding-acks 4",
)
NATS_UNBATCHED = ("async --batch 500", "async --batch 200 --clients 4")
REDIS_PIPELINED = ("-c 1 -P 1000", "-c 8 -P 500", "-c 50 -P 100", "-c 50 -P 1000")
REDIS_PACKED = ("-c 8 -P 10", "-c 50 -P 4")
REDIS_MOST_BYTES = 256 * MIB  # of a stream, as Geminga keeps of a topic without subscriptions


@contextmanager
def peer(command: list[object], tool: str, log: Path, ready_words: str) -> Iterator[int]:
    for program in (str(command[0]), tool):
        if not shutil.which(program):
            raise Missing(f"{program} is not on the PATH")
    with ExitStack() as stack:
        process = stack.enter_context(running(command, log))
        try:
            await_start(process, log, lambda: ready_words in log.read_text())
        except Failed as error:
            raise Missing(str(error)) from error
        yield process.pid


def timed(trial: Trial, pid: int, step: int, send: Callable[[int], Figures]) -> tuple[Figures, int]:
    """These tools take a count and no time. Growing runs warm the peer up, and find the count,
    a multiple of `step`. Returns the last run's figures and how many all of them sent."""
    sent, count = 0, step
    while True:
        rate = send(count)["rate"]
        sent += count
        if count / rate > trial.seconds / 16:
            break
        count *= 4
    count = max(int(rate * trial.seconds * 0.75) // step, 1) * step
    cpu_before = cpu_seconds(pid)
    figures = send(count)
    rate = figures.pop("rate")
    return throughput(rate, SIZE, cpu_seconds(pid) - cpu_before, count) | figures, sent + count


def flag_value(flags: tuple[str, ...], name: str) -> int:
    return int(flags[flags.index(name) + 1]) if name in flags else 1


def on_nats(trial: Trial, synced: bool = True) -> Iterator[Figures]:
    port, web_port = free_ports(2)
    config, table = trial.folder / "nats.conf", trial.folder / "nats.csv"
    sync = "sync_interval: always" if synced else ""
    config.write_text(
        f"listen: 127.0.0.1:{port}\nhttp: 127.0.0.1:{web_port}\n"
        f'jetstream {{\nstore_dir: "{trial.folder}"\nmax_file_store: 32GB\n{sync}\n}}\n'
    )
    tool = ["nats", "--no-context", f"--server=127.0.0.1:{port}", "bench", "js", "pub"]
    tool += [*trial.flags, "--create", "--maxbytes=8GB", "--no-progress", f"--size={SIZE}"]

    def send(count: int) -> Figures:
        output_of([*tool, f"--msgs={count}", f"--csv={table}", "bench"])
        clients = list(csv.DictReader(table.read_text().splitlines()))
        figures = {"rate": count / max(float(each["DurationSecs"]) for each in clients)}
        if trial.flags[0] == "sync":
            figures[P50] = float(clients[0]["P50LatencyMicroSecs"]) / 1000
            figures[P99] = float(clients[0]["P99LatencyMicroSecs"]) / 1000
        return figures

    with peer(["nats-server", "-c", config], "nats", trial.folder / "log", "is ready") as pid:
        step = flag_value(trial.flags, "--clients") * flag_value(trial.flags, "--batch")
        figures, sent = timed(trial, pid, step, send)
        with HTTP.open(f"http://127.0.0.1:{web_port}/jsz") as response:
            expect("messages in the stream", json.load(response)["messages"], sent)
    yield figures


def on_redis(trial: Trial, synced: bool = True, packed: int = 1) -> Iterator[Figures]:
    """`packed` payloads share an entry, and so can only be acknowledged together."""
    (port,) = free_ports(1)
    server: list[object] = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    server += ["--dir", trial.folder, "--appendonly", "yes", "--auto-aof-rewrite-percentage", 0]
    server += ["--appendfsync", "always" if synced else "no"]
    address = ["-h", "127.0.0.1", "-p", port]
    add = ["XADD", "bench", "MAXLEN", "~", REDIS_MOST_BYTES // SIZE // packed, "*"]
    add += ["m", "x" * SIZE] * packed

    def send(count: int) -> Figures:
        tool = ["redis-benchmark", *address, *trial.flags, "-n", count // packed, "--csv", *add]
        began = time.perf_counter()
        *_, rate, _, _, p50, _, p99, _ = output_of(tool).strip().replace('"', "").split(",")
        # The tool counts whole milliseconds, so a very short run has no finite rate.
        figures = {"rate": min(float(rate) * packed, 10 * count / (time.perf_counter() - began))}
        one_in_flight = flag_value(trial.flags, "-P") == 1
        return figures | ({P50: float(p50), P99: float(p99)} if one_in_flight else {})

    with peer(server, "redis-benchmark", trial.folder / "log", "Ready to accept") as pid:
        step = flag_value(trial.flags, "-c") * flag_value(trial.flags, "-P") * packed
        figures, sent = timed(trial, pid, step, send)
        info = output_of(["redis-cli", *address, "XINFO", "STREAM", "bench"]).split()
        expect("messages added", int(info[info.index("entries-added") + 1]) * packed, sent)
    yield figures
