#!/usr/bin/env python3
"""Checks that `record --overhead 10` keeps OpenMM's loop within its budget on a GPU, with kernel totals within 3%.

A virtual machine's pace varies by more than the budget, so this takes many runs. To save time, each round starts its
runs together, and then lets them run their loops one at a time. Needs a Python with OpenMM, and 15 times its memory.
"""

import argparse
import os
import subprocess
from collections import defaultdict
from itertools import pairwise
from math import hypot, sqrt
from pathlib import Path
from statistics import fmean, median, stdev
from typing import IO

from distortion import check_stated
from workloads import Bench, Checks, Json

BUDGET_PERCENT = 10
MOST_ERROR = 0.03
# Of single runs, as a share of the full recordings that are themselves within that of the one before.
LEAST_WITHIN = 0.9
KERNELS_CHECKED = 5
# Smaller kernels are summed up if they have this share of the time.
LEAST_SHARE = 0.01
OPTIONS = {"plain": [], "budget": [f"--overhead={BUDGET_PERCENT}"]}
# The host's pace drifts within a round, and short kernels' times follow it, so each run has its full recording beside it.
GROUP = ["alone", "budget", "plain", "budget", "alone"]
ROUND = GROUP * 3


def until_ready(output: IO[str] | None) -> list[str]:
    lines: list[str] = []
    for line in output or []:
        if line == "ready\n":
            return lines
        lines.append(line)
    raise SystemExit("".join(lines))


def loop_seconds(commands: list[list[str]]) -> list[float]:
    environment, pipe = {**os.environ, "TAKE_TURNS": "1"}, subprocess.PIPE
    runs = [
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env=environment, text=True)
        for command in commands
    ]
    for run in runs:
        until_ready(run.stdout)
    seconds = []
    for run in runs:
        print(file=run.stdin, flush=True)
        seconds.append(float(until_ready(run.stdout)[-1].removeprefix("loop seconds:")))
    for run in runs:
        print(file=run.stdin, flush=True)
    for run in runs:
        output, _ = run.communicate()
        if run.returncode:
            raise SystemExit(output)
    return seconds


def kernels_ns(report: Json, name: str | None) -> int:
    return sum(row["total_ns"] or 0 for row in report["kernels"] if name in (None, row["display_name"]))


def stated_error_ns(report: Json, name: str | None) -> int:
    of_kernels = {row["display_name"]: row["error_ns"] for row in report["kernels"]}
    return (of_kernels[name] if name else report["totals"]["kernel_error_ns"]) or 0


def share_within(errors: list[float]) -> float:
    return fmean(abs(error) <= MOST_ERROR for error in errors)


def spread(errors: list[float]) -> str:
    return f"{share_within(errors):.0%} of {len(errors)} ({min(errors):+.1%} to {max(errors):+.1%})"


def paired(plain: list[Json], budget: list[Json]) -> list[tuple[Json, Json]]:
    """Each run with the budget, and the full recording beside it."""
    return [(report, plain[at // GROUP.count("budget")]) for at, report in enumerate(budget)]


def errors_of(plain: list[Json], budget: list[Json], name: str | None) -> tuple[list[float], list[float]]:
    """Each run's error against its full recording, and each full recording's against the one before."""
    full_ns = [kernels_ns(report, name) for report in plain]
    errors = [kernels_ns(report, name) / kernels_ns(full, name) - 1 for report, full in paired(plain, budget)]
    return errors, [ns / earlier_ns - 1 for earlier_ns, ns in pairwise(full_ns)]


def show_smaller_kernels(plain: list[Json], budget: list[Json]) -> None:
    names = [row["display_name"] for row in plain[0]["kernels"] if row["share"] >= LEAST_SHARE]
    of_kernels = zip(*(errors_of(plain, budget, name) for name in names), strict=True)
    for runs, errors in zip(("with the budget", "full recordings"), of_kernels, strict=True):
        smaller = [error for of_kernel in errors[KERNELS_CHECKED:] for error in of_kernel]
        worst = [max(of_run, key=abs) for of_run in zip(*errors, strict=True)]
        print(f"       {runs}: smaller kernels within {MOST_ERROR:.0%} in {spread(smaller)}")
        print(f"       {runs}: all {len(names)} kernels at once in {spread(worst)}")


def check_totals(plain: list[Json], budget: list[Json], checks: Checks) -> None:
    for name in [None, *(row["display_name"] for row in plain[0]["kernels"][:KERNELS_CHECKED])]:
        (errors, own_errors), label = errors_of(plain, budget, name), name or "all kernels"
        held = fmean(
            abs(kernels_ns(report, name) - kernels_ns(full, name)) <= stated_error_ns(report, name)
            for report, full in paired(plain, budget)
        )
        checks.check(abs(median(errors)) <= MOST_ERROR, f"{label}: {median(errors):+.1%} in the median")
        found = f"{label}: within {MOST_ERROR:.0%} in {spread(errors)}; full recordings in {spread(own_errors)}"
        checks.check(share_within(errors) >= LEAST_WITHIN * share_within(own_errors), found)
        print(f"       {label}: within the stated error in {held:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Bench.add_options(parser)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--steps", type=int, default=3000)
    options = parser.parse_args()
    bench, checks = Bench.of(options), Checks()
    bench.device()
    program = bench.script("dynamics", options.steps, 5)
    # The first run fills the driver's cache of kernels.
    loop_seconds([bench.script("dynamics", 20, 5)])
    seconds: dict[str, list[float]] = defaultdict(list)
    traces: dict[str, list[Path]] = defaultdict(list)
    for turn in range(options.rounds):
        commands = []
        for place, mode in enumerate(ROUND):
            trace = bench.work / f"OpenMM-{mode}-{turn}-{place}.clscope"
            traces[mode].append(trace)
            record = [bench.clscope, "record", "-q", "-o", str(trace)]
            commands.append(program if mode == "alone" else [*record, *OPTIONS[mode], "--", *program])
        for mode, taken in zip(ROUND, loop_seconds(commands), strict=True):
            seconds[mode].append(taken)
        print("      ", ", ".join(f"{mode}: {fmean(taken):.3f} s" for mode, taken in seconds.items()), "so far")
    ratio = fmean(seconds["budget"]) / fmean(seconds["alone"])
    error = ratio * hypot(*(stdev(it) / fmean(it) / sqrt(len(it)) for it in (seconds["budget"], seconds["alone"])))
    checks.check(ratio <= 1 + BUDGET_PERCENT / 100, f"{ratio:.3f} times as slow, with a standard error of {error:.3f}")
    plain, budget = ([bench.ask("report", trace) for trace in traces[mode]] for mode in OPTIONS)
    for mode, reports in zip(OPTIONS, (plain, budget), strict=True):
        check_stated(checks, mode, fmean(seconds[mode]) / fmean(seconds["alone"]), reports)
    check_totals(plain, budget, checks)
    show_smaller_kernels(plain, budget)
    checks.exit()


if __name__ == "__main__":
    main()
