"""Show the runs that a sweep plans, or how they ended."""

import shlex
from collections import Counter

from hiergen.cli.display.tables import print_table
from hiergen.cli.outcome import Payload


def print_planned_runs(sweep: Payload) -> None:
    """List and count the runs of a dry run, marking those that wait on the grid search."""
    runs = sweep["runs"]
    settings = [key for key in runs[0] if key != "if_selected"]
    rows = []
    for run in runs:
        note = "if the grid search selects it" if run["if_selected"] else ""
        rows.append([*(run[setting] for setting in settings), note])
    header = [*settings, ""]
    print_table(header, rows, text_columns=len(header))

    certain_runs = [run for run in runs if not run["if_selected"]]
    if len(certain_runs) == len(runs):
        print(f"{len(runs):,} runs")
    else:
        print(f"{len(certain_runs):,} runs, then the later seeds of each selected setting")


def print_sweep(sweep: Payload) -> None:
    """Count the runs by status, say why any failed, and give the command for a report."""
    counts = Counter(run["status"] for run in sweep["runs"])
    print(", ".join(f"{count:,} {status}" for status, count in counts.items()))
    for run in sweep["failed"]:
        print(f"failed: {run['task']}, {run['arch']}, seed {run['seed']}: {run['error']}")
    print(f"Next: hiergen report {shlex.quote(sweep['folder'])}")
