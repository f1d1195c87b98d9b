"""Parse rows again, with whichever of a task's grammars covers them."""

from collections.abc import Iterator, Sequence

from hiergen.grammars.grammar import Grammar
from hiergen.grammars.parser import Parser
from hiergen.grammars.reading import Reading, all_agree
from hiergen.grammars.task import Task
from hiergen.grammars.trees import FINAL_PUNCTUATION, Tokens, without_punctuation
from hiergen.preprocess.dataset import grammar_for
from hiergen.preprocess.options import DataOptions
from hiergen.preprocess.rows import Row
from hiergen.preprocess.tally import same_output


def candidate_grammars(task: Task, options: DataOptions) -> list[Grammar]:
    own = grammar_for(task, options)
    if options.grammar:
        return [own]
    variants = [changes["grammar"] for changes in task.variants.values() if "grammar" in changes]
    others = [task.controlled_grammar, *task.other_grammars, *variants]
    return [own, *(task._load(files) for files in dict.fromkeys(others) if files)]


class Analyst:
    """Reads rows under one grammar, whether or not they keep its final punctuation."""

    def __init__(self, task: Task, grammar: Grammar) -> None:
        self.task, self.grammar, self.parser = task, grammar, Parser(grammar)
        self.endings = [(mark,) for mark in FINAL_PUNCTUATION if mark in grammar.words]

    @classmethod
    def covering(cls, task: Task, grammars: Sequence[Grammar], rows: Sequence[Row]) -> "Analyst":
        """The first analyst who parses every row, or else the one who parses most."""
        analysts, parsed = [], []
        for grammar in grammars:
            analysts.append(analyst := cls(task, grammar))
            parsed.append(sum(analyst.parseable(row.source) is not None for row in rows))
            if parsed[-1] == len(rows):
                break
        return analysts[parsed.index(max(parsed))]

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
