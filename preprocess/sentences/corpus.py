"""Sentences as rows, with the grammar that covers them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from hiergen.errors import InputError
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.task import Task
from hiergen.grammars.trees import Tokens, Tree, category_of
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.readers.layouts import RawRows
from hiergen.preprocess.readers.spelling import Changes, Speller
from hiergen.preprocess.rows import Row
from hiergen.preprocess.sentences.parsing import RowParser
from hiergen.preprocess.sentences.rule_counts import same_output

ALWAYS_READ = 300  # rows that add to the output vocabulary, besides all with a new word


@dataclass(frozen=True, kw_only=True)
class SentenceCorpus(Corpus):
    parser: RowParser

    @cached_property
    def source_spelling(self) -> Speller:
        words = {word for row in self.rows for word in row.source}
        return Speller(words, self._own(self.grammar.words, words))

    @cached_property
    def output_spelling(self) -> Speller:
        return Speller(self.output_words, self._own(self._rule_words, self.output_words))

    @cached_property
    def output_words(self) -> set[str]:
        return {word for row in self.rows for word in row.target} | self._rule_words

    @cached_property
    def _rule_words(self) -> set[str]:
        return _rule_vocabulary(self.parser, self.rows)

    def _own(self, words: Iterable[str], in_rows: Iterable[str]) -> set[str]:
        """A dataset's rows are taken as they stand, so all of their words are the task's."""
        return {*words, *self.grammar.words, *self.task.markers, *(in_rows if self.dataset else ())}

    @cached_property
    def lacking(self) -> str:
        """What the task's own grammar has and a --grammar has not, in words; or nothing."""
        if self.dataset or not self.task.options.grammar:
            return ""
        task = self.parser.task
        own, given = (
            {name for s in g.alternatives for name in (category_of(s), *Tree(s, []).tags)}
            for g in (task.load_grammar(task.grammar), self.grammar)
        )
        names = ", ".join(sorted(own - given))
        return names and f"{self.grammar.name} lacks nodes or tags that the rules may need: {names}"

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


def sentence_rows(
    raw: RawRows, task: Task, grammars: list[Grammar]
) -> tuple[RowParser, list[Row], dict[str, Changes]]:
    words = {word for grammar in grammars for word in grammar.words}
    sources, in_sources = Speller(words, learn=True, keep_case=raw.keep_case).read(raw.sources)
    for line, source, target in zip(raw.lines, sources, raw.targets, strict=True):
        if not source or not target.strip():
            raise InputError("has a marker and no sentence", raw.file, line)
    marks = raw.transformed or [True] * len(sources)
    draft = [
        Row(s, tuple(t.split()), mark)
        for s, t, mark in zip(sources, raw.targets, marks, strict=True)
    ]
    parser = RowParser.covering(task, grammars, draft)
    words = _rule_vocabulary(parser, draft)
    copied = {word for row in draft if not row.transformed for word in row.source}
    speller = Speller(
        words | copied, words | parser.grammar.words, learn=True, keep_case=raw.keep_case
    )
    targets, in_targets = speller.read(raw.targets, sources)
    if () in targets:
        raise InputError("has no target", raw.file, raw.lines[targets.index(())])
    rows = list(map(Row, sources, targets, marks))
    if raw.transformed is None and task.identity_marker:
        rows = [row._replace(transformed=row.source != row.target) for row in rows]
    if raw.predictions and not raw.headed:
        _refuse_swapped_columns(raw, parser, rows, map(speller.words, raw.predictions))
    return parser, rows, {"sources": in_sources, "targets": in_targets}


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
                words.update(parser.grammar.words.intersection(row.source))
            for reading in parser.readings(row) if row.transformed else []:
                words.update(*map(reading.output, parser.task.rules))
    return words
