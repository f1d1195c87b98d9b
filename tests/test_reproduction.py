"""The docs' results are those of the committed CSV files, and verdicts mean what the docs say."""

from dataclasses import replace
from itertools import product
from statistics import pstdev

import pytest
from claims import PETTY_AND_FRANK, WANG, Claim, above, below
from update_docs import PAGES, ROOT, updated
from verdicts import rows_for

from hiergen.papers.paper import papers
from hiergen.provenance import Provenance
from hiergen.run.listing import ListedRun

CLAIM = Claim(
    "it is right", ["t"], ["a", "b, positions=none"], ("gen", "x"), above(0.9), above(0.5)
)


def run(arch, score, recipe="paper", selected=True, **options):
    status, scores = ("diverged", {}) if score is None else ("done", {("gen", "x"): score})
    facts = {"selected": selected, "cpu_seconds": 60, "status": status, "scores": scores}
    made = Provenance.of_format_1("t", "", arch, options)
    return ListedRun(
        task="t", arch=arch, recipe=recipe, seed=1, options=options, provenance=made, **facts
    )


def test_docs_show_the_committed_results_and_hold_no_figure_besides():
    drawn = set()
    for page in PAGES:
        text = updated(page, lambda _, file: drawn.add(file))
        assert text == page.read_text(encoding="utf-8"), f"{page.name}: run `make results`"
    kept = {file for file in ROOT.glob("docs/figures/*") if "attention" not in file.name}
    assert drawn == kept


@pytest.mark.parametrize(
    ("score", "recipe", "verdict"),
    [
        (0.95, "paper", "holds"),
        (0.6, "fast", "holds in direction"),
        (0.1, "paper", "does not hold"),
        (0.1, "fast", "not tested: fast differs"),
    ],
)
def test_only_the_papers_recipe_can_refute_a_claim(score, recipe, verdict):
    runs = [run("a", 1.0, recipe), run("b", score, recipe, positions="none")] * 3
    assert rows_for(CLAIM, runs) == [
        ["it is right", recipe, f"100.0 / {100 * score:.1f}", verdict, "3", "6"]
    ]


def test_one_seed_neither_refutes_a_claim_nor_shows_that_seeds_agree():
    runs = [run("a", 1.0), run("b", 0.1, positions="none")]
    alike = replace(CLAIM, holds=below(0.1), in_direction=below(0.2), own_statistic=pstdev)
    assert {rows_for(claim, runs)[0][3] for claim in (CLAIM, alike)} == {
        "not tested: too few seeds"
    }
    assert rows_for(alike, runs * 3)[0][3] == "holds"


def test_other_settings_do_not_stand_in_for_a_missing_cell():
    runs = [run("a", 1.0), run("b", 1.0), run("b", 1.0, positions="none", dose=5)]
    assert rows_for(CLAIM, runs)[0][3] == "not tested: 1 of 2 cells are run"
    assert rows_for(CLAIM, runs[1:])[0][3] == "not tested"


def test_losers_of_a_grid_search_count_as_time_and_not_as_seeds():
    runs = [run("a", 1.0), run("a", 0.0, selected=False), run("b", 1.0, positions="none")]
    assert rows_for(CLAIM, runs)[0][2:] == ["100.0 / 100.0", "holds", "1", "3"]


def test_a_seed_that_diverged_is_shown_and_its_time_counts():
    runs = [run("a", 1.0), run("a", None), run("b", 1.0, positions="none")]
    loser = run("a", None, selected=False)
    assert rows_for(CLAIM, [*runs, loser])[0][4:] == ["1 (1 diverged)", "4"]


def published_scores(claim):
    scores = {}
    for row in (row for paper in papers() for row in paper.published):
        value = row[{max: "max", pstdev: "sigma"}.get(claim.own_statistic, "value")]
        if value and (row["split"], row["metric"]) == claim.measure:
            for model in (row["arch"], f"{row['arch']}, positions={row['positions']}"):
                scores[row["task"], model] = float(value) / 100
    return [scores.get(cell) for cell in claim.cells]


@pytest.mark.parametrize(
    "claim",
    WANG + [c for c in PETTY_AND_FRANK if not c.own_statistic and None not in published_scores(c)],
    ids=lambda claim: claim.text,
)
def test_each_claim_holds_of_the_published_numbers_and_can_fail(claim):
    scores = published_scores(claim)
    assert claim.holds(scores)
    assert claim.in_direction(scores)
    assert not all(map(claim.in_direction, product([0.0, 1.0], repeat=len(scores))))
