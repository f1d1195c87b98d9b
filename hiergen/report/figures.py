"""Which figures a study has, and their captions.

Each kind of figure is a function of a study and a width in columns. It returns no plot if there is
nothing to draw, and several if one would not fit on a page.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from matplotlib.figure import Figure

from hiergen.report import checkpoints, drawing
from hiergen.report.dot_plots import dot_plot, name_lines
from hiergen.report.line_plots import Curve, Panel, line_plot, use_logarithmic_x
from hiergen.report.studies import Role, Study
from hiergen.results.listed import ListedRun, Measure, Scores

T = TypeVar("T")
# What fits on a page.
MOST_DOT_PANELS = {1: 3, 2: 5}  # side by side, in a figure of one column or two
MOST_NAME_LINES = 36
MOST_LINE_PANELS = 8

LOGARITHMIC_FROM = 100  # the ratio of the last checkpoint to the first
LEAST_ROWS = 5  # a length with fewer sentences is not drawn
DOTS = "Each dot is a seed; a line spans their range, and a bar marks their median"
WHISKERS = "Whiskers on a single run are its 95% interval over rows"


@dataclass(frozen=True)
class Plot:
    """A figure with its caption. Its files are called after `name`."""

    name: str
    caption: str
    figure: Figure


def _batches(items: Sequence[T], most: int) -> list[Sequence[T]]:
    """Split the items into as few batches as will do, of about one size and none over `most`."""
    if not items:
        return []
    count = math.ceil(len(items) / most)
    size = math.ceil(len(items) / count)
    return [items[start : start + size] for start in range(0, len(items), size)]


def _numbered(name: str, caption: str, figures: Iterable[Figure]) -> list[Plot]:
    """Call the parts of a figure NAME, NAME-2, NAME-3 and so on."""
    return [
        Plot(name if number == 1 else f"{name}-{number}", caption, figure)
        for number, figure in enumerate(figures, start=1)
    ]


def _dot_plots(
    study: Study,
    name: str,
    subject: str,
    measures: Sequence[Measure],
    omitted: Sequence[Measure],
    columns: int,
) -> list[Plot]:
    """Draw the measures as dots. The caption says why the omitted ones have no panel."""
    conditions = study.conditions_with(measures)
    sentences = [f"{study.title}: {subject}"]
    if any(len(condition.scored) > 1 for condition in conditions):
        sentences.append(DOTS)
    if any(len(condition.scored) == 1 for condition in conditions):
        sentences.append(WHISKERS)
    sentences += study.notes_on_omitted(omitted)

    # A row is never much lower than two lines of text.
    lines_per_row = max([2, *(len(name_lines(condition, columns)) for condition in conditions)])
    figures = []
    for rows in _batches(conditions, MOST_NAME_LINES // lines_per_row):
        for panels in _batches(measures, MOST_DOT_PANELS[columns]):
            figures.append(dot_plot(study, rows, panels, columns))
    return _numbered(name, ". ".join(sentences), figures)


def seeds(study: Study, columns: int) -> list[Plot]:
    """Draw each seed's scores on TEST and GEN."""
    candidates = study.overview_measures
    measures = [measure for measure in candidates if not study.is_negligible(measure)]
    if not measures:
        measures = candidates[:1]
    omitted = [measure for measure in candidates if measure not in measures]
    if not study.categories:
        return _dot_plots(study, study.name, "accuracy", measures, omitted, columns)
    measures = (
        _for_one_column(study, measures) if columns == 1 else _for_two_columns(study, measures)
    )
    return _dot_plots(study, study.name, "the rule that outputs follow", measures, omitted, columns)


def _for_one_column(study: Study, measures: Sequence[Measure]) -> list[Measure]:
    """Keep what one column has room for: TEST, the target, and its commonest alternative."""
    alternatives = [measure for measure in measures if study.is_alternative(measure)]
    alternatives.sort(key=lambda measure: sum(study.values(measure)), reverse=True)
    kept = [measure for measure in measures if measure not in alternatives[1:]]
    return kept[: MOST_DOT_PANELS[1]]


def _for_two_columns(study: Study, measures: Sequence[Measure]) -> list[Measure]:
    """Keep the main measures, and the further GEN splits that fit beside them. The table has all."""
    main = [measure for measure in measures if measure in study.main_measures]
    return list(measures[: max(MOST_DOT_PANELS[2], len(main))])


def constructions(study: Study, columns: int) -> list[Plot]:
    """Draw each seed's score on each subset of GEN."""
    omitted = [measure for measure in study.subset_measures if study.is_negligible(measure)]
    measures = [measure for measure in study.subset_measures if measure not in omitted]
    name = f"{study.name}-constructions"
    subject = "accuracy by paradigm" if study.is_of_pairs else "GEN by construction"
    return _dot_plots(study, name, subject, measures, omitted, columns)


def _panel(title: str, measures: Sequence[Measure], seeds: Sequence[Mapping[int, Scores]]) -> Panel:
    """Make a model's panel from each seed's scores at each update, length or dose."""
    curves = defaultdict(list)
    for measure in measures:
        for seed in seeds:
            curve = {x: seed[x][measure] for x in sorted(seed) if measure in seed[x]}
            if curve:
                curves[measure].append(curve)
    return Panel(title, dict(curves))


def _leaves_zero(curves: Iterable[Curve]) -> bool:
    return any(value != 0 for curve in curves for value in curve.values())


def _line_plots(
    study: Study,
    name: str,
    subject: str,
    panels: Sequence[Panel],
    x_label: str,
    columns: int,
    medians: bool,
) -> list[Plot]:
    """Draw the panels as lines. A panel that stays at zero is named in the caption instead."""
    # The target is drawn even if it stays at zero in every panel, and no other measure is.
    measures = set()
    for panel in panels:
        for measure, curves in panel.curves.items():
            if _leaves_zero(curves) or study.role(measure) is Role.TARGET:
                measures.add(measure)

    drawn = []
    flat_titles = []
    for panel in panels:
        if any(map(_leaves_zero, panel.curves.values())):
            kept = {
                measure: panel.curves[measure] for measure in panel.curves if measure in measures
            }
            drawn.append(Panel(panel.title, kept))
        elif panel.curves:
            flat_titles.append(panel.title)

    caption = f"{study.title}: {subject}"
    if flat_titles:
        caption += f". Left out, at zero throughout: {'; '.join(flat_titles)}"
    batches = _batches(drawn, MOST_LINE_PANELS)
    figures = [line_plot(study, batch, x_label, columns, medians) for batch in batches]
    return _numbered(name, caption, figures)


def doses(study: Study, columns: int) -> list[Plot]:
    """Draw each model's scores against its dose of disambiguating rows."""
    measures = [study.test_measure, *study.gen_measures[:2]]
    panels = []
    all_doses: set[int] = set()
    for model, by_dose in study.dose_series:
        by_seed: dict[int, dict[int, Scores]] = defaultdict(dict)
        for dose, condition in by_dose.items():
            for run in condition.scored:
                by_seed[run.seed][dose] = run.scores
        panels.append(_panel(model.name, measures, list(by_seed.values())))
        all_doses.update(by_dose)

    subject = "dose and response. Faint lines are seeds, and bold ones their median"
    name = f"{study.name}-doses"
    drawn = _line_plots(study, name, subject, panels, "disambiguating rows", columns, medians=True)
    for plot in drawn:
        use_logarithmic_x(plot.figure, sorted(all_doses))
    return drawn


def _training_panels(study: Study, measures: Sequence[Measure]) -> list[Panel]:
    """Return each condition's scores during training."""
    return [
        _panel(condition.name, measures, [run.curve for run in condition.runs])
        for condition in study.conditions
    ]


def curves(study: Study, columns: int) -> list[Plot]:
    """Draw each seed's scores during training."""
    # With categories, the first three are TEST, the target and its first rival.
    measures = study.main_measures[:3] if study.categories else study.main_measures
    panels = _training_panels(study, measures)
    subject = "learning curves, a line for each seed. They were never used to choose anything"
    name = f"{study.name}-curves"
    return _line_plots(study, name, subject, panels, "updates", columns, medians=False)


def along_training(study: Study, columns: int) -> list[Plot]:
    """Draw the scores of the models that were asked at several checkpoints or revisions."""
    measures = study.main_measures[:3] if study.categories else study.main_measures
    all_series = checkpoints.series_of(study)
    panels = [_panel(each.name, measures, list(each.seeds.values())) for each in all_series]
    subject = "scores along training, a line for each seed"
    name = f"{study.name}-checkpoints"
    drawn = _line_plots(study, name, subject, panels, checkpoints.x_label(study), columns, False)
    points = sorted({x for each in all_series for curve in each.seeds.values() for x in curve})
    positive = [point for point in points if point > 0]
    if positive and positive[-1] >= LOGARITHMIC_FROM * positive[0]:
        for plot in drawn:
            use_logarithmic_x(plot.figure, points)
    return drawn


def log_odds(study: Study, columns: int) -> list[Plot]:
    """Draw each seed's preference for the target over its first rival during training."""
    panels = _training_panels(study, [(split, "log_odds") for split in study.gen_splits[:2]])
    subject = "log odds of the target over its first rival during training, a line for each seed"
    name = f"{study.name}-log-odds"
    return _line_plots(study, name, subject, panels, "updates", columns, medians=False)


def lengths(study: Study, columns: int) -> list[Plot]:
    """Draw each model's scores against the length of the source."""
    if study.categories:
        least_rows = LEAST_ROWS
        x_label = "words in the source"
        subject = (
            "scores by length. Bold lines are medians over seeds; "
            f"lengths with fewer than {LEAST_ROWS} rows are not drawn"
        )
    else:
        least_rows = 1  # a formal language has few strings of each length
        x_label = "length"
        subject = "scores by length. Bold lines are medians over seeds"

    measures = [measure for measure in study.main_measures if not study.is_negligible(measure)]
    panels = []
    for condition in study.conditions:
        by_seed = [_scores_by_length(run, least_rows) for run in condition.runs]
        panels.append(_panel(condition.name, measures, by_seed))
    name = f"{study.name}-lengths"
    return _line_plots(study, name, subject, panels, x_label, columns, medians=True)


def _scores_by_length(run: ListedRun, least_rows: int) -> dict[int, Scores]:
    """Return a run's scores at each length, for the splits that have enough rows of that length."""
    by_length: dict[int, Scores] = defaultdict(dict)
    for length, scores in run.lengths.items():
        for (split, metric), value in scores.items():
            if scores[split, "n"] >= least_rows:
                by_length[length][split, metric] = value
    return by_length


Kind = Callable[[Study, int], list[Plot]]
KINDS = (seeds, doses, curves, along_training, log_odds, constructions, lengths)


def plots(study: Study, columns: int = 2, kinds: Sequence[Kind] = KINDS) -> list[Plot]:
    """Draw a study's figures of these kinds. A study on a subset has only the figure of its seeds."""
    if study.subset:
        kinds = [seeds]
    with drawing.style():
        return [plot for kind in kinds for plot in kind(study, columns)]
