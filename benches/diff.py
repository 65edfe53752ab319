#!/usr/bin/env python3
"""Measures how often `clscope diff --fail-over` alarms on reruns of one program, and how often it catches a kernel that
was edited to take 20% longer.

Each round records the program, the same again, and the edited one, close together in time. Exits with 1 unless the best
of three runs alarms on at most 5% of reruns and catches at least 90% of edits.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workloads import Checks

ROOT = Path(__file__).resolve().parent.parent
LIMIT_PERCENT = 10
BEST_OF = 3


def gate(clscope: Path, old: Sequence[Path], new: Sequence[Path]) -> Any:
    reruns = [f"--old-rerun={trace}" for trace in old[1:]] + [f"--new-rerun={trace}" for trace in new[1:]]
    command = [str(clscope), "diff", str(old[0]), str(new[0]), *reruns, f"--fail-over={LIMIT_PERCENT}", "--json"]
    ran = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    answer = json.loads(ran.stdout)["gate"]
    assert ran.returncode == int(not answer["passed"])
    return answer


def names_the_edit(excesses: Any) -> bool:
    return any(excess["name"] == "iterate" for excess in excesses)


def score(clscope: Path, rounds: list[list[Path]], runs: int) -> tuple[float, float]:
    """Prints a row, and returns the shares of false alarms and of catches. No trace is in two groups."""
    groups = [list(zip(*rounds[at : at + runs], strict=True)) for at in range(0, len(rounds) - runs + 1, runs)]
    reruns = [gate(clscope, old, again) for old, again, _ in groups]
    edits = [gate(clscope, old, edited) for old, _, edited in groups]
    counts = [
        sum(not answer["passed"] for answer in reruns),
        sum(bool(answer["regressions"] or answer["inconclusive"]) for answer in reruns),
        sum(names_the_edit(answer["regressions"]) for answer in edits),
        sum(names_the_edit(answer["inconclusive"]) for answer in edits),
    ]
    print(f"{runs:11}" + "".join(f"{f'{count} of {len(groups)}':>22}" for count in counts))
    return counts[0] / len(groups), counts[2] / len(groups)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clscope", type=Path, default=ROOT / "target/release/clscope")
    parser.add_argument("--rounds", type=int, default=90)
    parser.add_argument("--launches", type=int, default=100, help="of each kernel, in each run")
    parser.add_argument("--steps", type=int, default=1000, help="of the kernel that is edited; a GPU needs more")
    arguments = parser.parse_args()
    if not arguments.clscope.exists():
        parser.error(f"{arguments.clscope} does not exist; run `cargo build --release`")
    if arguments.rounds < BEST_OF:
        parser.error(f"--rounds must be at least {BEST_OF}")
    clscope, checks = arguments.clscope.resolve(), Checks()

    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "diff")
        subprocess.run(["cc", "-O2", "-o", program, ROOT / "benches/diff.c", "-lOpenCL"], check=True)

        def record(name: str, steps: int) -> Path:
            trace = Path(folder, name)
            command = [str(program), str(steps), str(arguments.launches)]
            subprocess.run([clscope, "record", "--quiet", "-o", trace, "--", *command], check=True)
            return trace

        versions = {"old": arguments.steps, "again": arguments.steps, "edited": arguments.steps * 6 // 5}
        rounds = [[record(f"{name}{at}", steps) for name, steps in versions.items()] for at in range(arguments.rounds)]
        device = json.loads(subprocess.check_output([clscope, "report", rounds[0][0], "--json"]))["devices"][0]
        print(f"{device['name']}; {len(os.sched_getaffinity(0))} cores; load {os.getloadavg()[0]:.1f}")
        titles = ["reruns that alarm", "...if noise counted", "edits caught", "edits inconclusive"]
        print("runs a side" + "".join(f"{title:>22}" for title in titles))
        score(clscope, rounds, 1)
        alarms, catches = score(clscope, rounds, BEST_OF)
    checks.check(alarms <= 0.05, f"the best of {BEST_OF} alarms on {alarms:.0%} of reruns")
    checks.check(catches >= 0.9, f"the best of {BEST_OF} catches {catches:.0%} of edits")
    checks.exit()


if __name__ == "__main__":
    main()
