"""A paper's numbers beside ours, and the verdict on its claims from the runs that follow it.

All of our seeds count here, whether or not they learned the task, as all of the paper's do.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from statistics import fmean, pstdev

from hiergen.options.fields import flag_of
from hiergen.papers import claims
from hiergen.papers.paper import Paper, Published
from hiergen.report.conditions import Condition
from hiergen.report.markup import NO_SCORE, Cell, Percents, TextTable, percent
from hiergen.report.names import count_range, listed, measure_name, model_name
from hiergen.report.runs import fixed_options
from hiergen.report.studies import Study
from hiergen.report.tables import median_and_range, seeds_cell
from hiergen.results.result import DIVERGED

OTHER_RECIPE_NOTE = (
    "‡ Not the recipe and data of the published value: another experiment, "
    "which can neither confirm nor refute it"
)


@dataclass(frozen=True)
class Reproduction:
    """Our conditions that follow a paper, by their task and model as its claims name those."""

    conditions: Mapping[tuple[str, str], Condition]

    @classmethod
    def of(cls, paper: Paper, studies: Sequence[Study]) -> "Reproduction":
        """Find them among the studies. Of two conditions for one model, that with more seeds counts."""
        every = [condition for study in studies for condition in study.conditions]
        conditions = {}
        for condition in sorted(every, key=lambda condition: len(condition.runs)):
            if condition.follows(paper):
                task = condition.provenance.task.name
                conditions[task, _model_key(condition, paper)] = condition
        return cls(conditions)

    def scores(self, cell: claims.Cell) -> list[float]:
        """Return a cell's score for each of our seeds."""
        condition = self.conditions.get((cell.task, cell.model))
        return condition.values_of_all_seeds((cell.split, cell.metric)) if condition else []

    def count_diverged(self, cells: Sequence[claims.Cell]) -> int:
        """Return how many runs for these cells diverged, and so have no score."""
        models = {(cell.task, cell.model) for cell in cells} & self.conditions.keys()
        runs = [run for model in models for run in self.conditions[model].runs]
        return sum(run.status == DIVERGED for run in runs)


def _model_key(condition: Condition, paper: Paper) -> str:
    """Return a condition's model as a claim would name it, such as "hg_transformer, lr=0.03"."""
    options = paper.departures(condition.provenance)
    for option, value in fixed_options(condition.runs[0]).items():
        if option in paper.searched:
            options[option] = value
    return ", ".join([condition.arch, *(f"{option}={value}" for option, value in options.items())])


def _cell_name(cell: claims.Cell) -> str:
    """Return a cell's task and model, such as "question, Transformer, learning rate 0.03"."""
    arch, *options = cell.model.split(", ")
    return f"{cell.task}, {model_name(arch, dict(option.split('=') for option in options))}"


def claims_table(paper: Paper, studies: Sequence[Study]) -> TextTable:
    """Tabulate the verdict on each of a paper's claims. There are no rows if no run follows it."""
    reproduction = Reproduction.of(paper, studies)
    rows = []
    if reproduction.conditions:
        rows = [_claim_row(claim, reproduction) for claim in paper.claims]
    caption = (
        f"{paper.name}: its claims, with our figure for the cell that fits worst. Only runs with "
        "its recipe and data count, and all their seeds do. "
        "A verdict is settled only where a test at 5% supports it"
    )
    header = ["claim", "verdict", "seeds", "worst cell"]
    return TextTable(f"{paper.name} claims", caption, header, rows, text_columns=4)


def _claim_row(claim: claims.Claim, reproduction: Reproduction) -> list[str]:
    verdict = claim.verdict(reproduction.scores)
    outcome = f"{verdict.outcome}, settled" if verdict.settled else str(verdict.outcome)
    seeds = count_range([len(reproduction.scores(cell)) for cell in claim.cells], "–")
    evidence = []
    lacking = {_cell_name(cell) for cell in claim.cells if not reproduction.scores(cell)}
    if lacking:
        models = len({_cell_name(cell) for cell in claim.cells})
        evidence.append(f"no run with this recipe and data for {len(lacking)} of {models} models")
    if verdict.worst:
        evidence.append(_describe_figure(verdict.worst, reproduction))
    diverged = reproduction.count_diverged(claim.cells)
    if diverged:
        evidence.append(f"{diverged} diverged")
    return [claim.text, outcome, seeds, "; ".join(evidence)]


def _describe_figure(bound: claims.Bound, reproduction: Reproduction) -> str:
    """Return a bound's cell with our figure for it, such as "anaphora, LSTM: median 62.5"."""
    cell = _cell_name(bound.cell)
    figure = bound.figure(reproduction.scores)
    size = percent(abs(figure) / 100)
    if not bound.baseline:
        return f"{cell}: {bound.statistic} {size}"
    sign = "-" if figure < -claims.ROUNDING else "+"
    return f"{cell}: difference of {bound.statistic}s {sign}{size}"


def beside(paper: Paper, studies: Sequence[Study]) -> list[TextTable]:
    """Set our numbers beside each of the paper's tables. One has no rows if we lack all its models."""
    tables = []
    for source, group in groupby(paper.published, key=itemgetter("source")):
        numbers = list(group)
        rows = [row for published in numbers for row in _rows_beside(paper, published, studies)]
        statistic = numbers[0]["statistic"].replace("median", "median (range)")
        sentences = [f"{source}: the {statistic} over all seeds, in per cent"]
        if any(str(recipe).endswith("‡") for _, _, _, recipe, *_ in rows):
            sentences.append(OTHER_RECIPE_NOTE)
        header = ["task", "model", "measure", "recipe", "seeds that learned", "ours", "published"]
        tables.append(TextTable(source, ". ".join(sentences), header, rows, text_columns=5))
    return tables


def _rows_beside(paper: Paper, published: Published, studies: Sequence[Study]) -> list[list[Cell]]:
    """Return a row for each of our conditions that has the task and model of a published number.

    If all of them depart from the paper's experiment in more than the recipe, one row says in what.
    """
    measure = (published["split"], published["metric"])
    options = {"positions": published["positions"]} if published["positions"] else {}
    labels = [published["task"], model_name(published["arch"], options), measure_name(measure)]
    theirs = _their_figure(published)

    rows: list[list[Cell]] = []
    departures = []
    for study in studies:
        for condition in study.conditions_with([measure]):
            if any(number is published for _, number in condition.published(measure)):
                recipe = study.recipe if condition.follows(paper) else f"{study.recipe} ‡"
                ours = _our_figure(condition.values_of_all_seeds(measure), published["statistic"])
                rows.append([*labels, recipe, seeds_cell(study, condition), ours, theirs])
            elif (study.task, condition.arch) == (published["task"], published["arch"]):
                departures.append(_departures(condition, paper))
    fewest = min(filter(None, departures), key=len, default=[])
    if fewest and not rows:
        note = f"our nearest runs differ from the paper's in {listed(fewest)}"
        rows.append([*labels, note, NO_SCORE, NO_SCORE, theirs])
    return rows


def _departures(condition: Condition, paper: Paper) -> list[str]:
    """Name what sets a trained condition apart from the paper's experiment, as in "the data"."""
    if not condition.provenance.is_training:
        return []
    words = {"imported": "the data", "other data": "the data", "own task": "the task"}
    return [words.get(option, flag_of(option)) for option in paper.departures(condition.provenance)]


def _their_figure(published: Published) -> str:
    if published["max"]:
        return f"{published['value']} (max={published['max']}, σ={published['sigma']})"
    return published["value"]


def _our_figure(values: Sequence[float], statistic: str) -> Cell:
    """Sum up our seeds in the way that the paper sums up its own."""
    if statistic == "median" or len(values) == 1:
        return median_and_range(values)
    return Percents("{} (max={}, σ={})", (fmean(values), max(values), pstdev(values)))
