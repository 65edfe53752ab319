#!/usr/bin/env python3
"""Measures how much recording slows a real program's loop on a GPU, and compares that with what the report says.

The loop is timed by the program itself, alone, under plain `record`, and with `--overhead 10`, in turns. Exits with 1
unless each stated slowdown is within 20% of the true one. Needs clpeak, and a Python with OpenMM and tinygrad.
"""

import argparse
import re
import shutil
import subprocess
from pathlib import Path
from statistics import median

from workloads import Bench, Checks, Json

MODES = {"plain": [], "budget": ["--overhead=10"]}


def loop_seconds(command: list[str]) -> float:
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return float(re.findall(r"loop seconds: (\S+)", said)[0])


def check_stated(checks: Checks, label: str, true: float, reports: list[Json]) -> None:
    stated = median(it["overhead"]["slowdown"] for it in reports)
    checks.check(abs(stated / true - 1) <= 0.2, f"{label}: {true:.3f} times as slow, stated {stated:.3f}")


def measure(bench: Bench, name: str, command: list[str], rounds: int, checks: Checks) -> None:
    loop_seconds(command)
    ratios: dict[str, list[float]] = {mode: [] for mode in MODES}
    reports: dict[str, list[Json]] = {mode: [] for mode in MODES}
    for turn in range(rounds):
        alone = loop_seconds(command)
        for mode, options in MODES.items():
            trace = bench.work / f"{name}-{mode}-{turn}.clscope"
            recorded = loop_seconds([bench.clscope, "record", "-q", "-o", str(trace), *options, "--", *command])
            ratios[mode].append(recorded / alone)
            reports[mode].append(bench.ask("report", trace))
            print(f"       {name}, {mode}: {alone:.3f} s alone, {recorded:.3f} s recorded")
    for mode in MODES:
        check_stated(checks, f"{name}, {mode}", median(ratios[mode]), reports[mode])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Bench.add_options(parser)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", action="append", metavar="PROGRAM")
    options = parser.parse_args()
    bench, checks = Bench.of(options), Checks()
    bench.device()
    stopwatch, clpeak = bench.work / "stopwatch.so", shutil.which("clpeak") or "clpeak"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", stopwatch, Path(__file__).with_name("stopwatch.c")], check=True)
    programs = {
        "OpenMM": bench.script("dynamics", 3000, 5),
        "clpeak": ["sh", "-c", 'LD_PRELOAD="$0 $LD_PRELOAD" exec "$1" --kernel-latency', str(stopwatch), clpeak],
        "tinygrad": bench.script("training", 500, 0),
    }
    for name, command in programs.items():
        if name in (options.only or [name]):
            measure(bench, name, command, options.rounds, checks)
    checks.exit()


if __name__ == "__main__":
    main()
