"""The command that scores anybody's predictions."""

from pathlib import Path
from typing import Annotated, Any

import typer

import hiergen
from hiergen.cli.arguments import Overwrite, TaskArgument
from hiergen.cli.display.scores import print_score
from hiergen.cli.options import takes
from hiergen.cli.outcome import Outcome
from hiergen.errors import InputError
from hiergen.options.data import READING, DataOptions


@takes(DataOptions, READING)
def score(
    task: TaskArgument,
    data: Annotated[Path, typer.Option(help="A dataset folder, or a file of sources and targets.")],
    split: Annotated[
        str | None,
        typer.Option(
            help="The folder's split, gen by default. For a file: the split to keep it as."
        ),
    ] = None,
    pred: Annotated[
        Path | None, typer.Option(help="One prediction a line, or the output of fairseq-generate.")
    ] = None,
    rows: Annotated[
        Path | None, typer.Option(help="Write how each row was judged to this .csv or .tsv file.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Keep the result in this folder, for a report.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(help="With --out: the model's name; the folder's by default.")
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(help="With --out: the seed of the model's training, if you know it."),
    ] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> Outcome:
    """Say which rule anybody's predictions follow.

    Example: hiergen score question --data data/question --split gen --pred gen.out
    """
    from hiergen.files import refuse_existing
    from hiergen.spreadsheets import write_csv

    if overwrite and not (rows or out):
        raise InputError("--overwrite is for the file of --rows, or the folder of --out")
    if rows:
        refuse_existing(rows, overwrite)
    overwrite_folder = overwrite and out is not None
    scored = hiergen.score(
        task,
        data,
        pred,
        split=split,
        out=out,
        label=label,
        seed=seed,
        overwrite=overwrite_folder,
        **options,
    )
    if rows:
        columns = list(scored.scored_rows[0])
        write_csv(rows, columns, (row.values() for row in scored.scored_rows))
    return Outcome(scored.summary, print_score)
