"""Set a paper's claims beside our runs, and give each its verdict."""

from collections.abc import Sequence

from claims import Claim

from hiergen.report import tables
from hiergen.report.markup import Table
from hiergen.report.published import NEUTRAL
from hiergen.report.results import Run

MOST_CELLS_LISTED = 12
ENOUGH_SEEDS = 3  # to refute a claim, or to judge one about how seeds differ


def runs_of(cell: tuple[str, str], recipe: str, runs: Sequence[Run]) -> list[Run]:
    """The finished runs of a task and model, those that a grid search rejected included."""

    def model(run: Run) -> str:
        own = (f"{key}={value}" for key, value in run.options.items() if key not in NEUTRAL)
        return ", ".join([run.facts["arch"], *own])

    return [
        run
        for run in runs
        if (run.facts["task"], model(run)) == cell and run.facts["recipe"] == recipe and run.scores
    ]


def seeds_of(runs: Sequence[Run], claim: Claim) -> list[float]:
    return [run.scores[claim.measure] for run in runs if run.facts["selected"] == "True"]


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


def rows_for(claim: Claim, runs: Sequence[Run]) -> list[list[str]]:
    """A row for each recipe that has every cell, or else one for the recipe that has most."""
    found = {
        recipe: [own for cell in claim.cells if seeds_of(own := runs_of(cell, recipe, runs), claim)]
        for recipe in ("paper", "fast")
    }
    most = max(map(len, found.values()))
    rows = []
    for recipe, cells in found.items():
        if cells and len(cells) == most:
            seeds = [seeds_of(cell, claim) for cell in cells]
            scores, counts = list(map(claim.statistic, seeds)), list(map(len, seeds))
            counted = "–".join(map(str, sorted({min(counts), max(counts)})))
            minutes = f"{sum(map(tables.cpu_seconds, cells)) / 60:.0f}"
            judged = verdict(claim, scores, recipe, min(counts))
            rows.append([claim.text, recipe, shown(claim, scores), judged, counted, minutes])
    return rows or [[claim.text, "", "", "not tested", "", ""]]


def verdicts(claims: Sequence[Claim], runs: Sequence[Run]) -> Table:
    header = ["claim", "recipe", "ours", "verdict", "seeds", "CPU minutes"]
    caption = (
        "Ours is in per cent: a figure for each model, with semicolons between tasks, both in the "
        "order of the tables below; of many cells, their median (range)"
    )
    return Table("", caption, header, [row for c in claims for row in rows_for(c, runs)], 4)
