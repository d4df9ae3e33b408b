#!/usr/bin/env python3
"""What the profiler and the debugger add to the plain workloads. See README.md."""

import argparse
import json
import math
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median, stdev

HERE = Path(__file__).resolve().parent
TARGETS = {"Sampling": 1.05, "Timeline": 1.05, "Counting": 4.0, "Debugger": 1.05}
FORMATS = {"Sampling": "folded", "Timeline": "trace", "Counting": "json"}
MAX_ROUNDS = 200
# The VM looks for hot code once in so many steps, and where that falls moves a run by a few percent.
SLICE_STEPS = 4096


def request(command: str, **arguments: object) -> bytes:
    body = json.dumps({"type": "request", "seq": 1, "command": command, "arguments": arguments}).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def cpu_seconds(command: list[str], session: bytes = b"") -> float:
    """That of a command and its children. With a session, it is the debug adapter."""
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdin and process.stdout
    process.stdin.write(session)
    process.stdin.flush()
    output = b""
    while not (session and b'"terminated"' in output) and (more := os.read(process.stdout.fileno(), 1 << 16)):
        output += more
    process.stdin.close()
    _, status, usage = os.wait4(process.pid, 0)
    if status or session and not (b'"exitCode":0' in output and b'"verified":true' in output):
        sys.exit(f"{command} failed: {output[-500:]!r}")
    return usage.ru_utime + usage.ru_stime


def ratio(command: list[str], session: bytes, baseline: list[str]) -> float:
    """Each runs alone, since a rival for the processor holds up the compiler's thread. Either may go first."""
    if random.getrandbits(1):
        return cpu_seconds(command, session) / cpu_seconds(baseline)
    usual = cpu_seconds(baseline)
    return cpu_seconds(command, session) / usual


def settled_median(one_round: Callable[[], float], rounds: int, target: float) -> float:
    """Takes further rounds for as long as noise could have put it on the wrong side of the target."""
    ratios = [one_round() for _ in range(max(rounds, 2))]
    while len(ratios) < MAX_ROUNDS and abs(median(ratios) - target) < 3 * stdev(ratios) / math.sqrt(len(ratios)):
        ratios.append(one_round())
    return median(ratios)


def measure(product: str, workload: Path, rounds: int, scratch: Path) -> list[float]:
    """Each tool's time over that without any. Counting is of the interpreter, and is set beside that."""
    text, script = workload.read_text(), scratch / workload.name
    ending = "if arg.never then\n  print 'a line with a breakpoint'\nend\n"

    def one_round(command: list[str], session: bytes, baseline: list[str]) -> float:
        script.write_text(f"for _ = 1, {random.randrange(SLICE_STEPS)} do end {text}{ending}")
        return ratio(command, session, baseline)

    session = (
        request("initialize")
        + request("launch", program=str(script))
        + request("setBreakpoints", source={"path": str(script)}, lines=[text.count("\n") + 2])
        + request("setExceptionBreakpoints", filters=["uncaught"])
        + request("configurationDone")
    )
    plain, interpreted = ([product, *options, str(script)] for options in ([], ["--native", "off"]))
    sampling, timeline, counting = ([product, "profile", "--format", name, str(script)] for name in FORMATS.values())
    pairs = [(sampling, b"", plain), (timeline, b"", plain), (counting, b"", interpreted)]
    figures = [settled_median(partial(one_round, *pair), rounds, TARGETS[name]) for pair, name in zip(pairs, FORMATS)]
    return [*figures, median(one_round([product, "dap"], session, plain) for _ in range(rounds))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("perilune", help="the command, built for release")
    parser.add_argument("--runs", type=int, default=9, metavar="N", help="the fewest rounds; default: %(default)s")
    parser.add_argument("--only", nargs="*", metavar="WORKLOAD")
    args = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print(f"| | {' | '.join(TARGETS)} |\n|---|{'--:|' * len(TARGETS)}")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for workload in sorted((HERE / "plain").glob("*.lua")):
            if not args.only or workload.stem in args.only:
                rows.append(measure(args.perilune, workload, args.runs, Path(scratch)))
                print(f"| {workload.stem} | {' | '.join(f'{figure:.2f}' for figure in rows[-1])} |", flush=True)
    print(f"| Geometric mean | {' | '.join(f'{geometric_mean(column):.2f}' for column in zip(*rows))} |")
    # The profiler's targets are for each workload, and the debugger's is for the scoreboard.
    columns = dict(zip(TARGETS, zip(*rows)))
    scores = {name: geometric_mean(column) if name == "Debugger" else max(column) for name, column in columns.items()}
    missed = [name for name, target in TARGETS.items() if scores[name] > target]
    if missed:
        sys.exit(f"above the target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
