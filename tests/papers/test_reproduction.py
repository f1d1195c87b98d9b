"""The docs' results are those of the committed CSV files, and only a paper's recipe judges its claims."""

from dataclasses import replace

from update_docs import PAGES, ROOT, updated

import hiergen
from hiergen.papers import petty_frank_2021, wang_2021
from hiergen.report.published import claims_table
from hiergen.report.results import Results
from hiergen.results.listing import read_listing


def test_docs_show_the_committed_results_and_hold_no_figure_besides():
    drawn = set()
    for page in PAGES:
        text = updated(page, lambda _, file: drawn.add(file))
        assert text == page.read_text(encoding="utf-8"), f"{page.name}: run `make results`"
    of_commands = (
        "attention",
        "inside-",
        "surprisal",
    )  # these are drawn from a model, not from results
    figures = set(ROOT.glob("docs/figures/*"))
    assert drawn == {file for file in figures if not any(name in file.name for name in of_commands)}
    shown = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [file.name for file in figures if f"figures/{file.name}" not in shown] == []


def test_a_claims_row_gives_its_verdict_its_seeds_and_our_figure():
    """The LSTM on crossing has 100, 100 and 0 on TEST, so its median would agree."""
    studies = Results.of([ROOT / "experiments/results/wang-2021"]).studies
    rows = {claim: rest for claim, *rest in claims_table(wang_2021.PAPER, studies).rows}
    assert rows["nested, crossing: so has the LSTM"] == [
        "differs",
        "3",
        "crossing, LSTM encoder: mean 66.7",
    ]


def test_fast_runs_give_no_verdict_and_the_papers_recipe_does():
    paper, results = petty_frank_2021.PAPER, ROOT / "experiments/results"
    assert not claims_table(paper, Results.of([results / "petty-frank-2021"]).studies).rows
    own = Results.of([results / "petty-frank-2021-paper"]).studies
    assert len(claims_table(paper, own).rows) == len(paper.claims)
    assert not claims_table(replace(paper, recipe_version=1), own).rows


def test_the_paper_experiment_lists_all_280_runs_and_each_follows_the_paper():
    planned = hiergen.sweep(ROOT / "experiments/petty-frank-2021-paper.toml", dry_run=True)
    listed = read_listing(ROOT / "experiments/results/petty-frank-2021-paper")
    assert len(planned) == len(listed) == 280
    paper = petty_frank_2021.PAPER
    for made in (run.provenance for run in listed if run.finished):
        assert paper.is_followed_by(made) and not paper.departures(made)
