"""The arguments and flags that commands in several modules share."""

from pathlib import Path
from typing import Annotated

import typer

TaskArgument = Annotated[
    str, typer.Argument(metavar="TASK", help="A name from `hiergen tasks`, or a task's .py file.")
]
TaskModule = Annotated[
    str | None, typer.Option("--task", help="The .py file of the folder's task, if it is your own.")
]
OutFolder = Annotated[Path, typer.Option(help="The folder to write.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what hiergen wrote there before.")
]
