"""Measure CPU time, and summarise it over rounds.

Two things that are compared take turns, so that a noisy machine treats both alike.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

Spread = dict[str, float]  # the "median", "min" and "max" over the rounds

# Runs `OUTPUT_FILE PROGRAM ARGUMENT...`, and prints the program's CPU seconds and peak megabytes.
MEASURING_SCRIPT = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[2:], stdout=open(sys.argv[1], "w"))
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(code)
"""


@dataclass(frozen=True)
class Cost:
    """The CPU time and the peak memory of a command."""

    seconds: float
    megabytes: float


def spread(values: Sequence[float]) -> Spread:
    """Return the median and the range of the rounds' values."""
    return {"median": median(values), "min": min(values), "max": max(values)}


def rate(amount: float, seconds: Sequence[float]) -> Spread:
    """Return the spread of the amount done in a second, given the time that each round took."""
    return spread([amount / duration for duration in seconds])


def ratio(numerators: Sequence[float], denominators: Sequence[float]) -> Spread:
    """Return the spread of the ratio within each round, whose two sides met the same noise."""
    pairs = zip(numerators, denominators, strict=True)
    return spread([numerator / denominator for numerator, denominator in pairs])


def cpu_seconds(function: Callable[..., Any], *arguments: Any) -> float:
    """Call the function with these arguments, and return the CPU time that it took."""
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def command(
    program: str,
    *arguments: object,
    stdout: Path | None = None,
    tree: Path | None = None,
    cwd: Path | None = None,
    status: int = 0,
) -> Cost:
    """Run one of this environment's programs, and return its cost, start-up included.

    It imports hiergen from the source `tree`, if one is given, and must end with this exit `status`.
    """
    environment = os.environ | ({"PYTHONPATH": str(tree)} if tree else {})
    executable = Path(sys.executable).with_name(program)
    # A small Python starts it, since a child of this process would begin with our peak memory.
    launcher = [sys.executable, "-S", "-c", MEASURING_SCRIPT, stdout or os.devnull]
    words = [str(word) for word in (*launcher, executable, *arguments)]
    finished = subprocess.run(
        words, capture_output=True, text=True, check=False, env=environment, cwd=cwd
    )
    if finished.returncode != status:
        raise SystemExit(f"{program} failed:\n{finished.stderr[-2000:]}")
    seconds, megabytes = finished.stdout.split()
    return Cost(float(seconds), float(megabytes))
