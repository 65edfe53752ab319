#!/usr/bin/env python3
"""Measures how quickly long traces are read, against an earlier clscope. Exits with 1 if a target is missed.

    benches/reading.py --baseline PATH/TO/clscope

The baseline records the traces, so that both can read them. A first reading is one with every cache deleted, and the
logs in the system's cache. A ratio is the median over rounds in which the two take turns.
"""

import argparse
import dataclasses
import os
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path

from readers import Server, drop_caches, timed
from workloads import Bench, Checks

LAUNCHES = 5_000_000
CALLS = 100_000_000
# About five million commands.
OPENMM_STEPS = 190_000
QUESTIONS = 200
CORES = len(os.sched_getaffinity(0))


@dataclasses.dataclass
class Readers:
    clscope: str
    baseline: str
    rounds: int
    checks: Checks

    def first(self, what: str, trace: Path, seconds: Callable[[str], float]) -> tuple[float, float]:
        """The median seconds of a first reading, and how many times as fast as the baseline's that is."""

        def without_caches(clscope: str) -> float:
            drop_caches(trace)
            return seconds(clscope)

        pairs = [(without_caches(self.baseline), without_caches(self.clscope)) for _ in range(self.rounds)]
        old, new = map(statistics.median, zip(*pairs, strict=True))
        ratios = sorted(old / new for old, new in pairs)
        ratio = statistics.median(ratios)
        print(
            f"       a first {what}: {old:.2f} s, then {new:.2f} s; {ratio:.2f} times ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        )
        return new, ratio

    def later(self, what: str, first_s: float, later_s: float) -> None:
        self.checks.check(later_s <= first_s / 10, f"a later {what} takes {later_s:.3f} s, of {first_s:.2f} s")

    def report(self, trace: Path, is_calls: bool) -> None:
        taken, ratio = self.first("report", trace, lambda clscope: timed([clscope, "report", str(trace)])[0])
        if is_calls:
            self.checks.check(CALLS / taken >= 25e6, f"{CALLS / taken / 1e6:.0f} million calls a second, of 25")
        else:
            target = 8 if CORES >= 16 else 2.5
            self.checks.check(ratio >= target, f"{ratio:.2f} times as fast on {CORES} cores, of {target}")
        for command in (["report", str(trace)], ["diff", str(trace), str(trace)]):
            drop_caches(trace)
            (first_s, megabytes), (later_s, _) = (timed([self.clscope, *command]) for _ in range(2))
            self.later(command[0], first_s, later_s)
            self.checks.check(megabytes < 500, f"{command[0]} takes {megabytes:.0f} MB, of 500")

    def view(self, trace: Path, is_calls: bool) -> None:
        megabytes = {}

        def first_picture(clscope: str) -> float:
            with Server(clscope, trace) as server:
                megabytes[clscope] = server.peak_mb
                return server.first_picture_s

        taken, _ = self.first("picture", trace, first_picture)
        if not is_calls:
            self.checks.check(taken <= 2, f"the first picture takes {taken:.2f} s, of 2")
        with Server(self.clscope, trace) as server:
            self.later("picture", taken, server.first_picture_s)
            for question, times in server.time_questions(QUESTIONS).items():
                p95 = statistics.quantiles(times, n=20)[-1]
                self.checks.check(
                    p95 <= 50, f"{question}: median {statistics.median(times):.1f} ms, p95 {p95:.1f}, of 50"
                )
        peak, size = (
            max(megabytes[self.clscope], server.peak_mb),
            sum(each.stat().st_size for each in trace.glob("*/*.index")),
        )
        self.checks.check(peak < 500, f"view takes {peak:.0f} MB, of 500, and an index of {size / 1e6:,.0f} MB")
        drop_caches(trace)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    Bench.add_options(parser)
    parser.add_argument("--baseline", required=True, help="a release build of 0.1.0")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["launches", "calls", "openmm"], action="append", help="openmm needs a GPU")
    options = parser.parse_args()
    recorder = dataclasses.replace(Bench.of(options), clscope=options.baseline)
    readers = Readers(options.clscope, options.baseline, options.rounds, Checks())
    workload = str(recorder.work / "workload")
    subprocess.run(["cc", "-O1", "-o", workload, Path(__file__).with_name("workload.c"), "-lOpenCL"], check=True)
    programs = {
        "launches": [workload, "launches", str(LAUNCHES)],
        "calls": [workload, "calls", str(CALLS)],
        "openmm": recorder.script("dynamics", OPENMM_STEPS, 2),
    }
    for name in options.only or ["launches", "calls"]:
        trace = recorder.record(name, [], programs[name])
        totals = dataclasses.replace(recorder, clscope=options.clscope).ask("report", trace)["totals"]
        print(f"\n{name}: {totals['calls']:,} calls and {totals['commands']:,} commands, on {CORES} cores")
        readers.report(trace, name == "calls")
        readers.view(trace, name == "calls")
    readers.checks.exit()


if __name__ == "__main__":
    main()
