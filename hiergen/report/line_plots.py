"""Draw a figure with a panel for each model, in which scores run over updates, lengths or doses."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from hiergen.report.drawing import COLOURS, INK, LINE_HEIGHT, WIDTHS, PaperFigure, add_legend, wrap
from hiergen.report.names import measure_name
from hiergen.report.studies import Study
from hiergen.results.listed import Measure

DASHES = ("-", "--", ":", "-.")
MARKERS = "os^Dv"
MOST_MARKERS = 24  # a line with more points than this has no markers
MOST_TICKS = 4  # whose labels fit under a narrow panel

Style = dict[str, Any]


class Point(NamedTuple):
    """One score of one seed, at some update, length or dose."""

    model: str
    seed: int
    learned: bool
    measure: Measure
    x: int
    value: float


def line_plot(
    study: Study, points: Sequence[Point], x_label: str, columns: int, medians: bool
) -> Figure:
    """Draw a line for each seed. With `medians`, add the median of those that learned the task."""
    models = list(dict.fromkeys(point.model for point in points))
    rows = math.ceil(len(models) / (2 * columns))
    per_row = math.ceil(len(models) / rows)
    titles = [wrap(model, (WIDTHS[columns] - 0.6) / per_row - 0.15) for model in models]
    height = 0.2 + rows * (1.3 + LINE_HEIGHT * max(map(len, titles)))
    figure = PaperFigure(figsize=(WIDTHS[columns], height), layout="constrained")
    grid = figure.subplots(rows, per_row, sharey=True, squeeze=False).flatten()

    measures = list(dict.fromkeys(point.measure for point in points))
    styles = {measure: _line_style(study, measure, index) for index, measure in enumerate(measures)}
    in_nats = _is_log_odds(measures[0])
    for index, model in enumerate(models):
        axes = grid[index]
        for measure in measures:
            own = [point for point in points if (point.model, point.measure) == (model, measure)]
            _draw_measure(axes, own, styles[measure], medians)
        _format_axes(axes, in_nats)
        axes.set_title("\n".join(titles[index]), linespacing=1)
        if index % per_row == 0:
            axes.set_ylabel("nats" if in_nats else "% of rows")
        if index + per_row >= len(models):  # no panel lies below this one
            axes.set_xlabel(x_label)
        if medians and index > 0:  # the models then met the same lengths or doses
            axes.sharex(grid[0])
    for unused in grid[len(models) :]:
        unused.remove()
    legend = {
        measure_name(each): Line2D([], [], markersize=2.5, **styles[each]) for each in measures
    }
    add_legend(figure, legend, columns)
    return figure


def _is_log_odds(measure: Measure) -> bool:
    _, metric = measure
    return metric == "log_odds"


def _line_style(study: Study, measure: Measure, index: int) -> Style:
    """Return the colour of the measure's role, with the dashes and marker of its place in the legend."""
    return {
        "color": COLOURS[study.role(measure)],
        "linestyle": DASHES[index % len(DASHES)],
        "marker": MARKERS[index % len(MARKERS)],
    }


def _draw_measure(axes: Axes, points: Sequence[Point], style: Style, medians: bool) -> None:
    """Draw one model's points on one measure: shares in per cent, and log odds as they are."""
    by_seed: dict[int, dict[int, float]] = defaultdict(dict)
    of_learners = defaultdict(list)  # by x
    for point in points:
        y = point.value if _is_log_odds(point.measure) else 100 * point.value
        by_seed[point.seed][point.x] = y
        if point.learned:
            of_learners[point.x].append(y)

    has_few_points = len({point.x for point in points}) <= MOST_MARKERS
    style = style | {"markersize": 2.5 if has_few_points else 0, "linewidth": 0.9}
    has_median = medians and len(by_seed) > 1 and bool(of_learners)
    faint = style | {"marker": "none", "alpha": 0.3, "linewidth": 0.6}
    for curve in by_seed.values():
        _draw_curve(axes, curve, faint if has_median else style)
    if has_median:
        # The line breaks where no seed learned the task.
        median_curve = {point.x: median(of_learners[point.x] or [math.nan]) for point in points}
        _draw_curve(axes, median_curve, style | {"linewidth": 1.5})


def _draw_curve(axes: Axes, curve: Mapping[int, float], style: Style) -> None:
    positions = sorted(curve)
    axes.plot(positions, [curve[x] for x in positions], **style)


def _format_axes(axes: Axes, in_nats: bool) -> None:
    if in_nats:
        axes.axhline(0, color=INK, linewidth=0.6)
    else:
        axes.set(ylim=(-5, 105), yticks=[0, 50, 100])
    locator = MaxNLocator(MOST_TICKS, steps=[1, 2, 5], integer=True, min_n_ticks=1)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid()


def use_logarithmic_x(figure: Figure, values: Sequence[int]) -> None:
    """Space the x axes for ascending values that span orders of magnitude and may start at zero."""
    least_positive = min(value for value in values if value > 0)
    for axes in figure.axes:
        axes.set_xscale("symlog", linthresh=least_positive, linscale=0.6)
        places = axes.xaxis.get_transform().transform(values)
        room = (places[-1] - places[0]) / MOST_TICKS
        ticks = {places[0]: values[0]}
        for place, value in zip(places, values, strict=True):
            if place - max(ticks) >= room:
                ticks[place] = value
        axes.set_xticks(list(ticks.values()), map(EngFormatter(sep=""), ticks.values()))
        axes.minorticks_off()
        axes.autoscale(axis="x")  # its margins were those of the linear scale
