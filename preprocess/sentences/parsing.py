"""Parse rows again, with whichever of a task's grammars covers them."""

from collections.abc import Iterator, Sequence

from hiergen.grammars.reading import Reading, all_agree
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.syntax.parser import Parser
from hiergen.grammars.task import Task
from hiergen.grammars.trees import FINAL_PUNCTUATION, Tokens, without_punctuation
from hiergen.preprocess.rows import Row
from hiergen.preprocess.sentences.rule_counts import same_output


class RowParser:
    """Reads rows under one grammar, whether or not they keep its final punctuation."""

    def __init__(self, task: Task, grammar: Grammar) -> None:
        self.task, self.grammar, self.parser = task, grammar, Parser(grammar)
        self.endings = [(mark,) for mark in FINAL_PUNCTUATION if mark in grammar.words]

    @classmethod
    def covering(cls, task: Task, grammars: Sequence[Grammar], rows: Sequence[Row]) -> "RowParser":
        """The first grammar that parses every row, or else the one that parses most."""
        parsers, parsed = [], []
        for grammar in grammars:
            parsers.append(parser := cls(task, grammar))
            parsed.append(sum(parser.parseable(row.source) is not None for row in rows))
            if parsed[-1] == len(rows):
                break
        return parsers[parsed.index(max(parsed))]

    def parseable(self, source: Tokens) -> Tokens | None:
        bare = without_punctuation(source)
        others = [bare] if bare != source else [source + ending for ending in self.endings]
        if self.endings and bare == source:  # the likelier form first: a failed parse is not free
            return next((words for words in (*others, source) if self.parser.count(words)), None)
        return next((words for words in (source, *others) if self.parser.count(words)), None)

    def readings(self, row: Row) -> list[Reading]:
        """The row's parses; of several, those that lead to its gold output, if any does."""
        words = self.parseable(row.source)
        found = [] if words is None else [Reading(self.task, t) for t in self.parser.parses(words)]
        if len(found) > 1 and row.transformed:
            found = [r for r in found if same_output(row.target, r.gold)] or found
        return found[:1] if not row.transformed or all_agree(found) else found

    def each(self, rows: Sequence[Row]) -> Iterator[tuple[Row, Reading | None]]:
        for row in rows:
            yield row, next(iter(self.readings(row)), None)
