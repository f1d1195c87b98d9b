"""The commands that list tasks, show one, and begin a new one."""

from typing import Annotated, Any

import typer

import hiergen
from hiergen.cli.arguments import OutFolder, TaskArgument
from hiergen.cli.display.tasks import print_new_task, print_task, print_task_list
from hiergen.cli.options import takes
from hiergen.cli.outcome import Outcome
from hiergen.options.data import READING, DataOptions


def tasks() -> Outcome:
    """List the tasks.

    Example: hiergen tasks
    """
    from hiergen.preprocess.overview import task_list

    return Outcome({"tasks": task_list()}, print_task_list)


@takes(DataOptions, READING)
def show(task: TaskArgument, **options: Any) -> Outcome:
    """Show a task's rules, with examples on which they agree and differ.

    Example: hiergen show question
    """
    return Outcome(hiergen.show(task, **options), print_task)


def new_task(
    name: str,
    out: OutFolder,
    pairs: Annotated[
        bool,
        typer.Option(
            "--pairs",
            help="For minimal pairs only: a rule spoils each sentence.",
            show_default=False,
        ),
    ] = False,
) -> Outcome:
    """Write a working NAME.cfg and NAME.py to edit.

    Example: hiergen new-task emphasis --out my-tasks
    """
    module = hiergen.new_task(name, out, pairs=pairs)
    return Outcome({"module": str(module)}, print_new_task)
