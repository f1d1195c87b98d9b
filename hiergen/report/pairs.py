"""What a report says of anybody's minimal pairs, which have paradigms, and no rules or TEST."""

from statistics import fmean

from hiergen.report.clauses import SCORES, Predicate, Statement, percent_range, sentence
from hiergen.report.markup import Cell, Percents, TextTable
from hiergen.report.names import count_range, subset_of
from hiergen.report.runs import interval_over_rows
from hiergen.report.studies import Study
from hiergen.report.tables import NO_SCORE, median_and_range
from hiergen.results.listed import Measure


def opening(study: Study) -> list[str]:
    """Say how often each model prefers the good sentence."""
    measure = study.gen_measure
    predicate = Predicate("prefers", "prefer", f"the good sentence in {SCORES}", measure)
    statements = [
        Statement(condition, predicate, condition.median(measure))
        for condition in study.conditions_with([measure])
    ]
    counts = count_range(study.values((study.gen_splits[0], "n")))
    return [sentence(statements, study, f"Of {counts} pairs, ")] if statements else []


def hardest_paradigm(study: Study) -> list[str]:
    """Name the paradigm with the lowest mean over the runs, if one stands below the others."""
    means = {measure: fmean(study.values(measure)) for measure in study.subset_measures}
    lowest = [measure for measure in means if means[measure] == min(means.values())]
    if len(means) < 2 or len(lowest) > 1:
        return []
    split, _ = lowest[0]
    scores = percent_range(*study.values(lowest[0]))
    return [f"The paradigm with the lowest score is {subset_of(split)} ({scores})."]


def paradigms(study: Study) -> TextTable:
    """Tabulate a row for each model and paradigm, of which there may be too many for columns."""
    rows: list[list[Cell]] = []
    for condition in study.scored_conditions:
        for measure in (*study.subset_measures, study.gen_measure):
            split, _ = measure
            if not condition.values(measure):
                continue
            interval = interval_over_rows(condition.scored[0], measure)
            has_interval = interval and len(condition.scored) == 1
            log_odds: Measure = split, "log_odds"
            rows.append(
                [
                    condition.name,
                    subset_of(split) or "all",
                    count_range(condition.values((split, "n"))),
                    median_and_range(condition.values(measure)),
                    Percents("{}–{}", interval or ()) if has_interval else NO_SCORE,
                    f"{condition.median(log_odds):+.2f}"
                    if condition.values(log_odds)
                    else NO_SCORE,
                ]
            )
    caption = (
        f"{study.title}: the pairs in which the good sentence is the likelier, in per cent, and its "
        "mean log odds, in nats. Several seeds give a median (range), and a single run an interval"
    )
    header = ["model", "paradigm", "pairs", "right", "95% interval", "log odds"]
    return TextTable(f"{study.name}-paradigms", caption, header, rows, text_columns=2)
