"""The two promises of docs/compatibility.md."""

import re

from offered import ROOT, listing


def names_in(lines):
    for line in lines:
        what, _, names = line.partition(": ")
        yield what
        yield from (f"{what}: {name}" for name in names.split())


def broken_silently(released, offered, changelog):
    """What has gone, though no upgrade step has its route, command, flag or key as code."""
    named = {
        word for code in re.findall(r"`([^`]+)`", changelog) for word in re.split("[ =]", code)
    }
    gone = set(names_in(released)).difference(names_in(offered))
    return sorted(name for name in gone if name.split()[-1] not in named)


def test_a_name_may_go_only_with_an_upgrade_step():
    released = ["geminga serve: --old --older", "setting key"]
    assert broken_silently(released, ["geminga serve"], "Drop `--older` and `key=true`.") == [
        "geminga serve: --old"
    ]


def test_what_the_released_docs_show_is_offered_or_has_its_upgrade_step(broker):
    released = (ROOT / "tests/fixtures/released.txt").read_text().splitlines()
    assert "geminga serve: --data-dir" in names_in(released)
    assert broken_silently(released, listing(broker), (ROOT / "CHANGELOG.md").read_text()) == []


def test_each_released_format_has_its_fixture():
    page = (ROOT / "docs/compatibility.md").read_text()
    formats = re.findall(r"^\| \[(\d+)\]\S* \| `[0-9a-f]{40}` \|", page, re.M)
    fixtures = (ROOT / "tests/fixtures").glob("format-*/geminga.mdb.gz")
    assert "1" in formats
    assert {f"format-{number}" for number in formats} <= {path.parent.name for path in fixtures}
