"""A bar chart in SVG for each group: the median of every case, with its range as a whisker.

Rows differ by orders of magnitude, so each has its own scale, and its bars are labelled.
"""

import statistics
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from results import Results
from tables import cases_of, number
from trial import BANDWIDTH, CPU, P99, RATE
from workloads import GROUPS, SYSTEMS, Group

PLOTS = {
    "throughput": (BANDWIDTH, "more is better"),
    "rate": (RATE, "more is better"),
    "cpu": (CPU, "less is better"),
    "latency": (P99, "less is better"),
}
WIDTH, LEFT, BAR_WIDTH, LINE = 720, 110, 500, 20
OURS, THEIRS, INK = "#2563eb", "#9ca3af", "#111827"


def add(svg: Element, tag: str, text: str = "", **attributes: object) -> None:
    named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    SubElement(svg, tag, named).text = text


def chart(group: Group, figure: str, hint: str, results: Results) -> Element | None:
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "fill": INK, "font-size": "13"})
    add(svg, "rect", width="100%", height="100%", fill="white")
    add(svg, "text", f"{group.title}: {figure}, {hint}", x=10, y=LINE + 4, font_size=16)
    y = top = 2 * LINE
    for row in group.rows:
        cases = cases_of([row], results)
        bars = {
            system: values for _, system, case in cases if (values := results.samples(case, figure))
        }
        if not bars:
            continue
        y += LINE
        add(svg, "text", row.title, x=10, y=y - 6, font_weight="bold")
        scale = BAR_WIDTH / (max(map(max, bars.values())) or 1)
        for system, values in bars.items():
            median, colour = statistics.median(values), OURS if system == "geminga" else THEIRS
            low, high = (round(LEFT + scale * value) for value in (min(values), max(values)))
            add(svg, "text", SYSTEMS[system], x=LEFT - 8, y=y + 13, text_anchor="end")
            add(svg, "rect", x=LEFT, y=y, width=round(scale * median), height=16, fill=colour)
            add(svg, "line", x1=low, x2=high, y1=y + 8, y2=y + 8, stroke=INK)
            add(svg, "text", number(median), x=high + 6, y=y + 13)
            y += LINE
        y += LINE // 2
    svg.attrib |= {"width": str(WIDTH), "height": str(y), "font-family": "sans-serif"}
    return svg if y > top else None


def write_plots(results: Results, folder: Path) -> None:
    for group in GROUPS:
        for name, (figure, hint) in PLOTS.items():
            path = folder / f"{group.name}-{name}.svg"
            path.unlink(missing_ok=True)
            if (svg := chart(group, figure, hint, results)) is not None:
                ElementTree(svg).write(path, encoding="utf-8")
