"""Tables about the runs themselves: what made them, what a grid chose, and what went wrong."""

from collections import defaultdict
from collections.abc import Sequence

from hiergen.report.conditions import Condition
from hiergen.report.markup import NO_SCORE, TextTable
from hiergen.report.names import count_range, listed, model_name, option_name, without_paths
from hiergen.report.runs import fixed_options
from hiergen.report.studies import Study
from hiergen.results.listed import FAILED, ListedRun
from hiergen.results.result import DIVERGED


def all_tables(runs: Sequence[ListedRun], studies: Sequence[Study]) -> list[TextTable]:
    """Return the tables of the appendix, in order. Some may have no rows."""
    return [unfinished(runs), warnings(studies), grid_choices(runs), provenance(runs)]


def cpu_minutes(runs: Sequence[ListedRun]) -> float:
    """Return the processor time that the runs took together."""
    return sum(run.cpu_seconds or 0 for run in runs) / 60


def models(study: Study) -> TextTable:
    """Tabulate all that was set for each of a study's models, since a name gives only a part."""
    rows = []
    for condition in study.scored_conditions:
        parameters = [run.parameters for run in condition.scored if run.parameters]
        rows.append(
            [
                condition.name,
                _all_options(condition) or "none",
                listed(dict.fromkeys(run.folder.resolve().name for run in condition.scored)),
                condition.scored[0].signature or NO_SCORE,
                count_range(parameters, "–") if parameters else NO_SCORE,
            ]
        )
    caption = f"{study.title}: each model's options, its folder, and the signature of its data"
    header = ["model", "options", "folder", "signature", "parameters"]
    return TextTable(f"{study.name}-models", caption, header, rows, text_columns=4)


def _all_options(condition: Condition) -> str:
    options = condition.provenance.options | condition.setting
    return "; ".join(option_name(name, value) for name, value in options.items())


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


def grid_choices(runs: Sequence[ListedRun]) -> TextTable:
    """Tabulate the settings that each grid search selected."""
    rows = []
    for run in runs:
        if not (run.grid and run.selected):
            continue
        fixed = {name: value for name, value in fixed_options(run).items() if name in run.options}
        selected = ", ".join(f"{name}={run.options[name]}" for name in run.grid.split())
        row = [run.task, model_name(run.arch, fixed), selected]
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
                for warning in run.all_warnings:
                    rows.append((study.task, condition.name, without_paths(warning)))
    caption = "What the audit, the runs and the scorer warned of"
    header = ["task", "model", "warning"]
    return TextTable("warnings", caption, header, list(dict.fromkeys(rows)), text_columns=3)


def unfinished(runs: Sequence[ListedRun]) -> TextTable:
    """Tabulate the runs that failed or diverged, with their errors."""
    rows = []
    for run in runs:
        if run.status in (FAILED, DIVERGED):
            varied = {name: value for name, value in run.options.items() if name in run.labels}
            model = model_name(run.arch, varied)
            error = without_paths(run.error)
            rows.append([run.task, model, run.recipe, str(run.seed), run.status, error])
    header = ["task", "model", "recipe", "seed", "status", "error"]
    return TextTable("unfinished", "Runs that failed or diverged", header, rows, text_columns=6)
