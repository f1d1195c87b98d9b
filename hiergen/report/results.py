"""Sort runs into studies and conditions, and give each condition what tells it from the others."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hiergen.errors import InputError, require_choice
from hiergen.options.evaluation import DECODING
from hiergen.options.fields import Values
from hiergen.report.conditions import Condition
from hiergen.report.folders import FoundRuns, merge_records, read_folders
from hiergen.report.inspections import Inspected, titled
from hiergen.report.runs import fixed_options
from hiergen.report.studies import Study
from hiergen.results.listed import ListedRun

# What `--by` takes besides the name of a subset.
LENGTH = "length"
EVERY_SUBSET = "construction"
# These options name a condition only if no other option does.
MINOR_OPTIONS = ("curve_every", "curve_rows", "device", "splits", "split")
# If no option does, the first of these that differs is used.
LAST_RESORTS = ("dataset", "rules", "recipe_version", "method", "run", "folder")

Pool = list[ListedRun]  # the seeds of one condition


@dataclass(frozen=True)
class Results:
    """All that a report is about: the runs that were found, and the studies that they form."""

    found: FoundRuns
    studies: list[Study]
    by_length: bool  # whether the user asked for tables by length

    @classmethod
    def of(
        cls,
        folders: Sequence[str | Path],
        by: str | Iterable[str] = (),
        names: Mapping[str, str] | None = None,
    ) -> "Results":
        """Read the folders. `by` and `names` are as in `hiergen.report`."""
        names = names or {}
        found = read_folders(folders)
        studies = _studies(found.runs, names, found.problems)
        _check_names(names, studies, found.inspections)
        found.inspections = titled(found.inspections, names)
        breakdowns = _split_at_commas(by)
        _check_breakdowns(breakdowns, studies)
        studies = _with_subset_studies(studies, breakdowns, found.problems)
        return cls(found, studies, by_length=LENGTH in breakdowns)


def _split_at_commas(texts: str | Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        texts = [texts]
    return [name.strip() for text in texts for name in text.split(",")]


def _check_names(
    names: Iterable[str], studies: Sequence[Study], inspections: Sequence[Inspected]
) -> None:
    """Refuse to rename something that is not in the results."""
    keys = [inspected.key for inspected in inspections]
    for study in studies:
        for condition in study.conditions:
            keys += [condition.key, *condition.key_parts]
    for name in names:
        require_choice("model or label", name, dict.fromkeys(keys))


def _all_subsets(studies: Sequence[Study]) -> list[str]:
    return list(dict.fromkeys(subset for study in studies for subset in study.subsets))


def _check_breakdowns(breakdowns: Sequence[str], studies: Sequence[Study]) -> None:
    """Refuse a value of `--by` for which the results have no scores."""
    choices = _all_subsets(studies)
    if choices:
        choices.append(EVERY_SUBSET)
    if any(run.lengths for study in studies for run in study.runs):
        choices.append(LENGTH)
    for name in breakdowns:
        try:
            require_choice("subset", name, choices)
        except InputError as error:
            raise InputError(
                f"--by: {error}. Only those with GEN rows in these results count: runs that were "
                "scored before a subset was defined lack it, and lengths need the run folders"
            ) from None


def _with_subset_studies(
    studies: Sequence[Study], breakdowns: Sequence[str], problems: list[str]
) -> list[Study]:
    """Follow each study with the same study on the rows of each subset that `--by` names."""
    subsets = _all_subsets(studies) if EVERY_SUBSET in breakdowns else dict.fromkeys(breakdowns)
    extended = []
    for study in studies:
        extended.append(study)
        for subset in subsets:
            if subset in study.subsets:
                subset_study = replace(study, subset=subset)
                extended.append(subset_study)
                lacking = "; ".join(_names_without_gen(subset_study))
                if lacking:
                    problems.append(
                        f"{study.title}: there is no score on {subset} rows for {lacking}"
                    )
    return extended


def _names_without_gen(study: Study) -> list[str]:
    """Return the names of the conditions that have scores, but none on the study's GEN splits."""
    conditions = study.scored_conditions
    return [condition.name for condition in conditions if not study.gen_splits_of(condition)]


def _studies(
    runs: Iterable[ListedRun], names: Mapping[str, str], problems: list[str]
) -> list[Study]:
    """Return a study for each task and recipe that has a score.

    Of a grid search, only the selected runs count. A model that hiergen did not train has no
    recipe. It joins every study of its task, and has a study of its own only if there is no other.
    """
    pools: dict[tuple[str, str], list[Pool]] = defaultdict(list)  # by task and recipe
    for pool in _pools([run for run in runs if run.selected], problems):
        recipe = pool[0].recipe if pool[0].trained else ""
        pools[pool[0].task, recipe].append(pool)

    trained_tasks = {task for task, recipe in pools if recipe}
    studies = []
    for (task, recipe), study_pools in pools.items():
        if recipe:
            untrained = pools.get((task, ""), [])
            studies.append(Study(task, recipe, _conditions(study_pools + untrained, names)))
        elif task not in trained_tasks:
            studies.append(Study(task, recipe, _conditions(study_pools, names)))
    return [study for study in studies if study.runs]


def _pools(runs: Sequence[ListedRun], problems: list[str]) -> list[Pool]:
    """Group the runs that are seeds of one condition.

    A run that is not finished joins the finished seeds of its cell in its sweep. They may have been
    scored on an earlier release's splits, while it was planned on today's.
    """
    key_of_cell = {_cell(run): run.condition_key for run in runs if run.finished}
    pools: dict[object, dict[int, ListedRun]] = defaultdict(dict)
    for run in runs:
        key = run.condition_key if run.finished else key_of_cell.get(_cell(run), run.condition_key)
        pool = pools[key]
        pool[run.seed] = merge_records(pool[run.seed], run, problems) if run.seed in pool else run
    return [list(pool.values()) for pool in pools.values()]


def _cell(run: ListedRun) -> tuple[object, ...]:
    return run.folder, run.task, run.arch, run.recipe, *run.labels.values()


def _conditions(pools: Sequence[Pool], names: Mapping[str, str]) -> list[Condition]:
    """Make a condition of each pool, named so that it differs from the others.

    Options need only tell apart the pools of one family: those with the same label, the
    evaluations without a label, or the remaining pools.
    """
    families = defaultdict(list)
    for pool in pools:
        run = pool[0]
        families[run.label, _is_unlabelled_evaluation(run)].append(pool)
    conditions = []
    for family in families.values():
        conditions += _family_conditions(family, names)
    return _with_unique_names(_with_unique_keys(conditions))


def _is_unlabelled_evaluation(run: ListedRun) -> bool:
    return not run.label and run.provenance.asking is not None


def _family_conditions(family: Sequence[Pool], names: Mapping[str, str]) -> list[Condition]:
    """Make the conditions of one family. A label is name enough, unless several pools have it."""
    first_runs = [pool[0] for pool in family]
    has_several_archs = len({run.arch for run in first_runs}) > 1
    conditions = []
    for pool, setting in zip(family, _settings(first_runs), strict=True):
        run = pool[0]
        asking = run.provenance.asking
        # Otherwise the evaluation could be taken for the scores that `run` gives.
        if asking and not run.label and (run.trained or asking.by != DECODING):
            setting["by"] = asking.by
        titles = [run.label or run.arch]
        if has_several_archs and run.arch not in titles:
            titles.append(run.arch)
        conditions.append(Condition(setting, pool, titles, names))
    return conditions


def _with_unique_keys(conditions: Sequence[Condition]) -> list[Condition]:
    """Add its folder to a condition whose label is also another's key, such as an architecture."""
    counts = Counter(condition.key for condition in conditions)
    unique = []
    for condition in conditions:
        if counts[condition.key] > 1 and condition.user_label:
            folder = str(condition.runs[0].folder)
            condition = replace(condition, setting=condition.setting | {"folder": folder})
        unique.append(condition)
    return unique


def _with_unique_names(conditions: Sequence[Condition]) -> list[Condition]:
    """Name conditions by their keys where their names are equal, as when two paths end alike."""
    counts = Counter(condition.name for condition in conditions)
    unique = []
    for condition in conditions:
        if counts[condition.name] > 1:
            condition = replace(condition, names={condition.key: condition.key})
        unique.append(condition)
    return unique


def _settings(runs: Sequence[ListedRun]) -> list[Values]:
    """Return for each run the options that vary among them, and whatever else tells it apart."""
    varying = _varying_options(runs)
    settings = []
    for run in runs:
        options = run.provenance.options | run.options
        settings.append({name: options[name] for name in varying if name in options})
    searched = sorted({name for run in runs for name in run.grid.split()})
    for name in (*searched, *MINOR_OPTIONS, *LAST_RESORTS):
        _break_ties(name, runs, settings)
    return settings


def _varying_options(runs: Sequence[ListedRun]) -> list[str]:
    """Return the options that the user set differently for some of these runs, minor ones aside."""
    all_options = [fixed_options(run) for run in runs]
    names = {name for options in all_options for name in options} - set(MINOR_OPTIONS)
    varying = []
    for name in sorted(names):
        values = {json.dumps(options.get(name), sort_keys=True) for options in all_options}
        if len(values) > 1:
            varying.append(name)
    return varying


def _break_ties(name: str, runs: Sequence[ListedRun], settings: Sequence[Values]) -> None:
    """Add one more fact to the settings of runs that look alike so far, if they differ in it."""
    ties = defaultdict(list)
    for run, setting in zip(runs, settings, strict=True):
        ties[run.arch, str(setting)].append((setting, _facts(run).get(name)))
    for tie in ties.values():
        values = [value for _, value in tie]
        if all(value == values[0] for value in values):
            continue
        for setting, value in tie:
            if value:
                setting[name] = value


def _facts(run: ListedRun) -> Values:
    """Return all that could tell a run from another: its options, and the `LAST_RESORTS`."""
    provenance = run.provenance
    last_resorts = {
        "dataset": provenance.data.text,
        "rules": provenance.task.rules,
        "recipe_version": provenance.model.recipe_version,
        "method": provenance.asking.version if provenance.asking else None,
        "run": run.run[-10:],  # the hash that ends its name
        "folder": str(run.folder),
    }
    return provenance.options | run.options | last_resorts
