"""Works in Python while the device is idle, and in native code while it runs. It prints the two lines' numbers."""

import hashlib
import time

import numpy as np
import pyopencl as cl

SOURCE = "kernel void spin(global int *x, int rounds) { for (int i = 0; i < rounds; i++) x[0] = x[0] * x[0] + i; }"
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, buffer = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
spin = cl.Program(context, SOURCE).build().spin
spin(queue, (1,), None, buffer, np.int32(1)).wait()


def prepare():
    until = time.thread_time() + 0.15
    while time.thread_time() < until:
        sum(range(20_000))


def meanwhile(event):
    while event.command_execution_status != cl.command_execution_status.COMPLETE:
        hashlib.pbkdf2_hmac("sha256", b"", b"", 200_000)


for _ in range(4):
    prepare()
    launch = spin(queue, (1,), None, buffer, np.int32(200_000_000))
    queue.flush()
    meanwhile(launch)
print([prepare.__code__.co_firstlineno + 3, meanwhile.__code__.co_firstlineno + 2])
