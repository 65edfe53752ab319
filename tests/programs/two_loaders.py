"""Launches through the loader in pyopencl's wheel, then OpenCV's choice of loader, then the first again."""

import cv2
import numpy as np
import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
kernel = cl.Program(context, "__kernel void mine(__global int *out) { out[0] = 1; }").build().mine
out = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
for _ in range(3):
    kernel(queue, (1,), None, out).wait()

picture = cv2.UMat(np.ones((64, 64, 3), dtype=np.uint8))
for _ in range(3):
    print(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY).get().sum())

kernel(queue, (1,), None, out).wait()
