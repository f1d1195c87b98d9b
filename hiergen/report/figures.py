"""Which figures a study has, and their captions.

Each kind of figure is a function of a study and a width in columns. It returns no plot if there is
nothing to draw, and several if one would not fit on a page. Both widths show the same scores.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from matplotlib.figure import Figure

from hiergen.report import checkpoints, dot_plots, drawing
from hiergen.report.line_plots import Point, line_plot, use_logarithmic_x
from hiergen.report.markup import batches
from hiergen.report.names import listed, measure_name
from hiergen.report.runs import score_in
from hiergen.report.studies import Study
from hiergen.results.listed import ListedRun, Measure, Scores
from hiergen.spreadsheets import csv_text

MOST_LINE_PANELS = 8  # that fit on a page
LOGARITHMIC_FROM = 100  # the ratio of the last checkpoint to the first
ROWS_OF_A_LENGTH = 5  # a length with fewer sentences is not drawn
DOTS = "Each dot is a seed. A line spans those that learned the task, and a bar marks their median"
WHISKERS = "Whiskers on a single run are its 95% interval over rows"
MEDIANS = "Thin lines are seeds, and a bold line is the median of those that learned the task"


@dataclass(frozen=True)
class Plot:
    """A figure with its caption and the scores that it draws. Its files are called after `name`."""

    name: str
    caption: str
    figure: Figure
    points: Sequence[Point]
    x_label: str = ""  # what the points' x counts, if they have one

    def csv(self) -> str:
        """Return the points as CSV. Their values are shares, or else log odds."""
        x_column = [self.x_label] if self.x_label else []
        rows = []
        for point in self.points:
            x_cell = [point.x] if self.x_label else []
            rows.append(
                [point.model, point.seed, point.learned, *x_cell, *point.measure, point.value]
            )
        return csv_text(["model", "seed", "learned", *x_column, "split", "metric", "value"], rows)


def _numbered(parts: Sequence[Plot]) -> list[Plot]:
    """Call the parts of a figure NAME, NAME-2, NAME-3 and so on. Each says that there are others."""
    if len(parts) == 1:
        return list(parts)
    numbered = []
    for number, part in enumerate(parts, start=1):
        name = part.name if number == 1 else f"{part.name}-{number}"
        caption = f"{part.caption}. This is part {number} of {len(parts)}"
        numbered.append(replace(part, name=name, caption=caption))
    return numbered


def _points(
    model: str, run: ListedRun, scores_by_x: Mapping[int, Scores], measures: Iterable[Measure]
) -> list[Point]:
    """Return one run's points on these measures, from its scores at each update, length or dose."""
    points = []
    for measure in measures:
        for x, scores in sorted(scores_by_x.items()):
            value = score_in(scores, measure)
            if value is not None:
                points.append(Point(model, run.seed, run.learned, measure, x, value))
    return points


def _dot_plots(
    study: Study, name: str, subject: str, candidates: Sequence[Measure], columns: int
) -> list[Plot]:
    """Draw the measures as dots. The caption names any that has no panel, and says why."""
    measures = [measure for measure in candidates if not study.is_negligible(measure)]
    conditions = study.conditions_with(measures)
    if not conditions:
        return []

    parts = []
    for panels in batches(measures, dot_plots.most_panels(conditions, measures, columns)):
        for rows in batches(conditions, dot_plots.most_rows(conditions, columns)):
            sentences = [f"{study.title}: {subject}"]
            if any(len(condition.scored) > 1 for condition in rows):
                sentences.append(DOTS)
            if any(len(condition.scored) == 1 for condition in rows):
                sentences.append(WHISKERS)
            sentences += study.notes_on(candidates)
            elsewhere = [measure_name(measure) for measure in measures if measure not in panels]
            if elsewhere:
                sentences.append(f"The other parts show {listed(elsewhere)}")

            points = []
            for condition in rows:
                for run in condition.scored:
                    points += _points(condition.name, run, {0: run.scores}, panels)
            figure = dot_plots.dot_plot(study, rows, panels, columns)
            parts.append(Plot(name, ". ".join(sentences), figure, points))
    return _numbered(parts)


def seeds(study: Study, columns: int) -> list[Plot]:
    """Draw each seed's scores on TEST and GEN."""
    subject = "the share of outputs that match each rule" if study.categories else "accuracy"
    return _dot_plots(study, study.name, subject, study.overview_measures, columns)


def constructions(study: Study, columns: int) -> list[Plot]:
    """Draw each seed's score on each subset of GEN."""
    subject = "accuracy by paradigm" if study.is_of_pairs else "GEN by construction"
    return _dot_plots(study, f"{study.name}-constructions", subject, study.subset_measures, columns)


def _line_plots(
    study: Study,
    name: str,
    subject: str,
    points: Sequence[Point],
    x_label: str,
    columns: int,
    medians: bool = False,
) -> list[Plot]:
    """Draw a panel for each model."""
    sentences = [f"{study.title}: {subject}"]
    if medians and len({point.seed for point in points}) > 1:
        sentences.append(MEDIANS)
    models = list(dict.fromkeys(point.model for point in points))
    parts = []
    for batch in batches(models, MOST_LINE_PANELS):
        own = [point for point in points if point.model in batch]
        figure = line_plot(study, own, x_label, columns, medians)
        parts.append(Plot(name, ". ".join(sentences), figure, own, x_label))
    return _numbered(parts)


def doses(study: Study, columns: int) -> list[Plot]:
    """Draw each model's scores against its dose of disambiguating rows."""
    measures = [study.test_measure, *study.gen_measures[:2]]
    points = []
    for model, by_dose in study.dose_series:
        for dose, condition in by_dose.items():
            for run in condition.scored:
                points += _points(model.name, run, {dose: run.scores}, measures)
    name = f"{study.name}-doses"
    drawn = _line_plots(study, name, "scores by dose", points, "dose", columns, medians=True)
    for plot in drawn:
        use_logarithmic_x(plot.figure, sorted({point.x for point in points}))
    return drawn


def _measures_of_curves(study: Study) -> Sequence[Measure]:
    """With categories, these are TEST, the target and its first rival."""
    return study.main_measures[:3] if study.categories else study.main_measures


def _points_of_training(study: Study, measures: Sequence[Measure]) -> list[Point]:
    points = []
    for condition in study.conditions:
        for run in condition.runs:
            points += _points(condition.name, run, run.curve, measures)
    return points


def curves(study: Study, columns: int) -> list[Plot]:
    """Draw each seed's scores during training."""
    points = _points_of_training(study, _measures_of_curves(study))
    subject = "learning curves, a line for each seed. They were never used to choose anything"
    return _line_plots(study, f"{study.name}-curves", subject, points, "updates", columns)


def log_odds(study: Study, columns: int) -> list[Plot]:
    """Draw each seed's preference for the target over its first rival during training."""
    points = _points_of_training(study, [(split, "log_odds") for split in study.gen_splits[:2]])
    subject = "log odds of the target over its first rival during training, a line for each seed"
    return _line_plots(study, f"{study.name}-log-odds", subject, points, "updates", columns)


def along_training(study: Study, columns: int) -> list[Plot]:
    """Draw the scores of the models that were asked at several checkpoints or revisions."""
    points = []
    for series in checkpoints.series_of(study):
        for x, run in series.evaluations:
            points += _points(series.name, run, {x: run.scores}, _measures_of_curves(study))
    subject = "scores along training, a line for each seed"
    name = f"{study.name}-checkpoints"
    drawn = _line_plots(study, name, subject, points, checkpoints.x_label(study), columns)
    positions = sorted({point.x for point in points})
    positive = [x for x in positions if x > 0]
    if positive and positive[-1] >= LOGARITHMIC_FROM * positive[0]:
        for plot in drawn:
            use_logarithmic_x(plot.figure, positions)
    return drawn


def lengths(study: Study, columns: int) -> list[Plot]:
    """Draw each model's scores against the length of the source."""
    if study.categories:
        least_rows = ROWS_OF_A_LENGTH
        x_label = "words in the source"
        subject = f"scores by length, where there are {ROWS_OF_A_LENGTH} rows or more"
    else:
        least_rows = 1  # a formal language has few strings of each length
        x_label = "length"
        subject = "scores by length"

    measures = [measure for measure in study.main_measures if not study.is_negligible(measure)]
    points = []
    for condition in study.conditions:
        for run in condition.runs:
            lengths = run.lengths
            for split, metric in measures:
                enough = {
                    x: at for x, at in lengths.items() if at.get((split, "n"), 0) >= least_rows
                }
                points += _points(condition.name, run, enough, [(split, metric)])
    name = f"{study.name}-lengths"
    return _line_plots(study, name, subject, points, x_label, columns, medians=True)


Kind = Callable[[Study, int], list[Plot]]
KINDS = (seeds, doses, curves, along_training, log_odds, constructions, lengths)


def plots(study: Study, columns: int = 2, kinds: Sequence[Kind] = KINDS) -> list[Plot]:
    """Draw a study's figures of these kinds. A study on a subset has only the figure of its seeds."""
    if study.subset:
        kinds = [kind for kind in kinds if kind is seeds]
    with drawing.style():
        return [plot for kind in kinds for plot in kind(study, columns)]
