"""The one place in `preprocess` that tells sentence tasks from formal languages."""

from collections.abc import Collection, Iterable
from typing import Any

from hiergen.grammars.catalog import AnyTask, TaskLike, load_task
from hiergen.grammars.language import ALONE, SENTENCES, Language
from hiergen.options.data import SETUP_SENTENCES, DataOptions
from hiergen.preprocess.alone.task import AloneTask, PairsOnlyTask
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.readers.spelling import Spelling
from hiergen.preprocess.sentences.task import SentenceTask
from hiergen.preprocess.strings.task import StringTask


def kind_of(task: AnyTask) -> type[ConfiguredTask[Any]]:
    """Return the class that handles this task's data."""
    return StringTask if isinstance(task, Language) else SentenceTask


def under_options(task: AnyTask, options: DataOptions) -> ConfiguredTask[Any]:
    """Put a task under the options, without checking that they fit it."""
    if isinstance(task, Language):
        return StringTask(task, options)
    with_sources = SentenceTask(task, options)
    if with_sources.is_for_pairs_only:
        return PairsOnlyTask(task, options)
    return AloneTask(task, options) if options.setup == SETUP_SENTENCES else with_sources


def kind_of_setup(setup: str) -> type[ConfiguredTask[Any]]:
    """Return the class that handles data in this setup, for callers that have only a manifest."""
    return SentenceTask if setup in (SENTENCES, ALONE) else StringTask


def speller_for(setup: str, words: Iterable[str]) -> Spelling:
    """Return what brings somebody's text to these words, or symbols, of data in this setup."""
    return kind_of_setup(setup).speller(words)


def configure(
    task: TaskLike, options: DataOptions, judged_by_rows: Collection[str] = ()
) -> ConfiguredTask[Any]:
    """Load a task under the options, and refuse any that does not fit it.

    Whether the options in `judged_by_rows` fit is left to the caller, who has the rows.
    """
    configured = under_options(load_task(task), options)
    options.require_fit(configured, excepted=judged_by_rows)
    configured.check_options()
    return configured
