"""Array arithmetic by pyopencl: 200 rounds, of five kernels each on PoCL."""

import numpy as np
import pyopencl as cl
import pyopencl.array
import pyopencl.clmath

device = cl.get_platforms()[0].get_devices()[0]
queue = cl.CommandQueue(cl.Context([device]))
values = cl.array.to_device(queue, np.arange(1 << 16, dtype=np.float32) / 65536)
for _ in range(200):
    total = cl.array.sum(cl.clmath.sin(2 * values + values)).get()
print(device.name, total)
