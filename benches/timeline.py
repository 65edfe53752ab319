#!/usr/bin/env python3
"""Holds a program's timeline against the driver's own times, for docs/performance.md.

    benches/timeline.py [-- COMMAND...]

Without a command it records OpenMM, which --python must have.
"""

import argparse
import json
import statistics
import subprocess
from collections import defaultdict
from itertools import pairwise

from workloads import Bench, Checks, Json

# A placed gap may differ from the driver's by the drift of its clock, and by the width of the calls that bound it.
GAP_TOLERANCE_NS = 20_000


def overlaps(queues: list[list[Json]]) -> int:
    return sum(one["end_ns"] > other["start_ns"] for queue in queues for one, other in pairwise(queue))


def gap_errors(queues: list[list[Json]]) -> list[int]:
    """How far each gap between neighbouring kernels is from the driver's."""

    def gap(one: Json, other: Json) -> int:
        return int(other["start_ns"] - one["end_ns"])

    kernels = ([command for command in queue if command["kind"] == "kernel"] for queue in queues)
    pairs = (pair for queue in kernels for pair in pairwise(queue))
    return [abs(gap(one, other) - gap(one["raw"], other["raw"])) for one, other in pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    Bench.add_options(parser)
    parser.add_argument("command", nargs="*")
    options = parser.parse_args()
    bench, checks = Bench.of(options), Checks()
    steps, box_nm = (3000, 5) if bench.device()["type"] == "gpu" else (100, 2)
    trace = bench.record("timeline", [], options.command or bench.script("dynamics", steps, box_nm))

    listing = subprocess.check_output([bench.clscope, "calls", trace, "--json", "--name", "clEnqueue*"])
    calls = [call for call in map(json.loads, listing.splitlines()) if call.get("command")]
    timed = [call for call in calls if call["command"]["status"] == "timed"]
    by_queue: dict[tuple[int, int], list[Json]] = defaultdict(list)
    for call in timed:
        by_queue[call["process"], call["command"]["queue"]].append(call["command"])
    queues = list(by_queue.values())
    print(f"{len(timed):,} of {len(calls):,} commands are timed, on {len(queues)} queues")

    ours, drivers = overlaps(queues), overlaps([[command["raw"] for command in queue] for queue in queues])
    checks.check(ours <= drivers, f"{ours:,} neighbours overlap, and {drivers:,} by the driver's times")
    errors = gap_errors(queues)
    checks.check(
        statistics.quantiles(errors, n=1000)[-1] <= GAP_TOLERANCE_NS,
        f"gaps between kernels differ from the driver's by {statistics.median(errors):,.0f} ns, "
        f"and at most {max(errors):,} ns",
    )
    work = [call["command"] for call in calls if call["command"]["kind"] not in ("other", "migrate")]
    checks.check(all(command["status"] == "timed" for command in work), "every kernel and transfer is timed")
    problems = bench.ask("report", trace)["problems"]
    faults = [each["code"] for each in problems if each["severity"] != "note" or each["code"] == "clock-adjusted"]
    checks.check(not faults, f"no command was moved, and there is no warning: {faults}")
    checks.exit()


if __name__ == "__main__":
    main()
