"""The commands that train, question and compare models."""

import sys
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
    UserDir,
    takes,
)
from hiergen.cli.progress import showing_progress
from hiergen.errors import InputError
from hiergen.options.data import GROUPS, WRITING, DataOptions
from hiergen.options.fields import ignore
from hiergen.options.training import MODEL, TRAINING, TrainOptions

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a finished run.")]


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


def predict(
    run: RunFolder,
    sentence: Annotated[
        str | None, typer.Argument(help="Without it, each line of standard input.")
    ] = None,
    task: TaskModule = None,
    user_dir: UserDir = None,
) -> Result:
    """Give a trained model's output for a sentence.

    Example: hiergen predict runs/first "the yak that does swim doesn't eat ."
    """
    from hiergen.run.asking import TrainedRun

    model = TrainedRun(run, task, user_dir)
    if sentence is None and sys.stdin.isatty():
        print("Type a sentence a line; Ctrl-D ends.", file=sys.stderr)
        for line in filter(str.strip, sys.stdin):
            try:
                print(*model.predict([line]))
            except InputError as error:
                print(f"error: {error}", file=sys.stderr)
        return Result({"predictions": []}, display.predictions)
    sentences = (
        [sentence]
        if sentence is not None
        else sys.stdin.read().lstrip("\ufeff").rstrip().split("\n")
    )
    for number, line in enumerate(sentences if sentence is None else [], 1):
        try:
            model.row(line)
        except InputError as error:
            raise InputError(str(error), "standard input", number) from None
    pairs = zip(sentences, model.predict(sentences), strict=True)
    return Result(
        {"predictions": [{"source": s.strip(), "prediction": p} for s, p in pairs]},
        display.predictions,
    )


def attention(
    run: RunFolder,
    sentence: str,
    out: Annotated[
        Path, typer.Option(help="A .png, .svg or .pdf for heat maps, or a .csv for the weights.")
    ],
    task: TaskModule = None,
    user_dir: UserDir = None,
    overwrite: Overwrite = False,
) -> Result:
    """Draw a trained model's attention, for each layer and head.

    Example: hiergen attention runs/first "the yak that does swim doesn't eat ." --out maps.png
    """
    if task:
        ignore("task", "is for a model that needs parses, and that has no attention")
    hiergen.attention(run, sentence, out, overwrite=overwrite, user_dir=user_dir)
    return Result({"file": str(out)}, display.written)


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
