"""`hiergen audit`: check that data is what it claims to be."""

from pathlib import Path
from typing import Any

from hiergen.environment import without_cycle_collection
from hiergen.errors import InputError
from hiergen.grammars.catalog import TaskLike, task_names
from hiergen.options.data import READING, DataOptions
from hiergen.preprocess.alone.files import configure_for_files
from hiergen.preprocess.corpus import Corpus, corpus_of_file
from hiergen.preprocess.joining import audit_joined
from hiergen.preprocess.loading import (
    names_a_folder,
    open_dataset,
    require_no_other_task,
)
from hiergen.records import Json

File = str | Path | None


@without_cycle_collection()
def audit(
    subject: TaskLike,
    *,
    train: File = None,
    valid: File = None,
    test: File = None,
    gen: File = None,
    mixed: File = None,
    task: TaskLike | None = None,
    **options: Any,
) -> Json:
    """Audit a dataset folder, or a task's files. Returns the object of `hiergen audit --json`.

    `task` names the module of a folder made from a user's task. With files, the options
    `grammar`, `ignore_undefined`, `variant`, `setup` and `kinds` say how to read them.
    """
    named = {"train": train, "valid": valid, "test": test, "gen": gen, "mixed": mixed}
    given = {split: Path(file) for split, file in named.items() if file}
    if given:
        require_no_other_task(subject, task)
        return _audit_files(subject, given, DataOptions.of(options))
    is_task = not isinstance(subject, str | Path) or subject in task_names()
    if is_task and not names_a_folder(subject):
        raise InputError("name the task's files with --train, --valid, --test, --gen or --mixed")
    return _audit_folder(Path(str(subject)), task, DataOptions.of(options))


def _audit_files(named_task: TaskLike, given: dict[str, Path], options: DataOptions) -> Json:
    options.require_groups([READING], "is for making data")
    task = configure_for_files(named_task, options, given.values())
    corpora = {split: corpus_of_file(file, task) for split, file in given.items()}
    for corpus in corpora.values():
        _refuse_partly_marked(corpus)
    return {"task": task.name, **task.audit(corpora).report()}


def _audit_folder(folder: Path, module: TaskLike | None, options: DataOptions) -> Json:
    """Other commands refuse a folder whose splits were edited. The audit judges it, and says so."""
    task, dataset = open_dataset(folder, module, options, verify=False)
    found = task.audit({split: dataset.corpus(task, split) for split in dataset.splits})
    if dataset.manifest.joined:
        audit_joined(task, dataset.training_parts()[1:], found)
    try:
        dataset.verify()
    except InputError as edited:
        found.warnings.insert(0, str(edited))
    return {"task": task.name, **found.report()}


def _refuse_partly_marked(corpus: Corpus) -> None:
    """Refuse a file in which only some rows have a marker.

    The reader leaves the markers on such rows, and they would be reported as sentences that do not
    parse, which hides the cause.
    """
    task = corpus.task
    words = {word.casefold() for word in corpus.grammar.words}
    markers = {marker.casefold() for marker in task.markers} - words
    if not markers:
        return
    for end in (-1, 0):
        marked = [row.source[end].casefold() in markers for row in corpus.rows]
        if any(marked) and not all(marked):
            unmarked = marked.index(False)
            good_line = corpus.lines[marked.index(True)]
            raise InputError(
                f'has "{corpus.rows[unmarked].source[end]}" where the marker '
                f"{' or '.join(task.markers)} of {task.name} belongs, as on line {good_line}",
                corpus.place(unmarked),
            )
