"""Sort runs into studies and conditions, and give each condition what tells it from the others."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hiergen.errors import InputError, require_choice
from hiergen.options.asking import DECODING
from hiergen.options.fields import Values
from hiergen.report.folders import Found, one_of, read_folders
from hiergen.report.studies import Condition, Study
from hiergen.results.listing import ListedRun, shown

LENGTH, EVERY_SUBSET = "length", "construction"
# These name a condition only if nothing else does.
BYSTANDERS = ("curve_every", "curve_rows", "device", "splits", "split")
Pool = list[ListedRun]


@dataclass(frozen=True)
class Results:
    found: Found
    studies: list[Study]
    by_length: bool

    @classmethod
    def of(
        cls,
        folders: Sequence[str | Path],
        by: str | Iterable[str] = (),
        names: Mapping[str, str] | None = None,
    ) -> "Results":
        found, names = read_folders(folders), names or {}
        studies = studies_of(found.runs, names, found.problems)
        conditions = [condition for study in studies for condition in study.conditions]
        known = dict.fromkeys(part for c in conditions for part in (c.label, *c.parts))
        for name in names:
            require_choice("model or label", name, known)
        asked = [
            name.strip()
            for text in ([by] if isinstance(by, str) else by)
            for name in text.split(",")
        ]
        return cls(found, _broken_down(studies, asked, found.problems), LENGTH in asked)


def _broken_down(studies: list[Study], asked: Sequence[str], problems: list[str]) -> list[Study]:
    """After each study, the same on the rows of each subset."""
    subsets = dict.fromkeys(name for study in studies for name in study.subsets)
    lengths = any(run.lengths for study in studies for run in study.runs)
    known = [*subsets, *[EVERY_SUBSET] * bool(subsets), *[LENGTH] * lengths]
    for name in asked:
        try:
            require_choice("subset", name, known)
        except InputError as error:
            raise InputError(
                f"--by: {error}. Only those with GEN rows in these results count: runs that were "
                "scored before a subset was defined lack it, and lengths need the run folders"
            ) from None
    wanted, every = subsets if EVERY_SUBSET in asked else dict.fromkeys(asked), []
    for study in studies:
        parts = [
            Study(study.task, study.recipe, study.conditions, n)
            for n in wanted
            if n in study.subsets
        ]
        every += [study, *parts]
        for part in parts:
            if lacking := [c.name for c in study.conditions if c.scored and not part.gens_of(c)]:
                problems.append(
                    f"{study.title}: there is no score on {part.subset} rows for {'; '.join(lacking)}"
                )
    return every


def studies_of(
    runs: Iterable[ListedRun],
    names: Mapping[str, str] | None = None,
    problems: list[str] | None = None,
) -> list[Study]:
    """Of a grid search, only the selected runs count. Studies with no score yet are left out.

    A model that was not trained has no recipe, and stands in every study of its task.
    """
    grouped: dict[tuple[str, str], list[dict[int, ListedRun]]] = defaultdict(list)
    for run in (run for run in runs if run.selected):
        pools = grouped[run.task, run.recipe if run.trained else ""]
        alike = (p for p in pools if all(run.is_seed_of(other) for other in p.values()))
        if not (pool := next(alike, {})):
            pools.append(pool)
        pool[run.seed] = one_of(pool.get(run.seed, run), run, [] if problems is None else problems)
    studies = []
    for (task, recipe), pools in grouped.items():
        if recipe or not any(other for own, other in grouped if own == task):
            every = [
                [*pool.values()] for pool in pools + grouped.get((task, ""), []) * bool(recipe)
            ]
            studies.append(Study(task, recipe, _conditions(every, names or {})))
    return [study for study in studies if study.runs]


def fixed_options(run: ListedRun) -> Values:
    """Its dataset's too. A grid's choice is a result, not a setting."""
    options = run.options | run.provenance.options | run.options  # in the file's order and spelling
    return {k: v for k, v in options.items() if k not in ("recipe", "label", *run.grid.split())}


def _conditions(pools: list[Pool], names: Mapping[str, str]) -> list[Condition]:
    """A user's label is name enough, unless several conditions have it."""
    families = defaultdict(list)
    for pool in pools:
        families[pool[0].label, not pool[0].label and bool(pool[0].provenance.asking)].append(pool)
    conditions = []
    for (label, asked), family in families.items():
        unnamed = not label or len({pool[0].arch for pool in family}) > 1
        for setting, pool in zip(_settings([pool[0] for pool in family]), family, strict=True):
            asking = pool[0].provenance.asking
            if asked and asking and (pool[0].trained or asking.by != DECODING):
                setting["by"] = asking.by  # it is then not the measure that a run has
            titles = dict.fromkeys([label] * bool(label) + [pool[0].arch] * unnamed)
            conditions.append(Condition(setting, pool, list(titles), names))
    return _told_apart(conditions)


def _told_apart(conditions: list[Condition]) -> list[Condition]:
    """A label may be an architecture's name, and two paths may end alike."""
    labels = Counter(condition.label for condition in conditions)
    conditions = [
        replace(c, setting=c.setting | {"folder": str(c.runs[0].folder)})
        if labels[c.label] > 1 and c.runs[0].label
        else c
        for c in conditions
    ]
    names = Counter(condition.name for condition in conditions)
    return [replace(c, names={c.label: c.label}) if names[c.name] > 1 else c for c in conditions]


def _settings(firsts: list[ListedRun]) -> list[Values]:
    """The options that vary; and where those are not enough, what else does."""
    fixed = list(map(fixed_options, firsts))
    keys = sorted({k for own in fixed for k in own if len({shown(f.get(k)) for f in fixed}) > 1})
    keys = [key for key in keys if key not in BYSTANDERS]
    facts = [run.provenance.options | run.options for run in firsts]
    settings = [{key: own[key] for key in keys if key in own} for own in facts]
    for run, own in zip(firsts, facts, strict=True):
        made = run.provenance
        own.update(dataset=made.data.text, rules=made.task.rules, run=run.run[-10:])
        own.update(recipe_version=made.model and made.model.recipe_version, folder=str(run.folder))
    searched = sorted({key for run in firsts for key in run.grid.split()})
    for key in (*searched, *BYSTANDERS, "dataset", "rules", "recipe_version", "run", "folder"):
        namesakes = defaultdict(list)
        for run, setting, own in zip(firsts, settings, facts, strict=True):
            namesakes[run.arch, str(setting)].append((setting, own.get(key)))
        for group in namesakes.values():
            if any(value != group[0][1] for _, value in group):
                for setting, value in group:
                    setting |= {key: value} if value else {}
    return settings
