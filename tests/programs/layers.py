"""Layers of networks in tinygrad, which loads each kernel from a binary. Takes the batch's size."""

import os
import sys

os.environ["DEV"] = "CL"

import numpy
from tinygrad import Tensor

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
