#!/usr/bin/env python3
"""Checks the stacks of a plain recording on five real programs: what they name, what they cost, and how right they are.

The top kernel and the top finding must name a line of the program's own file, and stacks must take under 1% of the run.
Lines' shares of the device's time are held against a recording with --call-sites. Needs Boost, and a Python with OpenMM,
pyFAI, tinygrad and Kernel Tuner.
"""

import argparse
import os
import subprocess
from statistics import median

from workloads import PROGRAMS, Bench, Checks, Json


def programs(bench: Bench, is_gpu: bool) -> dict[str, tuple[str, list[str]]]:
    """Each program's file, and its command."""
    relax = str(bench.work / "relax")
    if not os.path.exists(relax):
        subprocess.run(["c++", "-O0", "-g", "-w", "-o", relax, PROGRAMS / "relax.cpp", "-lOpenCL"], check=True)
    return {
        "Boost.Compute": ("relax.cpp", [relax, "1000", "2", "0"]),
        "Kernel Tuner": ("tuning.py", bench.script("tuning", 1 << 22)),
        "pyFAI": ("scattering.py", bench.script("scattering", 100, 512)),
        "tinygrad": ("training.py", bench.script("training", 100, 0)),
        "OpenMM": ("dynamics.py", bench.script("dynamics", *((3000, 5) if is_gpu else (300, 2.3)))),
    }


def line_of(site: Json | None) -> str:
    return f"{os.path.basename(site['file'])}:{site['line']}" if site and site["line"] else "no line"


def shares(report: Json) -> dict[str, float]:
    rows = [row for row in report["host_lines"] if row["device_ns"]]
    result: dict[str, float] = {}
    for row in rows:
        line = line_of(row["site"])
        result[line] = result.get(line, 0) + row["device_ns"] / sum(it["device_ns"] for it in rows)
    return result


def judge(bench: Bench, name: str, file: str, command: list[str], rounds: int, checks: Checks) -> None:
    # This run also fills the driver's cache of kernels, which makes the others short, and the stacks' share large.
    every = shares(bench.ask("report", bench.record(f"{name}-every", ["--call-sites"], command)))
    reports = [bench.ask("report", bench.record(f"{name}-{turn}", [], command)) for turn in range(rounds)]
    kernel, findings = reports[0]["kernels"][0], [report["advice"][0] for report in reports if report["advice"]]
    places = {kernel["display_name"]: kernel["site"]} | {it["rule"]: it["place"]["site"] for it in findings}
    named = ", ".join(f"{what} at {line_of(site)}" for what, site in places.items())
    is_own = all(line_of(site).startswith(f"{file}:") for site in places.values())
    checks.check(is_own, f"{name}: {named}{'' if findings else '; no finding'}")
    cost = median(report["overhead"]["stacks_ns"] / report["wall"]["total_ns"] for report in reports)
    wall = median(report["wall"]["total_ns"] for report in reports) / 1e9
    checks.check(cost < 0.01, f"{name}: stacks take {cost:.2%} of {wall:.1f} s")
    errors = [max(abs(it.get(line, 0) - every.get(line, 0)) for line in it | every) for it in map(shares, reports)]
    print(f"       {name}: a line's share of the device's time is off by {max(errors):.1%} at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Bench.add_options(parser)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="only these programs")
    options = parser.parse_args()
    bench, checks = Bench.of(options), Checks()
    os.environ["DEV"] = "CL"
    for name, (file, command) in programs(bench, bench.device()["type"] == "gpu").items():
        if name in (options.only or [name]):
            judge(bench, name, file, command, options.rounds, checks)
    checks.exit()


if __name__ == "__main__":
    main()
