"""A report's numbers and figures, for a program or a notebook."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hiergen.errors import InputError
from hiergen.report.conditions import Condition
from hiergen.report.names import subset_of, whole_split
from hiergen.report.results import Results
from hiergen.report.studies import Study
from hiergen.results.listed import ListedRun

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)
COLUMNS = "task recipe arch label condition name seed split subset metric value".split()


def _read_studies(
    folders: Sequence[str | Path], by: str | Iterable[str], names: Mapping[str, str] | None
) -> list[Study]:
    """Return the folders' studies, and log a warning for each folder that has a problem."""
    read = Results.of(folders, by, names)
    for problem in read.found.problems:
        log.warning("%s", problem)
    for inspected in read.found.inspections:
        log.warning("%s has no scores; its table and figure lie in it", inspected.folder.path)
    return read.studies


def results(*folders: str | Path, names: Mapping[str, str] | None = None) -> "pd.DataFrame":
    """Return a frame with a row for each score of each run.

    Runs of one `task`, `recipe` and `condition` are the seeds of that condition. `value` is NaN
    where the rows cannot tell a diagnostic from the target.
    """
    import pandas as pd

    # A model that was not trained stands in every study of its task, but is listed once.
    runs = {}
    for study in _read_studies(folders, (), names):
        for condition in study.conditions:
            for run in condition.scored:
                runs[id(run)] = (condition, run)
    rows = [row for condition, run in runs.values() for row in _score_rows(condition, run)]
    return pd.DataFrame(rows, columns=COLUMNS)


def _score_rows(condition: Condition, run: ListedRun) -> Iterator[dict[str, object]]:
    for measure, value in run.scores.items():
        split, metric = measure
        yield {
            "task": run.task,
            "recipe": run.recipe if run.trained else "",
            "arch": run.arch,
            "label": run.label,
            "condition": condition.key,
            "name": condition.name,
            "seed": run.seed,
            "split": whole_split(split),
            "subset": subset_of(split),
            "metric": metric,
            "value": math.nan if condition.is_indistinguishable(measure) else value,
        }


def figures(
    *folders: str | Path,
    by: str | Iterable[str] = (),
    names: Mapping[str, str] | None = None,
    columns: int = 2,
) -> dict[str, "Figure"]:
    """Return the report's figures by name, as wide as one column of an ACL page or as two."""
    from hiergen.report.figures import plots

    if columns not in (1, 2):
        raise InputError(f"columns = {columns!r}: should be 1 or 2")
    studies = _read_studies(folders, by, names)
    return {plot.name: plot.figure for study in studies for plot in plots(study, columns)}
