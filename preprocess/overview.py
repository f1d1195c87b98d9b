"""List the tasks, and show one with examples."""

from typing import TYPE_CHECKING, Any

from hiergen.grammars.catalog import TaskLike, load_task, task_names
from hiergen.options.data import READING, DataOptions
from hiergen.preprocess.kinds import configure, kind_of
from hiergen.records import Json

if TYPE_CHECKING:
    import pandas as pd


def task_list() -> list[dict[str, str]]:
    return [
        {"name": t.name, "kind": kind_of(t).kind, "description": t.description.partition("\n")[0]}
        for t in map(load_task, task_names())
    ]


def tasks() -> "pd.DataFrame":
    """The name, kind and description of each built-in or installed task."""
    import pandas as pd

    return pd.DataFrame(task_list())


def show(task: TaskLike, **options: Any) -> Json:
    """A task's rules, with examples on which they agree and differ: `hiergen show --json`."""
    shown = configure(task, DataOptions.of(options).within([READING], "is for making data"))
    about = {"task": shown.name, "description": shown.task.description}
    return about | {"grammar": str(shown.grammar.productions[0].file)} | shown.show()
