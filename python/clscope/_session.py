"""The `clscope` process that records this interpreter's cells, for as long as the interpreter lives."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from typing import Any

from . import _markers
from ._command import Error, executable


class Session:
    def __init__(self) -> None:
        if sys.platform != "linux":
            raise Error("Cells are recorded only on Linux. Put the code in a script, and use `clscope record`.")
        if "CLSCOPE_AGENT_LOGS" in os.environ:
            raise Error("This interpreter is being recorded already. Mark a cell with `clscope.range` instead.")
        # A session of its own keeps it from the interrupts that are meant for a cell.
        self._process = subprocess.Popen(
            [executable(), "internal", "session", str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        )
        self._answers_due = 1
        try:
            variables: dict[str, str] = self._latest_answer()["variables"]
        except Error:
            self._process.communicate()
            raise
        self._replaced = {name: os.environ.get(name) for name in variables}
        os.environ.update(variables)
        _markers.find_agent()

    def begin_cell(self, options: list[str], name: str) -> None:
        own = {name: value for name, value in {**os.environ, **self._replaced}.items() if value is not None}
        self._ask({"begin": {"options": options, "name": name, "folder": os.getcwd(), "variables": own}})

    def end_cell(self) -> dict[str, Any]:
        """Returns the `trace`'s path, its `summary`, and its `timeline` as SVG if it has any call."""
        _markers.act(_markers.Action.BRING_LOG_UP_TO_DATE)
        return self._ask("end")

    def _ask(self, request: object) -> dict[str, Any]:
        assert self._process.stdin is not None
        line = json.dumps(request, ensure_ascii=False).encode("utf-8", "replace").decode()
        self._answers_due += 1
        try:
            print(line, file=self._process.stdin, flush=True)
        except BrokenPipeError:
            raise self._gone() from None
        return self._latest_answer()

    def _latest_answer(self) -> dict[str, Any]:
        """Passes over the answers that an interrupt has left unread."""
        assert self._process.stdout is not None
        while self._answers_due:
            line = self._process.stdout.readline()
            self._answers_due -= 1
        if not line:
            raise self._gone()
        answer: dict[str, Any] = json.loads(line)
        if "error" in answer:
            raise Error(answer["error"])
        return answer

    def _gone(self) -> Error:
        return Error(f"clscope's own process has ended, with status {self._process.wait()}. Restart the kernel.")
