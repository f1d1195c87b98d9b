"""What the report needs to know about a single run."""

import math

from hiergen.eval.statistics import wilson
from hiergen.grammars.task import NUMERIC_KEYS, UNDECIDABLE
from hiergen.options.fields import Values
from hiergen.results.listed import ListedRun, Measure, Scores

ROUNDING = 2e-6  # a sweep's tables keep six decimals of a score


def is_category(metric: str) -> bool:
    """Return whether a metric is the share of outputs that match some rule, or that match none."""
    return metric not in (*NUMERIC_KEYS, "log_odds", UNDECIDABLE) and "/" not in metric


def score_in(scores: Scores, measure: Measure) -> float | None:
    """Return a score as the report shows it, or None if there is none.

    A category is a share of the decidable rows, since the others say nothing of any rule.
    """
    split, metric = measure
    if measure not in scores or not is_category(metric):
        return scores.get(measure)
    decidable = 1 - scores.get((split, UNDECIDABLE), 0)
    if decidable < ROUNDING:
        return None
    if decidable < 1 and math.isclose(scores[measure], decidable, abs_tol=ROUNDING):
        return 1.0
    return scores[measure] / decidable


def rows_behind(run: ListedRun, measure: Measure) -> int:
    """Return the number of rows of which a score is a share, or 0 if that is not on record."""
    split, metric = measure
    rows = run.scores.get((split, "n"), 0)
    if not is_category(metric):
        return int(rows) if metric in ("exact_match", "accuracy") else 0
    if (split, "rows/decidable") in run.scores:
        return int(run.scores[split, "rows/decidable"])
    # Every row of a generated GEN split is transformed and parses. Anybody's file may have others.
    if split.startswith("gen") and run.provenance.data.is_generated:
        return round(rows * (1 - run.scores.get((split, UNDECIDABLE), 0)))
    return 0


def interval_over_rows(run: ListedRun, measure: Measure) -> list[float] | None:
    """Return the 95% interval of a run's score over its rows, if their number is on record."""
    score = score_in(run.scores, measure)
    rows = rows_behind(run, measure)
    if score is None or rows == 0:
        return None
    return wilson(round(score * rows), rows)


def fixed_options(run: ListedRun) -> Values:
    """Return the options that the user set for a run and its data, as the experiment file has them.

    The options that a grid search chose are left out, since they are results.
    """
    options = dict(run.options)
    for name, value in run.provenance.options.items():
        options.setdefault(name, value)
    left_out = ("recipe", "label", *run.grid.split())
    return {name: value for name, value in options.items() if name not in left_out}
