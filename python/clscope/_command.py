"""Runs the `clscope` executable that was installed with this package."""

from __future__ import annotations

import functools
import os
import subprocess


class Error(Exception):
    """clscope could not do what was asked. The message is its own."""


@functools.cache
def executable() -> str:
    """The path is taken from the installer's record, since another clscope may come first on the search path."""
    from importlib import metadata

    for file in metadata.files("clscope") or []:
        if file.name in ("clscope", "clscope.exe"):
            return os.path.abspath(str(file.locate()))
    raise Error("The clscope executable is missing. Install the package again.")


def run(*arguments: str) -> str:
    """Returns what the command printed."""
    # A width would have its messages wrapped.
    variables = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    done = subprocess.run(
        [executable(), *arguments], capture_output=True, encoding="utf-8", errors="replace", env=variables, check=False
    )
    if done.returncode != 0:
        raise Error(done.stderr.strip() or f"clscope exited with status {done.returncode}")
    return done.stdout
