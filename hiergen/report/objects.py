"""A report's numbers and figures, for a program or a notebook."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hiergen.errors import InputError
from hiergen.report.results import Results

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)
COLUMNS = "task recipe arch label condition name seed split subset metric value".split()


def _read(
    folders: tuple[str | Path, ...], by: str | Iterable[str], names: Mapping[str, str] | None
) -> Results:
    read = Results.of(folders, by, names)
    for problem in read.found.problems:
        log.warning("%s", problem)
    return read


def results(*folders: str | Path, names: Mapping[str, str] | None = None) -> "pd.DataFrame":
    """A row for each score of each run. Runs of one `task`, `recipe` and `condition` are its seeds.

    `value` is NaN where the rows cannot tell a diagnostic from the target.
    """
    import pandas as pd

    rows = {}
    for study in _read(folders, (), names).studies:
        for condition, run in ((c, run) for c in study.conditions for run in c.scored):
            recipe = run.recipe if run.trained else ""
            keys = run.task, recipe, run.arch, run.label, condition.label, condition.name, run.seed
            for (split, metric), value in run.scores.items():
                known = float("nan") if condition.hides((split, metric)) else value
                rows[id(run), split, metric] = (*keys, *split.partition("/")[::2], metric, known)
    return pd.DataFrame(list(rows.values()), columns=COLUMNS)


def figures(
    *folders: str | Path,
    by: str | Iterable[str] = (),
    names: Mapping[str, str] | None = None,
    columns: int = 2,
) -> dict[str, "Figure"]:
    """The report's figures by name, as wide as one ACL column or two."""
    from hiergen.report.figures import plots

    if columns not in (1, 2):
        raise InputError(f"columns = {columns!r}: should be 1 or 2")
    studies = _read(folders, by, names).studies
    return {plot.name: plot.figure for study in studies for plot in plots(study, columns)}
