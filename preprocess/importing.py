"""Make a dataset folder from other people's files."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.errors import InputError
from hiergen.grammars.catalog import TaskLike
from hiergen.grammars.derivations import Derivations
from hiergen.grammars.grammar import Grammar
from hiergen.grammars.language import TRANSDUCE, Language
from hiergen.grammars.reading import call, words_from
from hiergen.preprocess.audit import File, audit_corpora, read_files
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.dataset import Dataset, check_destination, grammar_for, write_dataset
from hiergen.preprocess.generate import checked_task, language_facts, write_trees
from hiergen.preprocess.options import DataOptions
from hiergen.preprocess.rows import Row, laid_out, markers_of, stable_share

log = logging.getLogger(__name__)
TEST_SHARE = VALID_SHARE = 0.1
LEFT_OUT = "left-out.tsv"
SAMPLING_ONLY = ("seed", "size", "dose", "max_depth", "negatives", "gen_ranges", "shares")


def import_data(
    task: TaskLike,
    out: str | Path,
    *,
    train: File = None,
    valid: File = None,
    test: File = None,
    gen: File = None,
    mixed: File = None,
    overwrite: bool = False,
    **options: Any,
) -> Dataset:
    """Write a dataset folder from files of splits, or from one mixed file, split by the holdout."""
    named = {"train": train, "valid": valid, "test": test, "gen": gen}
    if bool(mixed) == any(named.values()):
        raise InputError("give either --mixed, or some of --train, --valid, --test and --gen")
    settings, out = DataOptions.of(options), Path(out)
    settings.refuse(SAMPLING_ONLY, "is for generated data")
    loaded = checked_task(task, settings)
    check_destination(out, overwrite)
    corpora = read_files(loaded, named | {"mixed": mixed}, settings)
    first = next(iter(corpora.values()))
    grammar = first.analyst.grammar if first.analyst else grammar_for(loaded, settings)
    left_out: list[tuple[int, str, Row]] = []
    if mixed:
        corpora = _split(first, _sorter(first, grammar, settings), left_out)
    report = audit_corpora(loaded, corpora)
    for finding in (*report["errors"], *report["warnings"]):
        log.warning("%s", finding)
    if left_out:
        log.warning(
            "%d rows are repeats or cannot tell the rules apart; %s lists them",
            len(left_out),
            out / LEFT_OUT,
        )
    splits = {
        name: corpus.rows if settings.punctuation else [row.unpunctuated() for row in corpus.rows]
        for name, corpus in corpora.items()
    }
    facts: dict[str, Any] = {"imported": True, "audit_errors": report["errors"]}
    if isinstance(loaded, Language):
        facts |= language_facts(loaded, str(first.setup))

    def write_extras(folder: Path) -> None:
        if settings.trees:
            write_trees(folder / "trees", loaded, settings, splits)
        if left_out:
            lines = (
                "\t".join(
                    [str(line), why, *map(" ".join, laid_out(row, markers_of(loaded), "end"))]
                )
                for line, why, row in left_out
            )
            files.write_lines(folder / LEFT_OUT, ["line\treason\tsource\ttarget", *lines])

    return write_dataset(out, loaded, grammar, settings, splits, facts, overwrite, write_extras)


def _sorter(corpus: Corpus, grammar: Grammar, options: DataOptions) -> Callable[[int], str | None]:
    """For a row's index: "gen", "undecidable" if it is held out and of no use there, or None."""
    task, analyst = corpus.task, corpus.analyst

    def sort_sentence(index: int) -> str | None:
        assert analyst
        row = corpus.rows[index]
        if not row.transformed:
            return None
        if not (readings := analyst.readings(row)):
            raise InputError(
                f'{analyst.grammar.name} cannot parse "{" ".join(row.source)}", so the holdout '
                "cannot be applied; pass a --grammar that covers it",
                corpus.file,
                corpus.lines[index],
            )
        if not any(reading.held_out for reading in readings):
            return None
        return "gen" if len(readings) == 1 and readings[0].decisive else "undecidable"

    if not isinstance(task, Language):
        return sort_sentence
    largest = (options.range or task.sizes)[1]
    if not task.measure:  # strings longer than those of the largest training size are held out
        size = (largest,) * len(task.counted)
        largest = len(words_from(task.spell, Derivations(grammar, task.counted).tree(size, 0)))

    def sort_string(index: int) -> str | None:
        row = corpus.rows[index]
        string = row.source + row.target if corpus.setup == TRANSDUCE else row.source
        return "gen" if string and call(task.measure or len, string) > largest else None

    return sort_string


def _split(
    corpus: Corpus, sort: Callable[[int], str | None], left_out: list[tuple[int, str, Row]]
) -> dict[str, Corpus]:
    indices: dict[str, list[int]] = {"train": [], "valid": [], "test": [], "gen": []}
    seen: set[Row] = set()
    for index, row in enumerate(corpus.rows):
        share = stable_share(row.source)
        by_hash = (
            "test"
            if share < TEST_SHARE
            else "valid"
            if share < TEST_SHARE + VALID_SHARE
            else "train"
        )
        name = sort(index) or by_hash
        if name == "undecidable" or (name != "train" and row in seen):
            left_out.append(
                (corpus.lines[index], name if name == "undecidable" else f"repeat in {name}", row)
            )
        else:
            indices[name].append(index)
            seen.add(row)
    if not any(indices.values()):
        raise InputError("has only held-out rows that cannot tell the rules apart", corpus.file)
    return {
        name: replace(
            corpus, rows=[corpus.rows[i] for i in kept], lines=[corpus.lines[i] for i in kept]
        )
        for name, kept in indices.items()
        if kept
    }
