"""Checks that each link in the manual leads to a file and a heading, and that the README leads to
every page."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page: Path) -> Iterator[tuple[Path, str]]:
    """The file and the anchor of each link that stays in the repository."""
    for link in re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        if "://" not in path:
            yield (page.parent / path).resolve() if path else page, anchor


def faults_in(page: Path) -> Iterator[str]:
    for target, anchor in links(page):
        if not target.exists():
            yield f"there is no {target}"
        elif anchor and anchor not in anchors(target):
            yield f"{target.name} has no heading for #{anchor}"
    if page != README and page not in dict(links(README)):
        yield "the README does not link to it"


def main() -> None:
    pages = [README, ROOT / "bench/README.md", *sorted(ROOT.glob("docs/*.md"))]
    faults = [f"{page.relative_to(ROOT)}: {fault}" for page in pages for fault in faults_in(page)]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
