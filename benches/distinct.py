#!/usr/bin/env python3
"""Whether reading takes time and memory in proportion, where a program has very many objects of one kind.

The programs run on a mock driver, since real ones take minutes to make so many.
"""

import argparse
import os
import statistics
import subprocess
from pathlib import Path

from readers import Server, drop_caches, timed
from workloads import PROGRAMS, Bench, Checks

KINDS = [
    "queues",
    "kernels",
    "builds",
    "contexts",
    "events",
    "buffers",
    "sub_buffers",
    "svm",
    "samplers",
    "ranges",
    "threads",
]
# Ten times the objects may take this many times as long, since they outgrow the processor's caches.
MOST_GROWTH = 25
# A shorter time is mostly that of starting a process.
LEAST_SECONDS = 0.05


def measure(bench: Bench, trace: Path) -> dict[str, float]:
    """The seconds that each reader takes. It also prints them, with the memory."""
    seconds, megabytes = {}, 0.0
    for name, command in {"report": ["report"], "memory": ["memory"], "diff": ["diff", str(trace)]}.items():
        drop_caches(trace)
        seconds[name], peak = timed([bench.clscope, *command, str(trace)])
        megabytes = max(megabytes, peak)
    with Server(bench.clscope, trace) as server:
        seconds["view"] = server.first_picture_s
        slowest_ms = max(statistics.median(times) for times in server.time_questions(9).values())
    times = ", ".join(f"{name} {taken:.2f} s" for name, taken in seconds.items())
    print(
        f"{trace.stem}: {times}, slowest question {slowest_ms:.0f} ms; {megabytes:.0f} MB, view {server.peak_mb:.0f} MB"
    )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    Bench.add_options(parser)
    parser.add_argument("--count", type=int, default=20_000, help="and then ten times as many")
    parser.add_argument("--only", choices=KINDS, action="append")
    options = parser.parse_args()
    bench, checks = Bench.of(options), Checks()
    program, driver = bench.work / "distinct", bench.work / "instant.so"
    subprocess.run(["cc", "-O1", "-o", program, Path(__file__).with_suffix(".c"), "-lOpenCL"], check=True)
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-o", driver, PROGRAMS.parent / "mocks/instant.c"], check=True
    )
    os.environ["OCL_ICD_VENDORS"] = str(driver)
    for kind in options.only or KINDS:
        few, many = (
            measure(bench, bench.record(f"{kind}-{count}", [], [str(program), kind, str(count)]))
            for count in (options.count, 10 * options.count)
        )
        growth, reader = max((many[name] / max(few[name], LEAST_SECONDS), name) for name in few)
        checks.check(
            growth <= MOST_GROWTH, f"ten times the {kind} take at most {growth:.1f} times as long, in {reader}"
        )
    checks.exit()


if __name__ == "__main__":
    main()
