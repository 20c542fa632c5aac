"""Installs packages from conda-forge where there is no micromamba: install.py FOLDER NAME..."""

import asyncio
import os
import sys

import rattler


async def main(folder: str, *names: str) -> None:
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], names, virtual_packages=system)
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
    # rattler's threads outlive its calls, and now and then crash the interpreter as it shuts down.
    os._exit(0)
