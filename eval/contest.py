"""Weigh each rule that might explain a model against the target rule.

docs/verdicts.md has the method, and the rates of wrong verdicts that these thresholds give.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from hiergen.eval.evidence import Contender, Evidence
from hiergen.eval.statistics import wilson

FITS = 0.9  # the share of held-out rows that a rule must account for
FEWEST_ROWS = 20  # that are held out, and that part a rule from the target if it is to be excluded
SIDING = 0.8  # the share of the rows that part two rules on which the model must take one side
Z_OF_SIDING = NormalDist().inv_cdf(0.99)  # so that luck excludes a rule only once in a hundred
FEWEST_WINS = 10  # rows on which the model follows a rule and not the target, if it is to be named


class Siding(NamedTuple):
    """The rows that part a rule from the target, and those on which the model takes the target's side."""

    parting: int
    with_target: int


class Contest:
    """How the target and the other rules fare on some evidence.

    With `search_all`, surface rules that do not fit training take part too, if they could explain
    the model.
    """

    def __init__(self, evidence: Evidence, search_all: bool) -> None:
        self.evidence = evidence
        self.rows = int(evidence.held_out.sum())
        self.target, *listed = evidence.listed
        simplest = [*listed, *evidence.constants]
        # These must all be excluded before the target is credited. The simplest come first.
        self.to_exclude = _distinct([*simplest, *evidence.fitting_training])
        further = evidence.near_the_model if search_all and self._leaves_rows_over() else []
        self.others = _distinct([*simplest, *further, *evidence.fitting_training])

    def _leaves_rows_over(self) -> bool:
        """Whether a rule that does not fit training could explain the model much better."""
        if self.evidence.shortcuts is None:
            return False
        explainable = self.evidence.follows_some_word
        if explainable[self.evidence.held_out].mean() < FITS:
            return False
        known = [self.target, *self.to_exclude]
        return min((explainable & ~each.followed).sum() for each in known) >= FEWEST_WINS

    def raw_fit(self, contender: Contender) -> float:
        """Return the share of held-out rows on which the model follows the rule."""
        return float(contender.followed[self.evidence.held_out].mean())

    def fit(self, contender: Contender) -> float:
        """Return a rule's fit, without the flattery of having been picked among many.

        A rule is picked again on each half of the held-out rows, and is measured on the other half.
        """
        if contender.family == "listed":
            return self.raw_fit(contender)
        rows = np.flatnonzero(self.evidence.held_out)
        halves = rows[::2], rows[1::2]
        hits = 0
        for picking, measuring in (halves, halves[::-1]):
            picked = max([contender, *self.others], key=lambda each: each.followed[picking].sum())
            hits += int(picked.followed[measuring].sum())
        return min(hits / self.rows, self.raw_fit(contender))

    def best_others(self) -> list[Contender]:
        """Of the other rules that fit, return the best and those that tie with it, simplest first.

        Two rules tie unless they differ by two standard errors of a sign test.
        """
        fitting = [other for other in self.others if self.raw_fit(other) >= FITS]
        if not fitting:
            return []
        best = max(fitting, key=lambda each: each.followed.sum())
        tied = []
        for each in fitting:
            losses, wins = count_wins(best, each), count_wins(each, best)
            if losses - wins <= 2 * math.sqrt(max(losses + wins, 1)):
                tied.append(each)
        return tied

    def nearest(self) -> Contender:
        """Return the simplest rule that is within two rows of accounting for the most.

        Rules that fit clearly more than half of the held-out rows come first. All rows count in
        the choice among them, so that a rule which the model's own TEST outputs refute loses.
        """
        everyone = [self.target, *self.others]
        contenders = [each for each in everyone if self._is_clearly_most(self.raw_fit(each))]
        contenders = contenders or everyone
        hits = [each.followed.sum() for each in contenders]
        return next(each for each, n in zip(contenders, hits, strict=True) if n >= max(hits) - 2)

    def is_above_half(self, contender: Contender) -> bool:
        """Whether the rule fits clearly more than half of the held-out rows, as chance would not."""
        return self._is_clearly_most(self.fit(contender))

    def _is_clearly_most(self, fit: float) -> bool:
        return wilson(round(fit * self.rows), self.rows, Z_OF_SIDING)[0] > 0.5

    def beats_target(self, other: Contender) -> bool:
        """Whether the rule fits, and has the model on its side where it and the target part."""
        wins, losses = count_wins(other, self.target), count_wins(self.target, other)
        has_the_model = wins >= FEWEST_WINS and wins >= SIDING * (wins + losses)
        return has_the_model and self.fit(other) >= FITS

    def siding(self, other: Contender) -> Siding:
        """Count the rows that part a rule from the target."""
        return Siding(int(other.parts.sum()), int((other.parts & self.target.followed).sum()))

    def is_excluded(self, other: Contender) -> bool:
        """Whether enough rows part the rule from the target, and clearly favour the target."""
        parting, with_target = self.siding(other)
        return parting >= FEWEST_ROWS and wilson(with_target, parting, Z_OF_SIDING)[0] > SIDING

    def is_contested(self, other: Contender) -> bool:
        """Whether enough rows part the rule from the target, and the model often leaves the target."""
        parting, with_target = self.siding(other)
        return parting >= FEWEST_ROWS and with_target < SIDING * parting

    def not_excluded(self) -> list[Contender]:
        """Return the rules that keep the target from being credited, simplest first.

        One that does not fit training counts only if the model does follow it on some rows.
        """
        standing = [other for other in self.to_exclude if not self.is_excluded(other)]
        for best in self.best_others()[:1]:
            is_followed = count_wins(best, self.target) >= FEWEST_WINS
            if is_followed and best not in standing and not self.is_excluded(best):
                standing.append(best)
        return _distinct(standing)

    def open_without_test(self) -> list[Contender]:
        """Return the surface rules that training refutes, but that these rows leave open.

        Only rows like those of training can show that the model itself fits training. Without
        them, it may as well follow a rule that does not.
        """
        like_training = len(self.evidence.held_out) - self.rows
        if self.evidence.shortcuts is None or like_training >= FEWEST_ROWS:
            return []
        return _distinct(
            [each for each in self.evidence.near_the_model if not self.is_excluded(each)]
        )


def count_wins(first: Contender, second: Contender) -> int:
    """Count the rows on which the model follows the first rule and not the second."""
    return int((first.followed & ~second.followed).sum())


def _distinct(contenders: Sequence[Contender]) -> list[Contender]:
    """Leave out each surface rule that these rows cannot tell from an earlier rule."""
    seen = set()
    distinct = []
    for each in contenders:
        behaviour = each.followed.tobytes(), each.parts.tobytes()
        if each.family == "listed" or behaviour not in seen:
            distinct.append(each)
        seen.add(behaviour)
    return distinct
