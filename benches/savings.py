#!/usr/bin/env python3
"""Judges savings on the first OpenCL device: how many real kernels get them, and whether real fixes bear them out."""

import argparse
import json
import subprocess
from collections import Counter
from pathlib import Path

from workloads import Bench, Checks, Json

COVERED = 0.8
FEWEST_KERNELS = 30
NEAR = 0.10


def holds(outer: Json, inner: Json) -> bool:
    lines = outer["first_line"] <= inner["first_line"] and inner["last_line"] <= outer["last_line"]
    return bool(outer["file"] == inner["file"] and lines)


def hottest_loop(kernel: Json) -> Json | None:
    """The loop with the most cost, with what it calls but without the loops inside it. It has at least 5%."""
    # A macro's `do { } while (0)` runs once.
    repeating = {
        (line["file"], line["line"]) for line in kernel["lines"] for loop in line.get("loops", []) if loop["iterations"]
    }
    loops = [loop for loop in kernel["loops"] if loop["share"] and (loop["file"], loop["first_line"]) in repeating]

    def own(loop: Json) -> float:
        inner = [other for other in loops if other is not loop and holds(loop, other) and not holds(other, loop)]
        outermost = [one for one in inner if not any(holds(other, one) and not holds(one, other) for other in inner)]
        return float(loop["share"] - sum(one["share"] for one in outermost))

    return max((loop for loop in loops if own(loop) >= 0.05), key=own, default=None)


def coverage(programs: dict[str, list[Json]], checks: Checks) -> None:
    reasons: Counter[str] = Counter()
    for program, kernels in programs.items():
        for kernel in kernels:
            if kernel["method"] is None:
                print(f"  {program:10} {kernel['name'][:34]:34} NOT COUNTED: {kernel['problems'][-1]['message']}")
                reasons["not counted"] += 1
            elif loop := hottest_loop(kernel):
                place = ("loop", loop["file"], loop["first_line"])
                found = [it for it in kernel["savings"] if (it["what"], it["file"], it["first_line"]) == place]
                saving = found[0] if found else {"share": None, "reason": "not tried"}
                outcome = saving["reason"] or f"{saving['share']:.1%} ± {saving['error']:.1%}"
                print(f"  {program:10} {kernel['name'][:34]:34} line {loop['first_line']:<5} {outcome[:110]}")
                reasons["measured" if saving["share"] is not None else outcome.split(",")[0][:50]] += 1
    print(dict(reasons))
    measured, total = reasons["measured"], reasons.total()
    finding = f"the hottest loop has a saving in {measured} of {total} kernels that have one, or were not counted"
    checks.check(total >= FEWEST_KERNELS and measured >= COVERED * total, finding)


def real_fixes(bench: Bench, path: str | None, checks: Checks) -> None:
    run, gains = ([*bench.script("fixes"), mode, *filter(None, [path])] for mode in ("run", "gains"))
    kernels = {it["name"]: it for it in bench.lines(Path(path or "fixes").stem, ["--lines=counts"], run)}
    for fix in map(json.loads, subprocess.check_output(gains).splitlines()):
        kernel, gain, name = kernels[fix["kernel"]], fix["gain"], f"{fix['kernel']}, {fix['what']}"
        # An edit mends all that its line has of the kind.
        lines = {line["line"] for line in kernel["lines"] if fix["line"] in line["text"]}
        found = [it for it in kernel["savings"] if it["what"] == fix["what"] and it["first_line"] in lines]
        if not (measured := [it for it in found if it["share"] is not None]):
            # Silence is right where there is nothing to gain.
            checks.check(gain <= 0, f"{name}: gained {gain:.1%}. {[it['reason'] for it in found]}")
            continue
        share, error = (sum(it[key] for it in measured) for key in ("share", "error"))
        is_bound, is_near = gain <= share + error, abs(max(gain, 0) - share) <= NEAR
        shown = f"{share:.1%} ± {error:.1%}{'' if fix['removes'] else ' at most'}"
        checks.check(is_bound and (is_near or not fix["removes"]), f"{name}: {shown}; gained {gain:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Bench.add_options(parser)
    parser.add_argument("--only", choices=["coverage", "fixes"])
    parser.add_argument("--fixes", help="a file like tests/programs/fixes.py, with other kernels")
    options = parser.parse_args()
    bench, checks = Bench.of(options), Checks()
    is_gpu = bench.device()["type"] == "gpu"
    if options.only != "fixes":
        programs = {
            "dynamics": bench.script("dynamics", 40, 6 if is_gpu else 2),
            "scattering": bench.script("scattering", 4, 2048 if is_gpu else 512),
            "layers": bench.script("layers", 256 if is_gpu else 8),
            "motion": bench.script("motion", *((2048, 3) if is_gpu else (256, 3))),
        }
        coverage(
            {name: bench.lines(f"{name}-counted", ["--lines=counts"], it) for name, it in programs.items()}, checks
        )
    if options.only != "coverage":
        real_fixes(bench, options.fixes, checks)
    checks.exit()


if __name__ == "__main__":
    main()
