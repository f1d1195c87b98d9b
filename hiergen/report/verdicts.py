"""A paper's numbers beside ours, and the verdict on its claims from the runs that follow it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from statistics import fmean, pstdev

from hiergen.papers import claims
from hiergen.papers.paper import Paper, Published
from hiergen.report.conditions import Condition
from hiergen.report.markup import Cell, Percents, TextTable, percent
from hiergen.report.names import count_range, measure_name, model_name, option_name
from hiergen.report.runs import fixed_options
from hiergen.report.studies import Study
from hiergen.report.tables import UNLEARNED_NOTE, median_and_range, seeds_cell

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
        return condition.values((cell.split, cell.metric)) if condition else []

    def count_diverged(self, cells: Sequence[claims.Cell]) -> int:
        """Return how many runs for these cells diverged, and so have no score."""
        models = {(cell.task, cell.model) for cell in cells} & self.conditions.keys()
        runs = [run for model in models for run in self.conditions[model].runs]
        return sum(run.status == "diverged" for run in runs)


def _model_key(condition: Condition, paper: Paper) -> str:
    """Return a condition's model as a claim would name it, such as "hg_transformer, lr=0.03"."""
    options = paper.departures(condition.provenance)
    for option, value in fixed_options(condition.runs[0]).items():
        if option in paper.searched:
            options[option] = value
    return ", ".join([condition.arch, *(f"{option}={value}" for option, value in options.items())])


def _readable_model(model_key: str) -> str:
    """Return "Transformer, learning rate 0.03" for "hg_transformer, lr=0.03"."""
    arch, *options = model_key.split(", ")
    phrases = [option_name(*option.split("=")) for option in options]
    return ", ".join([*model_name(arch), *phrases])


def verdicts(paper: Paper, studies: Sequence[Study]) -> TextTable:
    """Tabulate the verdict on each of a paper's claims. There are no rows if no run follows it."""
    reproduction = Reproduction.of(paper, studies)
    rows = []
    if reproduction.conditions:
        rows = [_claim_row(claim, reproduction) for claim in paper.claims]
    caption = (
        f"{paper.name}: its claims, with our figure for the cell that fits worst. "
        "A verdict is settled only where a test at 5% supports it"
    )
    header = ["claim", "verdict", "seeds", "worst cell"]
    return TextTable(f"{paper.name} claims", caption, header, rows, text_columns=4)


def _claim_row(claim: claims.Claim, reproduction: Reproduction) -> list[str]:
    verdict = claim.verdict(reproduction.scores)
    outcome = f"{verdict.outcome}, settled" if verdict.settled else str(verdict.outcome)
    seeds = count_range([len(reproduction.scores(cell)) for cell in claim.cells], "–")
    evidence = []
    if verdict.worst:
        evidence.append(_describe_figure(verdict.worst, reproduction))
    diverged = reproduction.count_diverged(claim.cells)
    if diverged:
        evidence.append(f"{diverged} diverged")
    return [claim.text, outcome, seeds, "; ".join(evidence)]


def _describe_figure(bound: claims.Bound, reproduction: Reproduction) -> str:
    """Return a bound's cell with our figure for it, such as "anaphora, LSTM: median 62.5"."""
    cell = f"{bound.cell.task}, {_readable_model(bound.cell.model)}"
    figure = bound.figure(reproduction.scores)
    size = percent(abs(figure) / 100)
    if not bound.baseline:
        return f"{cell}: {bound.statistic} {size}"
    sign = "-" if figure < -claims.ROUNDING else "+"
    return f"{cell}: difference of {bound.statistic}s {sign}{size}"


def beside(paper: Paper, studies: Sequence[Study]) -> list[TextTable]:
    """Set our numbers beside each of the paper's tables for which we have run some cell."""
    tables = []
    for source, group in groupby(paper.published, key=itemgetter("source")):
        numbers = list(group)
        if any(_counterparts(published, studies) for published in numbers):
            tables.append(_comparison_table(paper, source, numbers, studies))
    return tables


def _counterparts(published: Published, studies: Sequence[Study]) -> list[tuple[Study, Condition]]:
    """Return our conditions that have a score for a published number, under any recipe."""
    measure = (published["split"], published["metric"])
    found = []
    for study in studies:
        for condition in study.conditions_with([measure]):
            if any(number is published for _, number in condition.published(measure)):
                found.append((study, condition))
    return found


def _comparison_table(
    paper: Paper, source: str, numbers: Sequence[Published], studies: Sequence[Study]
) -> TextTable:
    """Tabulate each published number beside each of our counterparts to it."""
    rows: list[list[Cell]] = []
    compared = []
    for published in numbers:
        measure = (published["split"], published["metric"])
        labels = [published["task"], _published_model(published), measure_name(measure)]
        theirs = _their_figure(published)
        counterparts = _counterparts(published, studies)
        if not counterparts:
            rows.append([*labels, "", "0", "not run", theirs])
        for study, condition in counterparts:
            recipe = study.recipe if condition.follows(paper) else f"{study.recipe} ‡"
            ours = _our_figure(condition.values(measure), published["statistic"])
            rows.append([*labels, recipe, seeds_cell(condition), ours, theirs])
            compared.append(condition)

    statistic = numbers[0]["statistic"].replace("median", "median (range)")
    sentences = [f"{source}: {statistic} over seeds, in per cent"]
    if not all(run.learned for condition in compared for run in condition.scored):
        sentences.append(UNLEARNED_NOTE)
    if not all(condition.follows(paper) for condition in compared):
        sentences.append(OTHER_RECIPE_NOTE)
    header = ["task", "model", "measure", "recipe", "seeds", "ours", "published"]
    return TextTable(source, ". ".join(sentences), header, rows, text_columns=4)


def _published_model(published: Published) -> str:
    parts = model_name(published["arch"])
    if published["positions"]:
        parts.append(option_name("positions", published["positions"]))
    return ", ".join(parts)


def _their_figure(published: Published) -> str:
    if published["max"]:
        return f"{published['value']} (max={published['max']}, σ={published['sigma']})"
    return published["value"]


def _our_figure(values: Sequence[float], statistic: str) -> Cell:
    """Sum up our seeds in the way that the paper sums up its own."""
    if statistic == "median" or len(values) == 1:
        return median_and_range(values)
    return Percents("{} (max={}, σ={})", (fmean(values), max(values), pstdev(values)))
