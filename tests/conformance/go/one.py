"""Runs one test of pulsar-client-go against a new broker, set up as that project sets up Pulsar.

Usage: one.py BINARY MODULE FOLDER [KEY=VALUE...] -- TEST COMMAND
"""

import json
import os
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

CRASHED = 99  # the exit code that blames the broker, whatever the test found
ACTIONS = ["produce", "consume"]
SET_UP = [
    ("POST", "tenants/public", {"adminRoles": ["anonymous"], "allowedClusters": ["standalone"]}),
    ("POST", "namespaces/public/default/permissions/anonymous", ACTIONS),
    ("PUT", "tenants/private", {"allowedClusters": ["standalone"]}),
    ("PUT", "namespaces/private/auth", None),
    ("POST", "namespaces/private/auth/permissions/token-principal", ACTIONS),
]


def start_broker(
    binary: str, fixtures: Path, folder: Path, settings: list[str]
) -> subprocess.Popen[bytes]:
    conf = (fixtures / "conf" / "standalone.conf").read_text()
    (folder / "broker.conf").write_text(conf.replace("/pulsar/", f"{fixtures}/"))
    settings = ["bindAddress=127.0.0.1", f"basicAuthConf={fixtures}/conf/.htpasswd", *settings]
    command = [binary, "serve", f"--config={folder}/broker.conf", f"--data-dir={folder}/data"]
    command += [f"--ready-file={folder}/ready.json", *(f"--set={each}" for each in settings)]
    return subprocess.Popen(command)


def set_up(fixtures: Path) -> None:
    token = (fixtures / "tokens" / "admin-token").read_text().strip()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    for method, path, body in SET_UP:
        data = None if body is None else json.dumps(body).encode()
        url = f"http://127.0.0.1:8080/admin/v2/{path}"
        urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method)).close()


def main() -> None:
    divide = sys.argv.index("--")
    binary, module, folder, *settings = sys.argv[1:divide]
    fixtures = Path(module) / "integration-tests"
    os.environ["no_proxy"] = "*"
    broker = start_broker(binary, fixtures, Path(folder), settings)
    try:
        while not (Path(folder) / "ready.json").exists():
            if broker.poll() is not None:
                sys.exit("The broker did not start")
            time.sleep(0.01)
        set_up(fixtures)
        status = subprocess.call(sys.argv[divide + 1 :])
    finally:
        broker.terminate()
        # A sanitizer's finding, a leak included, shows in the exit code.
        if broker.wait():
            print(f"The broker exited with {broker.returncode}")
            sys.exit(CRASHED)
    sys.exit(status)


if __name__ == "__main__":
    main()
