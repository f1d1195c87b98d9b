"""The commands that train and compare models."""

from json import loads
from pathlib import Path
from typing import Annotated, Any

import typer

import hiergen
from hiergen.cli import display
from hiergen.cli.options import (
    OutFolder,
    Overwrite,
    Result,
    TaskModule,
    takes,
)
from hiergen.cli.progress import showing_progress
from hiergen.options.data import GROUPS, WRITING, DataOptions
from hiergen.options.training import MODEL, TRAINING, TrainOptions


def new_model(name: str, out: OutFolder) -> Result:
    """Write a working plugin folder that registers --arch NAME, for you to edit.

    Example: hiergen new-model my_gru --out my-models
    """
    module = hiergen.new_model(name, out)
    return Result({"module": str(module), "arch": name, "user_dir": str(out)}, display.new_model)


@takes(DataOptions, *{*GROUPS} - {WRITING}, seed="data_seed")
@takes(TrainOptions, TRAINING, MODEL)
def run(
    subject: Annotated[
        str, typer.Argument(metavar="TASK_OR_DIR", help="A task, or a dataset folder.")
    ],
    arch: Annotated[
        str,
        typer.Option(
            help="hg_transformer, hg_gru_multiplicative, any other of fairseq's, or your own."
        ),
    ],
    out: OutFolder,
    task: TaskModule = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> Result:
    """Generate, train, decode and score. Run again, it resumes.

    Example: hiergen run question --arch hg_transformer --out runs/first
    """
    from hiergen.run.experiment import run

    with showing_progress() as progress:
        result = run(
            subject, arch, out, task=task, overwrite=overwrite, progress=progress, **options
        )
    return Result(result, lambda payload: display.run(payload, out), result["status"] == "done")


def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="An experiment file.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder to write; not needed for --dry-run.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(help="Workers; by default one a GPU, or else one a core.")
    ] = None,
    slurm: Annotated[
        bool, typer.Option("--slurm", help="Submit the runs as Slurm job arrays.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the runs.")] = False,
) -> Result:
    """Do the runs of an experiment file. Run again, it does only what is missing.

    Example: hiergen sweep experiments/petty-frank-2021.toml --out runs/pf
    """
    from hiergen.sweep.driver import sweep

    with showing_progress(time_left=True) as progress:
        frame = sweep(file, out, jobs=jobs, slurm=slurm, dry_run=dry_run, progress=progress)
    runs = loads(frame.to_json(orient="records"))
    failed = [run for run in runs if run.get("status") == "failed"]
    payload = {"folder": out and str(out), "runs": runs, "failed": failed}
    return Result(payload, display.planned if dry_run else display.sweep, not failed)


def doctor() -> Result:
    """Say what is installed, what hardware is used, and what is wrong.

    Example: hiergen doctor
    """
    findings = hiergen.doctor()
    return Result(findings, display.doctor, findings["ok"])
