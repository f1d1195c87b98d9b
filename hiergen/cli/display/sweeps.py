"""Show the runs that a sweep plans, or how they ended."""

import shlex
from collections import Counter

from hiergen.cli.display.tables import print_table
from hiergen.cli.outcome import Payload
from hiergen.shares import counted

FINISHED = ("done", "diverged")


def print_planned_runs(sweep: Payload) -> None:
    """List and count the runs of a dry run. Mark those that are finished, or wait on the grid search."""
    runs = sweep["runs"]
    settings = [key for key in runs[0] if key not in ("if_selected", "status")]
    rows = [[*(run[setting] for setting in settings), _note_on(run)] for run in runs]
    header = [*settings, ""]
    print_table(header, rows, text_columns=len(header))

    certain = counted(sum(not run["if_selected"] for run in runs), "run", "runs")
    if any(run["if_selected"] for run in runs):
        print(f"{certain}, then the later seeds of each selected setting")
    else:
        print(certain)
    if "status" in runs[0]:
        finished = sum(run["status"] in FINISHED for run in runs)
        print(f"{counted(finished, 'is', 'are')} finished in {sweep['folder']}")


def _note_on(run: Payload) -> str:
    if run.get("status") in FINISHED:
        return str(run["status"])
    return "if the grid search selects it" if run["if_selected"] else ""


def print_sweep(sweep: Payload) -> None:
    """Count the runs by status, say why any failed, and give the command for a report."""
    counts = Counter(run["status"] for run in sweep["runs"])
    print(", ".join(f"{count:,} {status}" for status, count in counts.items()))
    for run in sweep["failed"]:
        print(f"failed: {run['task']}, {run['arch']}, seed {run['seed']}: {run['error']}")
    print(f"Next: hiergen report {shlex.quote(sweep['folder'])}")
