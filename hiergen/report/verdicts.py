"""Set a paper's claims beside the runs that follow it, and give each its verdict."""

from collections.abc import Sequence

from hiergen.papers.claims import LEVEL, Bound, Cell, Seeds
from hiergen.papers.paper import Paper
from hiergen.report.markup import TextTable
from hiergen.report.results import Condition, Study, fixed_options


def _conditions(paper: Paper, studies: Sequence[Study]) -> dict[tuple[str, str], Condition]:
    """By task and model, as claims name them. Of two that fit, the one with more seeds."""
    found = {}
    every = (condition for study in studies for condition in study.conditions)
    for condition in sorted(every, key=lambda condition: len(condition.runs)):
        if paper.is_followed_by(made := condition.provenance):
            fixed = {
                k: v for k, v in fixed_options(condition.runs[0]).items() if k in paper.searched
            }
            own = (f"{key}={value}" for key, value in (paper.departures(made) | fixed).items())
            found[made.task.name, ", ".join([condition.arch, *own])] = condition
    return found


def _evidence(bound: Bound, seeds: Seeds) -> str:
    cell, least = bound.cell, -100 if bound.less else 0
    low, high = (min(100, max(least, end)) for end in bound.interval(seeds, LEVEL))
    what = "σ " if bound.of_spread else "difference " if bound.less else ""
    model = cell.model.removeprefix("hg_").removeprefix("encoder_")
    return f"{cell.task}, {model}: {what}{bound.estimate(seeds):.1f} ({low:.1f}…{high:.1f})"


def verdicts(paper: Paper, studies: Sequence[Study]) -> TextTable:
    """Without rows, if no run follows the paper."""
    conditions, rows = _conditions(paper, studies), []

    def seeds(cell: Cell) -> list[float]:
        condition = conditions.get((cell.task, cell.model))
        return [100 * value for value in condition.values(cell[2:])] if condition else []

    for claim in paper.claims if conditions else []:
        verdict, bound = claim.verdict(seeds)
        used = {cell[:2] for each in claim.bounds for cell in each.cells} & conditions.keys()
        diverged = sum(run.status == "diverged" for key in used for run in conditions[key].runs)
        evidence = [_evidence(bound, seeds)] if bound else []
        rows.append(
            [claim.text, verdict, "; ".join(evidence + [f"{diverged} diverged"] * bool(diverged))]
        )
    caption = (
        f"{paper.name}: its claims, with the mean and 90% interval of the cell that fits worst"
    )
    return TextTable(f"{paper.name} claims", caption, ["claim", "verdict", "worst cell"], rows, 3)
