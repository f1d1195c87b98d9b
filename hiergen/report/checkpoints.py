"""Evaluations of one model at several points of its training: a run's kept checkpoints, or revisions."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from hiergen import files
from hiergen.report.conditions import Condition
from hiergen.report.markup import NO_SCORE, Cell, Percents, TextTable
from hiergen.report.names import measure_name
from hiergen.report.runs import score_in
from hiergen.report.studies import Study
from hiergen.results.listed import ListedRun

# Pythia's "step1000", BabyLM's "chck_10M", and OLMo's "stage1-step1000-tokens5B".
STEP = re.compile(r"(?:^|[^a-z])step[-_]?(\d+)()", re.IGNORECASE)
NAMED_NUMBER = re.compile(r"[a-z]*[-_]?(\d+)([kmb]?)", re.IGNORECASE)
COMMIT = re.compile(r"[0-9a-f]{7,40}")
FACTORS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
POINT_OPTIONS = ("revision", "updates", "model", "run", "folder")  # they tell the points apart


@dataclass(frozen=True)
class Series:
    """One model's evaluations along its training."""

    name: str
    evaluations: list[tuple[int, ListedRun]]  # each with its point, in order of seed and point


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
    for found in by_model.values():
        points_of_seeds = Counter(run.seed for _, run, _ in found)
        if max(points_of_seeds.values()) > 1:
            first_condition, _, _ = found[0]
            evaluations = [(point, run) for _, run, point in found]
            evaluations.sort(key=lambda each: (each[1].seed, each[0]))
            series.append(Series(first_condition.without(*POINT_OPTIONS).name, evaluations))
    return series


def _model_key(run: ListedRun) -> str:
    """Return a key that is the same for all the points and seeds of one model, asked in one way."""
    model = run.provenance.model
    left_out = ("updates",) if model.trained_on else ("weights",)
    settings = {name: value for name, value in model.settings.items() if name not in left_out}
    at_any_point = run.provenance.replace(model=model.replace(settings=settings))
    return files.fingerprint([run.label, at_any_point.condition_key])


def x_label(study: Study) -> str:
    """Say what the points count."""
    is_run = {
        bool(run.provenance.model.trained_on) for run in study.runs if point_of(run) is not None
    }
    if is_run == {True}:
        return "updates"
    return "revision" if is_run == {False} else "updates or revision"


def table(study: Study) -> TextTable:
    """Tabulate each series, with a row for each seed and point."""
    measures = study.overview_measures
    rows: list[list[Cell]] = []
    for series in series_of(study):
        for point, run in series.evaluations:
            shares = [score_in(run.scores, measure) for measure in measures]
            cells = [NO_SCORE if share is None else Percents("{}", [share]) for share in shares]
            rows.append([series.name, str(run.seed), str(point), *cells])
    caption = f"{study.title}: scores along training, in per cent"
    header = ["model", "seed", x_label(study), *map(measure_name, measures)]
    return TextTable(f"{study.name}-checkpoints", caption, header, rows)
