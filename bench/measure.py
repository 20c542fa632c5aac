"""Measures a build of Geminga beside its peers and the disk. Run it as `./dev bench`.

bench/README.md has the method. Results accumulate in --out: a case that is run again replaces
its own samples, and the tables and plots are made anew from all of them.
"""

import argparse
import os
import resource
import signal
import sys
import tempfile
from pathlib import Path

from plots import write_plots
from processes import Failed, output_of
from results import Results
from rounds import Case, Runner, all_cases
from tables import markdown
from workloads import GROUPS

ROOT = Path(__file__).resolve().parent.parent


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    flag = parser.add_argument
    flag(
        "--only",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="groups or rows, with wildcards, and NAME/SYSTEM for one system: targets/geminga",
    )
    flag("--list", action="store_true", help="print the names, and measure nothing")
    flag("--report", action="store_true", help="make the tables and plots, and measure nothing")
    flag("--rounds", type=int, help="in place of each group's own")
    flag("--seconds", type=float, help="of load in a run, in place of each group's own")
    flag("--shrink", type=int, default=1, help="divide sizes and counts, to try the harness out")
    flag("--retune", action="store_true", help="try the peers' settings again")
    flag("--binary", type=Path, default=ROOT / "build/geminga")
    flag("--baseline", type=Path, help="another build, to run each of Geminga's cases on as well")
    flag("--folder", type=Path, default=ROOT / "build", help="on the disk to measure")
    flag("--out", type=Path, help="for tables, JSON and plots: build/bench-results by default")
    return parser


def print_names() -> None:
    for group in GROUPS:
        print(f"{group.name}: {group.title}; rounds: {group.rounds}, of {group.seconds} s")
        for row in group.rows:
            print(f"  {row.name:24}{row.title} ({', '.join(row.entrants)})")


def chosen_cases(options: argparse.Namespace) -> list[Case]:
    cases = list(all_cases(with_baseline=options.baseline is not None))
    for pattern in options.only or ():
        if pattern == "baseline" and not options.baseline:
            parser().error("--only baseline needs --baseline")
        if not any(case.matches(pattern) for case in cases):
            parser().error(f"--only: nothing is called '{pattern}'. Try --list")
    return [case for case in cases if any(map(case.matches, options.only or ["*"]))]


def machine(options: argparse.Namespace) -> str:
    describe = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
    try:
        commit = output_of(describe).strip()
    except (Failed, OSError):
        commit = "unknown commit"
    shrunk = f"; **amounts divided by {options.shrink}**" if options.shrink > 1 else ""
    return f"{commit}; {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} before{shrunk}"


def measure(options: argparse.Namespace, results: Results) -> bool:
    cases = chosen_cases(options)
    for name in ("binary", "baseline"):
        if (path := getattr(options, name)) and not (path.is_file() and os.access(path, os.X_OK)):
            parser().error(f"--{name}: {path} is not a program")
    if not options.folder.is_dir():
        parser().error(f"--folder: {options.folder} is not a folder")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)
    with tempfile.TemporaryDirectory(dir=options.folder.resolve(), prefix="bench-") as scratch:
        return Runner(options, results, Path(scratch), machine(options)).run_all(cases)


def main() -> int:
    options = parser().parse_args()
    for name in ("rounds", "seconds", "shrink"):
        if (value := getattr(options, name)) is not None and value <= 0:
            parser().error(f"--{name} must be above 0")
    if options.list:
        print_names()
        return 0
    # Shrunk samples, and the settings that they favour, must not replace real ones.
    options.out = (
        options.out or ROOT / f"build/bench-{'shrunk' if options.shrink > 1 else 'results'}"
    )
    if options.report and not (options.out / "results.json").exists():
        parser().error(f"--report: there are no results in {options.out}")
    options.out.mkdir(parents=True, exist_ok=True)
    results = Results(options.out)
    try:
        passed = options.report or measure(options, results)
    except KeyboardInterrupt:
        passed = False
    tables = markdown(results)
    (options.out / "results.md").write_text(tables)
    write_plots(results, options.out)
    print(f"{tables}The tables, the JSON and the plots are in {options.out}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
