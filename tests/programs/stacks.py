"""Calls clFinish through ctypes from many kinds of frame. For each call it prints the stack as Python itself has it."""

import asyncio
import ctypes
import json
import sys
import threading

LOADER = "OpenCL.dll" if sys.platform == "win32" else "libOpenCL.so.1"
handle = ctypes.c_void_p
without_gil, with_gil = ctypes.CDLL(LOADER), ctypes.PyDLL(LOADER)
without_gil.clCreateContext.restype = without_gil.clCreateCommandQueue.restype = handle
platform, device = handle(), handle()
without_gil.clGetPlatformIDs(1, ctypes.byref(platform), None)
without_gil.clGetDeviceIDs(platform, ctypes.c_uint64(0xFFFFFFFF), 1, ctypes.byref(device), None)
context = handle(without_gil.clCreateContext(None, 1, ctypes.byref(device), None, None, None))
queue = handle(without_gil.clCreateCommandQueue(context, device, ctypes.c_uint64(0), None))
finish = without_gil.clFinish


def show(status):
    assert status == 0
    frame, stack = sys._getframe(1), []
    while frame:
        code = frame.f_code
        stack.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    print(json.dumps(stack))


class Größe:
    def __init__(self):
        show(with_gil.clFinish(queue))


def 再帰(depth):
    return 再帰(depth - 1) if depth else show(finish(queue))


def generator():
    for _ in range(2):
        yield show(finish(queue))


async def coroutine():
    await asyncio.sleep(0)
    show(finish(queue))


def compare(one, other):
    show(finish(queue))
    return 0


# Often enough for the interpreter to specialise the calls.
for _ in range(40):
    Größe()
再帰(100)
list(generator())
asyncio.run(coroutine())
thread = threading.Thread(target=再帰, args=[1])
thread.start()
thread.join()
# Each code object is freed before the next is made, which may then have its address.
for blank_lines in [0, 3, 300, 70_000]:
    exec(compile("\n" * blank_lines + "show(finish(queue))", "made 😀.py", "exec"))  # noqa: S102
c_library = ctypes.CDLL("msvcrt" if sys.platform == "win32" else None)
c_library.qsort((ctypes.c_int * 2)(), 2, 4, ctypes.CFUNCTYPE(ctypes.c_int, handle, handle)(compare))
