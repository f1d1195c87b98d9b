"""Rows from a dataset folder or from anybody's file: the one way in for every command."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hiergen.errors import InputError
from hiergen.files import fingerprint
from hiergen.grammars.catalog import AnyTask
from hiergen.grammars.language import CLASSIFY, END, NEXT_SYMBOL, TRANSDUCE, Language, symbol_set
from hiergen.grammars.task import Task
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.analysis import Analyst, candidate_grammars
from hiergen.preprocess.dataset import Dataset, grammar_for, signature
from hiergen.preprocess.layouts import RawRows, read_raw
from hiergen.preprocess.options import DataOptions
from hiergen.preprocess.rows import Row
from hiergen.preprocess.spelling import Speller, symbol_speller
from hiergen.preprocess.tally import same_output

log = logging.getLogger(__name__)
ALWAYS_READ = (
    300  # rows whose rules' outputs go into the output vocabulary, besides all with a new word
)


@dataclass(frozen=True)
class Corpus:
    task: AnyTask
    file: Path
    lines: Sequence[int]
    rows: list[Row]
    signature: str
    analyst: Analyst | None = None  # for sentences
    setup: str | None = None  # for a formal language
    predictions: list[str] | None = None
    marker_in_target: bool = False
    dataset: Dataset | None = None

    @cached_property
    def spell_source(self) -> Callable[[str], Tokens]:
        return self._speller({word for row in self.rows for word in row.source}, sets=False)

    @cached_property
    def spell_output(self) -> Callable[[str], Tokens]:
        words = {word for row in self.rows for word in row.target}
        if self.analyst:
            words |= _rule_vocabulary(self.analyst, self.rows)
        return self._speller(words, sets=self.setup == NEXT_SYMBOL)

    def _speller(self, words: set[str], sets: bool) -> Callable[[str], Tokens]:
        if isinstance(self.task, Task):
            return Speller(words).words
        return symbol_speller({s for word in words for s in word.split("/")}, sets)

    def place(self, index: int) -> str:
        return f"{self.file}:{self.lines[index]}"


def corpus_of_split(dataset: Dataset, task: AnyTask, split: str) -> Corpus:
    rows, options = dataset._rows(task, split), dataset._options
    analyst = None
    if isinstance(task, Task):
        grammars = candidate_grammars(task, options)
        if dataset.record.get("grammar_hash") not in [grammar.hash for grammar in grammars]:
            log.warning(
                "the grammar of %s has changed since %s was made", task.name, dataset.folder
            )
        analyst = Analyst.covering(task, grammars, rows)
    return Corpus(
        task,
        dataset.folder / f"{split}.src",
        range(1, len(rows) + 1),
        rows,
        f"{dataset.signature}|split:{split}",
        analyst,
        dataset.record.get("setup"),
        marker_in_target=options.marker == "decoder",
        dataset=dataset,
    )


def corpus_of_file(file: Path, task: AnyTask, options: DataOptions) -> Corpus:
    raw = read_raw(file, task)
    analyst, setup = None, None
    if isinstance(task, Task):
        analyst, rows = _sentence_rows(raw, task, options)
        grammar = analyst.grammar
    else:
        grammar, setup = grammar_for(task, options), options.setup or _setup_of(raw.targets)
        spell_source = symbol_speller({*task.alphabet, "0", "1"}, sets=False)
        spell_target = symbol_speller(task.alphabet, sets=setup == NEXT_SYMBOL)
        rows = [
            Row(spell_source(s), spell_target(t))
            for s, t in zip(raw.sources, raw.targets, strict=True)
        ]
        task._checked_setup(setup)
    stamp = signature(task, grammar, f"data:{fingerprint(rows)}")
    return Corpus(
        task,
        raw.file,
        raw.lines,
        rows,
        stamp,
        analyst,
        setup,
        raw.predictions,
        raw.marker_in_target,
    )


def _sentence_rows(raw: RawRows, task: Task, options: DataOptions) -> tuple[Analyst, list[Row]]:
    grammars = candidate_grammars(task, options)
    speller = Speller({word for grammar in grammars for word in grammar.words})
    sources = [speller.words(text, learn=True) for text in raw.sources]
    for line, source, target in zip(raw.lines, sources, raw.targets, strict=True):
        if not source or not target.strip():
            raise InputError("has a marker and no sentence", raw.file, line)
    marks = raw.transformed or [True] * len(sources)
    draft = [
        Row(s, tuple(t.split()), mark)
        for s, t, mark in zip(sources, raw.targets, marks, strict=True)
    ]
    analyst = Analyst.covering(task, grammars, draft)
    speller = Speller(_rule_vocabulary(analyst, draft))
    rows = [
        row._replace(target=speller.words(t, learn=True))
        for row, t in zip(draft, raw.targets, strict=True)
    ]
    if raw.transformed is None and task.identity_marker:
        rows = [row._replace(transformed=row.source != row.target) for row in rows]
    if raw.predictions and not raw.headed:
        _refuse_swapped_columns(raw, analyst, rows, map(speller.words, raw.predictions))
    return analyst, rows


def _refuse_swapped_columns(
    raw: RawRows, analyst: Analyst, rows: list[Row], predictions: Iterable[Tokens]
) -> None:
    """Taking the gold outputs for the predictions would make any model look hierarchical."""
    lead = 0
    for (row, reading), prediction in zip(
        analyst.each(rows[:ALWAYS_READ]), predictions, strict=False
    ):
        right = reading.gold if reading and row.transformed else row.source
        lead += same_output(prediction, right) - same_output(row.target, right)
    if lead > 0:
        raise InputError(
            "has no header, and its last column is right more often than the one taken for the "
            "target; name the columns in a header: source, target, prediction",
            raw.file,
            raw.lines[0],
        )


def _rule_vocabulary(analyst: Analyst, rows: Sequence[Row]) -> set[str]:
    """How the rules spell their words, which may not be as the sources do: `Leo` becomes `leo`."""
    seen, words = set[str](), set[str]()
    for number, row in enumerate(rows):
        if number < ALWAYS_READ or not (
            seen.issuperset(row.source) and seen.issuperset(row.target)
        ):
            seen.update(row.source, row.target)
            if not row.transformed:
                words.update(row.source)
            for reading in analyst.readings(row) if row.transformed else []:
                words.update(*map(reading.output, analyst.task._rules))
    return words


def _setup_of(targets: list[str]) -> str:
    if 2 * sum(target.strip() in ("0", "1") for target in targets) > len(targets):
        return CLASSIFY
    return NEXT_SYMBOL if any(END in target for target in targets) else TRANSDUCE


def in_own_alphabet(language: Language, rows: Iterable[Row]) -> Callable[[Tokens], Tokens]:
    """Respells FLaRe's 0 and 1 as the symbols of a language that has two others."""
    symbols = {symbol for row in rows for symbol in row.source}
    if len(language.alphabet) != 2 or not symbols <= {"0", "1"} - set(language.alphabet):
        return tuple
    own = dict(zip("01", language.alphabet, strict=True))
    return lambda words: tuple(symbol_set(own.get(s, s) for s in word.split("/")) for word in words)
