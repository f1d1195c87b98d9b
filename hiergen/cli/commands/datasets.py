"""The commands that make a dataset, and check one."""

from pathlib import Path
from typing import Annotated, Any

import typer

import hiergen
from hiergen.cli.arguments import OutFolder, Overwrite, TaskArgument, TaskModule
from hiergen.cli.display.datasets import print_audit, print_dataset
from hiergen.cli.options import takes
from hiergen.cli.outcome import Outcome
from hiergen.cli.progress import showing_progress
from hiergen.options.data import GROUPS, LAYOUT, READING, WRITING, DataOptions

SplitFile = Annotated[Path | None, typer.Option(help="The file of this split.")]
MixedFile = Annotated[
    Path | None, typer.Option(help="A file that mixes in-distribution and held-out rows.")
]


@takes(DataOptions, *GROUPS)
def generate(
    task: TaskArgument, out: OutFolder, overwrite: Overwrite = False, **options: Any
) -> Outcome:
    """Make a dataset folder: text splits, fairseq binaries and dataset.json.

    Example: hiergen generate question --out data/question
    """
    with showing_progress() as progress:
        progress("generating the data", 0, None)
        dataset = hiergen.generate(task, out, overwrite=overwrite, **options)
    return Outcome({"folder": str(out), **dataset.record}, print_dataset)


@takes(DataOptions, LAYOUT, READING, WRITING)
def import_data(
    task: TaskArgument,
    out: OutFolder,
    train: SplitFile = None,
    valid: SplitFile = None,
    test: SplitFile = None,
    gen: SplitFile = None,
    mixed: MixedFile = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> Outcome:
    """Make a dataset folder from other people's files.

    Example: hiergen import negation --mixed negation.tsv --out data/theirs
    """
    files = {"train": train, "valid": valid, "test": test, "gen": gen, "mixed": mixed}
    dataset = hiergen.import_data(task, out, overwrite=overwrite, **files, **options)
    return Outcome({"folder": str(out), **dataset.record}, print_dataset)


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
) -> Outcome:
    """Check that training is ambiguous and GEN decisive.

    Example: hiergen audit question --valid question.dev --gen question.gen
    """
    files = {"train": train, "valid": valid, "test": test, "gen": gen, "mixed": mixed}
    report = hiergen.audit(subject, task=task, **files, **options)
    return Outcome(report, print_audit, ok=report["ok"])
