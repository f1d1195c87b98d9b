"""Sentences as rows, with the grammar that covers them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from hiergen.errors import InputError
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.task import Task
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.corpus import Corpus, Spell
from hiergen.preprocess.readers.layouts import RawRows
from hiergen.preprocess.readers.spelling import Speller
from hiergen.preprocess.rows import Row
from hiergen.preprocess.sentences.parsing import RowParser
from hiergen.preprocess.sentences.rule_counts import same_output

ALWAYS_READ = 300  # rows that add to the output vocabulary, besides all with a new word


@dataclass(frozen=True, kw_only=True)
class SentenceCorpus(Corpus):
    parser: RowParser

    @cached_property
    def spell_source(self) -> Spell:
        return Speller({word for row in self.rows for word in row.source}).words

    @cached_property
    def spell_output(self) -> Spell:
        words = {word for row in self.rows for word in row.target}
        return Speller(words | _rule_vocabulary(self.parser, self.rows)).words

    def held_out_as(self, index: int) -> str | None:
        if not (row := self.rows[index]).transformed:
            return None
        if not (readings := self.parser.readings(row)):
            raise InputError(
                f'{self.grammar.name} cannot parse "{" ".join(row.source)}", so the holdout '
                "cannot be applied; pass a --grammar that covers it",
                self.place(index),
            )
        if not any(reading.held_out for reading in readings):
            return None
        return "gen" if len(readings) == 1 and readings[0].decisive else "undecidable"


def sentence_rows(raw: RawRows, task: Task, grammars: list[Grammar]) -> tuple[RowParser, list[Row]]:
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
    parser = RowParser.covering(task, grammars, draft)
    speller = Speller(_rule_vocabulary(parser, draft))
    rows = [
        row._replace(target=speller.words(t, learn=True))
        for row, t in zip(draft, raw.targets, strict=True)
    ]
    if raw.transformed is None and task.identity_marker:
        rows = [row._replace(transformed=row.source != row.target) for row in rows]
    if raw.predictions and not raw.headed:
        _refuse_swapped_columns(raw, parser, rows, map(speller.words, raw.predictions))
    return parser, rows


def _refuse_swapped_columns(
    raw: RawRows, parser: RowParser, rows: list[Row], predictions: Iterable[Tokens]
) -> None:
    """Taking the gold outputs for the predictions would make any model look hierarchical."""
    lead = 0
    for (row, reading), prediction in zip(
        parser.each(rows[:ALWAYS_READ]), predictions, strict=False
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


def _rule_vocabulary(parser: RowParser, rows: Sequence[Row]) -> set[str]:
    """How the rules spell their words, which may not be as the sources do: `Leo` becomes `leo`."""
    seen, words = set[str](), set[str]()
    for number, row in enumerate(rows):
        if number < ALWAYS_READ or not (
            seen.issuperset(row.source) and seen.issuperset(row.target)
        ):
            seen.update(row.source, row.target)
            if not row.transformed:
                words.update(row.source)
            for reading in parser.readings(row) if row.transformed else []:
                words.update(*map(reading.output, parser.task.rules))
    return words
