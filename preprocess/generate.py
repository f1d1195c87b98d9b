"""Make a dataset folder from a task."""

import logging
from pathlib import Path
from typing import Any

from hiergen.environment import require_fairseq, without_cycle_collection
from hiergen.errors import InputError
from hiergen.files import fingerprint
from hiergen.grammars.catalog import AnyTask, TaskLike, load_task
from hiergen.grammars.language import Language
from hiergen.grammars.task import Task
from hiergen.preprocess.analysis import Analyst, candidate_grammars
from hiergen.preprocess.dataset import (
    Dataset,
    check_destination,
    configured,
    grammar_for,
    write_dataset,
)
from hiergen.preprocess.findings import Findings, LanguageFindings, SentenceFindings
from hiergen.preprocess.formal_splits import formal_splits
from hiergen.preprocess.options import LANGUAGES_ONLY, SENTENCES_ONLY, DataOptions
from hiergen.preprocess.rows import Splits, laid_out, markers_of
from hiergen.preprocess.sentence_splits import Dealer
from hiergen.preprocess.shapes import write_shapes

log = logging.getLogger(__name__)


def generate(
    task: TaskLike, out: str | Path, *, overwrite: bool = False, **options: Any
) -> Dataset:
    """Write a task's splits, binaries and dataset.json to the folder `out`.

    The options are those of `hiergen generate`, with underscores: `seed=2`, `dose=100`,
    `size={"train": 1000}`, `punctuation=False`. A folder with the very same dataset is kept.
    """
    settings, out = DataOptions.of(options), Path(out)
    loaded = checked_task(task, settings)
    check_destination(out, overwrite)
    if settings.binaries:
        require_fairseq()
    grammar = grammar_for(loaded, settings)
    findings: Findings
    with without_cycle_collection():
        if isinstance(loaded, Language):
            setup = loaded._checked_setup(settings.setup)
            splits = formal_splits(loaded, grammar, setup, settings)
            findings, facts = LanguageFindings(loaded, setup, splits), language_facts(loaded, setup)
        else:
            dealer = Dealer(loaded, grammar, settings)
            piles = dealer.deal()
            splits = {name: pile.rows for name, pile in piles.items()}
            if not settings.punctuation:
                splits = {
                    name: [row.unpunctuated() for row in rows] for name, rows in splits.items()
                }
            findings = SentenceFindings(
                loaded, splits, {name: p.tally for name, p in piles.items()}
            )
            dosed = {
                n: laid_out(splits["train"][n - 1], markers_of(loaded), settings.marker)
                for n in dealer.dose_lines
            }
            facts = {
                "dose_rows": [
                    {"line": n, "source": " ".join(s), "target": " ".join(t)}
                    for n, (s, t) in dosed.items()
                ]
            }
    if findings.errors:
        raise InputError(
            f"the data fails its audit: {findings.errors[0]}", grammar.productions[0].file
        )
    for warning in findings.warnings:
        log.warning("%s", warning)

    def write_extras(folder: Path) -> None:
        if settings.trees:
            write_trees(folder / "trees", loaded, settings, splits)

    return write_dataset(out, loaded, grammar, settings, splits, facts, overwrite, write_extras)


def checked_task(task: TaskLike, options: DataOptions) -> AnyTask:
    """The task under these options, which must make sense for it."""
    loaded = load_task(task)
    if isinstance(loaded, Language):
        options.refuse(
            ("dose",),
            f"has no rows to give {loaded.name}: its GEN splits are whole ranges of sizes",
        )
        options.refuse(
            SENTENCES_ONLY, f"is for sentence tasks, and {loaded.name} is a formal language"
        )
        loaded._checked_setup(options.setup)
    else:
        options.refuse(
            LANGUAGES_ONLY, f"is for formal languages, and {loaded.name} maps sentences to outputs"
        )
    return configured(loaded, options)


def language_facts(language: Language, setup: str) -> dict[str, Any]:
    """What the recipes need to know of a language, so that they never have to load its module."""
    training = {key: getattr(language, key) for key in ("positions", "patience", "min_delta")}
    return {"setup": setup, "training": training}


def write_trees(folder: Path, task: AnyTask, options: DataOptions, splits: Splits) -> None:
    if not isinstance(task, Task):
        raise InputError(f"the tree model needs parses, and {task.name} is a formal language")
    grammars = candidate_grammars(task, options)
    for name, rows in splits.items():
        write_shapes(
            folder, name, Analyst.covering(task, grammars, rows).each(rows), options.marker
        )


def task_identity(task: AnyTask, options: DataOptions) -> str:
    """A hash of all that decides the data, known before any of it is made."""
    grammars = (
        candidate_grammars(task, options)
        if isinstance(task, Task)
        else [grammar_for(task, options)]
    )
    settings = {**options.changed(), "grammar": [grammar.hash for grammar in grammars]}
    return fingerprint([task.name, task.version, task._module_hash, settings])
