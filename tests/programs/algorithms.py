"""A spread of pyopencl's algorithms, each run four times. An argument gives the arrays' length, as a power of two."""

import sys

import numpy as np
import pyopencl as cl
import pyopencl.algorithm
import pyopencl.array
import pyopencl.clmath
import pyopencl.clrandom

length = 1 << int(sys.argv[1])
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
generator = cl.clrandom.PhiloxGenerator(context, seed=1)
keys = cl.array.to_device(queue, np.random.default_rng(0).integers(0, 1 << 16, length // 4, dtype=np.int32))
sort = cl.algorithm.RadixSort(context, "int *keys", key_expr="keys[i]", sort_arg_names=["keys"])

for _ in range(4):
    values = generator.normal(queue, length, np.float32)
    total = cl.array.dot(cl.clmath.sin(2 * values + values), values).get()
    sums = cl.array.cumsum(keys)
    (ordered,), _event = sort(keys, key_bits=4)
    queue.finish()
print(float(total), int(ordered[0].get()))
