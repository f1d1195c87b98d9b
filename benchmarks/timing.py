"""CPU time, taken in alternating rounds so that a noisy machine treats both sides alike."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

Figure = dict[str, float]


def summary(values: Sequence[float]) -> Figure:
    return {"median": median(values), "min": min(values), "max": max(values)}


def ratio(over: Sequence[float], under: Sequence[float]) -> Figure:
    """Round by round, since neighbouring measurements share the machine's mood."""
    return summary([a / b for a, b in zip(over, under, strict=True)])


def cpu_seconds(work: Callable[[], Any]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def command(*words: object, stdout: Path | None = None) -> Cost:
    """The CPU time and peak memory of one of this environment's commands, start-up included."""
    program = Path(sys.executable).with_name(str(words[0]))
    # Through a small shell: a child forked from this process would start with its peak memory.
    measured = [sys.executable, "-S", "-c", MEASURE, str(stdout or os.devnull), str(program)]
    done = subprocess.run(
        [*measured, *map(str, words[1:])], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise SystemExit(f"{words[0]} failed:\n{done.stderr[-2000:]}")
    return Cost(*map(float, done.stdout.split()))


MEASURE = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[2:], stdout=open(sys.argv[1], "w"))
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(code)
"""
