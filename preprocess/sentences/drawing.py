"""Draw a grammar's sentences at random, for as long as some split still gains rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TypeVar

from hiergen.grammars.frames import Parse
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.syntax.parser import Parser
from hiergen.grammars.syntax.sampler import Sampler
from hiergen.preprocess.rows import Row
from hiergen.preprocess.sentences.rule_counts import RuleCounts

SMALL_LANGUAGE = 20_000  # a language of no more trees is listed, so that its limits are exact
WINDOW = 40_000  # draws between two checks that a split still grows
LEAST_GAIN = 80  # a split that gains fewer rows in a window is exhausted

Item = TypeVar("Item")


def shuffled(items: Iterable[Item], rng: Random) -> list[Item]:
    """Return the items in random order.

    Python promises the same numbers in every version only for `random()`, and not for `shuffle`.
    """
    return sorted(items, key=lambda _: rng.random())


@dataclass
class GrowingSplit:
    """A split that is being filled, with the counts that its audit will need."""

    wanted: int
    counts: RuleCounts
    rows: list[Row] = field(default_factory=list)
    exhausted: bool = False  # whether the grammar has stopped giving new rows for it

    @property
    def is_open(self) -> bool:
        """Whether the split still takes rows."""
        return len(self.rows) < self.wanted and not self.exhausted

    def close_if_stalled(self, size_before: int, draws: int) -> None:
        """Mark the split as exhausted if it has grown too little in so many draws.

        A split that is nearly full need only gain a tenth of the rows that it lacked.
        """
        tenth_of_missing = max(1, (self.wanted - size_before) // 10)
        least_gain = min(LEAST_GAIN * draws // WINDOW, tenth_of_missing)
        if len(self.rows) - size_before < least_gain:
            self.exhausted = True


class SentencePool:
    """The sentences of a grammar, down to one depth of recursion.

    `listed` has all of their trees if the language is small, and is otherwise None.
    """

    def __init__(self, grammar: Grammar, max_depth: int) -> None:
        self.grammar = grammar
        self.sampler = Sampler(grammar, max_depth)
        self.parser = Parser(grammar)
        self.listed = self.sampler.everything(SMALL_LANGUAGE)

    def draw_while_open(
        self, splits: Sequence[GrowingSplit], rng: Random, window: int = WINDOW
    ) -> Iterator[Parse]:
        """Yield random parses until each split is full or exhausted. The caller adds the rows."""
        while True:
            sizes_before = [len(split.rows) for split in splits]
            still_open = list(splits)
            for _ in range(window):
                while still_open and not still_open[0].is_open:
                    del still_open[0]
                if not still_open:
                    return
                yield self.sampler.draw(rng)
            for split, size_before in zip(splits, sizes_before, strict=True):
                split.close_if_stalled(size_before, window)
