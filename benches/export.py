#!/usr/bin/env python3
"""Measures the time, peak memory and size of each export, and of `diff`, on one trace and on one four times as long.

Exits with 1 if memory grows with the trace.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from workloads import Checks

ROOT = Path(__file__).resolve().parent.parent
FORMATS = ["perfetto", "chrome", "sqlite", "parquet", "csv"]
GROWTH = 4
TOLERATED_MEMORY_GROWTH = 1.3


def cost(command: list[str | Path]) -> tuple[float, float]:
    """CPU seconds, and the peak resident megabytes."""
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clscope", type=Path, default=ROOT / "target/release/clscope")
    parser.add_argument("--launches", type=int, default=250_000, help="in the shorter trace")
    arguments = parser.parse_args()
    if not arguments.clscope.exists():
        parser.error(f"{arguments.clscope} does not exist; run `cargo build --release`")
    clscope, checks = arguments.clscope.resolve(), Checks()

    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "launches")
        subprocess.run(["cc", "-O2", "-o", program, ROOT / "tests/programs/launches.c", "-lOpenCL"], check=True)
        traces = [Path(folder, str(arguments.launches * factor)) for factor in (1, GROWTH)]
        for trace in traces:
            cost([clscope, "record", "--quiet", "-o", trace, "--", program, trace.name])
        for name in [*FORMATS, "diff"]:
            output = Path(folder, name)
            (short_s, short_mb), (long_s, long_mb) = (
                cost([clscope, "diff", trace, trace])
                if name == "diff"
                else cost([clscope, "export", trace, "--to", name, "-o", output])
                for trace in traces
            )
            written = sum(file.stat().st_size for file in [output, *output.rglob("*")] if file.is_file())
            figures = f"{short_s:.1f} s, then {long_s:.1f} s; {short_mb:.0f} MB, then {long_mb:.0f} MB"
            checks.check(
                long_mb <= short_mb * TOLERATED_MEMORY_GROWTH, f"{name}: {figures}; wrote {written / 1e6:.0f} MB"
            )
    checks.exit()


if __name__ == "__main__":
    main()
