"""A verdict uses the paper's own statistic, and is settled only where seeds in two groups allow it."""

import random

import pytest

from hiergen.papers import petty_frank_2021, wang_2021
from hiergen.papers.claims import Claim, Outcome, Statistic, each, relative_to

MEDIAN, MEAN, SIGMA = Statistic.MEDIAN, Statistic.MEAN, Statistic.SIGMA
AGREES, DIFFERS = Outcome.AGREES, Outcome.DIFFERS


def bounds(statistic, models="a", **limits):
    return each(statistic, ["task"], list(models), "gen metric", **limits)


def against_b(statistic, **limits):
    return relative_to(bounds(statistic, **limits), model="b")


def judge(claimed, **percents):
    """Return the outcome and whether it is settled, given each model's seeds in per cent."""
    verdict = Claim("", claimed).verdict(
        lambda cell: [x / 100 for x in percents.get(cell.model, [])]
    )
    return verdict.outcome, verdict.settled


def test_one_seed_agrees_or_differs_and_settles_nothing():
    assert judge(bounds(MEDIAN, low=90), a=[90]) == (AGREES, False)
    assert judge(bounds(MEDIAN, low=90), a=[0]) == (DIFFERS, False)


def test_our_figure_is_the_statistic_of_the_claim():
    assert judge(bounds(MEDIAN, low=90), a=[100, 100, 0]) == (AGREES, False)
    assert judge(bounds(MEAN, low=90), a=[100, 100, 0]) == (DIFFERS, False)


def test_a_claim_with_a_cell_that_has_no_run_is_not_run():
    for seeds in ([99] * 5, [9] * 9):
        assert judge(bounds(MEDIAN, "ab", low=90), a=seeds) == (Outcome.NOT_RUN, False)
        assert judge(against_b(MEDIAN, low=0), a=seeds) == (Outcome.NOT_RUN, False)


@pytest.mark.parametrize(("score", "outcome"), [(99, AGREES), (9, DIFFERS)])
def test_five_seeds_on_one_side_settle_a_median_and_four_do_not(score, outcome):
    assert judge(bounds(MEDIAN, low=90), a=[score] * 5) == (outcome, True)
    assert judge(bounds(MEDIAN, low=90), a=[score] * 4) == (outcome, False)
    assert judge(bounds(MEDIAN, low=90), a=[score] * 4 + [108 - score]) == (outcome, False)


def test_one_cell_can_refute_but_not_confirm_and_cells_share_the_level_to_refute():
    both = bounds(MEDIAN, "ab", low=90)
    assert judge(both, a=[99] * 9, b=[99]) == (AGREES, False)
    assert judge(both, a=[9] * 5, b=[99]) == (DIFFERS, False)
    assert judge(both, a=[9] * 6, b=[99]) == (DIFFERS, True)


def test_six_seeds_on_each_side_settle_a_difference_of_medians():
    for seeds, settled in ((5, False), (6, True)):
        assert judge(against_b(MEDIAN, low=0), a=[60] * seeds, b=[50] * seeds) == (AGREES, settled)
        assert judge(against_b(MEDIAN, low=0), a=[40] * seeds, b=[50] * seeds) == (DIFFERS, settled)


def test_a_mean_is_settled_only_far_from_its_bound():
    assert judge(bounds(MEAN, low=95), a=[100] * 10) == (AGREES, False)
    assert judge(bounds(MEAN, low=50), a=[100] * 5) == (AGREES, True)
    assert judge(bounds(MEAN, low=95), a=[10] * 3) == (DIFFERS, True)


def test_a_claim_that_seeds_agree_is_judged_by_their_spread():
    alike = bounds(SIGMA, high=1)
    assert judge(alike, a=[49, 51]) == (AGREES, False)
    assert judge(alike, a=[48.9, 51.1]) == (DIFFERS, False)
    assert judge(alike, a=[50]) == (Outcome.NEEDS_TWO_SEEDS, False)


# A model is (p, high, low): a seed scores near `high` with chance p, and otherwise near `low`.
WRONG_VERDICTS = {
    "the mean is 80": (bounds(MEAN, low=95), {"a": (0.8, 100, 0)}, AGREES),
    "the mean is 49": (bounds(MEAN, low=50), {"a": (0.49, 100, 0)}, AGREES),
    "the mean is 51": (bounds(MEAN, low=50), {"a": (0.51, 100, 0)}, DIFFERS),
    "the median is just low": (bounds(MEDIAN, low=80), {"a": (0.49, 100, 0)}, AGREES),
    "the median is just high": (bounds(MEDIAN, low=80), {"a": (0.51, 100, 0)}, DIFFERS),
    "the median misses a range": (bounds(MEDIAN, low=23, high=43), {"a": (0.49, 33, 0)}, AGREES),
    "seven medians are just high": (
        bounds(MEDIAN, "abcdefg", low=80),
        dict.fromkeys("abcdefg", (0.51, 100, 0)),
        DIFFERS,
    ),
    "a rare seed fails": (bounds(SIGMA, high=1), {"a": (0.9, 100, 0)}, AGREES),
    # The rank-sum test would settle these two, since most of a's seeds beat most of b's.
    "the mean is lower": (against_b(MEAN, low=0), {"a": (0.8, 100, 0), "b": (1, 90, 0)}, AGREES),
    "the median is lower": (
        against_b(MEDIAN, low=0),
        {"a": (0.49, 100, 10), "b": (0.51, 20, 0)},
        AGREES,
    ),
}


def draw_seeds(rng, model, count):
    chance, high, low = model
    centres = [high if rng.random() < chance else low for _ in range(count)]
    return [min(100, max(0, rng.gauss(centre, 0.5))) for centre in centres]


@pytest.mark.parametrize("seeds", [3, 5, 10])
@pytest.mark.parametrize("truth", WRONG_VERDICTS)
def test_a_wrong_verdict_is_settled_at_most_one_time_in_twenty(truth, seeds):
    claimed, models, wrong = WRONG_VERDICTS[truth]
    rng = random.Random(0)
    trials = 1000
    errors = 0
    for _ in range(trials):
        scores = {name: draw_seeds(rng, model, seeds) for name, model in models.items()}
        errors += judge(claimed, **scores) == (wrong, True)
    assert errors / trials <= 0.05


@pytest.mark.parametrize(
    ("words", "scores", "expected"),
    [
        ("no model has less", {"hg_transformer": 4, "hg_gru": 0, "hg_lstm": 0.6}, DIFFERS),
        ("other rates", {"hg_transformer": 0.5, "hg_transformer, lr=0.03": 13}, DIFFERS),
        ("32.9%", {"hg_gru_multiplicative": 5}, DIFFERS),
        ("32.9%", {"hg_gru_multiplicative": 99.9}, DIFFERS),
        ("32.9%", {"hg_gru_multiplicative": 33}, AGREES),
    ],
)
def test_claims_do_not_flatter(words, scores, expected):
    """The models that `scores` leaves out do as the Transformer does."""
    claim = next(claim for claim in petty_frank_2021.CLAIMS if words in claim.text)
    medians = {
        cell.model: scores.get(cell.model, scores.get("hg_transformer")) for cell in claim.cells
    }
    seeds = {model: [score, score + 0.05, score + 0.1] * 3 for model, score in medians.items()}
    assert judge(claim.bounds, **seeds) == (expected, True)


@pytest.mark.parametrize(
    "paper", [petty_frank_2021.PAPER, wang_2021.PAPER], ids=lambda paper: paper.name
)
def test_each_claim_fits_the_published_numbers_and_can_fail(paper):
    published = {}
    for row in paper.published:
        for model in (row["arch"], f"{row['arch']}, positions={row['positions']}"):
            published[row["task"], model, row["split"], row["metric"]] = row
    compared = 0
    for claim in paper.claims:
        for bound in claim.bounds:
            if bound.statistic is not SIGMA and all(cell in published for cell in bound.cells):
                assert bound.statistic == published[bound.cell]["statistic"], claim.text
                assert bound.margin(lambda cell: [float(published[cell]["value"]) / 100]) >= 0, (
                    claim.text
                )
                compared += 1
        first = claim.bounds[0].cell
        extremes = [([0] * 9, [1] * 9), ([1] * 9, [0] * 9), ([0, 1] * 9, [0] * 9)]
        outcomes = {
            claim.verdict(lambda cell, pair=pair, first=first: pair[cell != first]).outcome
            for pair in extremes
        }
        assert DIFFERS in outcomes, claim.text
    assert compared >= 3
