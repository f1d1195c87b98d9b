"""Check that data is what it claims to be."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hiergen.environment import without_cycle_collection
from hiergen.errors import InputError
from hiergen.grammars.catalog import AnyTask, TaskLike, task_names
from hiergen.grammars.language import Language
from hiergen.preprocess.corpus import Corpus, corpus_of_file, corpus_of_split, in_own_alphabet
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.findings import LanguageFindings, SentenceFindings
from hiergen.preprocess.generate import checked_task
from hiergen.preprocess.options import DataOptions
from hiergen.preprocess.tally import Tally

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
) -> dict[str, Any]:
    """Audit a dataset folder, or a task's files. Returns the object of `hiergen audit --json`.

    `task` names the module of a folder made from a user's task. With files, the options
    `grammar`, `ignore_undefined`, `variant`, `setup` and `kinds` say how to read them.
    """
    named = {"train": train, "valid": valid, "test": test, "gen": gen, "mixed": mixed}
    settings = DataOptions.of(options)
    if any(named.values()):
        loaded = checked_task(subject, settings)
        return audit_corpora(loaded, read_files(loaded, named, settings))
    if not isinstance(subject, str | Path) or (
        subject in task_names() and not Path(subject).is_dir()
    ):
        raise InputError("name the task's files with --train, --valid, --test, --gen or --mixed")
    settings.refuse(
        tuple(DataOptions.model_fields), "is for files: a dataset folder records its own"
    )
    dataset = Dataset.open(Path(subject), verify=False)
    loaded = dataset._task(task)
    report = audit_corpora(loaded, {s: corpus_of_split(dataset, loaded, s) for s in dataset.splits})
    try:
        dataset._verify()
    except InputError as edited:  # no other command takes such a folder, but this one can judge it
        report["warnings"].insert(0, str(edited))
    return report


def read_files(task: AnyTask, named: Mapping[str, File], options: DataOptions) -> dict[str, Corpus]:
    return {name: corpus_of_file(Path(file), task, options) for name, file in named.items() if file}


def audit_corpora(task: AnyTask, corpora: Mapping[str, Corpus]) -> dict[str, Any]:
    splits = {name: corpus.rows for name, corpus in corpora.items()}
    if isinstance(task, Language):
        setups = {str(corpus.setup) for corpus in corpora.values()}
        if len(setups) > 1:
            raise InputError(f"the files are in different setups: {', '.join(sorted(setups))}")
        own = in_own_alphabet(task, (row for rows in splits.values() for row in rows))
        return {"task": task.name, **LanguageFindings(task, setups.pop(), splits, own).report()}
    tallies, grammars = {}, {}
    for name, corpus in corpora.items():
        assert corpus.analyst
        listed = (
            corpus.dataset.record.get("dose_rows", []) if corpus.dataset and name == "train" else []
        )
        dose = {entry["line"] for entry in listed}
        tallies[name], grammars[name] = Tally(task, constructions=True), corpus.analyst.grammar.name
        for line, (row, reading) in zip(
            corpus.lines, corpus.analyst.each(corpus.rows), strict=True
        ):
            tallies[name].add(row, reading, f"{corpus.file.name}:{line}: ", line in dose)
    report = SentenceFindings(task, splits, tallies).report()
    for name, grammar in grammars.items():
        report["splits"][name]["grammar"] = grammar
    return {"task": task.name, **report}
