"""Statistics in which the seed is the unit: a run's 10,000 rows are one observation."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy import stats

RESAMPLES, LEVEL, POWER = 20_000, 0.05, 0.8


@dataclass(frozen=True)
class Spread:
    seeds: int
    median: float
    min: float
    max: float
    mean: float
    sigma: float  # of the population, as in Wang (2021)
    interval: tuple[float, float] | None  # 95% percentile bootstrap, of the mean; None for one seed


def spread(values: Sequence[float]) -> Spread:
    x, interval = np.sort(values), None
    if len(x) > 1:
        found = stats.bootstrap(
            (x,), np.mean, n_resamples=RESAMPLES, method="percentile", rng=np.random.default_rng(0)
        )
        interval = float(found.confidence_interval.low), float(found.confidence_interval.high)
    return Spread(
        len(x),
        float(np.median(x)),
        float(x[0]),
        float(x[-1]),
        float(x.mean()),
        float(x.std()),
        interval,
    )


@dataclass(frozen=True)
class Difference:
    first: str
    second: str
    of_medians: float
    p: float
    corrected: float


def differences(
    groups: Mapping[str, Sequence[float]], pairs: Iterable[tuple[str, str]]
) -> list[Difference]:
    """Each pair of groups with two seeds or more, under a rank-sum test and Holm's correction."""
    pairs = [pair for pair in pairs if all(len(groups[name]) > 1 for name in pair)]
    ps = [rank_sum_p(groups[first], groups[second]) for first, second in pairs]
    return [
        Difference(
            first, second, float(np.median(groups[first]) - np.median(groups[second])), p, corrected
        )
        for (first, second), p, corrected in zip(pairs, ps, holm(ps), strict=True)
    ]


def rank_sum_p(first: Sequence[float], second: Sequence[float]) -> float:
    """Two-sided, by permutation, since scores at floor or ceiling are full of ties."""
    ranks = stats.rankdata([*sorted(first), *sorted(second)])
    samples = ranks[: len(first)], ranks[len(first) :]
    test = stats.permutation_test(
        samples,
        lambda a, _, axis: a.sum(axis),
        vectorized=True,
        n_resamples=RESAMPLES,
        rng=np.random.default_rng(0),
    )
    return float(test.pvalue)


def holm(ps: Sequence[float]) -> list[float]:
    order = np.argsort(ps, kind="stable")
    scaled = np.asarray(ps)[order] * np.arange(len(ps), 0, -1)
    return np.minimum(1, np.maximum.accumulate(scaled))[np.argsort(order)].tolist()


def least_p(first: int, second: int) -> float:
    """What so many seeds give when the two sides do not overlap at all."""
    return min(1, 2 / math.comb(first + second, first))


def fewest_seeds(tests: int) -> int:
    """On each side, for any difference to pass Holm's correction over so many tests."""
    return next(seeds for seeds in count(2) if least_p(seeds, seeds) * tests < LEVEL)


def seeds_to_settle(first: Sequence[float], second: Sequence[float], tests: int) -> int | None:
    """On each side, for 80% power if they go on overlapping as now: Noether's formula.

    None if neither side tends to be higher.
    """
    lead = float(np.sign(np.subtract.outer(first, second)).mean()) / 2  # P(first > second) - 1/2
    z = stats.norm.isf(LEVEL / tests / 2) + stats.norm.ppf(POWER)
    return max(math.ceil(z**2 / (6 * lead**2)), fewest_seeds(tests)) if lead else None


def turning_dose(medians: Mapping[int, float], level: float) -> int | None:
    """The least dose from which on the median stays above `level`."""
    below = [dose for dose, median in medians.items() if median <= level]
    return min((dose for dose in medians if dose > max(below, default=-1)), default=None)
