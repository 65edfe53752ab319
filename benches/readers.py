"""Runs and times the commands that read a trace. The benchmarks of reading share these."""

import json
import math
import os
import random
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from workloads import CHECK_INVARIANTS, Json

WIDTH = 1920
VISIBLE_TRACKS = 64
KIB_PER_MB = 976.6
# Made once, since making one can take longer than an answer does.
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
# A child's peak memory starts from its parent's, so a small process of its own starts each command.
MEASURE = """
import os, sys, time
began, quiet = time.perf_counter(), [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - began, usage.ru_maxrss)
sys.exit(status != 0)
"""


def environment() -> dict[str, str]:
    """The check of invariants takes a pass of its own, so timed readers go without."""
    return {name: value for name, value in os.environ.items() if name != CHECK_INVARIANTS}


def drop_caches(trace: Path) -> None:
    for cache in [*trace.glob("*/*.cache"), *trace.glob("*/*.index")]:
        cache.unlink()


def timed(command: list[str]) -> tuple[float, float]:
    """The seconds that a command takes, and its peak memory in MB."""
    measured = subprocess.check_output([sys.executable, "-S", "-c", MEASURE, *command], env=environment())
    seconds, kibibytes = map(float, measured.split())
    return seconds, kibibytes / KIB_PER_MB


class Server:
    """A running `clscope view`, which has been asked for all that its first picture needs."""

    def __init__(self, clscope: str, trace: Path) -> None:
        began, command = time.perf_counter(), [clscope, "view", "--no-open", str(trace)]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=environment()
        )
        self.peak_mb = 0.0
        threading.Thread(target=self.watch_memory, daemon=True).start()
        assert self.process.stdout
        self.url = self.process.stdout.readline().strip()
        summary = self.ask({"ask": "summary"})
        self.report, self.catalog = summary["report"], summary["catalog"]
        self.ask(self.picture(0, self.catalog["end_ns"]))
        self.first_picture_s = time.perf_counter() - began

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def watch_memory(self) -> None:
        """Follows the server's own memory. The pages of the mapped index are the system's to drop."""
        with Path(f"/proc/{self.process.pid}/status").open("rb", buffering=0) as status:
            while self.process.returncode is None:
                status.seek(0)
                try:
                    self.peak_mb = max(self.peak_mb, int(status.read().split(b"RssAnon:")[1].split()[0]) / KIB_PER_MB)
                except (OSError, IndexError):
                    return
                time.sleep(0.02)

    def fetch(self, question: Json) -> bytes:
        with DIRECT.open(f"{self.url}ask", json.dumps(question).encode()) as answer:
            return bytes(answer.read())

    def ask(self, question: Json) -> Any:
        return json.loads(self.fetch(question))

    def picture(self, start: int, length: int) -> Json:
        tracks = list(range(min(len(self.catalog["tracks"]), VISIBLE_TRACKS)))
        return {
            "ask": "slices",
            "tracks": tracks,
            "from_ns": start,
            "to_ns": start + length,
            "pixel_ns": math.ceil(length / WIDTH),
        }

    def time_questions(self, count: int) -> dict[str, list[float]]:
        """The milliseconds that each of `count` questions of each kind takes, anywhere in the run and at any scale."""
        end, calls, chance = self.catalog["end_ns"], self.report["totals"]["calls"], random.Random(1)
        kernels = [row["name"] for row in self.report["kernels"]]

        def window() -> tuple[int, int]:
            length = int(math.exp(chance.uniform(math.log(1000), math.log(end))))
            return chance.randrange(end - length + 1), length

        def summary(start: int, length: int) -> Json:
            return {"ask": "range", "from_ns": start, "to_ns": start + length}

        def page() -> Json:
            name, kernel = chance.choice(
                [("", None), ("Enqueue", None), ("Finish", None), ("", chance.choice(kernels))]
            )
            start, number = chance.choice([(chance.randrange(end), 0), (0, chance.randrange(calls // 100))])
            return {"ask": "calls", "name": name, "kernel": kernel, "failed": False, "from_ns": start, "page": number}

        kinds: dict[str, Callable[[], Json]] = {
            "one call's details": lambda: {"ask": "call", "call": chance.randrange(calls)},
            "a page of calls": page,
            "a window's picture": lambda: self.picture(*window()),
            "a window's summary": lambda: summary(*window()),
            "the objects alive at a moment": lambda: {"ask": "memory", "at_ns": chance.randrange(end)},
        }

        def milliseconds(question: Json) -> float:
            began = time.perf_counter()
            self.fetch(question)
            return (time.perf_counter() - began) * 1000

        return {name: [milliseconds(question()) for _ in range(count)] for name, question in kinds.items()}
