#!/usr/bin/env python3
"""Judges the estimate of how often machine instructions run, against an NVIDIA GPU's own counts. It needs nvdisasm.

Each program is recorded twice. With gpu-samples the GPU counts each instruction. With counts, the same machine code gets
the estimate that AMD's and Intel's GPUs get.
"""

import argparse
import statistics
import sys

from workloads import Bench, Json, overlap

NEAR = 0.1


def executions(kernel: Json) -> dict[int, float]:
    return {it["address"]: it.get("executions", 0) for it in kernel["machine_code"]["instructions"]}


def by_own_line(kernel: Json) -> dict[int, float]:
    """What the estimate must beat: each instruction runs as often as its line."""
    lines = {(line["file"], line["line"]): line["executions"] or 0 for line in kernel["lines"]}
    return {it["address"]: lines.get((it["file"], it["line"]), 0) for it in kernel["machine_code"]["instructions"]}


def paired(bench: Bench, name: str, command: list[str]) -> list[tuple[Json, Json]]:
    """The kernels that have both, for the same code and a dispatch of the same size."""

    def with_executions(method: str) -> dict[tuple[str, str, int], Json]:
        kernels = bench.lines(f"{name}-{method}", [f"--lines={method}", "--no-savings"], command, "--asm")
        listed = [kernel for kernel in kernels if kernel.get("machine_code", {}).get("work_items")]
        return {(it["name"], it["build"], it["machine_code"]["work_items"]): it for it in listed}

    def texts(kernel: Json) -> list[str]:
        return [it["text"] for it in kernel["machine_code"]["instructions"]]

    measured, counted = with_executions("gpu-samples"), with_executions("counts")
    return [(it, counted[key]) for key, it in measured.items() if key in counted and texts(it) == texts(counted[key])]


def judge(pairs: list[tuple[Json, Json]]) -> None:
    if not pairs:
        sys.exit("No kernel was both sampled and counted. `clscope lines` on the traces in --work says why.")
    print(f"{'kernel':36} total  overlap   by line: total  overlap")
    rows = []
    for measured, counted in pairs:
        truth = executions(measured)
        guesses = (executions(counted), by_own_line(counted))
        rows.append([(sum(guess.values()) / sum(truth.values()), overlap(truth, guess)) for guess in guesses])
        print(f"{measured['name'][:36]:36}", " " * 9, *(f"{total:6.2f} {alike:7.2f}" for total, alike in rows[-1]))
    for method, figures in zip(("by block", "by line"), zip(*rows, strict=True), strict=True):
        totals, overlaps = zip(*figures, strict=True)
        near = sum(abs(total - 1) <= NEAR for total in totals)
        print(f"{method}: the total is within {NEAR:.0%} in {near} of {len(totals)} kernels,", end=" ")
        print(f"and {min(totals):.2f} to {max(totals):.2f} times the true one;", end=" ")
        print(f"median overlap {statistics.median(overlaps):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    Bench.add_options(parser)
    parser.add_argument("programs", nargs="*", help="of dynamics, algorithms, layers and motion; all by default")
    options = parser.parse_args()
    bench = Bench.of(options)
    bench.device()
    sizes = {"dynamics": (40, 4), "algorithms": (22,), "layers": (64,), "motion": (1024, 3)}
    judge(
        [pair for name in options.programs or sizes for pair in paired(bench, name, bench.script(name, *sizes[name]))]
    )


if __name__ == "__main__":
    main()
