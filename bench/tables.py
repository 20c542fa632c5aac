"""The results as Markdown tables, for results.md."""

import statistics
from collections.abc import Iterator, Sequence

from results import Results
from targets import COMPARISONS, Comparison
from trial import BANDWIDTH, CPU, RATE
from workloads import GROUPS, SYSTEMS, Group, Row

COLUMNS = (RATE, BANDWIDTH, CPU)


def number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def spread(values: Sequence[float], unit: str = "") -> str:
    """The median, and the range if there is one."""
    if not values:
        return ""
    ends = f" ({number(min(values))} to {number(max(values))})" if len(values) > 1 else ""
    return number(statistics.median(values)) + unit + ends


def table(title: str, head: Sequence[str], align: str, rows: Sequence[Sequence[str]]) -> str:
    rule = "|" + "".join({"l": "---|", "r": "---:|"}[side] for side in align)
    lines = [
        "| " + " | ".join(cell.replace("|", "/") for cell in row) + " |" for row in [head, *rows]
    ]
    return "\n".join([f"### {title}", "", lines[0], rule, *lines[1:], "", ""]) if rows else ""


def cases_of(rows: Sequence[Row], results: Results) -> Iterator[tuple[Row, str, str]]:
    for row in rows:
        for system in SYSTEMS:
            if f"{row.name}/{system}" in results.cases:
                yield row, system, f"{row.name}/{system}"


def comparison_table(title: str, comparisons: Sequence[Comparison], results: Results) -> str:
    rows = []
    for each in comparisons:
        if each.cases()[0] not in results.cases:
            continue
        either = [each, each.alternative] if each.alternative else [each]
        aim = ", or ".join(one.aim() for one in either)
        found = ", or ".join(spread(one.values(results), one.unit) or "missing" for one in either)
        met = [one.is_met(results) for one in either]
        verdict = "met" if any(met) else "" if None in met else "**missed**"
        rows.append([each.title, aim, found, verdict])
    return table(title, ["Measure", "Target", "Median (range)", ""], "lrrl", rows)


def group_table(group: Group, results: Results) -> str:
    rows = []
    for row, system, case in cases_of(group.rows, results):
        result = results.cases[case]
        others = [
            f"{name}: {spread(values)}"
            for name, values in result.samples.items()
            if name not in COLUMNS
        ]
        cells = [spread(results.samples(case, column)) for column in COLUMNS]
        rows.append([row.title, SYSTEMS[system], *cells, result.problem or "; ".join(others)])
    return table(group.title, ["Workload", "System", *COLUMNS, "Also"], "llrrrl", rows)


def settings_table(results: Results) -> str:
    rows = []
    for group in GROUPS:
        for row, system, case in cases_of(group.rows, results):
            ranked = sorted(results.cases[case].tried.items(), key=lambda pair: -pair[1])
            tried = [f"`{flags}` {number(rate) if rate else 'failed'}" for flags, rate in ranked]
            if tried:
                rows.append([f"`{row.name}`", SYSTEMS[system], "; ".join(tried)])
    head = ["Row", "Peer", "Flags and msg/s in a short trial, the one kept first"]
    return table("The peers' settings", head, "lll", rows)


def against_baseline(results: Results) -> Iterator[Comparison]:
    for row in (row for group in GROUPS for row in group.rows):
        baseline = results.cases.get(f"{row.name}/baseline")
        for figure in baseline.samples if baseline else ():
            title = f"`{row.name}`, {figure}"
            yield Comparison(title, row.name, f"{row.name}/baseline", figure, unit="%")


def markdown(results: Results) -> str:
    parts = [comparison_table(title, each, results) for title, each in COMPARISONS.items()]
    parts += [comparison_table("Against the baseline", list(against_baseline(results)), results)]
    parts += [group_table(group, results) for group in GROUPS]
    runs = sorted({(result.run, result.conditions) for result in results.cases.values()})
    parts += [settings_table(results), table("Runs", ["Began", "Conditions"], "ll", runs)]
    return "".join(parts)
