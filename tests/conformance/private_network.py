"""Runs a command where loopback is the only network, and all its ports are free."""

import shutil
import subprocess

PRIVATE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def works(wrapper: list[str]) -> bool:
    if not shutil.which(wrapper[0]):
        return False
    return subprocess.run([*wrapper, "true"], capture_output=True).returncode == 0
