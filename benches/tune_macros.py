#!/usr/bin/env python3
"""Holds `tune --define` against Kernel Tuner's exhaustive search, with a fifth of its time. Needs Kernel Tuner and pyopencl.

The kernel and its 432 configurations are those of Kernel Tuner's own examples/opencl/convolution.cl. Only the macros that
`tune` chooses are compared, and not its edits. Both winners are timed again, in turn.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from workloads import PROGRAMS, Bench, Checks

SPACE = {
    "block_size_x": [16 * n for n in range(1, 9)],
    "block_size_y": [2**n for n in range(6)],
    "tile_size_x": [1, 2, 4],
    "tile_size_y": [1, 2, 4],
}
DEFAULT = {"block_size_x": 16, "block_size_y": 16, "tile_size_x": 1, "tile_size_y": 1}
ROUNDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    Bench.add_options(parser)
    parser.add_argument("kernel", type=Path, help="convolution.cl")
    parser.add_argument("--side", type=int, default=1024, help="of the picture")
    parser.add_argument("--filter", type=int, default=7, help="the side of the filter")
    options = parser.parse_args()
    bench, checks = Bench.of(options), Checks()
    bench.device()
    # Neither may find the other's builds in a cache.
    os.environ |= {"POCL_KERNEL_CACHE": "0", "CUDA_CACHE_DISABLE": "1", "PYOPENCL_NO_CACHE": "1"}
    source = bench.work / "convolution.cl"
    text = options.kernel.read_text().replace(" 4096", f" {options.side}")
    source.write_text(
        text.replace("_height 17", f"_height {options.filter}").replace("_width 17", f"_width {options.filter}")
    )

    def command(space: dict[str, list[int]], runs: int) -> list[str]:
        sizes = map(str, (source, options.side, options.filter, runs))
        return [bench.python, str(PROGRAMS / "convolution.py"), *sizes, json.dumps(space)]

    def search(space: dict[str, list[int]], runs: int) -> dict[str, float]:
        best: dict[str, float] = json.loads(subprocess.check_output(command(space, runs)).splitlines()[-1])
        return best

    def alone(choice: dict[str, int]) -> dict[str, list[int]]:
        return {name: [value] for name, value in choice.items()}

    stored = bench.work / f"exhaustive-{options.side}-{options.filter}.json"
    if not stored.exists():
        started = time.perf_counter()
        stored.write_text(json.dumps(search(SPACE, 7) | {"seconds": time.perf_counter() - started}))
    found = json.loads(stored.read_text())
    seconds, theirs = found["seconds"], {name: int(found[name]) for name in SPACE}
    print(f"Kernel Tuner: {theirs} in {seconds:.0f} s", flush=True)

    trace = bench.record("convolution", ["--capture", "*"], command(alone(DEFAULT), 2))
    flags = [f"--define={name}={','.join(map(str, values))}" for name, values in SPACE.items()]
    flags += ["--local=block_size_x,block_size_y,1", "--global=(global0-1)/tile_size_x+1,(global1-1)/tile_size_y+1,1"]
    started = time.perf_counter()
    tuned = bench.ask("tune", trace, *flags, f"--budget={seconds / 5 * 0.95:.1f}")
    share = (time.perf_counter() - started) / seconds
    words = [change["text"].replace(",", "").split() for change in tuned["changes"] if change["kind"] == "define"]
    ours = DEFAULT | {name: int(value) for name, _, value, *_ in words}
    print(f"tune: {ours} after {tuned['tried']} variants, {tuned['speedup']:.2f} times as fast with its edits")

    ratio = statistics.median(search(alone(ours), 51)["ms"] / search(alone(theirs), 51)["ms"] for _ in range(ROUNDS))
    checks.check(ratio <= 1.05, f"its choice takes {ratio:.2f} times as long as the exhaustive best")
    checks.check(share <= 0.2, f"it took {share:.0%} of the time")
    checks.exit()


if __name__ == "__main__":
    main()
