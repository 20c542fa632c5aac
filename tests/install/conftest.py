"""The packages that `./dev package` has left in build/dist, and a root without their libraries."""

import platform
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# OpenSSL and zlib stay, since Python and Java need them too.
LIBRARIES = "uv jansson isal protobuf-c lmdb cjose wslay llhttp snappy yaml-0 apr-1 curl"


@pytest.fixture(scope="session")
def dist():
    return ROOT / "build" / "dist"


@pytest.fixture(scope="session")
def program(dist):
    """The self-contained program for this machine."""
    return dist / f"geminga-linux-{platform.machine()}"


def hiding(files):
    hide = [f"mount --bind /dev/null {shlex.quote(str(path))}" for path in files]
    hide.append(f"mount -t tmpfs none {shlex.quote(str(ROOT))}")
    script = " && ".join([*hide, 'exec env -u GEMINGA "$@"'])
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "bare"]
    subprocess.run([*prefix, "test", "!", "-e", ROOT / "dev"], check=True)
    return prefix


@pytest.fixture(scope="session")
def without_checkout():
    """The start of a command that does not see the checkout."""
    return hiding([])


@pytest.fixture(scope="session")
def bare():
    """The start of a command that sees neither the checkout nor Geminga's libraries."""
    files = {
        path.resolve()
        for name in LIBRARIES.split()
        for path in Path("/usr/lib").glob(f"*/lib{name}.so*")
    }
    return hiding(files)
