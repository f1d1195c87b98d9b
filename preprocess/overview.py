"""List the tasks, and show one with examples."""

from typing import TYPE_CHECKING, Any

from hiergen.grammars.catalog import TaskLike, load_task, task_names
from hiergen.options.data import DataOptions
from hiergen.preprocess.kinds import kind_of
from hiergen.preprocess.loading import task_for_files
from hiergen.records import Json

if TYPE_CHECKING:
    import pandas as pd


def task_list() -> list[dict[str, str]]:
    """Return the name, the kind and the first line of the description of each task."""
    entries = []
    for name in task_names():
        task = load_task(name)
        first_line = task.description.partition("\n")[0]
        entries.append({"name": task.name, "kind": kind_of(task).kind, "description": first_line})
    return entries


def tasks() -> "pd.DataFrame":
    """Return a frame with the name, kind and description of each built-in or installed task."""
    import pandas as pd

    return pd.DataFrame(task_list())


def show(task: TaskLike, **options: Any) -> Json:
    """Describe a task's rules, with examples on which they agree and differ.

    Returns the object of `hiergen show --json`, and takes that command's options.
    """
    shown = task_for_files(task, DataOptions.of(options))
    return {
        "task": shown.name,
        "description": shown.task.description,
        "grammar": str(shown.grammar.productions[0].file),
        **shown.show(),
    }
