"""Intervals and tests: over the rows of one run, and over the seeds of a model.

Over seeds, a run's 10,000 rows are one observation. Seeds often fall in two groups, near 0% and
near 100%, so no test here assumes that they are normal.

numpy and SciPy take longer to import than a split takes to score, so only the functions that need
them import them.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, median
from typing import Any

LEVEL = 0.05  # of every test
POWER = 0.8  # that a suggested number of seeds should give
RESAMPLES = 20_000
NORMAL = NormalDist()
Z_95 = NORMAL.inv_cdf(0.975)


def wilson(hits: int, rows: int, z: float = Z_95) -> list[float]:
    """Return the score interval of a share of rows (Wilson 1927), by default at 95%.

    Unlike the normal interval, it keeps a width at 0% and at 100%.
    """
    centre = hits + z**2 / 2
    margin = z * math.sqrt(hits * (rows - hits) / rows + z**2 / 4)
    low = (centre - margin) / (rows + z**2)
    high = (centre + margin) / (rows + z**2)
    # Rounding must not move an end that is exactly 0 or 1.
    return [low if hits > 0 else 0.0, high if hits < rows else 1.0]


def bootstrap_mean(values: Sequence[float]) -> tuple[float, float]:
    """Return the 95% percentile interval of a mean over rows. Seeds are too few for it."""
    import numpy as np
    from scipy import stats

    bootstrap = stats.bootstrap(
        (np.sort(values),),
        np.mean,
        n_resamples=RESAMPLES,
        method="percentile",
        rng=np.random.default_rng(0),
    )
    low, high = bootstrap.confidence_interval
    return float(low), float(high)


def median_interval(shares: Sequence[float], level: float) -> tuple[float, float]:
    """Return limits on the median of all seeds, each wrong with a chance of `level` at most.

    The limits are order statistics, and so hold for any distribution. A seed falls below the median
    at most half of the time, so the lowest of five is a lower limit at 1/32. With too few seeds for
    the level, the limits are 0 and 1.
    """
    seeds = len(shares)
    low, high = 0.0, 1.0
    chance = 0.0  # that no more than `rank` seeds fall on one side of the median
    for rank, (lower, upper) in enumerate(zip(sorted(shares), sorted(shares)[::-1], strict=True)):
        chance += math.comb(seeds, rank) / 2**seeds
        if chance > level:
            break
        low, high = lower, upper
    return low, high


def mean_interval(shares: Sequence[float], level: float) -> tuple[float, float]:
    """Return limits on the mean of all seeds, each wrong with a chance of `level` at most.

    They hold for any distribution between 0 and 1. They are wide, because a few good seeds cannot
    show that no other seed fails.
    """
    shortfalls = [1 - share for share in shares]
    return _lower_limit_of_mean(shares, level), 1 - _lower_limit_of_mean(shortfalls, level)


def _lower_limit_of_mean(shares: Sequence[float], level: float) -> float:
    """The product of n seeds averages meanⁿ, so by Markov's inequality it seldom tops meanⁿ / level."""
    return (level * math.prod(shares)) ** (1 / len(shares))


@dataclass(frozen=True)
class Difference:
    """The test of a difference between two groups of seeds, which `first` and `second` name."""

    first: str
    second: str
    of_medians: float  # the first less the second
    p: float
    corrected: float  # p, after Holm's correction


def differences(
    groups: Mapping[str, Sequence[float]], pairs: Iterable[tuple[str, str]]
) -> list[Difference]:
    """Test each pair of groups that have two seeds or more, by rank sums with Holm's correction."""
    testable = [pair for pair in pairs if all(len(groups[name]) > 1 for name in pair)]
    p_values = [rank_sum_p(groups[first], groups[second]) for first, second in testable]
    tests = []
    for (first, second), p, corrected in zip(testable, p_values, holm(p_values), strict=True):
        of_medians = float(median(groups[first]) - median(groups[second]))
        tests.append(Difference(first, second, of_medians, p, corrected))
    return tests


def rank_sum_p(first: Sequence[float], second: Sequence[float]) -> float:
    """Return the two-sided p of the rank-sum test.

    It is found by permutation, since scores at floor or ceiling are full of ties.
    """
    import numpy as np
    from scipy import stats

    def sum_of_first(first_ranks: Any, second_ranks: Any, axis: int) -> Any:
        return first_ranks.sum(axis)

    ranks = stats.rankdata([*sorted(first), *sorted(second)])
    test = stats.permutation_test(
        (ranks[: len(first)], ranks[len(first) :]),
        sum_of_first,
        vectorized=True,
        n_resamples=RESAMPLES,
        rng=np.random.default_rng(0),
    )
    return float(test.pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p values after Holm's correction, in the order in which they were given."""
    tests = len(p_values)
    smallest_first = sorted(range(tests), key=lambda index: p_values[index])
    corrected = [0.0] * tests
    highest = 0.0
    for rank, index in enumerate(smallest_first):
        highest = max(highest, p_values[index] * (tests - rank))
        corrected[index] = min(1.0, highest)
    return corrected


def least_p(first_seeds: int, second_seeds: int) -> float:
    """Return the rank-sum test's p for two groups of these sizes that do not overlap at all."""
    return min(1, 2 / math.comb(first_seeds + second_seeds, first_seeds))


def fewest_seeds(tests: int) -> int:
    """Return the seeds needed on each side for any difference to pass, among so many tests."""
    seeds = 2
    while least_p(seeds, seeds) * tests >= LEVEL:
        seeds += 1
    return seeds


def seeds_to_settle(first: Sequence[float], second: Sequence[float], tests: int) -> int | None:
    """Return the seeds needed on each side for 80% power, if the groups go on overlapping as now.

    This is Noether's formula. It returns None if neither group tends to be higher.
    """
    import numpy as np

    lead = float(np.sign(np.subtract.outer(first, second)).mean()) / 2  # P(first > second) - 1/2
    if lead == 0:
        return None
    z = NORMAL.inv_cdf(1 - LEVEL / tests / 2) + NORMAL.inv_cdf(POWER)
    return max(math.ceil(z**2 / (6 * lead**2)), fewest_seeds(tests))


def turning_dose(medians: Mapping[int, float], threshold: float) -> int | None:
    """Return the least dose from which on the median stays above the threshold, if there is one."""
    turning = None
    for dose in sorted(medians, reverse=True):
        if medians[dose] <= threshold:
            break
        turning = dose
    return turning
