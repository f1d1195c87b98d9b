"""Read sweeps' CSV files into studies: one task and recipe, its conditions, and their seeds."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from hiergen.errors import InputError
from hiergen.eval.columns import CURVE_COLUMNS, KEYS, LEARNED, RUN_COLUMNS, SCORE_COLUMNS, read_runs
from hiergen.grammars.task import NUMERIC_KEYS, UNDECIDABLE
from hiergen.spreadsheets import read_csv

Measure = tuple[str, str]  # a split and a metric


@dataclass
class Run:
    facts: dict[str, str]  # its row of runs.csv
    folder: Path
    options: dict[str, Any]  # but for the recipe, and for those that a grid search chose
    scores: dict[Measure, float] = field(default_factory=dict)
    curve: dict[Measure, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))

    @property
    def learned(self) -> bool:
        return (
            self.scores.get(("test", "exact_match"), self.scores.get(("test", "accuracy"), 1))
            >= LEARNED
        )


@dataclass(frozen=True)
class Condition:
    """Runs that differ in their seed alone."""

    arch: str
    setting: dict[str, Any]  # the options that vary within the study
    runs: list[Run]

    @property
    def label(self) -> str:
        return self.label_without()

    def label_without(self, *keys: str) -> str:
        return ", ".join(
            [self.arch, *(f"{k}={v}" for k, v in self.setting.items() if k not in keys)]
        )

    def values(self, measure: Measure) -> list[float]:
        return [run.scores[measure] for run in self.runs if measure in run.scores]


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
        targets = {run.facts.get("target") for c in self.conditions for run in c.runs}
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


def read_sweeps(folders: Sequence[Path]) -> list[Run]:
    runs: dict[object, Run] = {}
    for folder in folders:
        for run in _read_sweep(folder):
            key = run.facts.get("run") or id(run)
            if key not in runs or not runs[key].scores:
                runs[key] = run
    return list(runs.values())


def _read_sweep(folder: Path) -> Iterable[Run]:
    if not (folder / "results.csv").is_file():
        raise InputError("is not a sweep's folder: it has no results.csv", folder)
    scores = read_csv(folder / "results.csv", (*KEYS, *SCORE_COLUMNS))
    if (folder / "runs.csv").exists():
        listed = read_runs(folder / "runs.csv")
    else:
        distinct = {
            tuple((k, v) for k, v in row.items() if k not in SCORE_COLUMNS): None for row in scores
        }
        listed = [dict(labels) | {"status": "done", "selected": "True"} for labels in distinct]
    labels = [column for column in (listed[0] if listed else KEYS) if column not in RUN_COLUMNS]
    runs = {
        tuple(map(row.get, labels)): Run(row, folder, _options(row, labels, folder))
        for row in listed
    }
    for name in ("results.csv", "curves.csv"):
        file = folder / name
        rows = (
            scores
            if name == "results.csv"
            else read_csv(file, CURVE_COLUMNS)
            if file.exists()
            else []
        )
        for line, row in enumerate(rows, 2):
            run, measure = runs.get(tuple(map(row.get, labels))), (row["split"], row["metric"])
            if run is None or ("update" not in row and measure in run.scores):
                raise InputError(
                    "repeats a score, or has a run that runs.csv does not list", file, line
                )
            if "update" in row:
                run.curve[measure][int(_number(row["update"], file, line))] = _number(
                    row["value"], file, line
                )
            else:
                run.scores[measure] = _number(row["value"], file, line)
    return runs.values()


def _number(text: str, file: Path, line: int) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError(f'"{text}" is not a number', file, line)


def _options(row: dict[str, str], labels: list[str], folder: Path) -> dict[str, Any]:
    if "options" not in row:
        own = {key: row[key] for key in labels if key not in KEYS and row[key]}
        return {key: int(value) if value.isdecimal() else value for key, value in own.items()}
    try:
        return {
            k: v
            for k, v in json.loads(row["options"]).items()
            if k not in ("recipe", *row["grid"].split())
        }
    except (ValueError, AttributeError):
        raise InputError(
            f"has options that are not a JSON object: {row['options']}", folder / "runs.csv"
        ) from None


def studies_of(runs: Iterable[Run]) -> list[Study]:
    """Of a grid search, only the selected runs count. Studies with no score yet are left out."""
    grouped: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        if run.facts["selected"].lower() == "true":
            grouped[run.facts["task"], run.facts["recipe"]].append(run)
    return [
        Study(*key, _conditions(members))
        for key, members in grouped.items()
        if any(r.scores for r in members)
    ]


def _conditions(runs: list[Run]) -> list[Condition]:
    keys = sorted({key for run in runs for key in run.options})
    varied = [key for key in keys if len({str(run.options.get(key)) for run in runs}) > 1]
    conditions: dict[str, Condition] = {}
    for run in runs:
        setting = {key: run.options[key] for key in varied if key in run.options}
        condition = Condition(run.facts["arch"], setting, [])
        condition = conditions.setdefault(condition.label, condition)
        if any(other.facts["seed"] == run.facts["seed"] for other in condition.runs):
            cause = (
                f"has seed {run.facts['seed']} of {run.facts['task']}, {condition.label} "
                "a second time; report the folders apart"
            )
            raise InputError(cause, run.folder)
        condition.runs.append(run)
    return list(conditions.values())
