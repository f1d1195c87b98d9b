"""The door of this stage: the one place where it tells the kinds of task apart."""

from typing import Any

from hiergen.grammars.catalog import AnyTask, TaskLike, load_task
from hiergen.grammars.language import Language
from hiergen.options.data import DataOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.sentences.task import SentenceTask
from hiergen.preprocess.strings.task import StringTask


def kind_of(task: AnyTask) -> type[ConfiguredTask[Any]]:
    return StringTask if isinstance(task, Language) else SentenceTask


def configure(task: TaskLike, options: DataOptions) -> ConfiguredTask[Any]:
    """The task under those of the options that fit it."""
    loaded = load_task(task)
    configured = kind_of(loaded)(loaded, options)
    if (fitting := options.fitted(configured)) != options:
        configured = kind_of(loaded)(loaded, fitting)
    configured.check_options()
    return configured
