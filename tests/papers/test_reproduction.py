"""The docs' results are those of the committed CSV files, and verdicts mean what the docs say."""

import random
from dataclasses import replace

import pytest
from scipy import stats
from update_docs import PAGES, ROOT, updated

import hiergen
from hiergen.papers import petty_frank_2021, wang_2021
from hiergen.papers.claims import FAILS, HOLDS, NOT_RUN, TOO_FEW, Claim, each, less, spread
from hiergen.report.results import Results
from hiergen.report.verdicts import verdicts
from hiergen.results.listing import read_listing

PAPERS = petty_frank_2021.PAPER, wang_2021.PAPER


def test_docs_show_the_committed_results_and_hold_no_figure_besides():
    drawn = set()
    for page in PAGES:
        text = updated(page, lambda _, file: drawn.add(file))
        assert text == page.read_text(encoding="utf-8"), f"{page.name}: run `make results`"
    kept = {file for file in ROOT.glob("docs/figures/*") if "attention" not in file.name}
    assert drawn == kept


def verdict(bounds, **scores):
    return Claim("", bounds).verdict(lambda cell: scores.get(cell.model, []))[0]


def by_tests(for_it, against):
    return HOLDS if for_it.pvalue < 0.05 else FAILS if against.pvalue < 0.05 else TOO_FEW


def test_either_verdict_needs_a_one_sided_test_at_five_per_cent():
    rng, seen = random.Random(0), set()
    at_least = each(["t"], ["a"], "gen x", 50)
    more = less(each(["t"], ["a"], "gen x", 0), model="b")
    for _ in range(40):
        a, b = ([rng.gauss(m, 5) for _ in range(rng.randint(3, 9))] for m in (rng.gauss(50, 8), 50))
        sides = "greater", "less"
        expected = by_tests(*(stats.ttest_1samp(a, 50, alternative=side) for side in sides))
        assert verdict(at_least, a=a) == expected
        welch = (stats.ttest_ind(a, b, equal_var=False, alternative=side) for side in sides)
        assert verdict(more, a=a, b=b) == by_tests(*welch)
        seen.add(expected)
    assert seen == {HOLDS, FAILS, TOO_FEW}


def test_two_seeds_decide_nothing_and_one_cell_can_refute_but_not_confirm():
    both = each(["t"], ["a", "b"], "gen x", 90)
    assert verdict(both, a=[0, 0], b=[0, 0]) == verdict(both, a=[99] * 2, b=[99] * 3) == TOO_FEW
    assert verdict(both, a=[99, 98, 99]) == NOT_RUN
    assert verdict(both, a=[9, 8, 9]) == FAILS


def test_a_claim_that_seeds_agree_is_judged_by_their_spread():
    alike = spread(each(["t"], ["a"], "gen x", high=1))
    # With three seeds, χ² tables put σ between 0.578 and 4.42 times the sample's.
    for step, expected in ((0.22, HOLDS), (0.23, TOO_FEW), (1.7, TOO_FEW), (1.75, FAILS)):
        assert verdict(alike, a=[50 - step, 50, 50 + step]) == expected


def claim_about(words):
    return next(claim for claim in petty_frank_2021.CLAIMS if words in claim.text)


@pytest.mark.parametrize(
    ("words", "scores", "expected"),
    [
        ("no model has less", {"hg_transformer": 4, "hg_gru": 0, "hg_lstm": 0.6}, FAILS),
        ("other rates", {"hg_transformer": 0.5, "hg_transformer, lr=0.03": 13}, FAILS),
        ("32.9%", {"hg_gru_multiplicative": 5}, FAILS),
        ("32.9%", {"hg_gru_multiplicative": 100}, FAILS),
        ("32.9%", {"hg_gru_multiplicative": 33}, HOLDS),
    ],
)
def test_claims_do_not_flatter(words, scores, expected):
    seeds = {model: [score - 0.1, score, score + 0.1] for model, score in scores.items()}
    assert verdict(claim_about(words).bounds, **seeds) == expected


@pytest.mark.parametrize("paper", PAPERS, ids=lambda paper: paper.name)
def test_each_claim_fits_the_published_numbers_and_can_fail(paper):
    published, compared = {}, 0
    for row in paper.published:
        for model in (row["arch"], f"{row['arch']}, positions={row['positions']}"):
            published[row["task"], model, row["split"], row["metric"]] = float(row["value"])
    for claim in paper.claims:
        for bound in claim.bounds:
            if not bound.of_spread and all(cell in published for cell in bound.cells):
                value, compared = bound.estimate(lambda cell: [published[cell]]), compared + 1
                assert bound.low <= value <= bound.high, claim.text
        first = claim.bounds[0]
        extremes = [([0] * 9, [100] * 9), ([100] * 9, [0] * 9), ([0, 100] * 9, [0] * 9)]
        found = {
            claim.verdict(lambda cell, pair=pair, own=first.cell: pair[cell != own])[0]
            for pair in extremes
        }
        assert FAILS in found, claim.text
    assert compared >= 3


def test_fast_runs_give_no_verdict_and_the_papers_recipe_does():
    paper, results = petty_frank_2021.PAPER, ROOT / "experiments/results"
    assert not verdicts(paper, Results.of([results / "petty-frank-2021"]).studies).rows
    own = Results.of([results / "petty-frank-2021-paper"]).studies
    assert len(verdicts(paper, own).rows) == len(paper.claims)
    assert not verdicts(replace(paper, recipe_version=1), own).rows


def test_the_paper_experiment_lists_all_280_runs_and_each_follows_the_paper():
    planned = hiergen.sweep(ROOT / "experiments/petty-frank-2021-paper.toml", dry_run=True)
    listed = read_listing(ROOT / "experiments/results/petty-frank-2021-paper")
    assert len(planned) == len(listed) == 280
    paper = petty_frank_2021.PAPER
    for made in (run.provenance for run in listed if run.finished):
        assert paper.is_followed_by(made) and not paper.departures(made)
