"""Draw a figure with a panel for each measure, a row for each condition, and a dot for each seed."""

from collections.abc import Sequence
from statistics import median
from typing import Any, NamedTuple

import numpy as np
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
from hiergen.report.names import metric_name, split_name
from hiergen.report.runs import interval_over_rows
from hiergen.report.studies import Study
from hiergen.results.listed import Measure

NAME_WIDTHS = {1: 1.17, 2: 2.0}  # the inches for a condition's name, by the figure's columns
STAR: dict[str, Any] = {"marker": "*", "color": INK, "markersize": 8, "linestyle": "none"}


class Dot(NamedTuple):
    """One seed's score. The dot is hollow unless that seed learned the task."""

    x: float
    y: float
    learned: bool


def name_lines(condition: Condition, columns: int) -> list[str]:
    """Return the lines of a condition's name, as it stands beside its row."""
    return wrap(condition.name, NAME_WIDTHS[columns], most_lines=5)


def dot_plot(
    study: Study, conditions: Sequence[Condition], measures: Sequence[Measure], columns: int
) -> Figure:
    """Draw the conditions' scores on the measures, in a figure as wide as so many columns."""
    names = [name_lines(condition, columns) for condition in conditions]
    names_width = max(text_width(line) for name in names for line in name)
    panel_width = (WIDTHS[columns] - names_width) / len(measures) - 0.06
    titles = []
    for split, metric in measures:
        titles.append(wrap(split_name(split), panel_width) + wrap(metric_name(metric), panel_width))
    row_height = max(0.24, 0.03 + LINE_HEIGHT * max(map(len, names)))
    height = 0.42 + LINE_HEIGHT * max(map(len, titles)) + row_height * len(conditions)

    figure = PaperFigure(figsize=(WIDTHS[columns], height), layout="constrained")
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    legend: dict[str, Line2D] = {}
    for panel, measure, title in zip(panels, measures, titles, strict=True):
        legend |= _draw_panel(panel, conditions, measure, COLOURS[study.role(measure)])
        panel.set(xlim=(-8, 108), xticks=[0, 50, 100])
        panel.set_title("\n".join(title), linespacing=1)
        panel.grid(axis="x")
    panels[0].set_yticks(range(len(conditions)), ["\n".join(name) for name in names], linespacing=1)
    panels[0].set_ylim(len(conditions) - 0.45, -0.55)  # the first condition is at the top
    panels[len(panels) // 2].set_xlabel("% of rows")
    add_legend(figure, legend, columns)
    return figure


def _draw_panel(
    panel: Axes, conditions: Sequence[Condition], measure: Measure, colour: str
) -> dict[str, Line2D]:
    """Draw one measure for all conditions, and return the entries that the legend needs for it."""
    legend: dict[str, Line2D] = {}
    dots = []
    ranges = {}  # the scores in each row that has several seeds
    for row, condition in enumerate(conditions):
        scores = [100 * value for value in condition.values(measure)]
        if not scores or condition.is_indistinguishable(measure):
            panel.text(50, row, "n/a" if scores else "–", ha="center", va="center", color="#777777")
            continue
        dots += _dots(row, condition, measure)
        if len(scores) > 1:
            ranges[row] = scores
        else:
            _draw_whiskers(panel, row, condition, measure, colour)
        legend |= _draw_published(panel, row, condition, measure)

    if ranges:
        _draw_ranges(panel, ranges, colour)
    if dots:
        legend |= _draw_dots(panel, dots, colour)
    return legend


def _dots(row: int, condition: Condition, measure: Measure) -> list[Dot]:
    """Return a dot for each seed, at different heights so that equal scores do not hide each other."""
    runs = [run for run in condition.runs if measure in run.scores]
    offsets = np.linspace(-0.24, 0.24, len(runs)).tolist() if len(runs) > 1 else [0]
    return [
        Dot(100 * run.scores[measure], row + offset, run.learned)
        for run, offset in zip(runs, offsets, strict=True)
    ]


def _draw_dots(panel: Axes, dots: Sequence[Dot], colour: str) -> dict[str, Line2D]:
    """Draw the dots, and return a legend entry if any of them is hollow."""
    panel.scatter(
        [dot.x for dot in dots],
        [dot.y for dot in dots],
        s=11,
        facecolors=[colour if dot.learned else "white" for dot in dots],
        edgecolors=colour,
        linewidths=0.7,
        zorder=3,
    )
    if all(dot.learned for dot in dots):
        return {}
    hollow = Line2D(
        [], [], color=INK, linestyle="none", marker="o", markersize=4, markerfacecolor="white"
    )
    return {"under 95% on TEST": hollow}


def _draw_ranges(panel: Axes, ranges: dict[int, list[float]], colour: str) -> None:
    """Draw a line from each row's least score to its greatest, and a bar at its median."""
    rows = np.array(list(ranges))
    least = [min(scores) for scores in ranges.values()]
    greatest = [max(scores) for scores in ranges.values()]
    medians = [median(scores) for scores in ranges.values()]
    panel.hlines(rows, least, greatest, color=colour, linewidth=0.8)
    panel.vlines(medians, rows - 0.38, rows + 0.38, color=INK, linewidth=1.2, zorder=3.5)


def _draw_whiskers(
    panel: Axes, row: int, condition: Condition, measure: Measure, colour: str
) -> None:
    """Draw the interval over rows of a condition's only run with this measure."""
    (run,) = [run for run in condition.runs if measure in run.scores]
    interval = interval_over_rows(run, measure)
    if interval:
        ends = [100 * end for end in interval]
        panel.plot(ends, [row, row], "|-", color=colour, linewidth=0.8, markersize=4)


def _draw_published(
    panel: Axes, row: int, condition: Condition, measure: Measure
) -> dict[str, Line2D]:
    """Draw a star for each paper whose recipe the condition follows, and return the legend entries."""
    legend = {}
    for paper, published in condition.published(measure):
        if condition.follows(paper):
            (star,) = panel.plot(float(published["value"]), row, zorder=4, **STAR)
            legend[f"{paper.name}, {published['statistic']}"] = star
    return legend
