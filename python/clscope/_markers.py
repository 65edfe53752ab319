"""Ranges and pauses, through the function of the agent's that `clscope.h` calls too."""

from __future__ import annotations

import enum
import functools
import inspect
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

Function = TypeVar("Function", bound=Callable[..., Any])


class Action(enum.IntEnum):
    BEGIN = 0
    END = 1
    PAUSE = 2
    RESUME = 3
    BRING_LOG_UP_TO_DATE = 4


_marker: Callable[[int, bytes | None, bytes | None], int] | None = None


def find_agent() -> None:
    """Loads the agent, if this process is being recorded."""
    global _marker
    path = os.environ.get("CLSCOPE_AGENT_PATH")
    if path:
        import ctypes

        try:
            _marker = ctypes.CDLL(path).clscope_marker
        except OSError:
            # The program must run as it would alone. `record` says why it has no agent.
            _marker = None


def act(action: Action) -> None:
    if _marker is not None:
        _marker(action, None, None)


def pause() -> None:
    """Pauses the recording, for every thread and process. Pauses do not nest."""
    act(Action.PAUSE)


def resume() -> None:
    """Resumes the recording, or starts one that `record --paused` began."""
    act(Action.RESUME)


class Range:
    """A named range of one thread's time, as a context manager or a decorator. It may be used any number of times."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> None:
        if _marker is not None:
            _marker(Action.BEGIN, self.name.encode("utf-8", "replace"), None)

    def __exit__(self, *exception: object) -> None:
        if _marker is not None:
            _marker(Action.END, None, None)

    def __call__(self, function: Function) -> Function:
        kinds = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
        if any(is_kind(function) for is_kind in kinds):
            raise TypeError("A generator's or a coroutine's body runs after its call: use `with clscope.range` in it.")
        if _marker is None:
            return function

        @functools.wraps(function)
        def within_range(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        return cast(Function, within_range)


@overload
def range(name: str) -> Range: ...
@overload
def range(name: Function) -> Function: ...
def range(name: str | Function) -> Range | Function:
    """Marks a range: `with clscope.range("step"):`, or `@clscope.range`, with a name or for the function's own."""
    if isinstance(name, str):
        return Range(name)
    if not callable(name):
        raise TypeError(f"A range's name is a str, and not {type(name).__name__}.")
    return Range(name.__qualname__)(name)


find_agent()
