"""A broker that speaks Pulsar's protocol, and `geminga perf` against it."""

import itertools
import json
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from processes import TOOL_LIMIT_S, Failed, await_start, expect, output_of, running
from trial import Trial

NAMESPACE = "/admin/v2/namespaces/public/default"
TOPICS = "/admin/v2/persistent/public/default"
IDLE_LIMIT_S = 10

numbers = itertools.count()


def path_of(topic: str) -> str:
    """In the admin API, of a full name or of one in public/default."""
    return f"/admin/v2/{topic.replace('://', '/')}" if "/" in topic else f"{TOPICS}/{topic}"


@dataclass
class Perf:
    process: subprocess.Popen[bytes]
    log: Path

    def summary(self) -> Any:
        if code := self.process.wait(TOOL_LIMIT_S):
            reason = self.log.read_text().partition("\n")[0]
            raise Failed(reason or f"geminga perf ended with {code}")
        return json.loads(self.log.read_text())

    def stop(self) -> Any:
        self.process.terminate()
        return self.summary()


@dataclass
class Broker:
    trial: Trial
    pid: int
    service_url: str
    web_url: str
    start_ms: float = 0
    folder: Path = Path()  # of a Geminga that serving() started
    last_call: float = 0

    @cached_property
    def connection(self) -> HTTPConnection:
        """Kept open, since a check may ask about 10,000 topics."""
        return HTTPConnection(self.web_url.removeprefix("http://"), timeout=TOOL_LIMIT_S)

    def admin(self, method: str, path: str, body: object = None) -> Any:
        if time.monotonic() - self.last_call > IDLE_LIMIT_S:
            self.connection.close()  # the broker may have closed it, and the request reopens it
        self.last_call = time.monotonic()
        data = None if body is None else json.dumps(body).encode()
        self.connection.request(method, path, data, {"Content-Type": "application/json"})
        response = self.connection.getresponse()
        reply = response.read().decode()
        if response.status >= 300:
            raise Failed(f"{method} {path}: {response.status} {reply[:200]}")
        return json.loads(reply or "null")

    def stats(self, topic: str) -> Any:
        return self.admin("GET", f"{path_of(topic)}/stats")

    def backlog(self, topic: str) -> int:
        return sum(each["msgBacklog"] for each in self.stats(topic)["subscriptions"].values())

    def subscribe(self, topic: str) -> None:
        self.admin("PUT", f"{path_of(topic)}/subscription/sub")

    @contextmanager
    def start_perf(self, *arguments: object) -> Iterator[Perf]:
        """Yields once its producers or consumers are open."""
        log = self.trial.folder / f"perf-{next(numbers)}.log"
        ready = log.with_suffix(".ready")
        command = [self.trial.generator, "perf", *arguments, "--json", "-u", self.service_url]
        with running([*command, "--ready-file", ready], log) as process:
            await_start(process, log, ready.exists)
            yield Perf(process, log)

    def perf(self, *arguments: object) -> Any:
        with self.start_perf(*arguments) as perf:
            return perf.summary()


def tls_settings(folder: Path) -> dict[str, object]:
    """A TLS port, with a certificate made on the spot."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    output_of([*command, "-keyout", key, "-out", certificate])
    return {"brokerServicePortTls": 0, "tlsKeyFilePath": key, "tlsCertificateFilePath": certificate}


@contextmanager
def serving(
    trial: Trial, name: str = "broker", flags: Sequence[str] = (), /, **settings: object
) -> Iterator[Broker]:
    """Geminga with its defaults, on free ports. The same `name` starts it on the same store."""
    folder = trial.folder / name
    folder.mkdir(exist_ok=True)
    ready, log = folder / "ready.json", folder / "log"
    ready.unlink(missing_ok=True)
    settings |= {"bindAddress": "127.0.0.1", "brokerServicePort": 0, "webServicePort": 0}
    command = ["env", f"TMPDIR={folder}"] if "--ephemeral" in flags else []
    command += [str(trial.binary), "serve", f"--data-dir={folder}/data", f"--ready-file={ready}"]
    command += [*flags, *(f"--set={key}={value}" for key, value in settings.items())]
    began = time.perf_counter()
    with running(command, log) as process:
        await_start(process, log, ready.exists)
        urls = json.loads(ready.read_text())
        service_url = urls.get("brokerServiceUrlTls") or urls["brokerServiceUrl"]
        broker = Broker(trial, process.pid, service_url, urls["webServiceUrl"], folder=folder)
        broker.admin("GET", "/admin/v2/clusters")
        broker.start_ms = (time.perf_counter() - began) * 1000
        yield broker
    expect("the broker's exit code", process.returncode, 0)
