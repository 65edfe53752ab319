"""A trace, as its report and as Arrow tables."""

from __future__ import annotations

import functools
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _command

if TYPE_CHECKING:
    import pyarrow


class Trace:
    """The report is what `clscope report --json` prints, and the tables are those of `clscope export`."""

    def __init__(self, path: str | os.PathLike[str], *, steady: bool = False, rank: int | None = None) -> None:
        self.path = Path(path).absolute()
        self._part = [str(self.path), *(["--steady"] if steady else []), *([] if rank is None else [f"--rank={rank}"])]
        self.report: dict[str, Any] = json.loads(_command.run("report", "--json", *self._part))

    def __repr__(self) -> str:
        return f"clscope.load({str(self.path)!r})"

    @property
    def calls(self) -> pyarrow.Table:
        return self._tables["calls"]

    @property
    def commands(self) -> pyarrow.Table:
        return self._tables["commands"]

    @property
    def lines(self) -> pyarrow.Table:
        """The costs of kernels' lines. It is empty unless the trace was recorded with `--lines`."""
        return self._tables["lines"]

    @property
    def ranges(self) -> pyarrow.Table:
        return self._tables["ranges"]

    @functools.cached_property
    def _tables(self) -> dict[str, pyarrow.Table]:
        """All are read at once, since one pass over the trace writes them all."""
        import tempfile

        import pyarrow.dataset

        ranks = pyarrow.dataset.partitioning(pyarrow.schema([("rank", pyarrow.int64())]), flavor="hive")
        with tempfile.TemporaryDirectory(prefix="clscope-") as temporary:
            folder = Path(temporary, "tables")
            _command.run("export", "--to=parquet", f"--output={folder}", *self._part)
            names = ("calls", "commands", "lines", "ranges")
            return {name: pyarrow.dataset.dataset(folder / name, partitioning=ranks).to_table() for name in names}


def load(path: str | os.PathLike[str], *, steady: bool = False, rank: int | None = None) -> Trace:
    """Opens a trace: only the program's loop if `steady`, and only one rank of a job if that is given."""
    return Trace(path, steady=steady, rank=rank)
