#!/usr/bin/env python3
"""Tunes real programs' kernels, and gives each one's speed-up and their geometric mean.

The kernels are each program's few with most time, so that none is chosen by its result.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from workloads import Bench, Json


@dataclass
class Program:
    name: str
    command: list[str]
    kernels: int
    folder: Path | None = None


def numbers(file: Path, rows: int, columns: int, low: float, high: float, *, numbered: bool = False) -> str:
    if not file.exists():
        chance = random.Random(0)
        values = (" ".join(f"{chance.uniform(low, high):.4f}" for _ in range(columns)) for _ in range(rows))
        file.write_text("".join(f"{row} {line}\n" if numbered else f"{line}\n" for row, line in enumerate(values)))
    return str(file.resolve())


def rodinia(root: Path, work: Path, *, is_gpu: bool) -> list[Program]:
    """Those of its programs whose input is a size, or plain numbers."""
    side, scale = (1024, 8) if is_gpu else (512, 1)
    heat = numbers(work / "heat", side * side, 1, 323, 343)
    power = numbers(work / "power", side * side, 1, 0, 0.002)
    points = numbers(work / "points", 16384 * scale, 34, 0, 1, numbered=True)
    output = (work / "output").resolve()
    commands = {
        "gaussian": (f"gaussian.out -s {side}", 1),
        "backprop": (f"backprop.out -n {65536 * scale}", 2),
        "lavaMD": (f"lavaMD.out -boxes1d {12 if is_gpu else 3}", 1),
        "lud/ocl": (f"lud.out -s {256 * scale // 4 if is_gpu else 256}", 1),
        "pathfinder": (f"pathfinder.out -c {20000 * scale} -r 100 -h 20", 1),
        "hotspot": (f"hotspot.out {side} 4 20 {heat} {power} {output}", 1),
        "hotspot3D": (f"hotspot3D.out -n {side // 2} -l 4 -i 20 -f {power} {heat} {output}", 1),
        "kmeans": (f"kmeans.out -i {points}", 2),
        "particlefilter": (f"OCL_particlefilter_single.out -x 128 -y 128 -z 4 -np {4096 * scale}", 1),
        "streamcluster": (f"streamcluster.out 10 20 64 {4096 * scale} {4096 * scale} 1000 none {output} 1", 1),
    }
    return [
        Program(folder.split("/")[0], f"./{command} -p 0 -d 0".split(), kernels, root / "opencl" / folder)
        for folder, (command, kernels) in commands.items()
    ]


def libraries(bench: Bench, *, is_gpu: bool) -> list[Program]:
    return [
        Program("OpenCV", bench.script("vision", 2048 if is_gpu else 512), 6),
        Program("pyFAI", bench.script("scattering", 6, 1024 if is_gpu else 512), 2),
        Program("OpenMM", bench.script("dynamics", 20, 4 if is_gpu else 2), 3),
    ]


def captured(bench: Bench, program: Program) -> list[tuple[str, Path, str]]:
    """The program's name, its trace, and each kernel to tune."""
    folder = ["--cwd", str(program.folder)] if program.folder else []
    trace = bench.record(program.name, ["--capture", "*", *folder], program.command)
    held = {capture["kernel"] for capture in bench.ask("replay", trace, "--list")["captures"]}
    names = dict.fromkeys(row["name"] for row in bench.ask("report", trace)["kernels"] if row["name"] in held)
    return [(program.name, trace, name) for name in list(names)[: program.kernels]]


def tuned(bench: Bench, options: argparse.Namespace, program: str, trace: Path, kernel: str) -> Json:
    stored = bench.work / f"{program}-{kernel}-{options.tolerance}.json"
    if not stored.exists():
        flags = ["--kernel", kernel, "--tolerance", options.tolerance, "--budget", options.budget, "--json"]
        command = [bench.clscope, "tune", str(trace), *flags, "--patch", str(stored.with_suffix(".patch"))]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
        stored.write_text(ran.stdout or json.dumps({"speedup": 1, "changes": [], "failure": ran.stderr}))
    found: Json = json.loads(stored.read_text())
    kinds = ", ".join(dict.fromkeys(change["kind"] for change in found["changes"]))
    row = [
        program,
        f"`{kernel}`",
        f"{found['speedup']:.2f}",
        f"{found.get('error', 0):.0e}",
        found.get("failure", kinds),
    ]
    print("|", " | ".join(row), "|", flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    Bench.add_options(parser)
    parser.add_argument("--rodinia", type=Path, help="a checkout of Rodinia, with its OpenCL programs built")
    parser.add_argument("--tolerance", default="1e-4")
    parser.add_argument("--budget", default="60")
    parser.add_argument("--jobs", type=int, default=1, help="tune so many at once, which disturbs their times")
    parser.add_argument("programs", nargs="*", help="by name; all by default")
    options = parser.parse_args()
    bench = Bench.of(options)
    is_gpu = bench.device()["type"] == "gpu"
    os.environ["PYOPENCL_CTX"] = "0"
    programs = rodinia(options.rodinia.resolve(), bench.work, is_gpu=is_gpu) if options.rodinia else []
    programs += libraries(bench, is_gpu=is_gpu)
    programs = [program for program in programs if program.name in (options.programs or [program.name])]
    if not programs:
        sys.exit("No program has that name.")
    with ThreadPoolExecutor(options.jobs) as pool:
        kernels = [kernel for found in pool.map(lambda it: captured(bench, it), programs) for kernel in found]
        speedups = [found["speedup"] for found in pool.map(lambda it: tuned(bench, options, *it), kernels)]
    print(f"{len(speedups)} kernels, of which {sum(it > 1 for it in speedups)} are faster.", end=" ")
    print(f"The geometric mean is {statistics.geometric_mean(speedups):.2f}.")


if __name__ == "__main__":
    main()
