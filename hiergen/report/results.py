"""Read sweeps' CSV files into studies: one task and recipe, its conditions, and their seeds."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hiergen.errors import InputError
from hiergen.grammars.task import NUMERIC_KEYS, UNDECIDABLE
from hiergen.options.fields import Values
from hiergen.papers.paper import Published, papers
from hiergen.provenance import Provenance
from hiergen.run.listing import ListedRun, Measure, read_listing, shown

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Condition:
    """Runs that differ in their seed alone."""

    setting: Values  # what tells it from the study's others
    runs: list[ListedRun]

    @property
    def arch(self) -> str:
        return self.runs[0].arch

    @property
    def provenance(self) -> Provenance:
        return self.runs[0].provenance

    @property
    def label(self) -> str:
        return self.label_without()

    def label_without(self, *keys: str) -> str:
        return ", ".join(
            [self.arch, *(f"{k}={v}" for k, v in self.setting.items() if k not in keys)]
        )

    def values(self, measure: Measure) -> list[float]:
        return [run.scores[measure] for run in self.runs if measure in run.scores]

    @cached_property
    def published(self) -> dict[Measure, Published]:
        """A paper's numbers for this very experiment, if it is one's."""
        found = (
            v for paper in papers() for v in paper.published if paper.is_about(v, self.provenance)
        )
        return {(value["split"], value["metric"]): value for value in found}


@dataclass(frozen=True)
class Study:
    task: str
    recipe: str
    conditions: list[Condition]

    @property
    def title(self) -> str:
        return f"{self.task}, {self.recipe} recipe"

    @cached_property
    def measures(self) -> list[Measure]:
        return list(dict.fromkeys(m for c in self.conditions for run in c.runs for m in run.scores))

    @property
    def overall(self) -> str:
        return (
            "accuracy"
            if any(metric == "accuracy" for _, metric in self.measures)
            else "exact_match"
        )

    @cached_property
    def categories(self) -> list[str]:
        """The target's first."""
        found = dict.fromkeys(m for _, m in self.measures if m not in (*NUMERIC_KEYS, UNDECIDABLE))
        targets = {run.target for c in self.conditions for run in c.runs}
        return sorted(found, key=lambda category: category not in targets)

    @property
    def gens(self) -> list[str]:
        return list(dict.fromkeys(split for split, _ in self.measures if split.startswith("gen")))

    def headline(self, split: str) -> Measure:
        return split, (self.categories[0] if self.categories else self.overall)

    @property
    def panels(self) -> list[Measure]:
        """TEST, then the categories of GEN, or else the accuracy of each GEN split."""
        test = [
            m for m in self.measures if m[0].partition("/")[0] == "test" and m[1] == self.overall
        ][:1]
        if self.categories and self.gens:
            return [*test, *((self.gens[0], category) for category in self.categories)]
        return [*test, *map(self.headline, self.gens)] or [("valid", self.overall)]


def read_sweeps(folders: Sequence[Path]) -> list[ListedRun]:
    """A run that several of them list counts once."""
    runs: dict[object, ListedRun] = {}
    for folder in folders:
        if not (folder / "results.csv").is_file():
            raise InputError("is not a sweep's folder: it has no results.csv", folder)
        for run in read_listing(folder):
            key = (run.run, run.provenance.task.rules) if run.run else id(run)
            runs[key] = _one_of(runs.get(key, run), run)
    return list(runs.values())


def _one_of(first: ListedRun, second: ListedRun) -> ListedRun:
    if first.scores and second.scores and first.scores != second.scores:
        twice = (
            f"has seed {first.seed} of {first.task}, {first.arch} a second time, with other scores"
        )
        if not (first.signature and second.signature):
            raise InputError(f"{twice}; report the folders apart", second.folder)
        log.warning("%s %s; those of %s are reported", second.folder, twice, first.folder)
    kept = first if first.scores else second
    return kept.but(selected=first.selected or second.selected)


def studies_of(runs: Iterable[ListedRun]) -> list[Study]:
    """Of a grid search, only the selected runs count. Studies with no score yet are left out."""
    grouped: dict[tuple[str, str], list[dict[int, ListedRun]]] = defaultdict(list)
    for run in (run for run in runs if run.selected):
        pools = grouped[run.task, run.recipe]
        alike = (
            p for p in pools if all(run.provenance.is_seed_of(r.provenance) for r in p.values())
        )
        if not (pool := next(alike, {})):
            pools.append(pool)
        pool[run.seed] = _one_of(pool.get(run.seed, run), run)
    return [
        Study(*key, _labelled([list(pool.values()) for pool in pools]))
        for key, pools in grouped.items()
        if any(run.scores for pool in pools for run in pool.values())
    ]


def fixed_options(run: ListedRun) -> Values:
    """Its dataset's too. A grid's choice is a result, not a setting."""
    options = run.options | run.provenance.options | run.options  # in the file's order and spelling
    return {k: v for k, v in options.items() if k not in ("recipe", *run.grid.split())}


def _labelled(pools: list[list[ListedRun]]) -> list[Condition]:
    """By the options that vary; and where those are not enough, by what else does."""
    firsts = [pool[0] for pool in pools]
    fixed = list(map(fixed_options, firsts))
    keys = sorted({k for own in fixed for k in own if len({shown(f.get(k)) for f in fixed}) > 1})
    facts = [run.provenance.options | run.options for run in firsts]
    settings = [{key: own[key] for key in keys if key in own} for own in facts]
    for run, own in zip(firsts, facts, strict=True):
        made = run.provenance
        own.update(dataset=made.data.text, rules=made.task.rules, run=run.run[-10:])
        own.update(recipe_version=made.model and made.model.recipe_version)
    searched = sorted({key for run in firsts for key in run.grid.split()})
    for key in (*searched, "dataset", "rules", "recipe_version", "run"):
        namesakes = defaultdict(list)
        for run, setting, own in zip(firsts, settings, facts, strict=True):
            namesakes[run.arch, str(setting)].append((setting, own.get(key)))
        for group in (group for group in namesakes.values() if len({v for _, v in group}) > 1):
            for setting, value in group:
                setting |= {key: value} if value else {}
    return list(map(Condition, settings, pools))
