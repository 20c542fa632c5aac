"""A pytest fixture that gives each test a private Geminga. Copy it into your conftest.py.

It runs the program that the variable GEMINGA names, or else `geminga` on the PATH. A test marked
`@pytest.mark.geminga(init=...)` starts with that init file, given as text or as a Path.
"""

import json
import os
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import pytest

PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Geminga:
    service_url: str
    admin_url: str

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Calls the admin API, and returns its JSON, if any. A refusal fails the test."""
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(self.admin_url + path, data, headers, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(request, timeout=PATIENCE_SECONDS) as response:
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            pytest.fail(f"{method} {path}: {error.code} {error.read().decode()}")

    def advance(self, duration: timedelta) -> None:
        """Moves the broker's clock. All that falls due has happened when this returns."""
        self.call("POST", "/geminga/v1/clock/advance", {"seconds": duration.total_seconds()})

    def fault(self, kind: str, **fields: object) -> None:
        self.call("POST", "/geminga/v1/faults", {"kind": kind, **fields})

    def reset(self) -> None:
        """Returns the broker to its start, and drops its clients' connections."""
        self.call("POST", "/geminga/v1/reset")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "geminga(init): the init file of the test's broker")


@pytest.fixture
def geminga(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Geminga]:
    marker = request.node.get_closest_marker("geminga")
    init = marker.kwargs["init"] if marker else "{}"
    init_file, ready_file = tmp_path / "geminga-init.yaml", tmp_path / "geminga-ready.json"
    init_file.write_bytes(init.read_bytes() if isinstance(init, Path) else init.encode())

    command = [os.environ.get("GEMINGA", "geminga"), "serve", "--ephemeral", "--test-controls"]
    command += [f"--init={init_file}", f"--ready-file={ready_file}"]
    command += ["--set=brokerServicePort=0", "--set=webServicePort=0"]
    with subprocess.Popen(command) as broker:
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not ready_file.exists():
                if broker.poll() is not None or time.monotonic() > deadline:
                    pytest.fail("Geminga did not start. Its log is in the captured stderr")
                time.sleep(0.002)
            urls = json.loads(ready_file.read_text())
            yield Geminga(urls["brokerServiceUrl"], urls["webServiceUrl"])
        finally:
            broker.terminate()
    assert broker.returncode == 0, "Geminga failed. Its log is in the captured stderr"
