"""What a rule knows of each candidate when its scan reaches it, for many patterns at once.

Every array here is (pattern, candidate), with a pattern's candidates in the order of the scan.
"""

from collections.abc import Sequence
from enum import Enum, auto
from functools import cache

import numpy as np

from hiergen.grammars.shortcuts.classes import WordClass
from hiergen.grammars.shortcuts.decisions import Pattern

NOTHING = -1  # in place of a position or of a candidate's index


class Scan(Enum):
    """Where a rule starts, and which way it goes."""

    FROM_START = auto()
    FROM_END = auto()
    BACK_FROM_ANCHOR = auto()
    ON_FROM_ANCHOR = auto()

    @property
    def goes_right(self) -> bool:
        """Whether it meets the words in the order in which they are read."""
        return self in (Scan.FROM_START, Scan.ON_FROM_ANCHOR)

    def positions(self, pattern: Pattern) -> range:
        """Return the positions that it passes, in order. Without an anchor it starts at an end."""
        length = len(pattern.classes)
        if self is Scan.BACK_FROM_ANCHOR and pattern.anchor is not None:
            return range(pattern.anchor - 1, -1, -1)
        if self is Scan.ON_FROM_ANCHOR and pattern.anchor is not None:
            return range(pattern.anchor + 1, length)
        return range(length) if self.goes_right else range(length - 1, -1, -1)


class Scanned:
    """Some patterns under one scan. Each question about them is worked out once."""

    def __init__(self, patterns: Sequence[Pattern], scan: Scan) -> None:
        self.patterns = patterns
        self.narrowest = list(dict.fromkeys(each for p in patterns for each in p.classes))
        number_of = {each: number for number, each in enumerate(self.narrowest)}
        longest = max(len(pattern.classes) for pattern in patterns)
        most_candidates = max(len(pattern.candidates) for pattern in patterns)

        # Both have a column to spare, which an index of NOTHING reaches.
        self.words = np.full((len(patterns), longest + 1), NOTHING)  # in the sentence's order
        self.path = np.full((len(patterns), longest + 1), NOTHING)  # the position at each step
        self.steps = np.full((len(patterns), most_candidates), NOTHING)  # of each candidate
        self.indices = np.full((len(patterns), most_candidates), NOTHING)  # in `pattern.candidates`
        for row, pattern in enumerate(patterns):
            path = scan.positions(pattern)
            self.words[row, : len(pattern.classes)] = [number_of[each] for each in pattern.classes]
            self.path[row, : len(path)] = path
            met = [(path.index(at), n) for n, at in enumerate(pattern.candidates) if at in path]
            for column, (step, index) in enumerate(sorted(met)):
                self.steps[row, column] = step
                self.indices[row, column] = index
        self.rows = np.arange(len(patterns))[:, None]
        self.exists = self.steps != NOTHING
        self.positions = self.path[self.rows, self.steps]

        self.neighbour_is = cache(self._neighbour_is)
        self.count_passed = cache(self._count_passed)
        self.last_passed = cache(self._last_passed)

    def _are_in(self, word_class: WordClass, positions: np.ndarray) -> np.ndarray:
        """Whether the word at each of these positions of its pattern is of the class."""
        members = np.array([*map(word_class.contains, self.narrowest), False])
        inside = (positions >= 0) & (positions < self.words.shape[1])
        return members[self.words[self.rows, np.where(inside, positions, NOTHING)]]

    def _neighbour_is(self, word_class: WordClass, offset: int) -> np.ndarray:
        """Whether the word so many places to the right of the candidate is of the class."""
        return self._are_in(word_class, self.positions + offset)

    def _count_passed(self, word_class: WordClass) -> np.ndarray:
        """How many words of the class the scan has passed before the candidate."""
        is_member = self._are_in(word_class, self.path)
        return (is_member.cumsum(1) - is_member)[self.rows, self.steps]

    def _last_passed(self, word_class: WordClass) -> np.ndarray:
        """The step, counted from 1, at which the scan last passed a word of the class; or else 0."""
        steps_of_members = self._are_in(word_class, self.path) * np.arange(
            1, self.path.shape[1] + 1
        )
        latest = np.maximum.accumulate(steps_of_members, 1)
        return np.where(self.steps > 0, latest[self.rows, self.steps - 1], 0).astype(np.int16)

    def shares_a_tag(self, with_first: WordClass | None) -> np.ndarray:
        """Whether the candidate shares a tag with the first word of a class, or else with the anchor."""
        shares = np.zeros(self.steps.shape, bool)
        for row, pattern in enumerate(self.patterns):
            if with_first is not None:
                other = next(filter(with_first.contains, pattern.classes), None)
            else:
                other = None if pattern.anchor is None else pattern.classes[pattern.anchor]
            if other is not None:
                for column, position in enumerate(self.positions[row][self.exists[row]]):
                    shares[row, column] = not set(other.tags).isdisjoint(
                        pattern.classes[position].tags
                    )
        return shares

    def pick(self, passing: np.ndarray) -> np.ndarray:
        """Take the first candidate that passes a test, or else the first, for several tests.

        `passing` is (test, pattern, candidate). The result is (test, pattern), and holds indices
        into `pattern.candidates`, or NOTHING where the scan meets no candidate.
        """
        first_passing = (passing & self.exists).argmax(2)  # which is 0 if none passes
        return self.indices[self.rows[:, 0], first_passing]
