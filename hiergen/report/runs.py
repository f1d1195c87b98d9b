"""What the report needs to know about a single run."""

from hiergen.eval.statistics import wilson
from hiergen.options.fields import Values
from hiergen.results.listed import ListedRun, Measure


def interval_over_rows(run: ListedRun, measure: Measure) -> list[float] | None:
    """Return the 95% interval of a run's score over the rows of its split, if that can be known.

    A run's own folder keeps its intervals. Without the folder, the interval is computed, but only
    for a score that is known to be a share of all the split's rows.
    """
    if measure in run.intervals:
        return run.intervals[measure]
    split, metric = measure
    rows = int(run.scores.get((split, "n"), 0))
    if measure not in run.scores or rows == 0:
        return None
    data = run.provenance.data
    is_generated_gen = split.startswith("gen") and data.seed is not None and not data.imported
    if is_generated_gen or metric in ("exact_match", "accuracy"):
        return wilson(round(run.scores[measure] * rows), rows)
    return None


def fixed_options(run: ListedRun) -> Values:
    """Return the options that the user set for a run and its data, as the experiment file has them.

    The options that a grid search chose are left out, since they are results.
    """
    options = dict(run.options)
    for name, value in run.provenance.options.items():
        options.setdefault(name, value)
    left_out = ("recipe", "label", *run.grid.split())
    return {name: value for name, value in options.items() if name not in left_out}
