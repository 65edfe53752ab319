#!/usr/bin/env python3
"""Compares the saving that each rule of advice predicts with what fixing the fault really saves.

Each round records a faulty program for the prediction, and then times it and its fixed version without clscope. Figures
are medians over the rounds. Exits with 1 if fewer than six rules are within a factor of two.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workloads import CHECK_INVARIANTS

ROOT = Path(__file__).resolve().parent.parent
# The rules that predict a saving. Each has a case of the same name in tests/programs/advice.c.
RULES = [
    "redundant-sync",
    "blocking-transfer",
    "polling",
    "small-transfers",
    "repeated-build",
    "allocation-churn",
    "redundant-transfer",
    "unused-build",
    "compile-time",
    "object-churn",
    "slow-builtin",
    "launch-bound",
    "work-group-size",
    "low-parallelism",
    "pinned-memory",
    "transfer-overlap",
    "uncoalesced-access",
    "divergence",
    "double-precision",
]
OPTIONS = {"redundant-transfer": ["--hash-transfers"], "slow-builtin": ["--lines"]}
OPTIONS |= {rule: ["--counters"] for rule in RULES[-3:]}
RULES_NEEDED = 6
FACTOR = 2


@dataclass
class Bench:
    clscope: Path
    program: Path
    trace: Path

    def command(self, rule: str, version: str) -> list[str]:
        return [str(self.program), rule.replace("-", "_"), version]

    def report(self, rule: str) -> Any:
        record = ["env", f"{CHECK_INVARIANTS}=1", str(self.clscope), "record", "--quiet", "-o", str(self.trace)]
        record += OPTIONS.get(rule, [])
        subprocess.run([*record, "--", *self.command(rule, "faulty")], check=True)
        return json.loads(subprocess.check_output([self.clscope, "report", self.trace, "--json"]))

    def predicted_ms(self, rule: str) -> float:
        advice = self.report(rule)["advice"]
        return sum(finding["saving_ns"] or 0 for finding in advice if finding["rule"] == rule) / 1e6

    def elapsed_ms(self, rule: str, version: str) -> float:
        return int(subprocess.check_output([*self.command(rule, version), "time"])) / 1e6

    def compare(self, rule: str, rounds: int) -> bool:
        """Prints a row, and returns whether the prediction holds."""
        # This also fills the driver's cache of kernels.
        if not self.predicted_ms(rule):
            print(f"{rule:20}  does not fire on this device")
            return False
        predictions, faulty, savings = [], [], []
        for _ in range(rounds):
            predictions.append(self.predicted_ms(rule))
            faulty.append(self.elapsed_ms(rule, "faulty"))
            savings.append(faulty[-1] - self.elapsed_ms(rule, "fixed"))
        predicted, real = statistics.median(predictions), statistics.median(savings)
        holds = real > 0 and real / FACTOR <= predicted <= real * FACTOR
        ratio = f"{predicted / real:.2f}" if real > 0 else "-"
        figures = f"{statistics.median(faulty):10.1f}{predicted:11.1f}{real:10.1f}{ratio:>8}"
        spread = f"({min(savings):.1f} to {max(savings):.1f})"
        print(f"{rule:20}{figures}  {'within' if holds else 'MISSED'}  {spread}", flush=True)
        return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clscope", type=Path, default=ROOT / "target/release/clscope")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=RULES, nargs="+", help="measure these, and hold each to the factor")
    arguments = parser.parse_args()
    if not arguments.clscope.exists():
        parser.error(f"{arguments.clscope} does not exist; run `cargo build --release`")

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.clscope.resolve(), Path(folder, "advice"), Path(folder, "trace.clscope"))
        subprocess.run(["cc", "-O2", "-o", bench.program, ROOT / "tests/programs/advice.c", "-lOpenCL"], check=True)
        print(f"Device: {bench.report('leak')['devices'][0]['name']}")
        print(f"{'ms':20}{'faulty':>10}{'predicted':>11}{'real':>10}{'ratio':>8}")
        held = sum(bench.compare(rule, arguments.rounds) for rule in arguments.only or RULES)
    needed = len(arguments.only) if arguments.only else RULES_NEEDED
    print(f"{held} within a factor of {FACTOR}; the target is {needed}.")
    return int(held < needed)


if __name__ == "__main__":
    sys.exit(main())
