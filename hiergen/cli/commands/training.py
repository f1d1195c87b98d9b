"""The commands that train models: one run, a sweep of runs, and a new architecture to train."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import hiergen
from hiergen.cli.arguments import OutFolder, Overwrite, TaskModule
from hiergen.cli.display.architectures import print_architectures
from hiergen.cli.display.files import print_new_model
from hiergen.cli.display.results import print_run
from hiergen.cli.display.sweeps import print_planned_runs, print_sweep
from hiergen.cli.options import takes
from hiergen.cli.outcome import Outcome
from hiergen.cli.progress import showing_progress
from hiergen.options.data import LAYOUT, READING, SAMPLING, SPLITTING, DataOptions
from hiergen.options.training import MODEL, TRAINING, TrainOptions


def architectures() -> Outcome:
    """List the models that --arch names.

    Example: hiergen architectures
    """
    from hiergen.architectures import architecture_list

    return Outcome({"architectures": architecture_list()}, print_architectures)


def new_model(name: str, out: OutFolder) -> Outcome:
    """Write a working plugin folder that registers --arch NAME, for you to edit.

    Example: hiergen new-model my_gru --out my-models
    """
    module = hiergen.new_model(name, out)
    return Outcome({"module": str(module), "arch": name, "user_dir": str(out)}, print_new_model)


@takes(TrainOptions, TRAINING, MODEL)
@takes(DataOptions, READING, LAYOUT, SPLITTING, SAMPLING, seed="data_seed")
def run(
    subject: Annotated[
        str, typer.Argument(metavar="TASK_OR_DIR", help="A task, or a dataset folder.")
    ],
    arch: Annotated[
        str,
        typer.Option(
            help="One that `hiergen architectures` lists, any other of fairseq's, or your own."
        ),
    ],
    out: OutFolder,
    task: TaskModule = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> Outcome:
    """Generate, train, decode and score.

    If it is interrupted, the same command resumes it.

    Example: hiergen run question --arch hg_transformer --out runs/first
    """
    with showing_progress() as progress:
        result = hiergen.run(
            subject, arch, out, task=task, overwrite=overwrite, progress=progress, **options
        )
    return Outcome(result, partial(print_run, folder=out), ok=result["status"] == "done")


def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="An experiment file.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder to write. With --dry-run, the one to look in.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(help="Workers; by default one a GPU, or else one a core.")
    ] = None,
    slurm: Annotated[
        bool, typer.Option("--slurm", help="Submit the runs as Slurm job arrays.")
    ] = False,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="Only list the runs, and mark those that are finished in --out."
        ),
    ] = False,
) -> Outcome:
    """Do the runs of an experiment file.

    Given again, the same command does only the runs that are missing.

    Example: hiergen sweep experiments/petty-frank-2021.toml --out runs/pf
    """
    try:
        with showing_progress(time_left=True) as progress:
            frame = hiergen.sweep(
                file, out, jobs=jobs, slurm=slurm, dry_run=dry_run, progress=progress
            )
    except KeyboardInterrupt:
        if not dry_run:
            _say_how_to_resume(slurm)
        raise
    runs = json.loads(frame.to_json(orient="records"))  # plain numbers, and None in place of NaN
    failed = [run for run in runs if run.get("status") == "failed"]
    payload = {"folder": str(out) if out else None, "runs": runs, "failed": failed}
    errors = [error for run in runs for error in json.loads(run.get("audit_errors", "[]"))]
    if errors:
        payload["audit_errors"] = list(dict.fromkeys(errors))
    display = print_planned_runs if dry_run else print_sweep
    return Outcome(payload, display, ok=not failed)


def _say_how_to_resume(slurm: bool) -> None:
    print(
        "The sweep was interrupted. Its finished runs are kept: give the same command to go on.",
        file=sys.stderr,
    )
    if slurm:
        print(
            "Jobs that were submitted to Slurm keep running, and that command will wait for them.",
            file=sys.stderr,
        )
