#!/usr/bin/env python3
"""Checks --counters on an NVIDIA GPU: counters against Nsight Compute on a replay, and occupancy against CUDA's driver.

It needs CUPTI, `ncu`, a C compiler and CLBlast. NVIDIA's must be the first OpenCL platform. The exit status is 1 if any
check fails.
"""

import argparse
import csv
import json
import subprocess

from workloads import Bench, Checks, Json

METRICS = {
    "dram_read_bytes": "dram__bytes_read.sum",
    "dram_write_bytes": "dram__bytes_write.sum",
    "instructions": "smsp__inst_executed.sum",
}
SHOWN = {
    "l1_hit_rate": "l1tex__t_sector_hit_rate.pct",
    "l2_hit_rate": "lts__t_sector_hit_rate.pct",
    "achieved_occupancy": "sm__warps_active.avg.pct_of_peak_sustained_active",
}
REGISTERS = "launch__registers_per_thread"
# Nsight Compute gives the registers that a launch allots, which are never fewer. clscope gives those that it uses.
LEAST_REGISTERS = 16
# The last cache keeps, or gives up, tens of megabytes between launches.
LEAST_BYTES = 200e6
checks = Checks()


def under_nsight(replay: list[str], kernel: str) -> tuple[dict[str, float], dict[int, float]]:
    """Nsight Compute's metrics for a replay, and the driver's occupancy for each size of group."""
    options = ["--csv", "--cache-control", "none", "--clock-control", "none", "--replay-mode", "kernel"]
    metrics = ",".join([*METRICS.values(), *SHOWN.values(), REGISTERS])
    lines = subprocess.check_output(
        ["ncu", "-k", kernel, *options, "--metrics", metrics, *replay], text=True, stderr=subprocess.DEVNULL
    ).split("\n")
    rows = csv.DictReader(line for line in lines if line.startswith('"'))
    occupancies = dict(json.loads(next(line for line in lines if line.startswith("[["))))
    return {row["Metric Name"]: float(row["Metric Value"].replace(",", "")) for row in rows}, occupancies


def compare(bench: Bench, name: str, kernel: str, command: list[str], bound: str) -> None:
    trace = bench.record(f"{name}-counters", ["--counters", "--capture", kernel], command)
    row: Json = next(row for row in bench.ask("report", trace)["kernels"] if row["name"] == kernel)
    counters, source = row["counters"], row["counter_sources"].get("instructions")
    print(f"\n{name}: {row['median_ns'] / 1000:.0f} µs, from {source} {row['counter_reasons'] or ''}")
    theirs, occupancies = under_nsight([bench.clscope, "internal", "cuda", str(trace)], kernel)
    moved = theirs[METRICS["dram_read_bytes"]] + theirs[METRICS["dram_write_bytes"]]
    ours = (counters["dram_read_bytes"] or 0) + (counters["dram_write_bytes"] or 0)
    if moved >= LEAST_BYTES:
        checks.check(abs(ours / moved - 1) <= 0.03, f"DRAM bytes: {ours:.4g}, against {moved:.4g}")
    ours, executed = counters["instructions"] or 0, theirs[METRICS["instructions"]]
    checks.check(abs(ours / executed - 1) <= 0.03, f"instructions: {ours}, against {executed:.0f}")
    for counter, metric in SHOWN.items():
        print(f"       {counter}: {100 * (counters[counter] or 0):.1f}%, against {theirs[metric]:.1f}%")

    found = row["resources"]
    if not found or not found["group_size"]:
        checks.check(False, f"occupancy: {found}")
        return
    sizes = {size["group_size"]: size["occupancy"] for size in [found, *found["other_group_sizes"]]}
    wrong = {size: (share, occupancies[size]) for size, share in sizes.items() if share != occupancies[size]}
    registers = found["vector_registers"]
    allotted = max(registers, LEAST_REGISTERS)
    checks.check(allotted == theirs[REGISTERS], f"registers: {registers}, against {theirs[REGISTERS]:.0f}")
    checks.check(not wrong, f"occupancy at {len(sizes)} sizes {wrong or ''}")
    roofline = row["roofline"]
    shares = f"compute {roofline['compute_share']:.0%}, memory {roofline['memory_share']:.0%}"
    checks.check(roofline["bound"] == bound, f"bound by {roofline['bound']}: {shares}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    Bench.add_options(parser)
    bench = Bench.of(parser.parse_args())
    bench.device()
    compare(bench, "brief split", "split", bench.known("split", 1 << 20, 600, 200), "compute")
    compare(bench, "SGEMM", "Xgemm", [bench.compiled("gemm", "-lclblast"), "4096"], "compute")
    compare(bench, "stride", "stride", bench.known("stride", 1 << 26, 0, 0), "memory")
    compare(bench, "lone stride", "stride", bench.known("stride", 1 << 26, 0, 0, launches=1), "memory")
    checks.exit()


if __name__ == "__main__":
    main()
