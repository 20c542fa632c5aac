"""A broker under measurement, and the load generator's summaries."""

import json
import os
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NAMESPACE = "/admin/v2/namespaces/public/default"
TOPICS = "/admin/v2/persistent/public/default"


@dataclass
class Broker:
    binary: Path
    pid: int
    service_url: str
    web_url: str
    start_ms: float

    def admin(self, method: str, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.web_url + path, data, method=method)
        with urllib.request.urlopen(request) as response:
            return json.loads(response.read() or "null")

    def perf(self, *arguments: str) -> subprocess.Popen[bytes]:
        command = [str(self.binary), "perf", *arguments, "--json", "-u", self.service_url]
        return subprocess.Popen(command, stdout=subprocess.PIPE)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def resident_mb(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def tls_flags(folder: Path) -> list[str]:
    """A TLS port, with a certificate made on the spot."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    settings = [f"tlsKeyFilePath={key}", f"tlsCertificateFilePath={certificate}"]
    return [f"--set={setting}" for setting in ["brokerServicePortTls=0", *settings]]


@contextmanager
def serving(binary: Path, folder: Path, tls: bool = False, **settings: object) -> Iterator[Broker]:
    folder.mkdir(exist_ok=True)
    ready = folder / "ready.json"
    command = [str(binary), "serve", "--data-dir", str(folder / "data"), "--ready-file", str(ready)]
    command += ["--set", "brokerServicePort=0", "--set", "webServicePort=0"]
    command += ["--set", "backlogQuotaDefaultLimitGB=-1"]
    command += [f"--set={key}={value}" for key, value in settings.items()]
    command += tls_flags(folder) if tls else []
    ready.unlink(missing_ok=True)
    began = time.perf_counter()
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        while not ready.exists():
            if process.poll() is not None:
                sys.exit("The broker did not start")
            time.sleep(0.0002)
        urls = json.loads(ready.read_text())
        service_url = urls["brokerServiceUrlTls" if tls else "brokerServiceUrl"]
        broker = Broker(binary, process.pid, service_url, urls["webServiceUrl"], 0)
        broker.admin("GET", "/admin/v2/clusters")
        broker.start_ms = (time.perf_counter() - began) * 1000
        yield broker
    finally:
        process.terminate()
        process.wait()


def summary_of(perf: subprocess.Popen[bytes]) -> Any:
    output, _ = perf.communicate()
    if perf.returncode != 0:
        sys.exit("geminga perf failed")
    return json.loads(output)


def wait_for(condition: Callable[[], object], seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("What was waited for never came")
        time.sleep(0.01)
