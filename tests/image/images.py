"""Builds the images under test, without a container engine or a registry. Needs root.

The base and the layer of build tools stay in build/image, so a later run only compiles.
"""

import platform
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / "build" / "image"
BUILDAH = ["buildah", f"--root={CACHE}/storage", f"--runroot={CACHE}/run"]
BASE, IMAGE, INSTALLED = "localhost/base", "localhost/geminga", "localhost/installed"
FOREIGN, FUNCTIONS = "localhost/foreign", "localhost/functions"
FOREIGN_PROCESSOR = "aarch64" if platform.machine() == "x86_64" else "x86_64"


def buildah(*arguments: str | Path) -> str:
    return subprocess.check_output([*BUILDAH, *arguments], text=True).strip()


def build(tag: str, dockerfile: Path, context: Path, *more: str) -> None:
    flags = ["--isolation=chroot", "--format=docker", "--layers", f"--build-arg=BASE={BASE}"]
    subprocess.check_call(
        [*BUILDAH, "build", "--pull-never", *flags, *more, "-t", tag, "-f", dockerfile, context]
    )


def make_base() -> None:
    tree = CACHE / "base"
    shutil.rmtree(tree, ignore_errors=True)
    subprocess.check_call(["debootstrap", "--variant=minbase", "bookworm", tree])
    # Maven's downloads may pass a proxy that only this system's own authorities vouch for.
    local = "usr/local/share/ca-certificates"
    shutil.copytree(Path("/", local), tree / local, dirs_exist_ok=True)
    container = buildah("from", "scratch")
    buildah("add", container, tree, "/")
    buildah("commit", "--rm", container, BASE)
    shutil.rmtree(tree)


def install_package() -> None:
    """A bare Debian that has been given the package and nothing else."""
    context = CACHE / "package"
    context.mkdir(exist_ok=True)
    newest = max((ROOT / "build").glob("geminga_*.deb"), key=lambda path: path.stat().st_mtime)
    shutil.copy(newest, context / "geminga.deb")
    build(INSTALLED, ROOT / "tests/image/installed.Dockerfile", context)


def main() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    if BASE not in buildah("images", "--format={{.Name}}").split():
        make_base()
    build(IMAGE, ROOT / "docker/Dockerfile", ROOT)
    build(FUNCTIONS, ROOT / "docker/Dockerfile", ROOT, "--target=functions")
    build(FOREIGN, ROOT / "docker/Dockerfile", ROOT, f"--build-arg=TARGETARCH={FOREIGN_PROCESSOR}")
    install_package()


if __name__ == "__main__":
    main()
