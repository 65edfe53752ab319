"""Marks parts of a program that clscope records, loads its traces, and records a notebook's cells."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._command import Error
from ._markers import Range, pause, range, resume
from ._trace import Trace, load

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__all__ = ["Error", "Range", "Trace", "load", "pause", "range", "resume"]


def load_ipython_extension(shell: InteractiveShell) -> None:
    """What `%load_ext clscope` calls."""
    from ._notebook import register

    register(shell)
