"""Has Kernel Tuner search a convolution, and prints the best with its median time.

Takes the kernel's file, the sides of the picture and of the filter, the runs of each configuration, and their values as JSON.
"""

import json
import sys

import numpy
from kernel_tuner import tune_kernel

side, width, runs = map(int, sys.argv[2:5])
chance = numpy.random.default_rng(0)
arguments = [chance.random(size * size, numpy.float32) for size in (side, side + width - 1, width)]
space = json.loads(sys.argv[5])
results, _ = tune_kernel(
    "convolution_kernel",
    sys.argv[1],
    (side, side),
    arguments,
    space,
    grid_div_x=["block_size_x", "tile_size_x"],
    grid_div_y=["block_size_y", "tile_size_y"],
    iterations=runs,
    lang="OpenCL",
    quiet=True,
)
timed = [{name: row[name] for name in space} | {"ms": numpy.median(row["times"])} for row in results if "times" in row]
print(json.dumps(min(timed, key=lambda row: row["ms"]), default=float))
