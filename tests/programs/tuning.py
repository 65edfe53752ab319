"""Has Kernel Tuner try six builds of the kernel in `tiled.cl`. Takes the number of items."""

import sys
from pathlib import Path

import numpy
from kernel_tuner import tune_kernel

items = int(sys.argv[1])
data = numpy.random.default_rng(0).random(items, numpy.float32)
source, choices = str(Path(__file__).with_name("tiled.cl")), {"block_size_x": [32, 64, 256], "tile": [1, 4]}
arguments = [data, numpy.int32(items)]
results, _ = tune_kernel("soften", source, items, arguments, choices, grid_div_x=[*choices], lang="OpenCL", quiet=True)
print(len(results))
