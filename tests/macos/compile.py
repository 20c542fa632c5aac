"""Compiles every source for macOS on Apple silicon, with the flags of the build folder it is given.

Nothing is run. The libraries' headers are this system's, so linking must find their functions
undefined. Any other undefined function is one that macOS lacks, and fails the check.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NATIVE = Path(sys.argv[1]).resolve()
OUT = ROOT / "build" / "macos"

HEADERS = """cjose curl isa-l jansson.h jansson_config.h llhttp.h lmdb.h lz4.h openssl pcre2.h
    protobuf-c snappy-c.h uthash.h uv uv.h wslay yaml.h zconf.h zlib.h zstd.h zstd_errors.h"""

LIBRARY_FUNCTION = re.compile(
    r"_(uv|json|jansson|crc32|protobuf_c|LZ4|ZSTD|snappy|mdb|pcre2|cjose|apr|yaml|wslay|llhttp)_"
    r"|_(SSL|TLS|BIO|ERR|EVP|X509|OSSL|OPENSSL|CRYPTO|RAND|PEM|PKCS12|ASN1|SHA\d+|HMAC|BN|d2i|i2d)"
    r"|_(inflate|deflate|compress|uncompress)"
)


def zig(*arguments: str | Path) -> str:
    """Returns what the compiler has to say, which is nothing if it succeeds."""
    compiler = Path(sysconfig.get_path("purelib"), "ziglang", "zig")
    environment = {**os.environ, "ZIG_GLOBAL_CACHE_DIR": str(OUT / "cache")}
    command = [compiler, "cc", "-target", "aarch64-macos", *arguments]
    result = subprocess.run(command, cwd=OUT, env=environment, capture_output=True, text=True)
    return result.stderr if result.returncode else ""


def gather_headers() -> Path:
    """Links the libraries' headers into a folder that has none of the C library's."""
    folder = OUT / "include"
    for source in (
        Path("/usr/include"),
        Path("/usr/include", sysconfig.get_config_var("MULTIARCH")),
    ):
        for name in HEADERS.split():
            for header in [source / name, *(source / name).rglob("*")]:
                link = folder / header.relative_to(source)
                if header.is_file() and not link.exists():
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(header)
    return folder


def native_commands() -> dict[Path, list[str]]:
    """The program's sources, each with the flags of the native build that apply here too."""
    commands = {}
    for entry in json.loads((NATIVE / "compile_commands.json").read_text()):
        source = Path(entry["file"].replace("/platform/linux.c", "/platform/macos.c"))
        flags = re.findall(r"(?<= )(?:-[DIW]|-isystem |-std=|-fsigned)\S+", entry["command"])
        if source.is_relative_to(ROOT) and not source.is_relative_to(ROOT / "tests"):
            kept = [flag for flag in flags if "-linux-gnu" not in flag and flag != "-DLINUX"]
            commands[source] = shlex.split(" ".join(kept))
    return commands


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    headers = gather_headers()
    commands = native_commands()
    objects = [str(path.relative_to(ROOT).with_suffix(".o")).replace("/", "-") for path in commands]

    def compile_one(source: Path, name: str) -> str:
        flags = ["-O0", "-g0", "-fno-sanitize=all", "-Wno-missing-field-initializers"]
        return zig(*commands[source], *flags, "-isystem", headers, "-c", source, "-o", name)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        if errors := "".join(pool.map(compile_one, commands, objects)):
            sys.exit(errors)
    report = zig(*objects, "-o", "geminga")
    undefined = re.findall(r"undefined symbol: (\S+)", report)
    if "_mdb_env_open" not in undefined or report.count("error: ") > len(undefined) + 1:
        sys.exit(report)
    if lacking := [name for name in undefined if not LIBRARY_FUNCTION.match(name)]:
        sys.exit(f"macOS lacks {', '.join(lacking)}")
    print(f"Compiled {len(objects)} sources for Apple silicon")


if __name__ == "__main__":
    main()
