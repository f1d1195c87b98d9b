"""The families of surface rules.

A rule scans the sentence, and takes the first candidate that passes its test, or else the first.
No test counts past two, since a counter could track the depth of embedding.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from hiergen.grammars.shortcuts.classes import WordClass
from hiergen.grammars.shortcuts.decisions import Pattern
from hiergen.grammars.shortcuts.scanning import Scan, Scanned
from hiergen.grammars.task import Choice, name_of

DISTANCES = {1: "straight", 2: "two words", 3: "three words"}
ORDINALS = {2: "second", 3: "third"}
PATTERNS_AT_ONCE = 500  # with RULES_AT_ONCE, this bounds the memory that a search takes
RULES_AT_ONCE = 2_000


class Wording(NamedTuple):
    """What a task calls its candidates and its anchor, and which way a rule scans."""

    candidate: str
    anchor: str
    scan: Scan

    def nth(self, number: int = 1) -> str:
        """Name the candidate that the scan meets first, second or third."""
        if self.scan is Scan.FROM_START:
            return f"the {ORDINALS.get(number, 'first')} {self.candidate}"
        if self.scan is Scan.FROM_END:
            if number == 1:
                return f"the last {self.candidate}"
            return f"the {ORDINALS[number]} {self.candidate} from the end"
        side = "after" if self.scan.goes_right else "before"
        return f"the {ORDINALS.get(number, 'nearest')} {self.candidate} {side} the {self.anchor}"


class Test(Protocol):
    """What a surface rule asks of a candidate."""

    family: ClassVar[str]

    def passes(self, scanned: Scanned) -> np.ndarray:
        """Return, as (pattern, candidate), whether each candidate passes."""

    def describe(self, wording: Wording) -> str:
        """Name the word that a rule with this test takes."""


@dataclass(frozen=True, slots=True)
class Position:
    """The candidate is the first, second or third that the scan meets."""

    family: ClassVar[str] = "position"
    number: int

    def passes(self, scanned: Scanned) -> np.ndarray:
        return scanned.exists.cumsum(1) == self.number

    def describe(self, wording: Wording) -> str:
        return wording.nth(self.number)


@dataclass(frozen=True, slots=True)
class Neighbour:
    """The word `offset` places to the candidate's right is, or is not, of a class."""

    family: ClassVar[str] = "neighbour"
    word_class: WordClass
    offset: int  # 0 is the candidate itself
    is_of_class: bool

    def passes(self, scanned: Scanned) -> np.ndarray:
        return scanned.neighbour_is(self.word_class, self.offset) == self.is_of_class

    def describe(self, wording: Wording) -> str:
        verb = "is" if self.is_of_class else "is not"
        if self.offset == 0:
            return f"{wording.nth()} that {verb} {self.word_class.indefinite}"
        place = f"{DISTANCES[abs(self.offset)]} {'after' if self.offset < 0 else 'before'}"
        return f"{wording.nth()} that {verb} {place} {self.word_class.indefinite}"


@dataclass(frozen=True, slots=True)
class Match:
    """The candidate shares a tag, such as number, with the first word of a class, or with the anchor."""

    family: ClassVar[str] = "match"
    with_first: WordClass | None

    def passes(self, scanned: Scanned) -> np.ndarray:
        return scanned.shares_a_tag(self.with_first)

    def describe(self, wording: Wording) -> str:
        other = f"first {self.with_first.name}" if self.with_first else wording.anchor
        return f"{wording.nth()} that agrees with the {other}"


@dataclass(frozen=True, slots=True)
class Landmark:
    """The scan has passed one, or two, words of a class."""

    family: ClassVar[str] = "landmark"
    word_class: WordClass
    count: int

    def passes(self, scanned: Scanned) -> np.ndarray:
        return scanned.count_passed(self.word_class) >= self.count

    def describe(self, wording: Wording) -> str:
        landmark = wording._replace(candidate=self.word_class.name).nth(self.count)
        if wording.scan.goes_right:
            return f"the first {wording.candidate} after {landmark}"
        return f"the last {wording.candidate} before {landmark}"


@dataclass(frozen=True, slots=True)
class OneBit:
    """A flag is down, or is up. One or two classes raise the flag, and another lowers it."""

    family: ClassVar[str] = "one bit"
    raisers: tuple[WordClass, ...]
    lowerer: WordClass
    is_up: bool

    def passes(self, scanned: Scanned) -> np.ndarray:
        raised_at = scanned.last_passed(self.raisers[0])
        for raiser in self.raisers[1:]:
            raised_at = np.maximum(raised_at, scanned.last_passed(raiser))
        lowered_at = scanned.last_passed(self.lowerer)
        return raised_at > lowered_at if self.is_up else raised_at <= lowered_at

    def describe(self, wording: Wording) -> str:
        if self.is_up:
            raisers = " or ".join(raiser.indefinite for raiser in self.raisers)
        else:
            raisers = "no " + " or ".join(raiser.name for raiser in self.raisers)
        span = "since the previous" if wording.scan.goes_right else "between it and the next"
        return f"{wording.nth()} with {raisers} {span} {self.lowerer.name}"


class SurfaceRule(NamedTuple):
    """A way to make a task's choice without a tree."""

    scan: Scan
    test: Test

    def describe(self, choice: Choice) -> str:
        """Name the word that the rule takes: "the first auxiliary that is not straight after a verb"."""
        candidate = " or ".join(WordClass(category).name for category in choice.categories)
        anchor = name_of(choice.anchor).replace("-", " ") if choice.anchor else ""
        return self.test.describe(Wording(candidate, anchor, self.scan))


def picks_of(rules: Sequence[SurfaceRule], patterns: Sequence[Pattern]) -> np.ndarray:
    """Return, as (rule, pattern), the index of the candidate that each rule takes, or -1 for none."""
    picks = np.empty((len(rules), len(patterns)), np.int16)
    for scan in Scan:
        numbers = [number for number, rule in enumerate(rules) if rule.scan is scan]
        if not numbers:
            continue
        for first_pattern in range(0, len(patterns), PATTERNS_AT_ONCE):
            columns = slice(first_pattern, first_pattern + PATTERNS_AT_ONCE)
            scanned = Scanned(patterns[columns], scan)
            for first_rule in range(0, len(numbers), RULES_AT_ONCE):
                batch = numbers[first_rule : first_rule + RULES_AT_ONCE]
                passing = np.array([rules[number].test.passes(scanned) for number in batch])
                picks[batch, columns] = scanned.pick(passing)
    return picks
