"""A study's tables of intervals and tests."""

from collections.abc import Sequence
from statistics import fmean, median, pstdev

from hiergen.eval.statistics import LEVEL, median_interval
from hiergen.report.markup import NO_SCORE, Cell, Percents, TextTable
from hiergen.report.names import measure_name
from hiergen.report.runs import interval_over_rows, rows_behind
from hiergen.report.studies import Study

FEWEST_FOR_AN_INTERVAL = 6  # the median lies outside the range of five seeds once in 16 times


def over_rows(study: Study) -> TextTable:
    """Tabulate the intervals over rows of each condition that has a single run."""
    rows: list[list[Cell]] = []
    for condition in study.conditions:
        if len(condition.scored) != 1:
            continue
        run = condition.scored[0]
        for measure in (study.test_measure, *study.gen_measures, *study.subset_measures):
            interval = interval_over_rows(run, measure)
            if not interval:
                continue
            size = f"{rows_behind(run, measure):,}"
            score = Percents("{}", condition.values_of_all_seeds(measure))
            rows.append(
                [condition.name, measure_name(measure), size, score, Percents("{}–{}", interval)]
            )
    caption = (
        f"{study.title}: single runs, with Wilson's interval over rows. It says how the model would "
        "do on more such rows, and nothing of another seed"
    )
    header = ["model", "measure", "rows", "score", "95% interval"]
    return TextTable(f"{study.name}-intervals", caption, header, rows, text_columns=2)


def statistics(study: Study) -> TextTable:
    """Tabulate the statistics over seeds of TEST and of each GEN split."""
    measures = dict.fromkeys([study.main_measures[0], *study.gen_measures])
    rows: list[list[Cell]] = []
    for condition in study.conditions:
        for measure in measures:
            scores = condition.values(measure)
            if len(scores) > 1:
                rows.append([condition.name, measure_name(measure), *_spread_cells(scores)])
    caption = (
        f"{study.title}: statistics over the seeds that learned the task, in per cent. σ is the "
        "population's. The interval is for the median, and holds for any distribution of seeds; "
        f"it takes {FEWEST_FOR_AN_INTERVAL} of them"
    )
    header = ["model", "measure", "seeds", "median", "min", "max", "mean", "σ", "95% interval"]
    return TextTable(f"{study.name}-statistics", caption, header, rows, text_columns=2)


def _spread_cells(values: list[float]) -> list[Cell]:
    """Return the cells from "seeds" to "95% interval"."""
    shares = (median(values), min(values), max(values), fmean(values), pstdev(values))
    limits = interval_of_median(values)
    interval = Percents("{}–{}", limits) if limits else NO_SCORE
    return [str(len(values)), *(Percents("{}", [share]) for share in shares), interval]


def interval_of_median(values: Sequence[float]) -> tuple[float, float] | None:
    """Return a 95% interval for the median of all seeds, unless these are too few for one."""
    if len(values) < FEWEST_FOR_AN_INTERVAL:
        return None
    return median_interval(values, LEVEL / 2)


def comparisons(study: Study) -> TextTable:
    """Tabulate the tests of differences between conditions."""
    rows = [
        [
            study.condition(difference.first).name,
            study.condition(difference.second).name,
            measure_name(study.gen_measure),
            f"{100 * difference.of_medians:+.1f}",
            f"{difference.p:.4f}",
            f"{difference.corrected:.4f}",
        ]
        for difference in study.differences
    ]
    caption = (
        f"{study.title}: differences, in points. The test is a two-sided rank-sum permutation test on "
        "the seeds that learned the task, with Holm's correction over this table"
    )
    header = ["first", "second", "measure", "difference of medians", "p", "corrected p"]
    return TextTable(f"{study.name}-differences", caption, header, rows, text_columns=3)
