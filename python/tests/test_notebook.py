import json
import sys
from xml.etree import ElementTree

import nbclient
import nbformat

import clscope

SET_UP = """\
import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(64, np.int32))
add = cl.Program(context, "kernel void add(global int *x) {\\n x[get_global_id(0)] += 1;\\n}").build().add
add(queue, (64,), None, buffer).wait()
"""


def launches(options, count):
    return f"%%clscope {options}\nfor _ in range({count}):\n    add(queue, (64,), None, buffer)\nqueue.finish()"


def run(*cells):
    """Returns each cell's outputs."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, timeout=300, allow_errors=True).execute()
    return [cell.outputs for cell in notebook.cells]


def text(outputs):
    return "".join(output.get("text") or output.get("data", {}).get("text/plain") or output.ename for output in outputs)


def test_each_cell_has_a_trace_of_its_own():
    *_, first, _, second, lines, replay, third, data = run(
        "%load_ext clscope",
        SET_UP,
        launches("", 30),
        "add(queue, (64,), None, buffer).wait()\n%reload_ext clscope",
        launches("--lines --capture add:2 -o 'second cell.clscope'", 3),
        f"!{sys.executable} -m clscope lines 'second cell.clscope' --json",
        f"!{sys.executable} -m clscope replay 'second cell.clscope' --json 2>/dev/null",
        launches("--capture add:1 -o third.clscope", 1),
        "data = np.zeros(64, np.int32)\ncl.enqueue_copy(queue, data, buffer)\nint(data[0])",
    )
    assert text(data) == "36"
    assert "30 dispatches, from In[3]:3" in text(first)
    page = first[0].data["text/html"]
    picture = ElementTree.fromstring(page[page.index("<svg") :])
    assert {"queue 1"} <= set(picture.itertext()) and picture.find("{*}path") is not None

    for path, count in [("cell.clscope", 30), ("second cell.clscope", 3), ("third.clscope", 1)]:
        report = clscope.load(path).report
        (kernel,) = report["kernels"]
        assert (kernel["name"], kernel["count"], kernel["untimed"], kernel["site"]["line"]) == ("add", count, 0, 3)
        assert [problem for problem in report["problems"] if problem["severity"] != "note"] == []
        assert report["wall"]["paused_ns"] == 0 and report["memory"]["leaked_bytes"] is None
    assert "x[get_global_id(0)] += 1;" in text(lines)
    assert '"output_matches": true' in json.dumps(json.loads(text(replay)))
    assert "in 1 capture" in text(second) and "in 1 capture" in text(third)


def test_a_cell_behaves_as_any_other():
    _, value, failure, mistyped, after = run(
        "%load_ext clscope",
        "%%clscope\nanswer = 6 * 7\nanswer",
        "%%clscope\n" + SET_UP + "raise KeyError('<b>')",
        "%%clscope --linse\nprint('ran')",
        launches("-o after.clscope", 2),
    )
    assert "The cell did not call OpenCL" in text(value) and text(value).endswith("42")
    assert "1 dispatch" in text(failure) and text(failure).endswith("KeyError")
    assert "--lines" in text(mistyped) and "ran" not in text(mistyped).split()
    assert "2 dispatches" in text(after)


def test_loading_too_late_says_what_to_do():
    _, late = run(SET_UP, "%load_ext clscope")
    assert "before clscope was loaded" in text(late) and "Restart the kernel" in text(late)
