"""Real programs, and how to record their kernels' lines. The benchmarks of line costs share these."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROGRAMS = Path(__file__).resolve().parent.parent / "tests" / "programs"
# Programs that cache binaries have no source the second time.
VARIABLES = {"PYOPENCL_NO_CACHE": "1", "OPENCV_OPENCL_CACHE_ENABLE": "0"}
# Whatever trace a benchmark records, or reports on, is checked.
CHECK_INVARIANTS = "CLSCOPE_CHECK_INVARIANTS"
os.environ[CHECK_INVARIANTS] = "1"

Json = dict[str, Any]


@dataclass
class Bench:
    """A clscope, and a folder for its traces. A trace that is there already is used again."""

    clscope: str
    python: str
    work: Path
    kernels: int

    @staticmethod
    def add_options(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--clscope", default="target/release/clscope")
        parser.add_argument("--python", default=sys.executable, help="one that has OpenCV and pyopencl")
        parser.add_argument("--kernels", type=int, default=32, help="replay only so many of each program's")
        parser.add_argument("--work", type=Path, help="keep the traces here, and use those that are there")

    @staticmethod
    def of(options: argparse.Namespace) -> "Bench":
        work = options.work or Path(tempfile.mkdtemp(prefix="clscope-bench-"))
        work.mkdir(parents=True, exist_ok=True)
        return Bench(options.clscope, options.python, work, options.kernels)

    def ask(self, *arguments: str | Path) -> Json:
        answer: Json = json.loads(subprocess.check_output([self.clscope, *arguments, "--json"]))
        return answer

    def record(self, name: str, options: list[str], command: list[str]) -> Path:
        trace = self.work / f"{name}.clscope"
        if not trace.exists():
            record = [
                self.clscope,
                "record",
                "-o",
                str(trace),
                f"--replay-kernels={self.kernels}",
                *options,
                "--",
                *command,
            ]
            ran = subprocess.run(record, env=os.environ | VARIABLES, capture_output=True, text=True, check=False)
            if ran.returncode != 0:
                sys.exit(f"{name} ended with {ran.returncode}:\n{ran.stderr}")
        return trace

    def lines(self, name: str, options: list[str], command: list[str], *flags: str) -> list[Json]:
        kernels: list[Json] = self.ask("lines", self.record(name, options, command), *flags)["kernels"]
        return [kernel for kernel in kernels if causes(kernel) != "not-replayed"]

    def compiled(self, name: str, *libraries: str) -> str:
        binary = self.work / name
        subprocess.run(["cc", "-O1", "-o", binary, PROGRAMS / f"{name}.c", *libraries, "-lOpenCL"], check=True)
        return str(binary)

    def device(self) -> Json:
        """The first device, which the programs use."""
        trace = self.record("device", [], [self.compiled("launches"), "1"])
        device: Json = self.ask("report", trace)["devices"][0]
        os.environ["OPENCV_OPENCL_DEVICE"] = f":{device['type'].upper()}:"
        print(f"{device['name']}, {device['platform']}, driver {device['driver']}")
        return device

    def known(self, kernel: str, items: int, first: int, second: int, launches: int = 8) -> list[str]:
        numbers = map(str, (items, first, second, launches))
        return [self.compiled("lines"), str(PROGRAMS / "known-split.cl"), kernel, *numbers]

    def script(self, name: str, *arguments: float) -> list[str]:
        return [self.python, str(PROGRAMS / f"{name}.py"), *map(str, arguments)]

    def spread(self, device: Json) -> dict[str, list[str]]:
        """The programs to record: dozens of kernels, on enough data to keep the device busy."""
        height, length = (4096, 25) if device["type"] == "gpu" else (1024, 21)
        return {"vision": self.script("vision", height), "algorithms": self.script("algorithms", length)}


class Checks:
    def __init__(self) -> None:
        self.have_held = True

    def check(self, holds: bool, finding: str) -> None:
        print("ok    " if holds else "FAILED", finding, flush=True)
        self.have_held &= holds

    def exit(self) -> None:
        sys.exit(0 if self.have_held else 1)


def causes(kernel: Json) -> str:
    return ", ".join(problem["code"] for problem in kernel["problems"])


def overlap(one: dict[Any, float], other: dict[Any, float]) -> float:
    """How far two distributions agree: the sum of the smaller share of each key."""
    totals = sum(one.values()), sum(other.values())
    return sum(min(share / totals[0], other.get(key, 0) / totals[1]) for key, share in one.items())
