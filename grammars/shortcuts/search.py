"""List the surface rules over a grammar's classes of word, and find those that fit training."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from random import Random

import numpy as np

from hiergen.grammars.reading import Reading
from hiergen.grammars.shortcuts.classes import Slot, WordClass, classes_containing, named_words
from hiergen.grammars.shortcuts.decisions import (
    NO_CHOICE,
    Decision,
    Pattern,
    decision_of,
    pattern_of,
)
from hiergen.grammars.shortcuts.rules import (
    Landmark,
    Match,
    Neighbour,
    OneBit,
    Position,
    SurfaceRule,
    Test,
    picks_of,
)
from hiergen.grammars.shortcuts.scanning import Scan
from hiergen.grammars.syntax.sampler import Sampler
from hiergen.grammars.task import Choice, Task

# The search keeps to the commonest classes, since the number of one-bit rules grows as their cube.
MOST_CLASSES = 250
MOST_CLASSES_OF_ONE_BIT = 24
ROWS_PER_PATTERN = 12  # of training; further rows of a pattern would hardly refute another rule
TRAINING_DRAWS = 3_000
FIRST_BATCH = 32  # patterns, which are enough to refute most rules


class Decisions:
    """The decisions of some rows, on which many rules are to be tried."""

    def __init__(self, decisions: Sequence[Decision]) -> None:
        self.decisions = decisions
        number_of: dict[Pattern, int] = {}
        numbers = [number_of.setdefault(each.pattern, len(number_of)) for each in decisions]
        self.patterns = list(number_of)
        self.pattern_of_row = np.array(numbers, int)

    def behaviours(self, rules: Sequence[SurfaceRule]) -> Iterator[tuple[SurfaceRule, np.ndarray]]:
        """Yield each rule that takes other words than every rule before it, with each row's word.

        The word is an index among the row's candidates, or -1 if the rule finds none.
        """
        seen = set()
        for rule, picks in zip(rules, picks_of(rules, self.patterns), strict=True):
            if picks.tobytes() not in seen:
                seen.add(picks.tobytes())
                yield rule, picks[self.pattern_of_row]

    @cached_property
    def right(self) -> "CandidateTable":
        """Whether each candidate of each row counts as the target's choice."""
        return CandidateTable([decision.right for decision in self.decisions])


class CandidateTable:
    """A truth value for each candidate of each row."""

    def __init__(self, values: Sequence[Sequence[bool]]) -> None:
        # The last column is False, for a rule that finds no candidate.
        self.values = np.zeros((len(values), max(map(len, values), default=0) + 1), bool)
        for row, of_row in enumerate(values):
            self.values[row, : len(of_row)] = of_row

    def at(self, picks: np.ndarray) -> np.ndarray:
        """Return each row's value for the candidate that a rule takes there."""
        return self.values[np.arange(len(picks)), picks]


class TrainingSample:
    """What training rows demand of a rule: for each pattern, the candidates that are always right."""

    def __init__(self, choice: Choice) -> None:
        self.choice = choice
        self.right: dict[Pattern, tuple[bool, ...]] = {}
        self.rows: Counter[Pattern] = Counter()
        self.fillers: dict[Slot, set[str]] = defaultdict(set)
        self._shortcuts: dict[frozenset[WordClass], Shortcuts] = {}

    def add(self, reading: Reading) -> None:
        """Add a transformed row."""
        self._shortcuts.clear()
        pattern = pattern_of(reading)
        self.rows[pattern] += 1
        so_far = self.right.get(pattern)
        if so_far is None and any(word_class.words for word_class in pattern.classes):
            for slot, word in named_words(reading.tree):
                self.fillers[slot].add(word)
        # Once a single candidate is left, it is the target's, and further rows can add nothing.
        if so_far is None or (sum(so_far) > 1 and self.rows[pattern] <= ROWS_PER_PATTERN):
            right = decision_of(reading).right
            if so_far is not None:
                right = tuple(before and now for before, now in zip(so_far, right, strict=True))
            self.right[pattern] = right

    @classmethod
    def drawn(cls, task: Task, sampler: Sampler) -> "TrainingSample":
        """Draw sentences such as training has. They are the same whatever the dataset's seed."""
        assert task.choice
        sample = cls(task.choice)
        rng = Random(1)
        for _ in range(TRAINING_DRAWS):
            reading = Reading(task, sampler.draw(rng))
            if reading.words and not reading.held_out:
                sample.add(reading)
        return sample

    def shortcuts(self, others: Iterable[Pattern] = ()) -> "Shortcuts":
        """Search for the rules that fit. The `others` may have classes of word that training lacks."""
        counts = Counter(_classes_in(self.right))
        unseen = frozenset(_classes_in(others)).difference(counts)
        if unseen not in self._shortcuts:
            search = Search.over(self.choice, counts + Counter(unseen), self.fillers.values())
            self._shortcuts[unseen] = Shortcuts(search, self._fitting(search.rules))
        return self._shortcuts[unseen]

    def _fitting(self, rules: Sequence[SurfaceRule]) -> list[SurfaceRule]:
        """Return those of the rules that are right on every row."""
        patterns = list(self.right)
        surviving = list(rules)
        start, size = 0, FIRST_BATCH
        while start < len(patterns) and surviving:
            batch = patterns[start : start + size]
            right = CandidateTable([self.right[pattern] for pattern in batch]).values
            fits = right[np.arange(len(batch)), picks_of(surviving, batch)].all(1)
            surviving = [rule for rule, fit in zip(surviving, fits, strict=True) if fit]
            start, size = start + size, size * 4
        return surviving


def _classes_in(patterns: Iterable[Pattern]) -> Iterator[WordClass]:
    for pattern in patterns:
        if pattern != NO_CHOICE:
            yield from pattern.classes


@dataclass(frozen=True)
class Search:
    """All the surface rules that are tried for a choice, simplest first."""

    choice: Choice
    classes: Sequence[WordClass]  # the commonest first

    @classmethod
    def over(
        cls, choice: Choice, narrowest: Counter[WordClass], fillers: Iterable[set[str]]
    ) -> "Search":
        """Search over all the classes that contain these, which come with their frequencies.

        Each set of `fillers` has the words of one slot, which make a class as a category's do.
        """
        of_slots = sorted({WordClass(words=tuple(sorted(words))) for words in fillers})
        members: dict[WordClass, list[WordClass]] = {}
        for each in sorted(narrowest):
            slots = [of_slot for of_slot in of_slots if of_slot.contains(each)]
            for word_class in dict.fromkeys([*classes_containing(each), *slots]):
                members.setdefault(word_class, []).append(each)
        distinct: dict[tuple[WordClass, ...], WordClass] = {}  # of equal classes, the widest name
        for word_class, of_class in members.items():
            distinct.setdefault(tuple(of_class), word_class)
        counts = {name: sum(narrowest[each] for each in of) for of, name in distinct.items()}
        return cls(choice, sorted(counts, key=lambda word_class: -counts[word_class]))

    @cached_property
    def rules(self) -> list[SurfaceRule]:
        """Every rule, by family. Within a family, those that scan from the start come first."""
        scans = list(Scan) if self.choice.anchor else [Scan.FROM_START, Scan.FROM_END]
        return [
            SurfaceRule(scan, test) for tests in self._tests() for scan in scans for test in tests
        ]

    @property
    def left_out(self) -> str:
        """A sentence on the rules that the search is too large to try, or "" if it tries them all."""
        count = len(self.classes)
        if count <= MOST_CLASSES_OF_ONE_BIT:
            return ""
        one_bit = (
            f"Of the {count:,} classes of word, the search tried one-bit rules over only "
            f"{MOST_CLASSES_OF_ONE_BIT}, taking the commonest categories first"
        )
        if count <= MOST_CLASSES:
            return f"{one_bit}."
        return f"{one_bit}, and other rules over only {MOST_CLASSES}."

    def _tests(self) -> Iterator[Sequence[Test]]:
        """Yield the tests in groups, from the simplest. Whole categories come before their parts."""
        classes = sorted(self.classes, key=lambda word_class: len(word_class.tags))[:MOST_CLASSES]
        yield [Position(number) for number in (1, 2, 3)]
        parts = [each for each in classes if each.tags and each.category in self.choice.categories]
        yield [Neighbour(part, 0, wanted) for part in parts for wanted in (True, False)]
        for distance in (1, 2, 3):
            yield [
                Neighbour(word_class, offset, wanted)
                for word_class in classes
                for offset in (-distance, distance)
                for wanted in (False, True)
            ]
        tagged = dict.fromkeys(WordClass(each.category) for each in classes if each.tags)
        references: list[WordClass | None] = [None, *tagged] if self.choice.anchor else [*tagged]
        yield [Match(reference) for reference in references]
        yield [Landmark(word_class, count) for count in (1, 2) for word_class in classes]
        yield from _one_bit_tests(classes[:MOST_CLASSES_OF_ONE_BIT], self.choice)


def _one_bit_tests(classes: Sequence[WordClass], choice: Choice) -> Iterator[list[Test]]:
    """Yield the tests with one raiser, and then with two. The candidates' own class lowers first."""
    lowerers = sorted(
        classes, key=lambda each: bool(each.tags) or each.category not in choice.categories
    )

    def are_apart(first: WordClass, second: WordClass) -> bool:
        return not (first.contains(second) or second.contains(first))

    for is_up in (False, True):
        yield [
            OneBit((raiser,), lowerer, is_up)
            for lowerer in lowerers
            for raiser in classes
            if not lowerer.contains(raiser)
        ]
    pairs = [pair for pair in combinations(classes, 2) if are_apart(*pair)]
    tests: list[Test] = []
    for lowerer in lowerers:
        lowered = set(filter(lowerer.contains, classes))
        tests += [OneBit(pair, lowerer, False) for pair in pairs if lowered.isdisjoint(pair)]
    yield tests


@dataclass(frozen=True)
class Shortcuts:
    """The surface rules that are right on every training row, simplest first."""

    search: Search
    rules: list[SurfaceRule]
