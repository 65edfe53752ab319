"""A small network in tinygrad: generated kernels, loaded as binaries. Takes the steps, and seconds to waste in each."""

import os
import sys
import time

os.environ["DEV"] = "CL"

import numpy
from tinygrad import Context, Tensor, TinyJit, nn

WARM_UP, BATCH = 5, 64
steps, wasted = int(sys.argv[1]), float(sys.argv[2])
Tensor.manual_seed(0)
layers = nn.Linear(256, 128), nn.Linear(128, 10)
optimiser = nn.optim.SGD(nn.state.get_parameters(layers), lr=0.01)
chance = numpy.random.default_rng(0)
inputs, labels = chance.random((BATCH, 256), numpy.float32), chance.integers(0, 10, BATCH, numpy.int32)


@TinyJit
def train(inputs, labels):
    optimiser.zero_grad()
    loss = layers[1](layers[0](inputs).relu()).sparse_categorical_crossentropy(labels)
    loss.backward()
    optimiser.step()
    return loss.realize()


with Context(TRAINING=1):
    for step in range(steps):
        if step == WARM_UP:
            began = time.perf_counter()
        last = train(Tensor(inputs).realize(), Tensor(labels).realize()).item()
        until = time.perf_counter() + wasted
        while time.perf_counter() < until:
            pass
print("loop seconds:", time.perf_counter() - began, file=sys.stderr)
print(f"{last:.2f}")
