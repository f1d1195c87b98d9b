"""Sort the runs that were found into studies and conditions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from hiergen.errors import InputError, require_choice
from hiergen.provenance import OUTSIDE
from hiergen.report.folders import FoundRuns, merge_records, read_folders, scores_conflict
from hiergen.report.inspections import Inspected, titled
from hiergen.report.names import some_of
from hiergen.report.naming import Pool, conditions_of
from hiergen.report.studies import Study
from hiergen.results.listed import ListedRun

# What `--by` takes besides the name of a subset.
LENGTH = "length"
EVERY_SUBSET = "construction"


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
                lacking = _names_without_gen(subset_study)
                if lacking:
                    problems.append(
                        f"{study.title}: there is no score on {subset} rows for {some_of(lacking)}"
                    )
    return extended


def _names_without_gen(study: Study) -> list[str]:
    """Return the names of the conditions that have scores, but none on the study's GEN splits."""
    conditions = study.scored_conditions
    return [condition.name for condition in conditions if not study.gen_splits_of(condition)]


def _studies(
    runs: Iterable[ListedRun], names: Mapping[str, str], problems: list[str]
) -> list[Study]:
    """Return a study for each task and recipe that has a score. Those of one task stand together.

    Of a grid search, only the selected runs count. A model that hiergen did not train has no
    recipe. It joins every study of its task, and has a study of its own only if there is no other.
    """
    pools: dict[str, dict[str, list[Pool]]] = defaultdict(dict)  # by task, and then by recipe
    for pool in _pools([run for run in runs if run.selected], problems):
        recipe = pool[0].recipe if pool[0].trained else ""
        pools[pool[0].task].setdefault(recipe, []).append(pool)

    studies = []
    for task, by_recipe in pools.items():
        untrained = by_recipe.pop("", [])
        scored = {recipe: own for recipe, own in by_recipe.items() if _have_scores(own)}
        for recipe, own in scored.items():
            studies.append(Study(task, recipe, conditions_of(own + untrained, names)))
        if not scored and _have_scores(untrained):
            studies.append(Study(task, "", conditions_of(untrained, names)))
    return studies


def _have_scores(pools: Iterable[Pool]) -> bool:
    return any(run.scores for pool in pools for run in pool)


def _pools(runs: Sequence[ListedRun], problems: list[str]) -> list[Pool]:
    """Group the runs that are seeds of one condition.

    A run that is not finished joins the finished seeds of its cell in its sweep. They may have been
    scored on an earlier release's splits, while it was planned on today's.
    """
    key_of_cell = {_cell(run): run.condition_key for run in runs if run.finished}
    groups = defaultdict(list)
    for run in runs:
        key = run.condition_key if run.finished else key_of_cell.get(_cell(run), run.condition_key)
        groups[key].append(run)
    return [_one_run_for_each_seed(group, problems) for group in groups.values()]


def _cell(run: ListedRun) -> tuple[object, ...]:
    return run.folder, run.task, run.arch, run.recipe, *run.labels.values()


def _one_run_for_each_seed(runs: Iterable[ListedRun], problems: list[str]) -> Pool:
    """Merge the records of one seed. Outside predictions that may be of another run get a number.

    Nothing but a seed says that two folders of outside predictions are of one run.
    """
    by_seed: dict[int, ListedRun] = {}
    unnumbered: dict[Path, ListedRun] = {}  # by their folder, which may have been named twice
    for run in runs:
        earlier = by_seed.get(run.seed)
        is_other_run = earlier and run.recipe == OUTSIDE and scores_conflict(earlier, run)
        if is_other_run or not run.has_seed:
            unnumbered[run.folder.resolve()] = run
        else:
            by_seed[run.seed] = merge_records(earlier, run, problems) if earlier else run

    free_numbers = (seed for seed in count(1) if seed not in by_seed)
    numbered = [run.replace(seed=next(free_numbers)) for run in unnumbered.values()]
    return [*by_seed.values(), *numbered]
