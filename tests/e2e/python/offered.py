"""The names that programs may rely on: routes, commands, flags, settings and the plugin header.

Run as a program, it prints them in the form of tests/fixtures/released.txt."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Broker
from tools import output

ROOT = Path(__file__).resolve().parents[3]

# Something that is offered, and the names within it.
Offer = tuple[str, list[str]]


def routes(broker: Broker) -> Iterator[Offer]:
    """Each served route, with its query parameters."""
    for path, operations in broker.admin("GET", "/geminga/v1/openapi.json")["paths"].items():
        for method, operation in operations.items():
            if "501" not in operation["responses"]:
                query = [each["name"] for each in operation["parameters"] if each["in"] == "query"]
                yield f"{method.upper()} {re.sub('{[^}]*}', '*', path)}", query


def commands() -> Iterator[Offer]:
    """Each command of the man page, with its flags."""
    for section in re.split(r"^\.S[HS] ", output("manual").replace("\\-", "-"), flags=re.M):
        if title := re.match(r'"(geminga .+)"', section):
            flags = re.findall(r"^\.TP\n\\fB\\&(.+)\\fR", section, re.M)
            yield title[1], re.findall(r"(?<!\S)-[\w-]+", " ".join(flags))


def settings() -> Iterator[Offer]:
    for key in re.findall(r"^(\w+)=", output("serve", "--print-config"), re.M):
        yield f"setting {key}", []


def plugin_header() -> Iterator[Offer]:
    """Each member with its type and its place, since a built plugin depends on those too."""
    header = (ROOT / "broker/filter/geminga_entry_filter.h").read_text()
    code = " ".join(re.sub(r"/\*.*?\*/", "", header, flags=re.S).split())
    for name, kind, body in re.findall(r"((struct|enum) \w+) {(.*?)}", code):
        members = body.strip(" ;,").split(";" if kind == "struct" else ",")
        for place, member in enumerate(members):
            yield f"{name} [{place}] {member.strip()}", []
    for declaration in re.findall(r"extern [^;]+", code):
        yield declaration, []


def listing(broker: Broker) -> list[str]:
    offers = [*routes(broker), *commands(), *settings(), *plugin_header()]
    return sorted(f"{what}: {' '.join(sorted(names))}".removesuffix(": ") for what, names in offers)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        running = Broker(Path(folder)).start()
        try:
            print(*listing(running), sep="\n")
        finally:
            running.stop()
