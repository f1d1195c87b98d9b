"""Give each of a study's conditions a key and a name that no other has.

The key has every option in which the conditions differ. The name has the two that matter most,
and any more that it takes to tell it from the others.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hiergen.options.evaluation import DECODING
from hiergen.options.fields import Values
from hiergen.report.conditions import Condition
from hiergen.report.names import model_name, option_name
from hiergen.report.runs import fixed_options
from hiergen.results.listed import ListedRun

# These options enter a key only if no other option tells two conditions apart.
MINOR_OPTIONS = ("curve_every", "curve_rows", "device", "splits", "split")
# If no option does, the first of these that differs is used.
LAST_RESORTS = ("dataset", "rules", "recipe_version", "method", "run", "folder")

DETAILS = 2  # the options that a name has, even if it would be unique without them
FIRST_IN_A_NAME = (
    *("by", "variant", "setup", "objective", "dose", "positions"),
    *("layers", "shots", "mix", "with", "init_from"),
)
# A name has one of these only if it would otherwise be another's too.
LAST_IN_A_NAME = (
    *("max_updates", "early_stopping", "limit", "size", "trees", "keep_every", "threads"),
    *MINOR_OPTIONS,
    *LAST_RESORTS,
)

Pool = list[ListedRun]  # the seeds of one condition
Renamings = Mapping[str, str]  # the user's names, by what a key has in their place


def conditions_of(pools: Sequence[Pool], renamings: Renamings) -> list[Condition]:
    """Make a condition of each pool."""
    # Options need only tell apart the pools of one family: those with the same label, the
    # evaluations without a label, or the remaining pools.
    families = defaultdict(list)
    for pool in pools:
        run = pool[0]
        families[run.label, not run.label and run.provenance.asking is not None].append(pool)
    keyed = [condition for family in families.values() for condition in _with_keys(family)]
    return _with_unique_names(_with_unique_keys(keyed), renamings)


def _with_keys(family: Sequence[Pool]) -> list[Condition]:
    """Make the conditions of one family. A label is key enough, unless several pools have it."""
    first_runs = [pool[0] for pool in family]
    has_several_archs = len({run.arch for run in first_runs}) > 1
    conditions = []
    for pool, setting in zip(family, _settings(first_runs), strict=True):
        run = pool[0]
        asking = run.provenance.asking
        # Otherwise the evaluation could be taken for the scores that `run` gives.
        if asking and not run.label and (run.trained or asking.by != DECODING):
            setting["by"] = asking.by
        model = [run.label or run.arch]
        if has_several_archs and run.arch not in model:
            model.append(run.arch)
        conditions.append(Condition(pool, model, setting))
    return conditions


def _with_unique_keys(conditions: Sequence[Condition]) -> list[Condition]:
    """Add its folder to a condition whose label is also another's key, such as an architecture."""
    counts = Counter(condition.key for condition in conditions)
    unique = []
    for condition in conditions:
        if counts[condition.key] > 1 and condition.label:
            folder = str(condition.runs[0].folder)
            condition = replace(condition, setting=condition.setting | {"folder": folder})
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


def _with_unique_names(conditions: Sequence[Condition], renamings: Renamings) -> list[Condition]:
    """Name the conditions. If two paths end alike, show more of them; failing that, use numbers."""
    for path_parts in (1, 2):
        in_full = [_named_in_full(condition, renamings, path_parts) for condition in conditions]
        named = _shortened(in_full, renamings)
        if len({condition.name for condition in named}) == len(named):
            return named

    counts = Counter(condition.name for condition in named)
    numbered = []
    for number, condition in enumerate(named, start=1):
        if counts[condition.name] > 1:
            condition = replace(condition, details={**condition.details, "": f"no. {number}"})
        numbered.append(condition)
    return numbered


def _named_in_full(condition: Condition, renamings: Renamings, path_parts: int) -> Condition:
    """Name a condition with all of its setting, the options that matter most first."""
    if condition.key in renamings:
        return replace(condition, title=renamings[condition.key])

    setting = dict(condition.setting)
    titles = []
    for part in condition.model:
        if part in renamings or part == condition.label:
            titles.append(renamings.get(part, part))
            continue
        titles.append(model_name(part, path_parts=path_parts))
        pretrained = condition.provenance.options.get("pretrained")
        if pretrained:  # it says which model this is, even if all the conditions share it
            setting.pop("pretrained", None)
            ours = option_name("pretrained", pretrained, path_parts)
            titles.append(renamings.get(f"pretrained={pretrained}", ours))

    details = {}
    for option in sorted(setting, key=_place_in_a_name):
        ours = option_name(option, setting[option], path_parts)
        details[option] = renamings.get(f"{option}={setting[option]}", ours)
    return replace(condition, title=", ".join(titles), details=details)


def _place_in_a_name(option: str) -> tuple[int, int | str]:
    if option in FIRST_IN_A_NAME:
        return 0, FIRST_IN_A_NAME.index(option)
    if option in LAST_IN_A_NAME:
        return 2, LAST_IN_A_NAME.index(option)
    return 1, option


def _shortened(conditions: Sequence[Condition], renamings: Renamings) -> list[Condition]:
    """Keep each name's first details, those that the user renamed, and those that break a tie."""
    kept: dict[Condition, set[str]] = {}
    for condition in conditions:
        major = [option for option in condition.details if option not in LAST_IN_A_NAME]
        renamed = [name for name, words in condition.details.items() if words in renamings.values()]
        kept[condition] = {*major[:DETAILS], *renamed}

    def short(condition: Condition) -> Condition:
        details = {
            name: words for name, words in condition.details.items() if name in kept[condition]
        }
        return replace(condition, details=details)

    options = {option for condition in conditions for option in condition.details}
    for option in sorted(options, key=_place_in_a_name):
        ties = defaultdict(list)
        for condition in conditions:
            ties[short(condition).name].append(condition)
        for tie in ties.values():
            if len({condition.details.get(option) for condition in tie}) > 1:
                for condition in tie:
                    kept[condition].add(option)
    return [short(condition) for condition in conditions]
