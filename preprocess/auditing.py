"""Check that data is what it claims to be."""

from pathlib import Path
from typing import Any

from hiergen.environment import without_cycle_collection
from hiergen.errors import InputError
from hiergen.grammars.catalog import TaskLike, task_names
from hiergen.options.data import READING, DataOptions
from hiergen.options.fields import ignore
from hiergen.preprocess.corpus import Corpus, corpus_of_file
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.joining import judge_joined
from hiergen.preprocess.kinds import configure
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
    settings = DataOptions.of(options)
    if any(named.values()):
        if task not in (None, subject):
            ignore("task", "is for a dataset folder; these files are read as the task named first")
        loaded = configure(subject, settings.within([READING], "is for making data"))
        corpora = {name: corpus_of_file(Path(file), loaded) for name, file in named.items() if file}
        for corpus in corpora.values():
            _refuse_partly_marked(corpus)
        return {"task": loaded.name, **loaded.audit(corpora).report()}
    if not isinstance(subject, str | Path) or (
        subject in task_names() and not Path(subject).is_dir()
    ):
        raise InputError("name the task's files with --train, --valid, --test, --gen or --mixed")
    settings.within([], "is for files: a dataset folder records its own", refused=True)
    dataset = Dataset.open(Path(subject), verify=False)
    loaded = dataset.task(task)
    audit = loaded.audit({split: dataset.corpus(loaded, split) for split in dataset.splits})
    if dataset.manifest.joined:
        judge_joined(loaded, dataset.training_parts()[1:], audit)
    try:
        dataset.verify()
    except InputError as edited:  # no other command takes such a folder, but this one can judge it
        audit.warnings.insert(0, str(edited))
    return {"task": loaded.name, **audit.report()}


def _refuse_partly_marked(corpus: Corpus) -> None:
    """Where too few rows have the task's markers, they are left on, and then no source parses."""
    task = corpus.task
    markers = {m.casefold() for m in task.markers} - {w.casefold() for w in corpus.grammar.words}
    for end in (-1, 0) if markers else ():
        marked = [row.source[end].casefold() in markers for row in corpus.rows]
        if any(marked) and not all(marked):
            first, example = marked.index(False), corpus.lines[marked.index(True)]
            raise InputError(
                f'has "{corpus.rows[first].source[end]}" where the marker '
                f"{' or '.join(task.markers)} of {task.name} belongs, as on line {example}",
                corpus.place(first),
            )
