"""Checks that includes point one way, and that private things stay in their folders."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# A folder may include itself, the folders named beside it, and all that those may include.
BELOW = {
    "base/platform": [],
    "base": ["base/platform"],
    "base/io": ["base"],
    "proto": ["base"],
    "proto/client": ["proto"],
    "storage/format": ["base"],
    "storage/lmdb": ["storage/format"],
    "storage/bucket": ["base"],
    "storage/journal": ["storage/format"],
    "storage": ["storage/lmdb", "storage/journal", "storage/bucket"],
    "storage/inspect": ["storage"],
    "broker/metadata": ["storage/inspect", "proto"],
    "broker/settings": ["broker/metadata"],
    "broker/packages": ["broker/metadata"],
    "broker/filter": ["storage", "proto"],
    "broker/compaction": ["broker/txn"],
    "broker/txn": ["broker/settings", "broker/stats"],
    "broker/policy": ["broker/settings", "broker/filter"],
    "broker/dispatch": ["broker/policy", "broker/compaction", "broker/txn", "broker/stats"],
    "broker/topic": ["broker/dispatch"],
    "broker/registry": ["broker/topic"],
    "broker/controls": ["broker/topic"],
    "broker/stats": ["storage"],
    "broker/auth": ["broker/registry"],
    "broker/schema": ["broker/registry"],
    "broker/search": ["broker/schema"],
    "broker/scalable": ["broker/registry"],
    "broker/offload": ["broker/registry"],
    "broker/replication": ["broker/schema", "proto/client"],
    "broker": [
        "broker/auth",
        "broker/controls",
        "broker/offload",
        "broker/packages",
        "broker/replication",
        "broker/scalable",
    ],
    "broker/wire": ["broker"],
    "admin/http": ["broker"],
    "admin/router": ["admin/http"],
    "admin/console": ["admin/router"],
    "admin/functions": ["admin/router"],
    "admin/metrics": ["admin/router"],
    "admin/pulsar": ["admin/router"],
    "admin/gateway": ["admin/router"],
    "admin/gateway/websocket": ["admin/gateway"],
    "admin/messages": ["admin/gateway", "broker/search"],
    "admin/setup": ["admin/router"],
    "admin/geminga": ["admin/pulsar", "admin/messages", "admin/setup"],
    "admin": [
        "admin/functions",
        "admin/geminga",
        "admin/metrics",
        "admin/console",
        "admin/gateway/websocket",
    ],
    "cli/common": ["base/io", "proto/client", "broker/settings"],
    "cli/functions": ["cli/common", "admin/setup"],
    "cli/admin": ["cli/functions"],
    "cli/client": ["cli/common", "broker/schema"],
    "cli/perf": ["cli/common"],
    "cli/serve": ["cli/functions", "admin", "broker/wire"],
    "cli/store": ["cli/common"],
    "cli/tokens": ["cli/common", "broker/auth"],
    "cli": ["cli/admin", "cli/client", "cli/perf", "cli/serve", "cli/store", "cli/tokens"],
}

# Only these folders may include these headers.
HOMES = {
    "broker/dispatch/topic_core.h": ["broker/dispatch", "broker/topic"],
    "uv.h": ["base/io"],
    "openssl/ssl.h": ["base/io"],
    "lmdb.h": ["storage/lmdb"],
    "llhttp.h": ["admin/http"],
    "wslay/wslay.h": ["admin/gateway/websocket"],
    "yaml.h": ["admin/setup"],
    "cjose/cjose.h": ["broker/auth"],
    "apr_md5.h": ["broker/auth"],
}

# These structs keep their fields to their folders, where each is defined in internal.h.
PRIVATE = {"managed_ledger": "storage", "subscription": "broker/dispatch", "topic": "broker/topic"}

INCLUDE = re.compile(r'^#include [<"](.+)[>"]', re.MULTILINE)


def folder_of(path: str) -> str:
    return str(Path(path).parent)


@cache
def reach(folder: str) -> frozenset[str]:
    return frozenset({folder}).union(*(reach(lower) for lower in BELOW[folder]))


def may_include(folder: str, name: str) -> bool:
    if name in HOMES:
        return folder in HOMES[name]
    if not (ROOT / name).is_file():
        return True
    return folder_of(name) in reach(folder)


def cycle_in(graph: dict[str, list[str]]) -> list[str]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def seen_by(includes: dict[str, list[str]]) -> dict[str, set[str]]:
    """Every header that each file includes, at any depth."""
    seen: dict[str, set[str]] = {}
    for path in TopologicalSorter(includes).static_order():
        names = includes.get(path, [])
        seen[path] = set(names).union(*(seen[name] for name in names))
    return seen


def leaks(sources: dict[str, str], includes: dict[str, list[str]]) -> Iterator[str]:
    for path, names in seen_by(includes).items():
        for name in sorted(names):
            if Path(name).name == "internal.h" and folder_of(name) != folder_of(path):
                yield f"{path} sees {name}, which is private to its folder"
    for struct, folder in PRIVATE.items():
        homes = [path for path, text in sources.items() if f"struct {struct} {{" in text]
        if homes != [f"{folder}/internal.h"]:
            yield f"struct {struct} belongs in {folder}/internal.h alone, and is in {homes}"


def faults(sources: dict[str, str]) -> Iterator[str]:
    includes = {path: INCLUDE.findall(text) for path, text in sources.items()}
    if cycle := cycle_in(BELOW) or cycle_in(includes):
        yield "These form a cycle: " + " <- ".join(cycle)
        return
    yield from leaks(sources, includes)
    for path, names in includes.items():
        folder = folder_of(path)
        if folder not in BELOW:
            yield f"{path}: {folder} has no rank in {Path(__file__).name}"
            continue
        for name in names:
            if not may_include(folder, name):
                yield f"{path}: {folder} may not include {name}"


def main() -> None:
    layers = [folder for folder in BELOW if "/" not in folder]
    paths = [path for layer in layers for path in sorted((ROOT / layer).rglob("*.[ch]"))]
    found = list(faults({str(path.relative_to(ROOT)): path.read_text() for path in paths}))
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
