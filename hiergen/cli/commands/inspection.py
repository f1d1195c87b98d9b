"""The command that looks inside a model."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import hiergen
from hiergen.cli.arguments import OutFolder, Overwrite, TaskModule
from hiergen.cli.commands.evaluation import ModelArgument
from hiergen.cli.display.files import print_inspection
from hiergen.cli.options import takes
from hiergen.cli.outcome import Outcome
from hiergen.cli.progress import showing_progress
from hiergen.options.evaluation import EvaluationOptions
from hiergen.options.inspection import INSPECTING, SHARED_GROUPS, InspectionOptions


@takes(InspectionOptions, INSPECTING)
@takes(EvaluationOptions, *SHARED_GROUPS, without=["max_new_tokens"])
def inspect(
    model: ModelArgument,
    data: Annotated[Path, typer.Option(help="A dataset folder.")],
    out: OutFolder,
    task: TaskModule = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> Outcome:
    """Find which word, which layer and which head make a model's choice.

    Example: hiergen inspect runs/first --data runs/first/data --by patching --out runs/patching
    """
    with showing_progress() as progress:
        result = hiergen.inspect(
            model, data, out, task=task, overwrite=overwrite, progress=progress, **options
        )
    return Outcome(result, partial(print_inspection, folder=out))
