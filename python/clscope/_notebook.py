"""The `%%clscope` magic."""

from __future__ import annotations

import ast
import functools
import html
import os
import re
import shlex
from typing import TYPE_CHECKING

from IPython.core.error import UsageError
from IPython.display import publish_display_data

from ._command import Error
from ._session import Session

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


@functools.cache
def _session() -> Session:
    """There is one, however often the extension is loaded: a loader reads its environment only once."""
    return Session()


def register(shell: InteractiveShell) -> None:
    try:
        session = _session()
    except Error as error:
        raise UsageError(str(error)) from None

    def clscope(line: str, cell: str) -> object:
        """Records the cell, and shows its summary and its timeline. `%%clscope --help` lists the options."""
        # The magic's own line and any blank ones are put back, so that lines have the numbers that the user sees.
        skipped = 1 + cell[: len(cell) - len(cell.lstrip())].count("\n")
        source, number = "\n" * skipped + shell.transform_cell(cell), len(shell.user_ns["In"]) - 1
        name = shell.compile.cache(source, number)
        try:
            session.begin_cell(shlex.split(line), f"cell {number}")
        except (Error, ValueError) as error:
            raise UsageError(str(error)) from None
        try:
            return _run(source, name, shell)
        finally:
            _show(session, os.path.dirname(name), shell)

    shell.register_magic_function(clscope, magic_kind="cell")


def _run(source: str, name: str, shell: InteractiveShell) -> object:
    """Returns the value of a last expression, as a cell does."""
    module = shell.transform_ast(shell.compile.ast_parse(source, name))
    last = module.body.pop() if module.body and isinstance(module.body[-1], ast.Expr) else None
    exec(shell.compile(module, name, "exec"), shell.user_ns)  # noqa: S102
    return None if last is None else eval(shell.compile(ast.Expression(last.value), name, "eval"), shell.user_ns)


def _show(session: Session, folder: str, shell: InteractiveShell) -> None:
    """A kernel names each cell's code as a file in `folder`, by a hash, which the summary would show."""

    def cell_name(file: re.Match[str]) -> str:
        named = shell.compile.format_code_name(os.path.join(folder, file[0]))
        return str(named[1]) if named else file[0]

    try:
        cell = session.end_cell()
    except Error as error:
        raise UsageError(str(error)) from None
    summary = re.sub(r"\b\d+\.py(?=:\d)", cell_name, cell["summary"])
    page = f'<pre style="white-space: pre-wrap">{html.escape(summary)}</pre>{cell["timeline"] or ""}'
    publish_display_data({"text/plain": summary, "text/html": page})
