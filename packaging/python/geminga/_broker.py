"""A broker as a test sees it: its addresses, its admin API and its test controls."""

from __future__ import annotations

import http.client
import json
import os
import string
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from ._errors import GemingaError, RefusedError
from ._messages import query_of, topic_path
from ._process import Process

if TYPE_CHECKING:
    from typing_extensions import Self

FAULTS = "/geminga/v1/faults"


class Geminga:
    """A broker on free ports, with a temporary store and the test controls.

    It runs inside a `with` block, or from `start` to `stop`, and never outlives this process.

    Args:
        init: The init file: its text, its `Path`, or its content as a dictionary.
        settings: Keys of the conf file, with their values.
        token: A super-user's token for `call`, if the settings turn authentication on.
        timeout: The seconds that the start, the stop and each call may take.
    """

    def __init__(
        self,
        init: str | os.PathLike[str] | Mapping[str, object] | None = None,
        *,
        settings: Mapping[str, object] | None = None,
        token: str | None = None,
        timeout: float = 30,
    ) -> None:
        if isinstance(init, Mapping):
            init = json.dumps(dict(init), ensure_ascii=False)
        self._init = (init or "") if init is None or isinstance(init, str) else Path(init)
        settings = {"brokerServicePort": 0, "webServicePort": 0, **(settings or {})}
        self._settings = {key: _setting_text(value) for key, value in settings.items()}
        self._token = token
        self._timeout = timeout
        self._process: Process | None = None

    def __repr__(self) -> str:
        return f"<Geminga {f'at {self.admin_url}' if self.running else 'not running'}>"

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> Self:
        """Returns once the broker is ready. After a stop, it starts empty and on new ports."""
        if self.running:
            raise GemingaError("Geminga is running already")
        self.stop()
        self._process = Process(self._init, self._settings, self._timeout)
        return self

    def stop(self) -> None:
        """Stops the broker if it runs, and raises an error with its log if it has crashed."""
        if self._process:
            self._process.stop()

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.running

    @property
    def pid(self) -> int:
        return self._started().pid

    @property
    def log(self) -> str:
        """All that the broker has logged since its start. It can still be read after the stop."""
        return self._process.log if self._process else ""

    @property
    def service_url(self) -> str:
        """The pulsar:// address, for clients."""
        return self._url("brokerServiceUrl", "brokerServicePort")

    @property
    def admin_url(self) -> str:
        """The http:// address, for the admin API, WebSockets and the console."""
        return self._url("webServiceUrl", "webServicePort")

    @property
    def service_url_tls(self) -> str:
        return self._url("brokerServiceUrlTls", "brokerServicePortTls")

    @property
    def admin_url_tls(self) -> str:
        return self._url("webServiceUrlTls", "webServicePortTls")

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Sends `body` to the admin API as JSON, and returns the reply's JSON, text or None.

        Raises:
            RefusedError: The reply's status is not a success.
        """
        __tracebackhide__ = True
        text, kind = self._send(method, path, None if body is None else json.dumps(body).encode())
        return json.loads(text) if text and kind.startswith("application/json") else text or None

    def search(
        self,
        topic: str | None = None,
        *,
        namespace: str = "public/default",
        key: str | None = None,
        properties: Mapping[str, str] | None = None,
        text: str | None = None,
        where: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        newest_first: bool = False,
        limit: int | None = None,
        parse_float: Callable[[str], object] = float,
    ) -> list[dict[str, Any]]:
        """Returns the committed messages that match, each with its decoded "value".

        It needs no subscription. Without a topic, it searches all those of the namespace.

        Args:
            key: The whole key.
            properties: Each must be there, with this value.
            text: In the key, a property or the value, in any letter case.
            where: A condition, such as `value.total > 100`.
            parse_float: With `decimal.Decimal`, no number is rounded.
        """
        __tracebackhide__ = True
        path = f"/geminga/v1/namespaces/{namespace}" if topic is None else topic_path(topic)
        query = query_of(
            {
                "key": key,
                "property": [f"{name}={value}" for name, value in (properties or {}).items()],
                "text": text,
                "where": where,
                "since": since,
                "until": until,
                "order": "newest" if newest_first else None,
                "limit": limit,
                "committed": "true",
            }
        )
        reply, _ = self._send("GET", f"{path}/search?{query}", None)
        lines = [json.loads(line, parse_float=parse_float) for line in reply.split("\n") if line]
        if "error" in lines[-1]:
            raise GemingaError(f"GET {path}/search: {lines[-1]['error']}")
        return [line for line in lines if "id" in line]

    def import_messages(
        self, topic: str, lines: str | os.PathLike[str] | Iterable[Mapping[str, object]]
    ) -> None:
        """Sends lines such as those of an export: their text, their `Path`, or dictionaries."""
        __tracebackhide__ = True
        if isinstance(lines, os.PathLike):
            lines = Path(lines).read_text(encoding="utf-8")
        elif not isinstance(lines, str):
            lines = "".join(json.dumps(dict(line)) + "\n" for line in lines)
        self._send("POST", f"{topic_path(topic)}/import", lines.encode())

    def now(self) -> datetime:
        """The time on the broker's clock, in UTC."""
        since_epoch = timedelta(milliseconds=self.call("GET", "/geminga/v1/clock")["nowMs"])
        return datetime.fromtimestamp(0, timezone.utc) + since_epoch

    def advance(self, duration: timedelta | float) -> None:
        """Moves the clock by a duration, or by seconds. All that falls due has then happened."""
        seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
        self.call("POST", "/geminga/v1/clock/advance", {"seconds": seconds})

    def fault(self, kind: str, **fields: object) -> Fault:
        """Adds a fault, such as `fault("lose_receipt", topic="orders", count=1)`."""
        return Fault(self, self.call("POST", FAULTS, {"kind": kind, **fields})["id"])

    def clear_faults(self) -> None:
        self.call("DELETE", FAULTS)

    def reset(self) -> None:
        """Returns the broker to its start, and drops its clients' connections."""
        self.call("POST", "/geminga/v1/reset")

    def _send(self, method: str, path: str, data: bytes | None) -> tuple[str, str]:
        """Returns the reply's text and its content type."""
        __tracebackhide__ = True
        # The port of a broker that has ended may by now be another's.
        if not self._started().running:
            raise GemingaError(f"{method} {path}: Geminga has ended. Its log:\n{self.log}")
        headers = {"Content-Type": "application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        connection = http.client.HTTPConnection(
            urlsplit(self.admin_url).netloc, timeout=self._timeout
        )
        try:
            with closing(connection):
                connection.request(method, quote(path, string.punctuation), data, headers)
                response = connection.getresponse()
                text = response.read().decode(errors="replace")
        except (OSError, http.client.HTTPException) as error:
            raise GemingaError(f"{method} {path}: {error}") from None
        if response.status // 100 != 2:
            raise RefusedError(f"{method} {path}", response.status, text)
        return text, response.getheader("Content-Type", "")

    def _started(self) -> Process:
        if not self._process:
            raise GemingaError("Geminga has not been started. Use `with`, or call start()")
        return self._process

    def _url(self, name: str, setting: str) -> str:
        if url := self._started().urls.get(name):
            return url
        raise GemingaError(f"Geminga has no {name}. Set {setting} to 0 for a free port")


@dataclass(frozen=True)
class Fault:
    """A fault of a broker. In a `with` block, it lasts until the block ends."""

    broker: Geminga = field(repr=False)
    id: int

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    @property
    def hits(self) -> int:
        """How often the fault has struck. A fault that has been removed cannot be asked."""
        return int(self.broker.call("GET", f"{FAULTS}/{self.id}")["hits"])

    def remove(self) -> None:
        """Ends the fault, unless it has been removed already."""
        try:
            self.broker.call("DELETE", f"{FAULTS}/{self.id}")
        except RefusedError as error:
            if error.status != 404:
                raise


def _setting_text(value: object) -> str:
    if isinstance(value, (list, tuple)):
        return ",".join(map(_setting_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
