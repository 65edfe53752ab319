#!/usr/bin/env python3
"""How quickly `clscope view` opens a long trace and answers pans and zooms, and in how much memory."""

import argparse
import json
import math
import random
import statistics
import subprocess
import threading
import time
import urllib.request
from pathlib import Path
from typing import Any

from workloads import Bench

WIDTH = 1920
VIEWS = 500


class Server:
    """A running `clscope view`."""

    def __init__(self, clscope: str, trace: Path) -> None:
        command = [clscope, "view", "--no-open", str(trace)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        self.peak_kib = 0
        threading.Thread(target=self.watch_memory, daemon=True).start()
        assert self.process.stdout
        self.url = self.process.stdout.readline().strip()
        self.catalog = self.ask("summary")["catalog"]

    def watch_memory(self) -> None:
        """Its own: the pages of the mapped index are the system's to drop."""
        with Path(f"/proc/{self.process.pid}/status").open("rb", buffering=0) as status:
            while self.process.returncode is None:
                status.seek(0)
                try:
                    self.peak_kib = max(self.peak_kib, int(status.read().split(b"RssAnon:")[1].split()[0]))
                except (OSError, IndexError):
                    return
                time.sleep(0.02)

    def ask(self, topic: str, **question: object) -> Any:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self.url}ask", json.dumps({"ask": topic, **question}).encode()) as answer:
            return json.load(answer)

    def picture(self, start: int, length: int) -> None:
        tracks = list(range(len(self.catalog["tracks"])))
        self.ask("slices", tracks=tracks, from_ns=start, to_ns=start + length, pixel_ns=math.ceil(length / WIDTH))

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()


def opened(clscope: str, trace: Path, name: str) -> Server:
    began = time.perf_counter()
    server = Server(clscope, trace)
    server.picture(0, server.catalog["end_ns"])
    print(f"first picture, {name}: {time.perf_counter() - began:.2f} s")
    return server


def roam(server: Server) -> None:
    """Views of every scale from a microsecond to the whole run, anywhere in it."""
    end, chance, milliseconds = server.catalog["end_ns"], random.Random(1), []
    for _ in range(VIEWS):
        length = int(math.exp(chance.uniform(math.log(1000), math.log(end))))
        began = time.perf_counter()
        server.picture(chance.randrange(end - length + 1), length)
        milliseconds.append((time.perf_counter() - began) * 1000)
    p95 = statistics.quantiles(milliseconds, n=20)[-1]
    print(f"pan or zoom: median {statistics.median(milliseconds):.1f} ms, p95 {p95:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Bench.add_options(parser)
    parser.add_argument("--case", choices=["calls", "launches"], default="calls", help="a launch is two events")
    parser.add_argument("--count", type=int, default=100_000_000)
    options = parser.parse_args()
    bench = Bench.of(options)
    workload = bench.work / "workload"
    subprocess.run(["cc", "-O1", "-o", workload, Path(__file__).with_name("workload.c"), "-lOpenCL"], check=True)
    trace = bench.record(f"{options.case}-{options.count}", [], [str(workload), options.case, str(options.count)])
    for index in trace.glob("*/viewer.index"):
        index.unlink()

    cold = opened(bench.clscope, trace, "with no index")
    cold.stop()
    server = opened(bench.clscope, trace, "with its index")
    try:
        roam(server)
        events = sum(track["spans"] for track in server.catalog["tracks"])
        questions: dict[str, dict[str, int]] = {
            "range": {"from_ns": 0, "to_ns": server.catalog["end_ns"]},
            "call": {"call": options.count // 2},
        }
        for topic, question in questions.items():
            began = time.perf_counter()
            server.ask(topic, **question)
            print(f"{topic} {question}: {time.perf_counter() - began:.2f} s")
    finally:
        server.stop()
    size = sum(index.stat().st_size for index in trace.glob("*/viewer.index"))
    print(f"{events:,} events; index {size / 1e6:,.0f} MB; memory {max(cold.peak_kib, server.peak_kib) / 976.6:.0f} MB")


if __name__ == "__main__":
    main()
