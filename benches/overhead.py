#!/usr/bin/env python3
"""Measures what recording costs on the first OpenCL device.

Each round runs a case alone, under clscope, and under Intel's OpenCL Intercept Layer if its `cliloader` is given.
A figure is the median, over the rounds, of the difference from the run alone. Exits with 1 if a target is missed.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CALLS = 1_000_000
LAUNCHES = 50_000

Command = list[str]
Measure = Callable[[Command], float]


@dataclass
class Bench:
    workload: Path
    output: Path
    rounds: int
    missed: bool = False

    def run(self, wrapper: Command, case: str, count: int) -> "subprocess.CompletedProcess[str]":
        shutil.rmtree(self.output, ignore_errors=True)
        return subprocess.run([*wrapper, self.workload, case, str(count)], check=True, capture_output=True, text=True)

    def figure(self, case: str, count: int) -> Measure:
        return lambda wrapper: float(self.run(wrapper, case, count).stdout.split()[0])

    def bytes_written(self, wrapper: Command, case: str, count: int) -> float:
        """For each call or launch, over what the set-up writes."""

        def size(times: int) -> int:
            self.run(wrapper, case, times)
            return sum(file.stat().st_size for file in self.output.rglob("*") if file.is_file())

        return (size(2 * count) - size(count)) / count

    def instructions_per_launch(self, wrapper: Command) -> float:
        """In all of the program's threads, clscope's own included."""
        valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]

        def total(count: int) -> int:
            log = self.run([*wrapper, *valgrind], "launches", count).stderr
            return max(int(found.replace(",", "")) for found in re.findall(r"I +refs: +([\d,]+)", log))

        return (total(1000 + LAUNCHES) - total(1000)) / LAUNCHES

    def compare(self, title: str, measure: Measure, tools: dict[str, Command], rounds: int) -> dict[str, float]:
        """Prints and returns what each tool adds, and the figure alone."""
        wrappers = {"alone": [], **tools}
        results = [{name: measure(wrapper) for name, wrapper in wrappers.items()} for _ in range(rounds)]
        print(f"\n{title}\n  {'alone':24}{statistics.median(result['alone'] for result in results):10.1f}")
        added = {"alone": statistics.median(result["alone"] for result in results)}
        for name in tools:
            differences = [result[name] - result["alone"] for result in results]
            added[name] = statistics.median(differences)
            print(f"  {name:24}{added[name]:+10.1f}   ({min(differences):+.1f} to {max(differences):+.1f})", flush=True)
        return added

    def hold(self, target: str, value: float, limit: float | None) -> None:
        verdict = "not checked, without --peer" if limit is None else "met" if value <= limit else "MISSED"
        self.missed |= verdict == "MISSED"
        print(f"  target, {target}: {verdict}")


def measure_sampling(bench: Bench, clscope: Path) -> None:
    no_perf = bench.workload.with_name("no_perf")
    subprocess.run(["cc", "-o", no_perf, ROOT / "tests/mocks/no_perf.c"], check=True)
    record = [str(clscope), "record", "--quiet", "--lines", "-o", str(bench.output), "--"]
    tools = {"--lines": record, "--lines, by timers": [str(no_perf), *record]}
    added = bench.compare("A busy kernel, µs", bench.figure("kernels", 30), tools, 3 * bench.rounds)
    bench.hold("5%", max(added[name] for name in tools), added["alone"] * 0.05)


def measure_recording(bench: Bench, clscope: Path, peer: Path | None, is_cpu: bool) -> None:
    ours = {"clscope": [str(clscope), "record", "--quiet", "--strict", "-o", str(bench.output), "--"]}
    dump = ["--dump-dir", str(bench.output)]
    timeline = {"peer, timeline": [str(peer), "-q", "-ccl", "-cdt", *dump]} if peer else {}
    totals = {"peer, totals only": [str(peer), "-q", "-d", *dump]} if peer else {}

    added = bench.compare("A cheap call, CPU ns", bench.figure("calls", CALLS), ours | timeline, bench.rounds)
    bench.hold("a tenth of the peer's", added["clscope"], added["peer, timeline"] / 10 if peer else None)
    added = bench.compare(
        "A cheap call, bytes", lambda tool: bench.bytes_written(tool, "calls", CALLS // 4), ours | timeline, 1
    )
    bench.hold("32 bytes", added["clscope"], 32)

    added = bench.compare(
        "A launch, wall ns", bench.figure("launches", LAUNCHES), ours | totals | timeline, bench.rounds
    )
    if is_cpu and shutil.which("valgrind"):
        # A CPU runtime's launch times are too noisy to rank tools by.
        added = bench.compare("A launch, instructions", bench.instructions_per_launch, ours | totals, 3)
    elif is_cpu:
        print("  instructions were not counted, since valgrind is missing")
    bench.hold("the peer's totals only", added["clscope"], added.get("peer, totals only"))
    bench.compare("A launch, bytes", lambda tool: bench.bytes_written(tool, "launches", LAUNCHES), ours | timeline, 1)

    added = bench.compare("Growth over a million launches, kB", bench.figure("growth", 1_000_000), ours, 1)
    bench.hold("flat, to within 1 MB", added["clscope"], 1000)
    added = bench.compare("A pending command, heap bytes", bench.figure("pending", 20_000), ours | totals, 3)
    bench.hold("64 bytes", added["clscope"], 64)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clscope", type=Path, default=ROOT / "target/release/clscope", help="a release build")
    parser.add_argument("--peer", type=Path, help="the path of cliloader")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", choices=["recording", "sampling"])
    arguments = parser.parse_args()
    if not arguments.clscope.exists():
        parser.error(f"{arguments.clscope} does not exist; run `cargo build --release`")

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder, "workload"), Path(folder, "output"), arguments.rounds)
        subprocess.run(["cc", "-O2", "-o", bench.workload, ROOT / "benches/workload.c", "-lOpenCL"], check=True)
        device = bench.run([], "calls", 1).stdout.split(maxsplit=1)[1].strip()
        is_cpu = re.search("pthread|cpu|EPYC|Xeon|Ryzen|Core", device) is not None
        print(f"Device: {device}")
        if arguments.only != "sampling":
            measure_recording(bench, arguments.clscope, arguments.peer, is_cpu)
        if arguments.only != "recording" and is_cpu:
            measure_sampling(bench, arguments.clscope)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
