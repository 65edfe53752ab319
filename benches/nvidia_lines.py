#!/usr/bin/env python3
"""Checks line costs on an NVIDIA GPU against known answers, real programs and Nsight Compute.

It needs CUPTI, `ncu`, a C compiler, CLBlast, and a Python with OpenCV and pyopencl. NVIDIA's must be the first OpenCL
platform. The exit status is 1 if any check fails.
"""

import argparse
import importlib
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from workloads import Bench, Checks, Json, causes, overlap

# Briefer kernels are mostly the time that it takes to start one.
COMPARABLE_NS = 100_000
# Nsight Compute gives some inlined instructions to the caller's line, and samples one cold launch.
LEAST_OVERLAP = 0.85
checks = Checks()


def by_number(kernel: Json) -> dict[int, Json]:
    return {line["line"]: line for line in kernel["lines"]}


def split(bench: Bench) -> None:
    def alone(first: int, second: int) -> float:
        trace = bench.record(f"split-{first}-{second}", [], bench.known("split", 1 << 22, first, second))
        return float(bench.ask("report", trace)["kernels"][0]["median_ns"])

    first, second = alone(6000, 0), alone(0, 2000)
    lines = by_number(bench.lines("split", ["--lines"], bench.known("split", 1 << 22, 6000, 2000))[0])
    truths, found = [100 * ns / (first + second) for ns in (first, second)], [100 * lines[n]["share"] for n in (3, 4)]
    checks.check(
        all(abs(truth - share) <= 3 for truth, share in zip(truths, found, strict=True)),
        f"split: {found[0]:.1f} : {found[1]:.1f}; its loops alone take {truths[0]:.1f} : {truths[1]:.1f}",
    )


def stride(bench: Bench) -> None:
    lines = by_number(bench.lines("stride", ["--lines"], bench.known("stride", 1 << 26, 0, 0))[0])
    load, waiter = lines[16]["hardware"], lines[17]["hardware"]
    checks.check(
        load["load_wait_share"] > 0.5 and waiter["waits_for"][0]["line"] == 16,
        f"stride: {load['load_wait_share']:.1%} is spent waiting for line 16's load",
    )
    ratio = load["sectors"] and load["sectors"] / load["ideal_sectors"]
    checks.check(ratio == 8, f"stride: it touches {ratio} times the sectors that it needs")


def real_kernels(kernels: dict[str, list[Json]]) -> None:
    print(f"\n{'kernel':32} {'original µs':>11} {'OpenCL':>7} {'CUDA':>7}  output  problems")
    errors: dict[str, float] = {}
    for kernel in (kernel for program in kernels.values() for kernel in program):
        if kernel["method"] != "gpu-samples":
            print(f"{kernel['name']:32} {kernel['method'] or 'no lines'}: {causes(kernel)}")
            continue
        replay = kernel["replay"]
        original = replay["original_ns"]
        ratios = [replay[key] / original for key in ("replay_ns", "sampled_ns")]
        output = "same" if replay["output_matches"] else "varies"
        figures = f"{original / 1000:11.1f} {ratios[0]:7.3f} {ratios[1]:7.3f}"
        print(f"{kernel['name']:32} {figures}  {output:6}  {causes(kernel)}")
        if original > COMPARABLE_NS:
            errors[f"{kernel['name']} {kernel['build']}"] = max(abs(ratio - 1) for ratio in ratios)

    sampled = {name: sum(kernel["method"] == "gpu-samples" for kernel in found) for name, found in kernels.items()}
    checks.check(sampled["gemm"] == len(kernels["gemm"]), f"all {len(kernels['gemm'])} of SGEMM's kernels are sampled")
    others = sum(len(found) for name, found in kernels.items() if name != "gemm")
    checks.check(sum(sampled.values()) - sampled["gemm"] >= 10, f"of the other {others} kernels, sampled: {sampled}")
    worst = max(errors, key=lambda name: errors[name])
    checks.check(
        errors[worst] <= 0.1, f"of {len(errors)} over 100 µs, the replay of {worst} is off most: {errors[worst]:.1%}"
    )


def nsight_lines(bench: Bench, trace: Path, kernel: Json, ncu: Path) -> tuple[Counter[int], Counter[int]]:
    """Samples and instructions for each line, by Nsight Compute's own sampler and its own reading of the lines."""
    report = bench.work / f"{kernel['name']}.ncu-rep"
    options = ["--section", "SourceCounters", "--cache-control", "none", "--clock-control", "none", "-f", "-o"]
    replay = [bench.clscope, "internal", "cuda", str(trace), "--kernel", kernel["name"], "--build", kernel["build"]]
    subprocess.run([str(ncu), "-k", kernel["name"], *options, str(report), *replay], check=True, capture_output=True)
    action: Any = importlib.import_module("ncu_report").load_report(str(report)).range_by_idx(0).action_by_idx(0)

    def by_line(name: str) -> Counter[int]:
        metric, sums = action.metric_by_name(name), Counter[int]()
        for index in range(metric.num_instances()):
            place = action.source_info(metric.correlation_ids().as_uint64(index))
            sums[place.line() if place else 0] += metric.as_uint64(index)
        return sums

    return by_line("smsp__pcsamp_sample_count"), by_line("inst_executed")


def against_nsight(bench: Bench, trace: Path, kernel: Json) -> None:
    ncu = Path(shutil.which("ncu") or sys.exit("ncu is not on the path"))
    for root in (ncu.resolve().parent, ncu.resolve().parent.parent, Path("/opt/nvidia")):
        sys.path.extend(str(module.parent) for module in root.glob("**/extras/python/ncu_report.py"))
    try:
        samples, instructions = nsight_lines(bench, trace, kernel, ncu)
    except (subprocess.CalledProcessError, AttributeError) as error:
        checks.check(False, f"{kernel['name']}: Nsight Compute gave no lines: {error} {getattr(error, 'stdout', '')}")
        return
    lines = [line for line in kernel["lines"] if line.get("hardware")]
    agreement = overlap({line["line"]: line["samples"] for line in lines}, dict(samples))
    own = sum(line["hardware"]["instructions"] or 0 for line in lines)
    checks.check(
        agreement >= LEAST_OVERLAP, f"{kernel['name']}: samples by line overlap Nsight Compute's by {agreement:.3f}"
    )
    checks.check(own == instructions.total(), f"{kernel['name']}: {own} instructions, against {instructions.total()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    Bench.add_options(parser)
    bench = Bench.of(parser.parse_args())
    programs = bench.spread(bench.device()) | {"gemm": [bench.compiled("gemm", "-lclblast"), "4096"]}
    split(bench)
    stride(bench)

    compared = {"gemm": ["Xgemm"], "vision": ["bilateral", "fastNlMeansDenoising"], "algorithms": []}
    kernels = {}
    for name, wanted in compared.items():
        kernels[name] = bench.lines(
            f"{name}-sampled", ["--lines", *(f"--capture={one}" for one in wanted)], programs[name]
        )
        for kernel in (kernel for kernel in kernels[name] if kernel["name"] in wanted):
            against_nsight(bench, bench.work / f"{name}-sampled.clscope", kernel)
    real_kernels(kernels)
    checks.exit()


if __name__ == "__main__":
    main()
