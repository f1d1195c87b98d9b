"""Tell whether the files given to `audit` or `import` have nothing but a sentence on each line."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from hiergen.errors import InputError
from hiergen.files import read_lines
from hiergen.grammars.catalog import TaskLike, load_task
from hiergen.grammars.language import Language
from hiergen.options.data import SETUP_SENTENCES, DataOptions
from hiergen.preprocess.alone.strings import MembersTask
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.kinds import configure
from hiergen.preprocess.readers.columns import SAMPLE
from hiergen.preprocess.readers.layouts import read_raw


def configure_for_files(
    task: TaskLike,
    options: DataOptions,
    files: Collection[Path],
    judged_by_rows: Collection[str] = (),
) -> ConfiguredTask[Any]:
    """Load a task as `configure` does. Files of sentences alone stand for `--setup sentences`."""
    loaded = load_task(task)
    if options.setup != SETUP_SENTENCES:
        configured = configure(loaded, options, judged_by_rows)
        if options.setup or not all(_has_sentences_alone(file, configured) for file in files):
            return configured
    if isinstance(loaded, Language):
        checked = configure(loaded, replace(options, setup=None), judged_by_rows)
        return MembersTask(loaded, checked.options)
    return configure(loaded, replace(options, setup=SETUP_SENTENCES), judged_by_rows)


def _has_sentences_alone(file: Path, task: ConfiguredTask[Any]) -> bool:
    """Whether the file has no targets, and no more than one sentence on most of its lines."""
    if not file.is_file() or file.suffix in (".src", ".tgt", ".tok"):  # those have a second file
        return False
    if any("\t" in line.strip() for line in read_lines(file)[:SAMPLE]):
        return False
    try:
        read_raw(file, task)
    except InputError:
        pass
    else:
        return False
    try:
        raw = read_raw(file, task, needs_targets=False)
    except InputError:
        return False
    if raw.has_targets or raw.transformed is not None:
        return False
    sample = raw.sources[:SAMPLE]
    run_together = sum(" . " in line or " ? " in line for line in sample)  # as if a tab were lost
    return 2 * run_together <= len(sample)
