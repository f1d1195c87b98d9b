"""Parse rows again, with whichever of a task's grammars covers them."""

from collections.abc import Sequence

from hiergen.grammars.reading import Reading, all_agree
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.syntax.parser import Parser
from hiergen.grammars.task import Task
from hiergen.grammars.trees import FINAL_PUNCTUATION, Tokens, without_punctuation
from hiergen.preprocess.rows import Row
from hiergen.preprocess.sentences.rule_counts import same_output

ALWAYS_PARSED = 300  # rows that `rule_vocabulary` parses even if they bring no new word


class RowParser:
    """Parses rows under one grammar, whether or not they keep its final punctuation."""

    def __init__(self, task: Task, grammar: Grammar) -> None:
        self.task = task
        self.grammar = grammar
        self.parser = Parser(grammar)
        self.endings = [(mark,) for mark in FINAL_PUNCTUATION if mark in grammar.words]

    @classmethod
    def covering(cls, task: Task, grammars: Sequence[Grammar], rows: Sequence[Row]) -> "RowParser":
        """Return a parser for the first grammar that covers every row, or else that covers most."""
        rows_covered = {}
        for grammar in grammars:
            parser = cls(task, grammar)
            rows_covered[parser] = sum(parser.can_parse(row.source) for row in rows)
            if rows_covered[parser] == len(rows):
                return parser
        return max(rows_covered, key=lambda parser: rows_covered[parser])

    def can_parse(self, source: Tokens) -> bool:
        """Whether the grammar has this sentence, with or without final punctuation."""
        return self._as_in_grammar(source) is not None

    def _as_in_grammar(self, source: Tokens) -> Tokens | None:
        """Return the source with the final punctuation under which it parses, or else None."""
        unpunctuated = without_punctuation(source)
        if unpunctuated != source:
            forms = [source, unpunctuated]
        else:
            # The likelier forms come first, since a failed parse is not free.
            forms = [source + ending for ending in self.endings]
            forms.append(source)
        for form in forms:
            if self.parser.count(form):
                return form
        return None

    def readings(self, row: Row) -> list[Reading]:
        """Return the readings of the row's source: none, one, or several that disagree.

        Of several parses, only those that lead to the row's gold output count, if any does.
        """
        words = self._as_in_grammar(row.source)
        if words is None:
            return []
        readings = [Reading(self.task, parse) for parse in self.parser.filled_frames(words)]
        if len(readings) == 1 or not row.transformed:
            return readings[:1]
        giving_gold = [reading for reading in readings if same_output(row.target, reading.gold)]
        if giving_gold:
            readings = giving_gold
        return readings[:1] if all_agree(readings) else readings

    def first_reading(self, row: Row) -> Reading | None:
        """Return the first of the row's readings, or None if its source does not parse."""
        readings = self.readings(row)
        return readings[0] if readings else None

    def rule_vocabulary(self, rows: Sequence[Row]) -> set[str]:
        """Return the words that the task's rules give for these rows.

        They may be spelled otherwise than in the sources: a rule may turn `Leo` into `leo`.
        """
        seen: set[str] = set()
        vocabulary: set[str] = set()
        for index, row in enumerate(rows):
            has_no_new_word = seen.issuperset(row.source) and seen.issuperset(row.target)
            if index >= ALWAYS_PARSED and has_no_new_word:
                continue
            seen.update(row.source, row.target)
            if not row.transformed:
                vocabulary.update(self.grammar.words.intersection(row.source))
                continue
            for reading in self.readings(row):
                for rule in self.task.rules:
                    vocabulary.update(reading.output(rule))
        return vocabulary
