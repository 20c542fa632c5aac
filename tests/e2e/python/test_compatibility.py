"""What a release has offered, every later one offers too. See docs/compatibility.md."""

from offered import ROOT, listing


def names_in(lines):
    for line in lines:
        what, _, names = line.partition(": ")
        yield what
        yield from (f"{what}: {name}" for name in names.split())


def test_all_that_was_released_is_still_offered(broker):
    released = set(names_in((ROOT / "tests/fixtures/released.txt").read_text().splitlines()))
    assert "geminga serve: --data-dir" in released
    assert sorted(released.difference(names_in(listing(broker)))) == []
