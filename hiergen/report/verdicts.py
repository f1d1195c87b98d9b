"""A paper's numbers beside ours, and the verdict on its claims from the runs that follow it."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import fmean, pstdev

from hiergen.papers.claims import LEVEL, Bound, Cell, Seeds
from hiergen.papers.paper import Paper, Published
from hiergen.report import markup
from hiergen.report.markup import Named, Percents, TextTable
from hiergen.report.names import model_name, option_name
from hiergen.report.results import fixed_options
from hiergen.report.studies import Condition, Study
from hiergen.report.tables import measure_cell, median_and_range, seeds_of


def _conditions(paper: Paper, studies: Sequence[Study]) -> dict[tuple[str, str], Condition]:
    """By task and model, as claims name them. Of two that fit, the one with more seeds."""
    found = {}
    every = (condition for study in studies for condition in study.conditions)
    for condition in sorted(every, key=lambda condition: len(condition.runs)):
        if condition.follows(paper):
            made = condition.provenance
            fixed = {
                k: v for k, v in fixed_options(condition.runs[0]).items() if k in paper.searched
            }
            own = (f"{key}={value}" for key, value in (paper.departures(made) | fixed).items())
            found[made.task.name, ", ".join([condition.arch, *own])] = condition
    return found


def _model(stored: str) -> Named:
    arch, *options = stored.split(", ")
    words = [*model_name(arch), *(option_name(*option.split("=")) for option in options)]
    return Named(stored, ", ".join(words))


def _evidence(bound: Bound, seeds: Seeds) -> str:
    cell, least = bound.cell, -100 if bound.less else 0
    low, high = (min(100, max(least, end)) for end in bound.interval(seeds, LEVEL))
    what = "σ " if bound.of_spread else "difference " if bound.less else ""
    model = _model(cell.model).text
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


def _ours(values: Sequence[float], statistic: str) -> markup.Cell:
    if statistic == "median" or len(values) == 1:
        return median_and_range(values)
    return Percents("{} (max={}, σ={})", (fmean(values), max(values), pstdev(values)))


def _beside(value: Published, studies: Sequence[Study]) -> Iterator[tuple[list[markup.Cell], bool]]:
    """A row for each of our conditions that has the cell, with whether its recipe is the paper's."""
    measure = value["split"], value["metric"]
    model = value["arch"] + f", positions={value['positions']}" * bool(value["positions"])
    start: list[markup.Cell] = [value["task"], _model(model), measure_cell(measure)]
    theirs = value["value"] + f" (max={value['max']}, σ={value['sigma']})" * bool(value["max"])
    found = False
    for study, condition in ((s, c) for s in studies for c in s.conditions if c.values(measure)):
        for paper in (paper for paper, own in condition.published(measure) if own is value):
            found, follows = True, condition.follows(paper)
            recipe = Named(study.recipe, study.recipe + " ‡" * (not follows))
            ours = _ours(condition.values(measure), value["statistic"])
            yield [*start, recipe, seeds_of(condition), ours, theirs], follows
    if not found:
        yield [*start, "", "0", "not run", theirs], True


def beside(paper: Paper, studies: Sequence[Study]) -> Iterator[TextTable]:
    """One table for each of the paper's for which the runs have a cell."""
    for source, group in groupby(paper.published, lambda value: value["source"]):
        values = list(group)
        rows, follows = zip(*(row for v in values for row in _beside(v, studies)), strict=True)
        if any(row[3] for row in rows):
            statistic = values[0]["statistic"].replace("median", "median (range)")
            caption = f"{source}: {statistic} over seeds, in per cent"
            if any(isinstance(row[4], Named) and "†" in row[4].text for row in rows):
                caption += ". † Under 95% on TEST"
            if not all(follows):
                caption += (
                    ". ‡ Not the recipe and data of the published value: another experiment, "
                    "which can neither confirm nor refute it"
                )
            header = ["task", "model", "measure", "recipe", "seeds", "ours", "published"]
            yield TextTable(source, caption, header, rows, text_columns=4)
