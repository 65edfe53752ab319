#!/usr/bin/env python3
"""Checks the count of iterations in five real programs, and how often `diff --gate` is right about one run a side.

Each round records a program twice, and once more with a step that is about 30% slower: on the device by more data, or
on the host by wasting time. Every pair of runs is compared. Exits with 1 unless the counts are within 2%, at most 1 in
50 pairs of reruns alarms, and 9 in 10 slower runs are caught. Needs ffmpeg, Boost, and a Python with OpenMM, pyFAI and
tinygrad.
"""

import argparse
import itertools
import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from statistics import median

from workloads import PROGRAMS, Bench, Checks, Json

SLOWER_BY = 0.3
GATE = ["--fail-over=10", "--gate=iteration,calls", "--json"]
# Gives the command, from whether its step is to be slower, and the seconds that the host would waste for that.
Program = Callable[[bool, float], list[str]]


def programs(bench: Bench, is_gpu: bool) -> dict[str, tuple[int, Program]]:
    """Each program's steps, which take a few seconds, and its command."""
    relax = str(bench.work / "relax")
    if not Path(relax).exists():
        subprocess.run(["c++", "-O1", "-w", "-o", relax, PROGRAMS / "relax.cpp", "-lOpenCL"], check=True)
    # The usual size, and one at which a step takes about 30% longer.
    frames = ["1280x960", "1280x1360"] if is_gpu else ["320x240", "320x332"]
    sides = [1024, 1400] if is_gpu else [512, 612]
    boxes_and_cutoffs = [(5, 0.9), (6.3, 2.75)] if is_gpu else [(2.3, 0.9), (2.5, 0.9)]
    # Boost makes a queue for each read, which is slow on a GPU.
    relaxations, integrations, steps = (1000, 1000, 3000) if is_gpu else (6000, 300, 400)

    def ffmpeg(is_slower: bool, _: float) -> list[str]:
        device = ["-init_hw_device", "opencl=cl", "-filter_hw_device", "cl"]
        source = ["-f", "lavfi", "-i", f"testsrc2=size={frames[is_slower]}", "-frames:v", "1000"]
        tint = f"format=yuv420p,hwupload,program_opencl=source={PROGRAMS}/tint.cl:kernel=tint,hwdownload,format=yuv420p"
        return ["ffmpeg", "-loglevel", "error", *device, *source, "-vf", tint, "-f", "null", "-"]

    return {
        "Boost.Compute": (relaxations, lambda _, wasted: [relax, str(relaxations), "2", str(wasted)]),
        "ffmpeg": (1000, ffmpeg),
        "pyFAI": (integrations, lambda is_slower, _: bench.script("scattering", integrations, sides[is_slower])),
        "tinygrad": (400, lambda _, wasted: bench.script("training", 400, wasted)),
        "OpenMM": (steps, lambda is_slower, _: bench.script("dynamics", steps, *boxes_and_cutoffs[is_slower])),
    }


def verdict(bench: Bench, old: Path, new: Path) -> Json:
    ran = subprocess.run([bench.clscope, "diff", str(old), str(new), *GATE], capture_output=True, check=False)
    gate: Json = json.loads(ran.stdout)["gate"]
    assert ran.returncode == int(not gate["passed"])
    return gate


def judge(bench: Bench, name: str, steps: int, program: Program, rounds: int, checks: Checks) -> None:
    def median_ns(traces: list[Path]) -> float:
        return float(median(bench.ask("report", trace)["iterations"]["median_ns"] for trace in traces))

    # The first run fills the driver's cache of kernels.
    first = bench.record(f"{name}-first", [], program(False, 0))
    slower = program(True, median_ns([first]) / 1e9 * SLOWER_BY)
    bench.record(f"{name}-first-slower", [], slower)
    same: list[Path] = []
    slow: list[Path] = []
    for turn in range(rounds):
        same += [bench.record(f"{name}-{turn}{side}", [], program(False, 0)) for side in "ab"]
        slow += [bench.record(f"{name}-{turn}-slower", [], slower)]
    counts = sorted({bench.ask("report", trace)["iterations"]["count"] for trace in [first, *same, *slow]})
    checks.check(all(abs(count / steps - 1) <= 0.02 for count in counts), f"{name}: {counts} iterations of {steps}")
    reruns = [verdict(bench, *pair) for pair in itertools.permutations(same, 2)]
    alarms, unsure = sum(not it["passed"] for it in reruns), sum(bool(it["inconclusive"]) for it in reruns)
    blamed = sorted({excess["name"] for it in reruns for excess in it["regressions"]})
    checks.check(alarms <= len(reruns) / 50, f"{name}: {alarms} of {len(reruns)} alarm {blamed}, {unsure} are unsure")
    edits = [verdict(bench, *pair) for pair in itertools.product(same, slow)]
    # More data also fails the gate by its bytes, which is not what is asked here.
    caught = sum(any(excess["unit"] == "ns" for excess in it["regressions"]) for it in edits)
    by_pace = sum(any(excess["section"] == "iterations" for excess in it["regressions"]) for it in edits)
    found = f"{caught} of {len(edits)} caught by a time, {by_pace} by the pace"
    checks.check(
        caught >= 0.9 * len(edits), f"{name}: {found}, at {median_ns(slow) / median_ns(same):.2f} times as slow"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Bench.add_options(parser)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--only", action="append", metavar="PROGRAM")
    options = parser.parse_args()
    bench, checks = Bench.of(options), Checks()
    for name, (steps, program) in programs(bench, bench.device()["type"] == "gpu").items():
        if name in (options.only or [name]):
            judge(bench, name, steps, program, options.rounds, checks)
    checks.exit()


if __name__ == "__main__":
    main()
