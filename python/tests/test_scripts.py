import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

import clscope

SCRIPT = """\
import clscope, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, buffer = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 256)
add = cl.Program(context, "kernel void add(global int *x) {\\n x[get_global_id(0)] += 1;\\n}").build().add

@clscope.range
def step():
    add(queue, (64,), None, buffer).wait()

with clscope.range("größe <b>"):
    for _ in range(5):
        step()
clscope.pause()
step()
clscope.resume()
try:
    with clscope.range("fails"):
        raise KeyError
except KeyError:
    step()
print(step.__name__)
"""


def record(*options):
    Path("script.py").write_text(SCRIPT, encoding="utf-8")
    command = [Path(sys.executable).with_name("clscope"), "record", *options, "--", sys.executable, "script.py"]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def test_a_script_is_recorded_and_loaded():
    recorded = record("--lines=counts", "--output=-it's.clscope")
    assert recorded.stdout == "step\n"
    assert "from script.py:8" in recorded.stderr

    trace = clscope.load("-it's.clscope")
    assert trace.report["kernels"][0]["count"] == 6
    ranges = [(row["name"], row["depth"], row["dispatches"]) for row in trace.report["ranges"]]
    assert sorted(ranges) == [("fails", 0, 0), ("größe <b>", 0, 5), ("step", 0, 1), ("step", 1, 5)]
    assert trace.calls.num_rows == trace.report["totals"]["calls"]
    assert trace.calls["rank"].null_count == trace.calls.num_rows
    assert {(line["line"], line["executions"]) for line in trace.lines.to_pylist()} >= {(2, 64)}
    total = duckdb.from_arrow(trace.commands).aggregate("sum(duration_ns)").fetchall()
    assert total == [(trace.report["totals"]["kernel_ns"],)]


def test_markers_do_nothing_when_not_recorded():
    Path("script.py").write_text(SCRIPT, encoding="utf-8")
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "step\n"
    assert clscope.range("name")(record) is record
    loaded = "import sys, clscope; print({'ctypes', 'pyarrow', 'IPython'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", loaded], text=True) == "set()\n"


def test_mistakes_are_named():
    with pytest.raises(clscope.Error, match="is not a clscope trace"):
        clscope.load(".")
    with pytest.raises(TypeError, match="not int"):
        clscope.range(3)
    with pytest.raises(TypeError, match="runs after its call"):
        clscope.range("name")(lambda: (yield))


def test_the_package_is_typed_and_runs_as_a_module():
    assert Path(clscope.__file__).with_name("py.typed").exists()
    assert subprocess.check_output([sys.executable, "-m", "clscope", "--version"], text=True).startswith("clscope ")
