"""Set a paper's claims beside our runs, and give each its verdict."""

from collections.abc import Sequence

from claims import Claim

from hiergen.papers.paper import papers
from hiergen.report import tables
from hiergen.report.markup import TextTable
from hiergen.report.results import fixed_options
from hiergen.run.listing import ListedRun

MOST_CELLS_LISTED = 12
ENOUGH_SEEDS = 3  # to refute a claim, or to judge one about how seeds differ


def runs_of(cell: tuple[str, str], recipe: str, runs: Sequence[ListedRun]) -> list[ListedRun]:
    """The runs of a task and model, those that diverged or lost a grid search included."""

    def model(run: ListedRun) -> str:
        departures = min((paper.departures(run.provenance) for paper in papers()), key=len)
        own = departures | {
            k: run.options[k] for k in ("lr", "width", "positions") if k in fixed_options(run)
        }
        return ", ".join([run.arch, *(f"{key}={value}" for key, value in own.items())])

    return [run for run in runs if (run.task, model(run)) == cell and run.recipe == recipe]


def selected(runs: Sequence[ListedRun]) -> list[ListedRun]:
    return [run for run in runs if run.selected]


def scores_of(runs: Sequence[ListedRun], claim: Claim) -> list[float]:
    return [run.scores[claim.measure] for run in selected(runs) if run.scores]


def counted(counts: list[int], runs: Sequence[ListedRun]) -> str:
    """A seed that diverged has no score, so the figure beside it is of the survivors alone."""
    scored = "–".join(map(str, sorted({min(counts), max(counts)})))
    diverged = sum(run.status == "diverged" for run in selected(runs))
    return f"{scored} ({diverged} diverged)" if diverged else scored


def verdict(claim: Claim, scores: list[float], recipe: str, seeds: int) -> str:
    if len(scores) < len(claim.cells):
        return f"not tested: {len(scores)} of {len(claim.cells)} cells are run"
    if seeds < ENOUGH_SEEDS and (claim.own_statistic or not claim.in_direction(scores)):
        return "not tested: too few seeds"
    if claim.holds(scores):
        return "holds"
    if claim.in_direction(scores):
        return "holds in direction"
    return "does not hold" if recipe == "paper" else "not tested: fast differs"


def shown(claim: Claim, scores: list[float]) -> str:
    if not len(scores) == len(claim.cells) <= MOST_CELLS_LISTED:
        return tables.median_and_range(scores)
    width = len(claim.models)
    by_task = (scores[at : at + width] for at in range(0, len(scores), width))
    return "; ".join(" / ".join(map(tables.percent, task)) for task in by_task)


def rows_for(claim: Claim, runs: Sequence[ListedRun]) -> list[list[str]]:
    """A row for each recipe that has every cell, or else one for the recipe that has most."""
    found = {
        recipe: [runs_of(cell, recipe, runs) for cell in claim.cells]
        for recipe in ("paper", "fast")
    }
    scored = {
        recipe: [seeds for cell in cells if (seeds := scores_of(cell, claim))]
        for recipe, cells in found.items()
    }
    most = max(map(len, scored.values()))
    rows = []
    for recipe, cells in scored.items():
        if cells and len(cells) == most:
            scores, counts = list(map(claim.statistic, cells)), list(map(len, cells))
            own = [run for cell in found[recipe] for run in cell]
            minutes = f"{tables.cpu_seconds(own) / 60:.0f}"
            judged = verdict(claim, scores, recipe, min(counts))
            rows.append(
                [claim.text, recipe, shown(claim, scores), judged, counted(counts, own), minutes]
            )
    return rows or [[claim.text, "", "", "not tested", "", ""]]


def verdicts(claims: Sequence[Claim], runs: Sequence[ListedRun]) -> TextTable:
    header = ["claim", "recipe", "ours", "verdict", "seeds", "CPU minutes"]
    caption = (
        "Ours is in per cent: a figure for each model, with semicolons between tasks, both in the "
        "order of the tables below; of many cells, their median (range)"
    )
    return TextTable("", caption, header, [row for c in claims for row in rows_for(c, runs)], 4)
