"""Checks that includes point one way, and that each wrapped library stays in its folder."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# What each part may include, besides itself and all that those parts may.
BELOW = {
    "base": [],
    "proto": ["base"],
    "proto/client": ["proto"],
    "storage/lmdb": ["base"],
    "storage/bucket": ["base"],
    "storage": ["storage/lmdb", "storage/bucket"],
    "plugins": [],
    "broker/config": ["storage", "proto", "plugins"],
    "broker/faults": ["broker/config"],
    "broker/dispatch": ["broker/faults"],
    "broker/topic": ["broker/dispatch"],
    "broker/registry": ["broker/topic"],
    "broker/auth": ["broker/registry"],
    "broker/schema": ["broker/registry"],
    "broker/txn": ["broker/registry"],
    "broker/replication": ["broker/schema", "proto/client"],
    "broker/offload": ["broker/registry"],
    "broker": ["broker/auth", "broker/txn", "broker/replication", "broker/offload"],
    "broker/wire": ["broker"],
    "admin/http": ["broker"],
    "admin": ["admin/http"],
    "base/io": ["base"],
    "bench": ["proto/client", "base/io"],
    "cli": ["admin", "broker/wire", "bench"],
}
LIBRARY_HOMES = {
    "uv.h": "base/io",
    "openssl/ssl.h": "base/io",
    "lmdb.h": "storage/lmdb",
    "llhttp.h": "admin/http",
    "wslay/wslay.h": "admin",
    "yaml.h": "admin",
    "cjose/cjose.h": "broker/auth",
    "apr_md5.h": "broker/auth",
}


def part_of(path: str) -> str:
    return max((part for part in BELOW if path.startswith(part + "/")), key=len)


def reach(part: str) -> set[str]:
    return {part}.union(*(reach(lower) for lower in BELOW[part]))


def faults_in(path: str) -> Iterator[str]:
    part = part_of(path)
    for name in re.findall(r'^#include [<"](.+)[>"]', (ROOT / path).read_text(), re.MULTILINE):
        if LIBRARY_HOMES.get(name, part) != part:
            yield f"{path}: only {LIBRARY_HOMES[name]} may include <{name}>"
        if not (ROOT / name).is_file():
            continue
        private = name.endswith("/internal.h") and part_of(name) != part
        if private or part_of(name) not in reach(part):
            yield f"{path}: {part} may not include {name}"


def main() -> None:
    layers = sorted({part.split("/")[0] for part in BELOW})
    paths = [path for layer in layers for path in sorted((ROOT / layer).rglob("*.[ch]"))]
    paths = [path for path in paths if not path.is_relative_to(ROOT / "plugins/example")]
    faults = [fault for path in paths for fault in faults_in(str(path.relative_to(ROOT)))]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
