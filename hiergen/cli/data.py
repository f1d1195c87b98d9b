"""The commands that need no model."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

import hiergen
from hiergen.cli import display, display_data
from hiergen.cli.options import (
    MixedFile,
    OutFolder,
    Overwrite,
    Result,
    SplitFile,
    TaskArgument,
    TaskModule,
    takes,
)
from hiergen.cli.progress import showing_progress
from hiergen.options.data import GROUPS, LAYOUT, READING, WRITING, DataOptions
from hiergen.options.fields import ignore


def tasks() -> Result:
    """List the tasks.

    Example: hiergen tasks
    """
    from hiergen.preprocess.overview import task_list

    return Result({"tasks": task_list()}, display_data.task_list)


@takes(DataOptions, READING)
def show(task: TaskArgument, **options: Any) -> Result:
    """Show a task's rules, with examples on which they agree and differ.

    Example: hiergen show question
    """
    return Result(hiergen.show(task, **options), display_data.task)


def new_task(name: str, out: OutFolder) -> Result:
    """Write a working NAME.cfg and NAME.py to edit.

    Example: hiergen new-task emphasis --out my-tasks
    """
    return Result({"module": str(hiergen.new_task(name, out))}, display_data.new_task)


@takes(DataOptions, *GROUPS)
def generate(
    task: TaskArgument, out: OutFolder, overwrite: Overwrite = False, **options: Any
) -> Result:
    """Make a dataset folder: text splits, fairseq binaries and dataset.json.

    Example: hiergen generate question --out data/question
    """
    with showing_progress() as progress:
        progress("generating the data", 0, None)
        dataset = hiergen.generate(task, out, overwrite=overwrite, **options)
    return Result({"folder": str(out), **dataset.record}, display_data.dataset)


@takes(DataOptions, LAYOUT, READING, WRITING)
def import_(
    task: TaskArgument,
    out: OutFolder,
    train: SplitFile = None,
    valid: SplitFile = None,
    test: SplitFile = None,
    gen: SplitFile = None,
    mixed: MixedFile = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> Result:
    """Make a dataset folder from other people's files.

    Example: hiergen import negation --mixed negation.tsv --out data/theirs
    """
    named = {"train": train, "valid": valid, "test": test, "gen": gen, "mixed": mixed}
    dataset = hiergen.import_data(task, out, overwrite=overwrite, **named, **options)
    return Result({"folder": str(out), **dataset.record}, display_data.dataset)


@takes(DataOptions, READING)
def audit(
    subject: Annotated[
        str,
        typer.Argument(metavar="DIR_OR_TASK", help="A dataset folder, or the task of the files."),
    ],
    train: SplitFile = None,
    valid: SplitFile = None,
    test: SplitFile = None,
    gen: SplitFile = None,
    mixed: MixedFile = None,
    task: TaskModule = None,
    **options: Any,
) -> Result:
    """Check that training is ambiguous and GEN decisive.

    Example: hiergen audit question --valid question.dev --gen question.gen
    """
    report = hiergen.audit(
        subject, train=train, valid=valid, test=test, gen=gen, mixed=mixed, task=task, **options
    )
    return Result(report, display_data.audit, report["ok"])


@takes(DataOptions, READING)
def score(
    name: TaskArgument,
    data: Annotated[Path, typer.Option(help="A dataset folder, or a file of sources and targets.")],
    split: Annotated[
        str | None,
        typer.Option(help="The folder's split, gen by default; or a file's name in --out."),
    ] = None,
    pred: Annotated[
        Path | None, typer.Option(help="One prediction a line, or the output of fairseq-generate.")
    ] = None,
    rows: Annotated[
        Path | None, typer.Option(help="Write a verdict on each row to this .csv or .tsv file.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Keep the result in this folder, for a report.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(help="With --out: the model's name; the folder's by default.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="With --out: the seed of its training; 1 by default.")
    ] = None,
    task: TaskModule = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> Result:
    """Sort predictions into hierarchical and linear.

    Example: hiergen score question --data data/question --split gen --pred gen.out
    """
    from hiergen.files import refuse_existing
    from hiergen.spreadsheets import write_csv

    if rows:
        refuse_existing(rows, overwrite)
    elif overwrite and not out:
        ignore("overwrite", "is for the file of --rows, or the folder of --out")
    if task and Path(task).stem != Path(name).stem:
        logging.getLogger("hiergen").warning("--task %s is scored in place of %s", task, name)
    kept = {"out": out, "label": label, "seed": seed, "overwrite": overwrite and bool(out)}
    result = hiergen.score(task or name, data, pred, split=split, **kept, **options)
    if rows:
        write_csv(rows, list(result.verdicts[0]), map(dict.values, result.verdicts))
    return Result(result.summary, display.score)
