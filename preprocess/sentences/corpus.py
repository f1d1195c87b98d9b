"""Rows of a sentence task, with the grammar that covers them."""

from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property

from hiergen.errors import InputError
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.readers.spelling import Speller
from hiergen.preprocess.sentences.missing_labels import labels_of
from hiergen.preprocess.sentences.parsing import RowParser
from hiergen.records import Json


@dataclass(frozen=True, kw_only=True)
class SentenceCorpus(Corpus):
    """A corpus whose sources can be parsed, so that the task's rules can be applied to them."""

    parser: RowParser

    @cached_property
    def source_spelling(self) -> Speller:
        """What brings somebody's copy of a source to the words of these rows."""
        source_words = {word for row in self.rows for word in row.source}
        return self._speller(source_words, self.grammar.words)

    @cached_property
    def output_spelling(self) -> Speller:
        """What brings a model's prediction to the words of the targets and of the rules."""
        return self._speller(self.output_words, self._rule_words)

    @cached_property
    def output_words(self) -> set[str]:
        """The words of the targets, and those that any of the rules gives."""
        return {word for row in self.rows for word in row.target} | self._rule_words

    @cached_property
    def _rule_words(self) -> set[str]:
        return self.parser.rule_vocabulary(self.rows)

    def _speller(self, vocabulary: Set[str], task_words: Set[str]) -> Speller:
        """Return a speller for the vocabulary, which never respells one of the task's words."""
        protected = {*task_words, *self.grammar.words, *self.task.markers}
        if self.dataset:  # its rows are taken as they stand, so all of their words are the task's
            protected.update(vocabulary)
        return Speller(vocabulary, protected)

    @property
    def facts(self) -> Json:
        """What dataset.json says of sentences that stand alone."""
        return {"setup": self.setup} if self.task.is_alone else {}

    @cached_property
    def labels_not_in_grammar(self) -> list[str]:
        """The categories and tags that the task's grammar has and a file's `--grammar` lacks."""
        if self.dataset or not self.task.options.grammar:
            return []
        task = self.parser.task
        original = task.load_grammar(task.grammar)
        return sorted(_categories_and_tags(original) - _categories_and_tags(self.grammar))

    def held_out_as(self, index: int) -> str | None:
        """Apply the task's holdout to the row's parse. A row that does not parse is refused."""
        row = self.rows[index]
        if not row.transformed:
            return None
        readings = self.parser.readings(row)
        if not readings:
            raise InputError(
                f'{self.grammar.name} cannot parse "{" ".join(row.source)}", so the holdout '
                "cannot be applied; pass a --grammar that covers it",
                self.place(index),
            )
        if not any(reading.held_out for reading in readings):
            return None
        if len(readings) == 1 and readings[0].decisive:
            return "gen"
        return "undecidable"


def _categories_and_tags(grammar: Grammar) -> set[str]:
    labels = labels_of(grammar)
    return {label.category for label in labels} | {label.tag for label in labels if label.tag}
