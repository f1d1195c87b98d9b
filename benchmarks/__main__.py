"""python -m benchmarks [PART ...] [--rounds N] [--against COMMIT] [--json]"""

import argparse
import json
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout

# One thread on one core. This must come before anything imports torch.
os.environ["OMP_NUM_THREADS"] = "1"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

from benchmarks import commands, commits, harness, pairs, pipeline, suite, training
from benchmarks.bench import Bench, Figures
from benchmarks.timing import Spread
from hiergen import environment, files

PARTS: dict[str, Callable[[Bench], Figures]] = {
    "peak": training.peak,
    "paper": commits.paper_recipe,
    "fast": commits.fast_recipe,
    "training": training.against_stock,
    "encoder-only": training.encoder_only,
    "overhead": training.epoch_overhead,
    "end-to-end": pipeline.end_to_end,
    "commands": commands.without_a_model,
    "start-up": commands.start_up,
    "short-run": commands.short_run,
    "ten-seeds": commands.ten_seeds,
    "tests": suite.shared_tests,
    "decoding": pipeline.decoding,
    "data": pipeline.data,
    "asking": harness.against_the_harness,
    "pairs": pairs.causal,
    "masked-pairs": pairs.masked,
    "scale": pipeline.scale,
    "report": pipeline.report,
}


def parse_arguments() -> argparse.Namespace:
    """Read the command line, and refuse a part that does not exist."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default"
    )
    parser.add_argument(
        "--rounds", type=int, default=7, help="of the quick parts; the slow ones take half"
    )
    parser.add_argument("--against", default="758046d", help="the earlier commit to compare with")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    unknown = set(arguments.parts) - set(PARTS)
    if unknown:
        parser.error(f"unknown part {min(unknown)}")
    return arguments


def format_figure(figure: float | Spread) -> str:
    """Write a number, or a spread as "median (min-max)". Large numbers get no decimals."""
    if isinstance(figure, dict):
        median, low, high = (format_figure(figure[key]) for key in ("median", "min", "max"))
        return f"{median} ({low}-{high})"
    if figure >= 100:
        return f"{figure:,.0f}"
    return f"{figure:.2f}"


def print_figures(part: str, figures: Figures) -> None:
    """Print a heading for each thing that a part has measured, and its figures below it."""
    for subject, of_subject in figures.items():
        print(f"\n{part}: {subject}")
        for name, figure in of_subject.items():
            print(f"  {name.replace('_', ' ')}: {format_figure(figure)}", flush=True)


def main() -> None:
    """Run the parts that the command line names, and print each one's figures as it ends."""
    arguments = parse_arguments()
    machine = {
        "cpu": environment.cpu_name(),
        "bf16": environment.cpu_has_bf16(),
        **environment.versions(),
    }
    results = {}
    # With --json, stdout holds the JSON object alone.
    progress = sys.stderr if arguments.json else sys.stdout
    with files.scratch_folder() as scratch, redirect_stdout(progress):
        print(", ".join(f"{key}: {value}" for key, value in machine.items()), "\nmedian (min-max)")
        bench = Bench(scratch, arguments.rounds, arguments.against)
        for part in arguments.parts or PARTS:
            results[part] = PARTS[part](bench)
            print_figures(part, results[part])
    if arguments.json:
        print(json.dumps({"machine": machine, **results}, indent=2))


if __name__ == "__main__":
    main()
