"""The command that gives each word's surprisal."""

from pathlib import Path
from typing import Annotated, Any

import typer

import hiergen
from hiergen.cli.arguments import Overwrite
from hiergen.cli.commands.evaluation import ModelArgument
from hiergen.cli.display.surprisal import print_surprisals
from hiergen.cli.options import takes
from hiergen.cli.outcome import Outcome
from hiergen.options.evaluation import LOADING, MASKING, EvaluationOptions


@takes(EvaluationOptions, MASKING, LOADING)
def surprisal(
    model: ModelArgument,
    sentences: Annotated[
        list[str] | None, typer.Argument(metavar="[SENTENCE]...", help="Each in quotes.")
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option(help="A file with a sentence on each line, or with minimal pairs."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A .csv; or a .png, .svg or .pdf, which compares the sentences in twos."),
    ] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> Outcome:
    """Give each word's surprisal under a language model, in bits.

    Example: hiergen surprisal hf:openai-community/gpt2 "The keys are lost." "The keys is lost."
    """
    frame = hiergen.surprisal(
        model, sentences or (), out, file=file, overwrite=overwrite, **options
    )
    payload = {"words": frame.to_dict("records"), "file": str(out) if out else None}
    return Outcome(payload, print_surprisals)
