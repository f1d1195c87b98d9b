"""The door of this stage: the one place where it tells the kinds of task apart."""

from collections.abc import Collection
from typing import Any

from hiergen.grammars.catalog import AnyTask, TaskLike, load_task
from hiergen.grammars.language import Language
from hiergen.options.data import DataOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.sentences.task import SentenceTask
from hiergen.preprocess.strings.task import StringTask


def kind_of(task: AnyTask) -> type[ConfiguredTask[Any]]:
    return StringTask if isinstance(task, Language) else SentenceTask


def configure(
    task: TaskLike, options: DataOptions, judged_by_rows: Collection[str] = ()
) -> ConfiguredTask[Any]:
    """Load a task under the options, and refuse any that does not fit it.

    Whether the options in `judged_by_rows` fit is left to the caller, who has the rows.
    """
    loaded = load_task(task)
    configured = kind_of(loaded)(loaded, options)
    options.require_fit(configured, excepted=judged_by_rows)
    configured.check_options()
    return configured
