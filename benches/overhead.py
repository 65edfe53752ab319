#!/usr/bin/env python3
"""Measures what recording costs on the first OpenCL device. Exits with 1 if a target is missed.

Each round runs a case in every way that is compared: alone, under clscope, at its floor, and under Intel's OpenCL
Intercept Layer if its `cliloader` is given. A figure is the median, over the rounds, of a difference or a ratio.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from workloads import PROGRAMS, Checks

ROOT = Path(__file__).resolve().parent.parent
CALLS = 3_000_000
CALLS_OF_EACH = 1_000_000
LAUNCHES = 50_000

Command = list[str]
Round = dict[str, float]


@dataclass
class Bench:
    clscope: str
    peer: str | None
    python: str
    work: Path
    rounds: int
    checks: Checks
    is_cpu: bool = False

    def record(self, *options: str) -> Command:
        return [self.clscope, "record", "--quiet", *options, "-o", str(self.work / "output"), "--"]

    def tools(self, *, totals: bool = False, timeline: bool = False) -> dict[str, Command]:
        modes = {"peer, totals": ["-d"] * totals, "peer, timeline": ["-ccl", "-cdt"] * timeline}
        dump = ["--dump-dir", str(self.work / "output")]
        peers = {name: [self.peer, "-q", *mode, *dump] for name, mode in modes.items() if self.peer and mode}
        return {"alone": [], "clscope": self.record("--strict"), **peers}

    def run(self, wrapper: Command, case: str, count: int) -> "subprocess.CompletedProcess[str]":
        shutil.rmtree(self.work / "output", ignore_errors=True)
        command = [*wrapper, str(self.work / "workload"), case, str(count)]
        return subprocess.run(command, check=True, capture_output=True, text=True)

    def figure(self, wrapper: Command, case: str, count: int) -> float:
        return float(self.run(wrapper, case, count).stdout.split()[0])

    def bytes_written(self, wrapper: Command, case: str, count: int) -> float:
        """For each call or launch, over what the set-up writes."""

        def size(times: int) -> int:
            self.run(wrapper, case, times)
            return sum(file.stat().st_size for file in (self.work / "output").rglob("*") if file.is_file())

        return (size(2 * count) - size(count)) / count

    def instructions(self, wrapper: Command, case: str, count: int) -> float:
        """For each launch, in all of the program's threads, clscope's own included."""
        valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]

        def total(times: int) -> int:
            log = self.run([*wrapper, *valgrind], case, times).stderr
            return max(int(found.replace(",", "")) for found in re.findall(r"I +refs: +([\d,]+)", log))

        # Valgrind plays another processor, for which the first run compiles the kernel anew.
        total(1)
        return (total(1000 + count) - total(1000)) / count

    def seconds(self, command: Command) -> float:
        shutil.rmtree(self.work / "output", ignore_errors=True)
        began = time.perf_counter()
        # hashcat ends with 1 when it has tried everything.
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
        if ran.returncode not in ({0, 1} if "hashcat" in command else {0}):
            sys.exit(f"{command} ended with {ran.returncode}:\n{ran.stderr}")
        return time.perf_counter() - began

    def hold(self, target: str, rounds: list[Round], figure: Callable[[Round], float], limit: float) -> None:
        values = sorted(map(figure, rounds))
        median = statistics.median(values)
        self.checks.check(
            median <= limit, f"{target}: {median:.3f} ({values[0]:.3f} to {values[-1]:.3f}), limit {limit}"
        )


def compare(title: str, ways: dict[str, Callable[[], float]], count: int) -> list[Round]:
    """Every other round runs backwards, so that no way always comes first."""
    rounds = [{name: ways[name]() for name in list(ways)[:: (-1) ** index]} for index in range(count)]
    print(f"\n{title}")
    for name in ways:
        values = sorted(one[name] for one in rounds)
        print(f"  {name:24}{statistics.median(values):12.2f}   ({values[0]:.2f} to {values[-1]:.2f})", flush=True)
    return rounds


def each(
    tools: dict[str, Command], measure: Callable[[Command, str, int], float], case: str, count: int
) -> dict[str, Callable[[], float]]:
    return {name: partial(measure, wrapper, case, count) for name, wrapper in tools.items()}


def added(one: Round, name: str = "clscope") -> float:
    return one[name] - one["alone"]


def measure_calls(bench: Bench) -> None:
    tools = bench.tools(timeline=True)
    ways = each(tools, bench.figure, "calls", CALLS) | each({"floor": []}, bench.figure, "call_floor", CALLS)
    rounds = compare("A cheap call, CPU ns", ways, bench.rounds)
    bench.hold("added, over the floor", rounds, lambda one: added(one) / one["floor"], 1.5)
    if bench.peer:
        bench.hold("added, over the peer's", rounds, lambda one: added(one) / added(one, "peer, timeline"), 0.1)
    rounds = compare("A cheap call, bytes", each(tools, bench.bytes_written, "calls", 250_000), 1)
    bench.hold("bytes", rounds, added, 20)

    threads = min(os.cpu_count() or 1, 16)
    ways = each({"one, alone": [], "one": bench.record()}, bench.figure, "calls", CALLS_OF_EACH)
    ways |= each({"all, alone": [], "all": bench.record()}, bench.figure, "parallel_calls", CALLS_OF_EACH)
    ways |= each({"one, floor": []}, bench.figure, "call_floor", CALLS_OF_EACH)
    ways |= each({"all, floor": []}, bench.figure, "parallel_floor", CALLS_OF_EACH)
    rounds = compare(f"A cheap call, by one thread and by {threads}, ns", ways, bench.rounds)
    bench.hold(f"{threads} threads over one", rounds, lambda one: one["all"] / one["one"], 1.3)

    ways = {f"{count} pending": partial(bench.figure, bench.record(), "idle_finish", count) for count in (0, 10_000)}
    rounds = compare("clFinish on an idle queue, CPU ns", ways, bench.rounds)
    bench.hold("pending over none", rounds, lambda one: one["10000 pending"] / one["0 pending"], 1.1)

    ways = {"alone": partial(bench.seconds, ["true"]), "clscope": partial(bench.seconds, [*bench.record(), "true"])}
    rounds = compare("`true`, s", ways, 5 * bench.rounds)
    bench.hold("added, ms", rounds, lambda one: added(one) * 1000, 20)


def measure_launches(bench: Bench) -> None:
    def launches(title: str, measure: Callable[[Command, str, int], float], count: int, rounds: int) -> list[Round]:
        tools = bench.tools(totals=True) | {"--time-every 32": bench.record("--time-every=32")}
        ways = each(tools, measure, "launches", count) | each({"floor": []}, measure, "launch_floor", count)
        ways |= each({"floor, one in 32": []}, measure, "sparse_floor", count)
        return compare(title, ways, rounds)

    rounds = launches("A launch, wall ns", bench.figure, LAUNCHES, bench.rounds)
    if bench.is_cpu:
        # A CPU runtime's launch times are too noisy to rank tools by.
        rounds = launches("A launch, instructions", bench.instructions, LAUNCHES // 2, 1)
    bench.hold("over the floor", rounds, lambda one: one["clscope"] / one["floor"], 1.1)
    bench.hold("--time-every 32, over alone", rounds, lambda one: one["--time-every 32"] / one["alone"], 1.15)
    compare("A launch, bytes", each(bench.tools(timeline=True), bench.bytes_written, "launches", LAUNCHES), 1)

    rounds = compare("Growth over a million launches, kB", each(bench.tools(), bench.figure, "growth", 1_000_000), 1)
    bench.hold("added", rounds, added, 1000)
    rounds = compare("A pending command, bytes", each(bench.tools(totals=True), bench.figure, "pending", 20_000), 1)
    bench.hold("added", rounds, added, 64)


def measure_programs(bench: Bench) -> None:
    """Each is given more work until it takes ten seconds. The times include clscope's start and its summary."""
    gemm = str(bench.work / "gemm")
    subprocess.run(["cc", "-O1", "-o", gemm, PROGRAMS / "gemm.c", "-lclblast", "-lOpenCL"], check=True)
    os.environ["OPENCV_OPENCL_DEVICE"] = ":CPU:" if bench.is_cpu else ":GPU:"
    crack = ["hashcat", "--force", "--quiet", "--potfile-disable", "--restore-disable", "--logfile-disable"]
    crack += ["--backend-ignore-cuda", "--backend-ignore-hip"]
    programs: dict[str, Callable[[float], Command]] = {
        "CLBlast": lambda work: [gemm, str(8 * round(64 * work ** (1 / 3)))],
        "OpenCV": lambda work: [bench.python, str(PROGRAMS / "filters.py"), str(round(20 * work))],
        "hashcat": lambda work: [*crack, "-m0", "-a3", f"--limit={round(1000 * work)}", "0" * 32, "?a" * 8],
    }
    for name, command_for in programs.items():
        work = 1.0
        bench.seconds(command_for(work))
        while (seconds := bench.seconds(command_for(work))) < 10:
            work *= max(12 / seconds, 1.3)
        ways: dict[str, Callable[[], float]] = {
            tool: partial(bench.seconds, wrapper + command_for(work)) for tool, wrapper in bench.tools().items()
        }
        rounds = compare(f"{name}, s", ways, bench.rounds)
        bench.hold("over alone", rounds, lambda one: one["clscope"] / one["alone"], 1.02)


def measure_sampling(bench: Bench) -> None:
    if not bench.is_cpu:
        print("\nSampling the live program is for CPU runtimes, and is skipped.")
        return
    no_perf = str(bench.work / "no_perf")
    subprocess.run(["cc", "-o", no_perf, ROOT / "tests/mocks/no_perf.c"], check=True)
    tools = {"alone": [], "perf events": bench.record("--lines"), "timers": [no_perf, *bench.record("--lines")]}
    rounds = compare("A busy kernel under --lines, µs", each(tools, bench.figure, "kernels", 30), 3 * bench.rounds)
    bench.hold("perf events, over alone", rounds, lambda one: one["perf events"] / one["alone"], 1.05)
    bench.hold("timers, over alone", rounds, lambda one: one["timers"] / one["alone"], 1.05)


PARTS = {
    "calls": measure_calls,
    "launches": measure_launches,
    "programs": measure_programs,
    "sampling": measure_sampling,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clscope", type=Path, default=ROOT / "target/release/clscope", help="a release build")
    parser.add_argument("--peer", help="the path of cliloader")
    parser.add_argument("--python", default=sys.executable, help="one that has OpenCV")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument(
        "--only", choices=[*PARTS, "recording"], action="append", help="recording is calls and launches"
    )
    options = parser.parse_args()
    if not options.clscope.exists():
        parser.error(f"{options.clscope} does not exist; run `cargo build --release`")
    wanted = options.only or list(PARTS)

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(str(options.clscope), options.peer, options.python, Path(folder), options.rounds, Checks())
        source = ROOT / "benches/workload.c"
        subprocess.run(["cc", "-O2", "-pthread", "-o", bench.work / "workload", source, "-lOpenCL"], check=True)
        device = bench.run([], "calls", 1).stdout.split(maxsplit=1)[1].strip()
        bench.is_cpu = re.search("pthread|cpu|EPYC|Xeon|Ryzen|Core", device) is not None
        print(f"Device: {device}")
        for name, measure in PARTS.items():
            if name in wanted or ("recording" in wanted and name in {"calls", "launches"}):
                measure(bench)
    bench.checks.exit()


if __name__ == "__main__":
    main()
