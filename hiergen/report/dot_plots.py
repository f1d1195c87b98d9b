"""Draw a figure with a panel for each measure, a row for each condition, and a dot for each seed."""

import re
from collections.abc import Sequence
from statistics import median
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hiergen.report.conditions import Condition
from hiergen.report.drawing import (
    COLOURS,
    INK,
    LINE_HEIGHT,
    WIDTHS,
    PaperFigure,
    add_legend,
    text_width,
    wrap,
)
from hiergen.report.names import measure_name, metric_name, split_name
from hiergen.report.runs import interval_over_rows, score_in
from hiergen.report.studies import Study
from hiergen.results.listed import Measure

# All lengths are in inches.
NAME_WIDTHS = {1: 0.95, 2: 1.9}  # for a condition's name, by the figure's columns
MARGINS = 0.12  # at the two sides together
PANEL_GAP = 0.09  # between two panels
NARROWEST_PANEL = 0.53  # that has room for its three ticks
MOST_HEIGHT = 6.0  # of the rows together, which leaves a page room for titles, legend and caption

STAR: dict[str, Any] = {"marker": "*", "color": INK, "markersize": 8, "linestyle": "none"}
HOLLOW: dict[str, Any] = {"marker": "o", "color": INK, "markersize": 4, "markerfacecolor": "white"}
# A row with nothing to draw is shaded from end to end, since a mark would stand at some score.
EMPTY_ROW: dict[str, Any] = {"facecolor": "#e8e8e8", "linewidth": 0}
NOT_TOLD_APART: dict[str, Any] = {
    "fill": False,
    "hatch": "////",
    "color": "#aaaaaa",
    "linewidth": 0,
}

Legend = dict[str, Artist]


def _names(conditions: Sequence[Condition], columns: int) -> list[list[str]]:
    """Return the lines of each condition's name, as it stands beside its row."""
    return [wrap(condition.name, NAME_WIDTHS[columns]) for condition in conditions]


def _row_height(conditions: Sequence[Condition], columns: int) -> float:
    return max(0.24, 0.06 + LINE_HEIGHT * max(map(len, _names(conditions, columns))))


def _width_of_panels(conditions: Sequence[Condition], columns: int) -> float:
    names_width = max(text_width(line) for name in _names(conditions, columns) for line in name)
    return WIDTHS[columns] - MARGINS - names_width


def most_rows(conditions: Sequence[Condition], columns: int) -> int:
    """Return how many of these conditions fit in one figure."""
    return max(1, int(MOST_HEIGHT / _row_height(conditions, columns)))


def most_panels(conditions: Sequence[Condition], measures: Sequence[Measure], columns: int) -> int:
    """Return how many of these measures fit side by side, with no word of a title cut in two."""
    words = [word for each in measures for word in re.split(r"(?<=-)| ", measure_name(each))]
    panel_width = max(NARROWEST_PANEL, *map(text_width, words))
    return max(1, int(_width_of_panels(conditions, columns) / (panel_width + PANEL_GAP)))


def dot_plot(
    study: Study, conditions: Sequence[Condition], measures: Sequence[Measure], columns: int
) -> Figure:
    """Draw the conditions' scores on the measures, in a figure as wide as so many columns."""
    panel_width = _width_of_panels(conditions, columns) / len(measures) - PANEL_GAP
    titles = []
    for split, metric in measures:
        titles.append(wrap(split_name(split), panel_width) + wrap(metric_name(metric), panel_width))
    rows_height = _row_height(conditions, columns) * len(conditions)
    height = 0.48 + LINE_HEIGHT * max(map(len, titles)) + rows_height

    figure = PaperFigure(figsize=(WIDTHS[columns], height), layout="constrained")
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    legend: Legend = {}
    for panel, measure, title in zip(panels, measures, titles, strict=True):
        legend |= _draw_panel(panel, conditions, measure, COLOURS[study.role(measure)])
        panel.set(xlim=(-10, 114), xticks=[0, 50, 100])
        panel.set_title("\n".join(title), linespacing=1)
        panel.grid(axis="x")
    names = ["\n".join(lines) for lines in _names(conditions, columns)]
    panels[0].set_yticks(range(len(conditions)), names, linespacing=1)
    panels[0].set_ylim(len(conditions) - 0.5, -0.5)  # the first condition is at the top
    panels[len(panels) // 2].set_xlabel("% of rows")
    add_legend(figure, legend, columns)
    return figure


def _draw_panel(
    panel: Axes, conditions: Sequence[Condition], measure: Measure, colour: str
) -> Legend:
    """Draw one measure for all conditions, and return the entries that the legend needs for it."""
    legend: Legend = {}
    drawn = {}  # by row
    for row, condition in enumerate(conditions):
        if not condition.values_of_all_seeds(measure):
            legend["no score"] = panel.axhspan(row - 0.42, row + 0.42, **EMPTY_ROW)
        elif condition.is_indistinguishable(measure):
            band = panel.axhspan(row - 0.42, row + 0.42, **NOT_TOLD_APART)
            legend["the rows cannot tell this rule from the target"] = band
        else:
            drawn[row] = condition
            legend |= _draw_published(panel, row, condition, measure)
    _draw_spreads(panel, drawn, measure, colour)
    return legend | _draw_dots(panel, drawn, measure, colour)


def _draw_dots(panel: Axes, rows: dict[int, Condition], measure: Measure, colour: str) -> Legend:
    """Draw a dot for each seed, at different heights so that equal scores do not hide each other."""
    xs, ys, fills = [], [], []
    for row, condition in rows.items():
        seeds = len(condition.scored)
        offsets = np.linspace(-0.24, 0.24, seeds).tolist() if seeds > 1 else [0]
        for run, offset in zip(condition.scored, offsets, strict=True):
            score = score_in(run.scores, measure)
            if score is not None:
                xs.append(100 * score)
                ys.append(row + offset)
                fills.append(colour if run.learned else "white")
    panel.scatter(xs, ys, s=11, facecolors=fills, edgecolors=colour, linewidths=0.7, zorder=3)
    if "white" not in fills:
        return {}
    return {"did not learn the task": Line2D([], [], linestyle="none", **HOLLOW)}


def _draw_spreads(panel: Axes, rows: dict[int, Condition], measure: Measure, colour: str) -> None:
    """Draw the range and median of the seeds that learned, or a single run's interval over rows."""
    ranges = {}
    for row, condition in rows.items():
        scores = [100 * value for value in condition.values(measure)]
        if len(scores) > 1:
            ranges[row] = scores
        interval = interval_over_rows(condition.scored[0], measure)
        if interval and len(condition.scored) == 1:
            ends = [100 * end for end in interval]
            panel.plot(ends, [row, row], "|-", color=colour, linewidth=0.8, markersize=4)

    ys = np.array(list(ranges))
    least = [min(scores) for scores in ranges.values()]
    greatest = [max(scores) for scores in ranges.values()]
    medians = [median(scores) for scores in ranges.values()]
    panel.hlines(ys, least, greatest, color=colour, linewidth=0.8)
    panel.vlines(medians, ys - 0.38, ys + 0.38, color=INK, linewidth=1.2, zorder=3.5)


def _draw_published(panel: Axes, row: int, condition: Condition, measure: Measure) -> Legend:
    """Draw a star for each paper whose recipe the condition follows, and return the legend entries."""
    legend: Legend = {}
    for paper, published in condition.published(measure):
        if condition.follows(paper):
            (star,) = panel.plot(float(published["value"]), row, zorder=4, **STAR)
            legend[f"{paper.name}, {published['statistic']}"] = star
    return legend
