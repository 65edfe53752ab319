"""Layers of networks in tinygrad, built from source so that their lines can be measured. Takes the batch's size."""

import os
import sys

os.environ["DEV"] = "CL"

import numpy
from tinygrad import Tensor
from tinygrad.runtime import ops_cl

# tinygrad loads each kernel from the binary of an earlier build. This hands on the source in that binary's place.
ops_cl.CLCompiler.compile_cached = lambda _, source: source.encode() + b"\0"
ops_cl.cl.clCreateProgramWithBinary = lambda context, count, _device, _sizes, sources, _statuses, status: (
    ops_cl.cl.clCreateProgramWithSource(context, count, ops_cl.ctypes.cast(sources, TEXTS), None, status)
)
TEXTS = ops_cl.ctypes.POINTER(ops_cl.ctypes.POINTER(ops_cl.ctypes.c_char))

batch, chance = int(sys.argv[1]), numpy.random.default_rng(0)


def given(*shape):
    return Tensor(chance.random(shape, numpy.float32)).realize()


pictures, filters = given(batch, 16, 32, 32), given(32, 16, 3, 3)
rows, weights, tokens = given(batch * 16, 512), given(512, 256), given(batch, 4, 128, 32)
for _ in range(4):
    results = [
        pictures.conv2d(filters, padding=1).relu().max_pool2d(),
        (rows @ weights).gelu(),
        rows.layernorm(),
        rows.sum(axis=0),
        tokens.scaled_dot_product_attention(tokens, tokens),
    ]
    print(sum(float(result.numpy().mean()) > 0 for result in results))
