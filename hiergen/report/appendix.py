"""Tables about the runs themselves: what made them, what a grid chose, and what went wrong."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from hiergen.report.markup import TextTable
from hiergen.report.names import model_name, option_name
from hiergen.report.runs import fixed_options
from hiergen.report.studies import Study
from hiergen.results.listed import ListedRun


def all_tables(runs: Sequence[ListedRun], studies: Sequence[Study]) -> list[TextTable]:
    """Return the tables of the appendix, in order. Some may have no rows."""
    return [unfinished(runs), warnings(studies), grid_choices(runs), provenance(runs)]


def cpu_minutes(runs: Sequence[ListedRun]) -> float:
    """Return the processor time that the runs took together."""
    return sum(run.cpu_seconds or 0 for run in runs) / 60


def provenance(runs: Sequence[ListedRun]) -> TextTable:
    """Tabulate how many runs had each combination of data, versions and hardware."""
    groups = defaultdict(list)
    for run in runs:
        if run.signature:
            versions = " ".join(f"{name}={number}" for name, number in run.versions.items())
            groups[run.signature, versions, run.device, run.precision].append(run)
    rows = []
    for shared, group in groups.items():
        rows.append([*shared, str(len(group)), f"{cpu_minutes(group):.1f}"])
    header = ["data signature", "versions", "device", "precision", "runs", "CPU minutes"]
    caption = "Data, versions and hardware, grid searches included"
    return TextTable("provenance", caption, header, rows, text_columns=4)


def _model_with_options(run: ListedRun, options: Iterable[str] = ()) -> str:
    """Return the name of a run's model, followed by its values of these options."""
    phrases = [option_name(option, run.options[option]) for option in options]
    return ", ".join([*model_name(run.arch), *phrases])


def grid_choices(runs: Sequence[ListedRun]) -> TextTable:
    """Tabulate the settings that each grid search selected."""
    rows = []
    for run in runs:
        if not (run.grid and run.selected):
            continue
        options = [option for option in fixed_options(run) if option in run.options]
        selected = ", ".join(f"{option}={run.options[option]}" for option in run.grid.split())
        row = [run.task, _model_with_options(run, options), selected]
        if row not in rows:
            rows.append(row)
    caption = "The settings with the least valid loss on the first seed"
    return TextTable("grid", caption, ["task", "model", "selected"], rows, text_columns=3)


def warnings(studies: Sequence[Study]) -> TextTable:
    """Tabulate what each dataset's audit, each run and each score warned of."""
    rows = []
    for study in studies:
        for condition in study.conditions:
            for run in condition.runs:
                rows += [(study.task, condition.name, warning) for warning in run.all_warnings]
    unique_rows = list(dict.fromkeys(rows))
    header = ["task", "model", "warning"]
    return TextTable(
        "warnings",
        "What the audit, the runs and the scorer warned of",
        header,
        unique_rows,
        text_columns=3,
    )


def unfinished(runs: Sequence[ListedRun]) -> TextTable:
    """Tabulate the runs that failed or diverged, with their errors."""
    rows = []
    for run in runs:
        if run.status in ("failed", "diverged"):
            model = _model_with_options(run)
            rows.append([run.task, model, run.recipe, str(run.seed), run.status, run.error])
    header = ["task", "arch", "recipe", "seed", "status", "error"]
    return TextTable("unfinished", "Runs that failed or diverged", header, rows, text_columns=6)
