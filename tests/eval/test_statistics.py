"""The tests and intervals over seeds give what SciPy, the papers and simulation give."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from hiergen.eval.statistics import (
    fewest_seeds,
    holm,
    mean_interval,
    median_interval,
    rank_sum_p,
    seeds_to_settle,
    turning_dose,
)


def test_rank_sum_test_is_the_exact_one_and_holm_is_holms():
    first, second = [0.1, 0.5, 0.2, 0.35, 0.05], [0.4, 0.6, 0.9, 0.3, 0.8]
    assert rank_sum_p(first, second) == pytest.approx(
        stats.mannwhitneyu(first, second, method="exact").pvalue
    )
    assert (rank_sum_p([0, 0, 0], [1, 1, 1]), rank_sum_p([0, 0], [0, 0])) == pytest.approx((0.1, 1))
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@pytest.mark.parametrize("tests", [1, 3, 21])
def test_the_fewest_seeds_are_the_first_number_that_can_pass(tests):
    def best(n):
        return stats.mannwhitneyu(range(n), range(n, 2 * n), method="exact").pvalue * tests

    assert best(fewest_seeds(tests)) < 0.05 <= best(fewest_seeds(tests) - 1)


def test_the_seeds_that_would_settle_a_difference_find_it_four_times_in_five():
    draw = np.random.default_rng(0).normal
    needed = seeds_to_settle(draw(0.8, size=1000), draw(size=1000), tests=1)
    trials = stats.mannwhitneyu(draw(0.8, size=(needed, 1000)), draw(size=(needed, 1000)))
    assert (trials.pvalue < 0.05).mean() == pytest.approx(0.8, abs=0.07)
    assert seeds_to_settle([0, 1], [0, 1], tests=1) is None


def test_a_model_turns_at_the_dose_from_which_it_stays_turned():
    assert turning_dose({0: 0.1, 10: 0.6, 100: 0.4, 1000: 0.9}, 0.5) == 1000
    assert turning_dose({0: 0.1, 10: 0.5}, 0.5) is None


@pytest.mark.parametrize("seeds", [5, 8, 10, 30])
def test_the_limits_on_a_median_are_those_of_scipys_quantile_test(seeds):
    shares = np.random.default_rng(0).random(seeds).tolist()
    expected = stats.quantile_test(shares).confidence_interval(0.9)
    assert median_interval(shares, 0.05) == tuple(expected)


def test_four_seeds_put_no_limit_on_a_median():
    assert median_interval([0.5] * 4, 0.05) == (0, 1)


def test_the_limits_on_a_mean_are_clopper_and_pearsons_where_all_seeds_are_at_one_end():
    for hits in (0, 10):
        expected = stats.binomtest(hits, 10).proportion_ci(0.9)
        assert mean_interval([hits / 10] * 10, 0.05) == pytest.approx(tuple(expected))


def test_importing_the_statistics_loads_neither_scipy_nor_numpy():
    code = "import sys, hiergen.eval.statistics; sys.exit('scipy' in sys.modules or 'numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
