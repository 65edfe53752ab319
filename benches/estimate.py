#!/usr/bin/env python3
"""Judges --lines=counts on the first OpenCL device: which kernels get counts, and how near the estimate is to sampling.

A loop's lines are taken together, by the innermost loop, since samples slip from a line to its neighbour.
"""

import argparse
import os
import statistics
from collections import defaultdict

from workloads import Bench, Json, causes, overlap

ENOUGH_SAMPLES = 400
# The kernels that the held-out program shares with the others.
IN_BOTH = {"col_filter", "row_filter", "row_filter_C1_D0", "convertTo"}

Part = tuple[str, int, int]


def shares(kernel: Json, loops: set[Part], *, waits_on_loads: bool = False) -> dict[Part, float]:
    """A kernel's shares of cost by loop, and by line outside the loops."""
    sums: dict[Part, float] = defaultdict(float)
    for line in kernel["lines"]:
        around = [loop for loop in loops if loop[0] == line["file"] and loop[1] <= line["line"] <= loop[2]]
        part = min(around, key=lambda loop: loop[2] - loop[1], default=(line["file"], line["line"], 0))
        sums[part] += line["share"] or 0
        if waits_on_loads and (hardware := line.get("hardware")):
            waiting = sum(stall["share"] for stall in hardware["stalls"] if stall["reason"].endswith("scoreboard"))
            sums[part] += hardware["load_wait_share"] - (line["share"] * waiting if hardware["waits_for"] else 0)
    return sums


def judge(pairs: list[tuple[Json, Json]]) -> None:
    print(f"{'kernel':36} overlap  waits moved  hottest loop")
    overlaps, moved_overlaps, hits = [], [], []
    for sampled, counted in pairs:
        loops = {(loop["file"], loop["first_line"], loop["last_line"]) for loop in sampled["loops"] + counted["loops"]}
        truth, estimate = shares(sampled, loops), shares(counted, loops)
        overlaps.append(overlap(truth, estimate))
        moved_overlaps.append(overlap(shares(sampled, loops, waits_on_loads=True), estimate))
        ran, verdict = [loop for loop in loops if truth.get(loop) or estimate.get(loop)], "no loop"
        if ran:
            hits.append(
                max(ran, key=lambda loop: truth.get(loop, 0)) == max(ran, key=lambda loop: estimate.get(loop, 0))
            )
            verdict = f"{'same' if hits[-1] else 'ANOTHER'}, of {len(ran)}"
        print(f"{sampled['name']:36} {overlaps[-1]:7.2f} {moved_overlaps[-1]:12.2f}  {verdict}")
    print(f"{len(pairs)} kernels: median overlap {statistics.median(overlaps):.2f}", end="")
    print(f" ({statistics.median(moved_overlaps):.2f} with waits moved to their loads);", end="")
    print(f" the same hottest loop in {sum(hits)} of the {len(hits)} that have one")


def coverage(kernels: dict[str, list[Json]]) -> None:
    for name, found in kernels.items():
        missing = [kernel for kernel in found if kernel["method"] != "counts"]
        print(f"{name}: {len(found) - len(missing)} of {len(found)} kernels have counts")
        for kernel in found:
            if kernel in missing or "no-access-patterns" in causes(kernel):
                problem = kernel["problems"][-1]
                print(f"  {kernel['name']}: {problem['message']} {' '.join(problem['evidence'][:2])}")


def counted(bench: Bench, name: str, command: list[str]) -> list[Json]:
    return bench.lines(f"{name}-counted", ["--lines=counts"], command)


def paired(bench: Bench, name: str, command: list[str]) -> list[tuple[Json, Json]]:
    """Each kernel that has enough samples, with its estimate."""
    estimates = {
        (kernel["name"], kernel["build"]): kernel for kernel in counted(bench, name, command) if kernel["method"]
    }
    return [
        (sampled, estimates[key])
        for sampled in bench.lines(f"{name}-sampled", ["--lines", "--no-savings", "--sample-rate", "10000"], command)
        if (key := (sampled["name"], sampled["build"])) in estimates and sampled["samples"] >= ENOUGH_SAMPLES
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    Bench.add_options(parser)
    parser.add_argument("--coverage", action="store_true", help="instead, count clpeak, CLBlast, hashcat and the rest")
    parser.add_argument("--only", choices=["seen", "held-out"], help="work on the model with the first alone")
    options = parser.parse_args()
    bench = Bench.of(options)
    device = bench.device()
    if options.coverage:
        # With no home to speak of, hashcat has no cached kernels.
        os.environ["XDG_CACHE_HOME"] = os.environ["HOME"] = str(bench.work)
        programs = {name: bench.script(name) for name in ("arrays", "filters")}
        programs |= {"gemm": [bench.compiled("gemm", "-lclblast")], "clpeak": ["clpeak", "--kernel-latency"]}
        programs |= {"hashcat": ["hashcat", "-b", "-m", "0", "--force"]}
        coverage({name: counted(bench, name, command) for name, command in programs.items()})
        return

    if options.only != "held-out":
        print("\nKernels that were at hand when the model was set")
        programs = bench.spread(device)
        coverage({name: counted(bench, name, command) for name, command in programs.items()})
        judge([pair for name, command in programs.items() for pair in paired(bench, name, command)])
    if options.only != "seen":
        print("\nKernels that were held out")
        command = bench.script("motion", *((2048, 3) if device["type"] == "gpu" else (1024, 24)))
        coverage({"motion": counted(bench, "motion", command)})
        judge([pair for pair in paired(bench, "motion", command) if pair[0]["name"] not in IN_BOTH])


if __name__ == "__main__":
    main()
