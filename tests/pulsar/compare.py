"""Sends one request to both brokers, and words the ways in which the replies differ."""

import http.client
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ADDRESS = re.compile(r"(localhost|127\.0\.0\.1):\d+")
# What is POSTed to a package is its metadata, in a form with a small file.
FORM = (
    '--cut\r\nContent-Disposition: form-data; name="metadata"\r\nContent-Type: application/json\r\n'
    '\r\n%s\r\n--cut\r\nContent-Disposition: form-data; name="file"\r\n\r\ncode\r\n--cut--\r\n'
)


@dataclass
class Reply:
    status: int  # 0 if none came
    body: object  # JSON, or else bytes
    headers: set[str]  # the names of those that carry a message's metadata


def send(web_url: str, method: str, path: str, body: str | None = None) -> Reply:
    connection = http.client.HTTPConnection(web_url.removeprefix("http://"), timeout=15)
    content_type = "application/json"
    if method == "POST" and path.startswith("/admin/v3/packages/"):
        content_type, body = "multipart/form-data; boundary=cut", FORM % (body or "{}")
    try:
        data = None if body is None else body.encode()
        connection.request(method, path, data, {"Content-Type": content_type})
        response = connection.getresponse()
        content = response.read()
    except TimeoutError:
        return Reply(0, None, set())
    finally:
        connection.close()
    headers = {name.lower() for name in response.headers if name.lower().startswith("x-pulsar")}
    try:
        return Reply(response.status, json.loads(content or "null"), headers)
    except ValueError:
        return Reply(response.status, content, headers)


def call(web_url: str, method: str, path: str, body: object = None) -> object:
    reply = send(web_url, method, f"/admin/v2/{path}", None if body is None else json.dumps(body))
    assert reply.status in (200, 204), reply
    return reply.body


def kind(value: object) -> str:
    names = {dict: "object", list: "array", str: "string", bool: "boolean", bytes: "text"}
    return "nothing" if value is None else names.get(type(value), "number")


def json_differences(ours: object, theirs: object, exact: bool, at: str = "$") -> Iterator[str]:
    """A null counts as absent, and without `exact` the first element stands for an array."""
    if kind(ours) != kind(theirs):
        yield f"{at} is {kind(ours)}, not {kind(theirs)}"
    elif isinstance(ours, dict) and isinstance(theirs, dict):
        left, right = ({ADDRESS.sub("HOST", k): v for k, v in d.items()} for d in (ours, theirs))
        for key in sorted(left.keys() | right.keys()):
            yield from json_differences(left.get(key), right.get(key), exact, f"{at}.{key}")
    elif isinstance(ours, list) and isinstance(theirs, list):
        if exact and not any(isinstance(each, dict) for each in ours + theirs):
            ours, theirs = sorted(ours), sorted(theirs)
            if ours != theirs:
                yield f"{at} is {json.dumps(ours)}, not {json.dumps(theirs)}"
        else:
            firsts = (each[0] if each else None for each in (ours, theirs))
            yield from json_differences(next(firsts), next(firsts), exact, f"{at}.0")
    elif exact and ours != theirs:
        yield f"{at} is {ours!r}, not {theirs!r}"


def reason_of(reply: Reply) -> str:
    """Empty where Pulsar has only its JSON parser's complaint, or its page for a missing route."""
    reason = reply.body.get("reason") if isinstance(reply.body, dict) else None
    if isinstance(reply.body, bytes) and reply.status != 404:
        title = re.search(r"<title>Error \d+ (.*?)</title>", reply.body.decode(), re.DOTALL)
        reason = title[1] if title else None
    return ADDRESS.sub("HOST", reason or "").strip()


def differences(ours: Reply, theirs: Reply, exact: bool) -> Iterator[str]:
    """Each reads "Geminga's, not Pulsar's". A reason must start with Pulsar's, and may go on."""
    if ours.status != theirs.status:
        yield f"{ours.status}, not {theirs.status}"
    elif ours.status < 300:
        yield from json_differences(ours.body, theirs.body, exact)
        yield from (f"lacks header {name}" for name in sorted(theirs.headers - ours.headers))
        yield from (f"adds header {name}" for name in sorted(ours.headers - theirs.headers))
    elif not reason_of(ours).startswith(reason_of(theirs)):
        yield f"says {reason_of(ours)!r}, not {reason_of(theirs)[:300]!r}"


def read_lines(name: str) -> list[str]:
    lines = Path(__file__).with_name(name).read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def read_list(name: str) -> dict[str, re.Pattern[str]]:
    """In a line of the list, * stands for any text and <a|b> for either."""
    syntax = {"*": ".*", "<": "(?:", "|": "|", ">": ")"}
    return {
        line: re.compile("".join(syntax.get(letter, re.escape(letter)) for letter in line))
        for line in read_lines(name)
    }
