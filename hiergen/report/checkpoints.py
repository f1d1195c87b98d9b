"""Evaluations of one model at several points of its training: a run's kept checkpoints, or revisions."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from hiergen import files
from hiergen.report.conditions import Condition
from hiergen.report.markup import Cell, Percents, TextTable
from hiergen.report.names import measure_name
from hiergen.report.studies import Study
from hiergen.results.listed import ListedRun, Measure, Scores

# Pythia's "step1000", BabyLM's "chck_10M", and OLMo's "stage1-step1000-tokens5B".
STEP = re.compile(r"(?:^|[^a-z])step[-_]?(\d+)()", re.IGNORECASE)
NAMED_NUMBER = re.compile(r"[a-z]*[-_]?(\d+)([kmb]?)", re.IGNORECASE)
COMMIT = re.compile(r"[0-9a-f]{7,40}")
FACTORS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
POINT_OPTIONS = ("revision", "updates", "model", "run", "folder")  # they tell the points apart


@dataclass(frozen=True)
class Series:
    """One model's scores along its training, for each seed."""

    name: str
    seeds: dict[int, dict[int, Scores]]  # by seed, and then by point


def point_of(run: ListedRun) -> int | None:
    """Return how far an evaluated model had been trained: its updates, or its revision's number."""
    model = run.provenance.model
    if run.provenance.asking is None:
        return None
    if model.trained_on:
        return run.updates
    revision = str(model.options.get("revision", ""))
    number = STEP.search(revision) or NAMED_NUMBER.fullmatch(revision)
    if number is None or COMMIT.fullmatch(revision):
        return None
    return int(number[1]) * FACTORS[number[2].lower()]


def series_of(study: Study) -> list[Series]:
    """Return a series for each model that was asked in one way at more than one point."""
    by_model: dict[str, list[tuple[Condition, ListedRun, int]]] = defaultdict(list)
    for condition in study.conditions:
        for run in condition.scored:
            point = point_of(run)
            if point is not None:
                by_model[_model_key(run)].append((condition, run, point))

    series = []
    for points in by_model.values():
        seeds: dict[int, dict[int, Scores]] = defaultdict(dict)
        for _, run, point in points:
            seeds[run.seed][point] = run.scores
        if any(len(curve) > 1 for curve in seeds.values()):
            series.append(Series(_name_of(points[0][0]), dict(seeds)))
    return series


def _model_key(run: ListedRun) -> str:
    """Return a key that is the same for all the points and seeds of one model, asked in one way."""
    model = run.provenance.model
    left_out = ("updates",) if model.trained_on else ("weights",)
    settings = {name: value for name, value in model.settings.items() if name not in left_out}
    at_any_point = run.provenance.replace(model=model.replace(settings=settings))
    return files.fingerprint([run.label, at_any_point.condition_key])


def _name_of(condition: Condition) -> str:
    for option in POINT_OPTIONS:
        condition = condition.without(option)
    return condition.name


def x_label(study: Study) -> str:
    """Say what the points count."""
    is_run = {
        bool(run.provenance.model.trained_on) for run in study.runs if point_of(run) is not None
    }
    if is_run == {True}:
        return "updates"
    return "revision" if is_run == {False} else "updates or revision"


def table(study: Study, measures: Sequence[Measure]) -> TextTable:
    """Tabulate each series, with a row for each seed and point."""
    rows: list[list[Cell]] = []
    for series in series_of(study):
        for seed, curve in sorted(series.seeds.items()):
            for point, scores in sorted(curve.items()):
                shares = [
                    Percents("{}", [scores[each]]) if each in scores else "–" for each in measures
                ]
                rows.append([series.name, str(seed), str(point), *shares])
    caption = f"{study.title}: scores along training, in per cent"
    header = ["model", "seed", x_label(study), *map(measure_name, measures)]
    return TextTable(f"{study.name}-checkpoints", caption, header, rows)
