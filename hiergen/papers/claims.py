"""A paper's claim as bounds on scores, and its verdict over seeds.

One rule gives both outcomes: each needs the evidence of a one-sided test at 5%. A claim holds if
that is there for all its bounds. It does not hold if it is there against any one, which gives as
many chances as there are bounds, so the level is divided by their number.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean, stdev, variance
from typing import NamedTuple

HOLDS, FAILS, TOO_FEW, NOT_RUN = "holds", "does not hold", "too few seeds", "not run"
LEVEL, LEAST_SEEDS, ROUNDING = 0.05, 3, 1e-9


class Cell(NamedTuple):
    task: str
    model: str  # an architecture, and perhaps ", option=value"
    split: str
    metric: str


Seeds = Callable[[Cell], Sequence[float]]  # a score for each seed, in per cent


@dataclass(frozen=True)
class Bound:
    """On a cell's mean over seeds; or on that less another's; or on the seeds' σ."""

    cell: Cell
    low: float = -math.inf
    high: float = math.inf
    less: Cell | None = None
    of_spread: bool = False

    @property
    def cells(self) -> list[Cell]:
        return [self.cell, self.less] if self.less else [self.cell]

    def estimate(self, seeds: Seeds) -> float:
        if self.of_spread:
            return stdev(seeds(self.cell))
        return fmean(seeds(self.cell)) - (fmean(seeds(self.less)) if self.less else 0)

    def interval(self, seeds: Seeds, level: float) -> tuple[float, float]:
        """Student's, Welch's for a difference, χ² for σ. `level` lies beyond each end."""
        from scipy import stats

        samples, estimate = list(map(seeds, self.cells)), self.estimate(seeds)
        if self.of_spread:
            freedom = len(samples[0]) - 1
            low, high = estimate * (freedom / stats.chi2.ppf([1 - level, level], freedom)) ** 0.5
            return low, high
        errors = [variance(sample) / len(sample) for sample in samples]
        if not sum(errors):
            return estimate, estimate
        shares = (e**2 / (len(sample) - 1) for e, sample in zip(errors, samples, strict=True))
        margin = stats.t.ppf(1 - level, sum(errors) ** 2 / sum(shares)) * sum(errors) ** 0.5
        return estimate - margin, estimate + margin

    def room(self, low: float, high: float) -> float:
        """How far this interval lies inside the bound; negative if it reaches outside."""
        return min(low - self.low, self.high - high) + ROUNDING


@dataclass(frozen=True)
class Claim:
    text: str
    bounds: Sequence[Bound]

    def verdict(self, seeds: Seeds) -> tuple[str, Bound | None]:
        """With the bound that decides it, or else the one that is furthest from holding."""
        counts = [min(len(seeds(cell)) for cell in bound.cells) for bound in self.bounds]
        judged = [b for b, count in zip(self.bounds, counts, strict=True) if count >= LEAST_SEEDS]
        for bound in judged:
            low, high = bound.interval(seeds, LEVEL / len(self.bounds))
            if bound.room(high, low) < 0:
                return FAILS, bound
        if len(judged) < len(self.bounds):
            return TOO_FEW if all(counts) else NOT_RUN, None
        room, tightest = min((b.room(*b.interval(seeds, LEVEL)), at) for at, b in enumerate(judged))
        return HOLDS if room >= 0 else TOO_FEW, judged[tightest]


def each(
    tasks: Sequence[str],
    models: Sequence[str],
    measure: str,
    low: float = -math.inf,
    high: float = math.inf,
) -> list[Bound]:
    """The same bound for each task and model. `measure` is a split and a metric: "gen move-main"."""
    return [Bound(Cell(*pair, *measure.split()), low, high) for pair in product(tasks, models)]


def less(bounds: Sequence[Bound], **other: str) -> list[Bound]:
    """The bounds, on the difference from the cell with another `model` or `task`."""
    return [replace(bound, less=bound.cell._replace(**other)) for bound in bounds]


def spread(bounds: Sequence[Bound]) -> list[Bound]:
    return [replace(bound, of_spread=True) for bound in bounds]
