"""Measures opscope beside onnx and Graphviz on generated models, and prints Markdown tables."""

import argparse
import os
import platform
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import onnx
from measure import Bench
from rows import ROWS, SMALLER, Row, duration

TARGET = Path(__file__).resolve().parents[1] / "target"


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for cells in rows:
        print(f"| {' | '.join(cells)} |", flush=True)


def comparison(bench: Bench, row: Row) -> list[str]:
    ours, theirs = row.ours(bench, row.model), row.theirs(bench, row.model)
    goal = "" if row.goal is None else f"{row.goal:g}" + (" (missed)" if ours / theirs > row.goal else "")
    return [row.job, row.model, row.spell(ours), row.yardstick, row.spell(theirs), f"{ours / theirs:.3g}", goal]


def print_phases(bench: Bench) -> None:
    phases = list(dict.fromkeys(phase for run in bench.runs.values() for phase in run.phases))
    rows = (
        [
            f"`{' '.join(command)}`",
            *(duration(run.phases[phase]) if phase in run.phases else "" for phase in phases),
            duration(run.seconds),
            f"{run.megabytes:.0f} MB",
        ]
        for command, run in bench.runs.items()
    )
    print_table(["Command", *map(str.capitalize, phases), "Total", "Peak memory"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the largest models, or take smaller ones")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the rows whose job or model holds this")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="runs of each measurement (default: 3)")
    parser.add_argument("--binary", type=Path, default=TARGET / "release/opscope", help="the program to measure")
    options = parser.parse_args()

    bench = Bench(options.binary.resolve(), TARGET / "bench", options.repeats)
    bench.folder.mkdir(parents=True, exist_ok=True)
    rows = [row for row in ROWS if options.only.lower() in f"{row.job} {row.model}".lower()]
    if options.quick:
        rows = [replace(row, model=SMALLER[row.model], goal=None) if row.model in SMALLER else row for row in rows]
        rows = [row for row in rows if not row.model.endswith("1M")]
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, onnx {onnx.__version__}")
    header = ["Job", "Model", "opscope", "Yardstick", "Its figure", "Ratio", "Goal"]
    print_table(header, (comparison(bench, row) for row in rows))
    print_phases(bench)


if __name__ == "__main__":
    main()
