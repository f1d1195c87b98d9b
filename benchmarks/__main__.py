"""python -m benchmarks [PART ...] [--rounds N] [--against COMMIT] [--json]"""

import argparse
import json
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = "1"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

import hiergen
from benchmarks import asking, commits, pipeline, training
from benchmarks.timing import summary
from hiergen import environment, files

Part = Callable[[Path, int], dict[str, Any]]


def dataset(task: str, scratch: Path) -> Any:
    folder = scratch / task
    return training.Dataset.open(folder) if folder.exists() else hiergen.generate(task, folder)


PARTS: dict[str, Part] = {
    "peak": lambda _, rounds: {
        "fp32": {"gflop_a_second": summary([training.gigaflops() for _ in range(rounds)])}
    },
    "paper": lambda scratch, rounds: commits.updates("paper", arguments.against, scratch, rounds),
    "fast": lambda scratch, rounds: commits.updates("fast", arguments.against, scratch, rounds),
    "training": lambda scratch, rounds: training.against_stock(
        dataset("question", scratch), rounds
    ),
    "encoder-only": lambda scratch, rounds: training.encoder_only(
        dataset("crossing", scratch), rounds
    ),
    "overhead": lambda scratch, rounds: training.epoch_overhead(
        dataset("anbn", scratch), scratch, rounds // 2 or 1
    ),
    "end-to-end": lambda scratch, _: pipeline.end_to_end(scratch),
    "decoding": lambda scratch, rounds: (
        dataset("question", scratch) and pipeline.decoding(scratch, rounds // 2 or 1)
    ),
    "data": lambda scratch, rounds: pipeline.data(scratch, rounds // 2 or 1),
    "asking": lambda scratch, rounds: asking.against_the_harness(scratch, rounds // 2 or 1),
    "scale": lambda scratch, _: pipeline.scale(scratch),
    "report": lambda scratch, rounds: pipeline.report(scratch, rounds // 2 or 1),
}


def shown(value: Any) -> str:
    if isinstance(value, dict):
        return f"{shown(value['median'])} ({shown(value['min'])}-{shown(value['max'])})"
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}"


def parsed() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default"
    )
    parser.add_argument(
        "--rounds", type=int, default=7, help="of the quick parts; the slow ones take half"
    )
    parser.add_argument("--against", default="5c83510", help="the commit for `paper` and `fast`")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)}")
    return arguments


def main() -> None:
    machine = {
        "cpu": environment.cpu_name(),
        "bf16": environment.cpu_has_bf16(),
        **environment.versions(),
    }
    results = {}
    with (
        files.scratch_folder() as scratch,
        redirect_stdout(sys.stderr if arguments.json else sys.stdout),
    ):
        print(", ".join(f"{key}: {value}" for key, value in machine.items()), "\nmedian (min-max)")
        for part in arguments.parts or PARTS:
            results[part] = PARTS[part](scratch, arguments.rounds)
            for subject, figures in results[part].items():
                print(
                    f"\n{part}: {subject}",
                    *(f"  {k.replace('_', ' ')}: {shown(v)}" for k, v in figures.items()),
                    sep="\n",
                    flush=True,
                )
    if arguments.json:
        print(json.dumps({"machine": machine, **results}, indent=2))


arguments = parsed()
main()
