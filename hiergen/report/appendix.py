"""Tables about the runs themselves: what made them, what a grid chose, and what went wrong."""

from collections import defaultdict
from collections.abc import Sequence

from hiergen.report.markup import Cell, Named, TextTable
from hiergen.report.names import model_name, option_name
from hiergen.report.results import fixed_options
from hiergen.report.studies import Study
from hiergen.report.tables import model_cell
from hiergen.results.listing import ListedRun


def cpu_seconds(runs: Sequence[ListedRun]) -> float:
    return sum(run.cpu_seconds or 0 for run in runs)


def provenance(runs: Sequence[ListedRun]) -> TextTable:
    groups = defaultdict(list)
    for run in runs:
        if run.signature:
            groups[run.signature, run.versions, run.device, run.precision].append(run)
    rows = [[*key, str(len(own)), f"{cpu_seconds(own) / 60:.1f}"] for key, own in groups.items()]
    header = ["data signature", "versions", "device", "precision", "runs", "CPU minutes"]
    caption = "Data, versions and hardware, grid searches included"
    return TextTable("provenance", caption, header, rows, text_columns=4)


def _model(run: ListedRun, keys: Sequence[str] = ()) -> Named:
    stored = [run.arch, *(f"{key}={run.options[key]}" for key in keys)]
    words = [*model_name(run.arch), *(option_name(key, run.options[key]) for key in keys)]
    return Named(", ".join(stored), ", ".join(words))


def grid_choices(runs: Sequence[ListedRun]) -> TextTable:
    chosen: dict[tuple[Cell, ...], None] = {}
    for run in runs:
        if run.grid and run.selected:
            model = _model(run, [key for key in fixed_options(run) if key in run.options])
            choices = (f"{key}={run.options[key]}" for key in run.grid.split())
            chosen[run.task, model, ", ".join(choices)] = None
    caption = "The settings with the least valid loss on the first seed"
    return TextTable("grid", caption, ["task", "model", "selected"], list(chosen), text_columns=3)


def warnings(studies: Sequence[Study]) -> TextTable:
    """Of predictions that were read or asked for, which may have been misread."""
    rows = {
        (study.task, model_cell(condition), warning): None
        for study in studies
        for condition in study.conditions
        if not condition.is_a_training
        for run in condition.runs
        for warning in run.warnings
    }
    caption = "What the scorer warned of"
    return TextTable("warnings", caption, ["task", "model", "warning"], list(rows), text_columns=3)


def unfinished(runs: Sequence[ListedRun]) -> TextTable:
    rows: list[list[Cell]] = [
        [run.task, _model(run), run.recipe, str(run.seed), run.status, run.error]
        for run in runs
        if run.status in ("failed", "diverged")
    ]
    header = ["task", "arch", "recipe", "seed", "status", "error"]
    return TextTable("unfinished", "Runs that failed or diverged", header, rows, text_columns=6)
