"""Slow kernels, each with the edit that its owner would make.

`fixes.py run` launches the slow ones, and `fixes.py gains` prints what each edit gains. A further argument names another
file that has a function `fixes`.
"""

import json
import runpy
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyopencl as cl


@dataclass
class Fix:
    """A kernel and its edit. Arrays among the arguments become buffers, and the first is the output."""

    kernel: str
    source: str
    edits: dict[str, str]
    sizes: tuple[tuple[int, ...], tuple[int, ...]]
    arguments: list[Any]
    # The saving that speaks for the edit: its kind, and some text of the line on which it begins.
    what: str
    line: str
    # Whether the edit removes all of that cost.
    removes: bool
    # The arguments that the edit needs in another layout, by their places.
    relaid: dict[int, Any] = field(default_factory=dict)
    output: int = 0
    as_before: Callable[[Any], Any] = lambda output: output

    def edited(self) -> str:
        source = self.source
        for old, new in self.edits.items():
            assert old in source, f"{self.kernel} has no {old!r}"
            source = source.replace(old, new)
        return source


class Launch:
    def __init__(self, queue: cl.CommandQueue, fix: Fix, *, is_edited: bool) -> None:
        self.queue, self.fix = queue, fix
        self.kernel = cl.Kernel(
            cl.Program(queue.context, fix.edited() if is_edited else fix.source).build(), fix.kernel
        )
        self.inputs = [fix.relaid.get(at, given) if is_edited else given for at, given in enumerate(fix.arguments)]
        self.arguments = [
            cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=given)
            if isinstance(given, np.ndarray)
            else given
            for given in self.inputs
        ]

    def time(self) -> int:
        event = self.kernel(self.queue, *self.fix.sizes, *self.arguments)
        event.wait()
        return int(event.profile.end - event.profile.start)

    def output(self) -> Any:
        self.time()
        output = np.empty_like(self.inputs[self.fix.output])
        cl.enqueue_copy(self.queue, output, self.arguments[self.fix.output])
        return output


def gain(queue: cl.CommandQueue, fix: Fix, rounds: int = 11) -> float:
    """The share of the kernel's time that the edit saves, from runs in turn."""
    before, after = (Launch(queue, fix, is_edited=is_edited) for is_edited in (False, True))
    expected = before.output()
    np.testing.assert_allclose(
        fix.as_before(after.output()), expected, 1e-2, 1e-3 * np.abs(expected).max(), err_msg=fix.kernel
    )
    return 1 - statistics.median(after.time() / before.time() for _ in range(rounds))


def fixes(scale: int) -> list[Fix]:
    """Textbook cases. `scale` is 1 for a CPU, and 16 for a GPU."""
    random, items, side = np.random.default_rng(0), scale << 18, 1024 * round(scale**0.5)
    line, zeros, values = ((items,), (256,)), np.zeros(items, np.float32), random.random(items, np.float32)
    matrix, records = random.random((side, side), np.float32), random.random((items, 16), np.float32)
    start = "(global float *out, global const float *in) {\nint g = get_global_id(0); float sum = 0;\n"
    histogram = """kernel void histogram(global int *bins, global const int *keys) {
        local int own[1024];
        for (int i = get_local_id(0); i < 1024; i += 256) own[i] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < 12; i++) atomic_inc(&own[keys[get_global_id(0) + i * get_global_size(0)]]);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = get_local_id(0); i < 1024; i += 256) atomic_add(bins + i, own[i]);
    }"""
    return [
        Fix(
            "row_sums",
            f"kernel void row_sums{start}for (int i = 0; i < {side}; i++) sum += in[g * {side} + i];\nout[g] = sum; }}",
            {f"g * {side} + i": f"i * {side} + g"},
            ((side,), (64,)),
            [zeros[:side], matrix],
            "coalesced",
            "sum +=",
            removes=True,
            relaid={1: matrix.T.copy()},
        ),
        Fix(
            "two_fields",
            f"kernel void two_fields{start}out[g] = in[16 * g] * in[16 * g + 9]; }}",
            {"16 * g]": "g]", "16 * g + 9": f"9 * {items} + g"},
            line,
            [zeros, records],
            "coalesced",
            "out[g]",
            removes=True,
            relaid={1: records.T.copy()},
        ),
        Fix(
            "squares",
            f"kernel void squares{start}for (int i = 0; i < 16; i++) sum += pow(in[g] + i, 2.0f);\nout[g] = sum; }}",
            {"pow(in[g] + i, 2.0f)": "(in[g] + i) * (in[g] + i)"},
            line,
            [zeros, values],
            "call",
            "pow(",
            removes=True,
        ),
        Fix(
            "series",
            f"kernel void series{start}for (int i = 1; i <= 400; i++) sum += in[g] * i;\nout[g] = sum + sin(in[g]); }}",
            {"for (int i = 1; i <= 400; i++) sum += in[g] * i;": "sum = in[g] * 80200;"},
            line,
            [zeros, values],
            "loop",
            "i <= 400",
            removes=True,
        ),
        # Samples blame the counting, and savings the merging. Each of these mends one.
        Fix(
            "histogram",
            histogram,
            {"atomic_add(bins + i, own[i])": "atomic_add(bins + get_group_id(0) % 256 * 1024 + i, own[i])"},
            line,
            [np.zeros(1024, np.int32), keys := random.integers(0, 1024, 12 * items, np.int32)],
            "atomics",
            "atomic_add",
            removes=False,
            relaid={0: np.zeros((256, 1024), np.int32)},
            as_before=lambda copies: copies.sum(axis=0),
        ),
        Fix(
            "narrow_histogram",
            histogram.replace("histogram", "narrow_histogram"),
            {"const int *keys": "const short *keys"},
            line,
            [np.zeros(1024, np.int32), keys],
            "loop",
            "i < 12",
            removes=False,
            relaid={1: keys.astype(np.int16)},
        ),
    ]


def main(mode: str, path: str = "") -> None:
    device = cl.get_platforms()[0].get_devices()[0]
    queue = cl.CommandQueue(cl.Context([device]), properties=cl.command_queue_properties.PROFILING_ENABLE)
    cases = (runpy.run_path(path)["fixes"] if path else fixes)(1 if device.type & cl.device_type.CPU else 16)
    for fix in cases:
        if mode == "gains":
            facts = {key: getattr(fix, key) for key in ("kernel", "what", "line", "removes")}
            print(json.dumps(facts | {"gain": gain(queue, fix)}))
        else:
            launch = Launch(queue, fix, is_edited=False)
            launch.time()
            launch.time()


if __name__ == "__main__":
    main(*sys.argv[1:])
