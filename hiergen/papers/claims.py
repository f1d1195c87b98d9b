"""A paper's claim, as bounds on scores, and its verdict from our seeds.

A claim *agrees* if our figure lies within every bound, and otherwise *differs*. Our figure is the
statistic that the paper itself reports, over whatever seeds we have.

The verdict is also *settled* if other seeds would hardly overturn it. That takes confidence limits
which hold for any distribution of seeds, so a wrong verdict is settled at most 5% of the time.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from statistics import fmean, median, pstdev
from typing import NamedTuple

from hiergen.eval.statistics import LEVEL, mean_interval, median_interval

ROUNDING = 1e-9  # a figure this near to a bound is within it


class Cell(NamedTuple):
    """One score of one model on one task, as a cell of a paper's table has it."""

    task: str
    model: str  # an architecture, and perhaps ", option=value"
    split: str
    metric: str


# Gives a cell's score for each of our seeds, as a share between 0 and 1.
SeedScores = Callable[[Cell], Sequence[float]]


class Statistic(StrEnum):
    """How a paper sums up its seeds."""

    MEDIAN = "median"
    MEAN = "mean"
    SIGMA = "σ"

    def of(self, shares: Sequence[float]) -> float:
        """Return this statistic of the seeds, in per cent. σ is the population's, as in Wang (2021)."""
        if self is Statistic.MEDIAN:
            return 100 * median(shares)
        if self is Statistic.MEAN:
            return 100 * fmean(shares)
        return 100 * pstdev(shares)

    def interval(self, shares: Sequence[float], level: float) -> tuple[float, float]:
        """Return limits on this statistic in per cent, each wrong with a chance of `level` at most."""
        if self is Statistic.MEDIAN:
            low, high = median_interval(shares, level)
        elif self is Statistic.MEAN:
            low, high = mean_interval(shares, level)
        else:
            # One rare seed that fails would decide σ, so we put no limits on it.
            low, high = 0, math.inf
        return 100 * low, 100 * high


@dataclass(frozen=True)
class Bound:
    """The range, in per cent, in which a paper puts a cell's statistic.

    With a `baseline`, the range is for the cell's statistic less the baseline's.
    """

    cell: Cell
    statistic: Statistic
    low: float = -math.inf
    high: float = math.inf
    baseline: Cell | None = None

    @property
    def cells(self) -> list[Cell]:
        """The cells that must have been run."""
        return [self.cell, self.baseline] if self.baseline else [self.cell]

    @property
    def sides(self) -> int:
        """The number of sides, one or two, on which a figure can miss the range."""
        return sum(math.isfinite(end) for end in (self.low, self.high))

    def figure(self, scores: SeedScores) -> float:
        """Return our figure for what is bounded."""
        figure = self.statistic.of(scores(self.cell))
        if self.baseline:
            figure -= self.statistic.of(scores(self.baseline))
        return figure

    def interval(self, scores: SeedScores, level: float) -> tuple[float, float]:
        """Return limits on the figure, each wrong with a chance of `level` at most."""
        if not self.baseline:
            return self.statistic.interval(scores(self.cell), level)
        # The rank-sum test would not do here. It can show that most seeds beat the baseline's
        # while the mean is lower, because the other seeds fail altogether.
        low, high = self.statistic.interval(scores(self.cell), level / 2)
        baseline_low, baseline_high = self.statistic.interval(scores(self.baseline), level / 2)
        return low - baseline_high, high - baseline_low

    def margin(self, scores: SeedScores) -> float:
        """Return how far our figure lies inside the range. It is negative for a figure outside."""
        figure = self.figure(scores)
        return min(figure - self.low, self.high - figure) + ROUNDING

    def is_confirmed(self, scores: SeedScores, level: float) -> bool:
        """Return whether the figure's whole interval lies inside the range."""
        low, high = self.interval(scores, level)
        return self.low - ROUNDING <= low and high <= self.high + ROUNDING

    def is_refuted(self, scores: SeedScores, level: float) -> bool:
        """Return whether the figure's whole interval lies outside the range."""
        low, high = self.interval(scores, level)
        return high < self.low - ROUNDING or self.high + ROUNDING < low


class Outcome(StrEnum):
    """What our runs say of a claim."""

    AGREES = "agrees"
    DIFFERS = "differs"
    NOT_RUN = "not run"
    NEEDS_TWO_SEEDS = "needs two seeds"  # of a claim on σ, which is always 0 for one seed


@dataclass(frozen=True)
class Verdict:
    """A claim's outcome, whether a test supports it, and the bound that our runs fit worst."""

    outcome: Outcome
    settled: bool = False
    worst: Bound | None = None


@dataclass(frozen=True)
class Claim:
    """A statement of a paper, which is true if all of its bounds hold."""

    text: str
    bounds: Sequence[Bound]

    @property
    def cells(self) -> list[Cell]:
        """The cells that must have been run."""
        return [cell for bound in self.bounds for cell in bound.cells]

    def verdict(self, scores: SeedScores) -> Verdict:
        """Judge the claim by our seeds."""
        if not all(scores(cell) for cell in self.cells):
            return Verdict(Outcome.NOT_RUN)
        for bound in self.bounds:
            if bound.statistic is Statistic.SIGMA and len(scores(bound.cell)) == 1:
                return Verdict(Outcome.NEEDS_TWO_SEEDS)

        worst_first = sorted(self.bounds, key=lambda bound: bound.margin(scores))
        if worst_first[0].margin(scores) >= 0:
            settled = all(bound.is_confirmed(scores, LEVEL) for bound in self.bounds)
            return Verdict(Outcome.AGREES, settled, worst_first[0])

        # Each side of each bound is a chance to refute a true claim, so they share the level.
        level = LEVEL / sum(bound.sides for bound in self.bounds)
        for bound in worst_first:
            if bound.is_refuted(scores, level):
                return Verdict(Outcome.DIFFERS, settled=True, worst=bound)
        return Verdict(Outcome.DIFFERS, settled=False, worst=worst_first[0])


def each(
    statistic: Statistic,
    tasks: Sequence[str],
    models: Sequence[str],
    measure: str,
    low: float = -math.inf,
    high: float = math.inf,
) -> list[Bound]:
    """Return the same bound for each task and model.

    `measure` is a split and a metric, such as "gen move-main".
    """
    split, metric = measure.split()
    cells = [Cell(task, model, split, metric) for task in tasks for model in models]
    return [Bound(cell, statistic, low, high) for cell in cells]


def relative_to(bounds: Sequence[Bound], **baseline: str) -> list[Bound]:
    """Return the bounds as bounds on the difference from another `model` or `task`."""
    return [replace(bound, baseline=bound.cell._replace(**baseline)) for bound in bounds]
