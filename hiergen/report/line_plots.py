"""Draw a figure with a panel for each model, in which scores run over updates, lengths or doses."""

import math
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

Curve = Mapping[int, float]  # one seed's score at each update, length or dose


class Panel(NamedTuple):
    """What one panel shows: a model's name, and for each measure the curves of its seeds."""

    title: str
    curves: Mapping[Measure, Sequence[Curve]]


def line_plot(
    study: Study, panels: Sequence[Panel], x_label: str, columns: int, medians: bool
) -> Figure:
    """Draw the panels. With `medians`, the seeds are faint and their median is bold."""
    rows = math.ceil(len(panels) / (2 * columns))
    per_row = math.ceil(len(panels) / rows)
    title_width = (WIDTHS[columns] - 0.5) / per_row - 0.1
    titles = [wrap(panel.title, title_width, most_lines=3) for panel in panels]
    height = 0.2 + rows * (1.3 + LINE_HEIGHT * max(map(len, titles)))
    figure = PaperFigure(figsize=(WIDTHS[columns], height), layout="constrained")
    grid = figure.subplots(rows, per_row, sharey=True, squeeze=False).flatten()

    measures = list(dict.fromkeys(measure for panel in panels for measure in panel.curves))
    styles = {measure: _line_style(study, measure, index) for index, measure in enumerate(measures)}
    in_nats = _is_log_odds(measures[0])
    legend: dict[str, Line2D] = {}
    for index, panel in enumerate(panels):
        axes = grid[index]
        legend |= _draw_panel(axes, panel, styles, medians)
        _format_axes(axes, in_nats)
        axes.set_title("\n".join(titles[index]), linespacing=1)
        if index % per_row == 0:
            axes.set_ylabel("nats" if in_nats else "% of rows")
        if index + per_row >= len(panels):  # no panel lies below this one
            axes.set_xlabel(x_label)
        if medians and index > 0:  # the models then met the same lengths or doses
            axes.sharex(grid[0])
    for unused in grid[len(panels) :]:
        unused.remove()
    add_legend(figure, legend, columns)
    return figure


def _is_log_odds(measure: Measure) -> bool:
    _, metric = measure
    return metric == "log_odds"


def _line_style(study: Study, measure: Measure, index: int) -> dict[str, Any]:
    """Return the colour of the measure's role, with the dashes and marker of its place in the legend."""
    return {
        "color": COLOURS[study.role(measure)],
        "linestyle": DASHES[index % len(DASHES)],
        "marker": MARKERS[index % len(MARKERS)],
    }


def _draw_panel(
    axes: Axes, panel: Panel, styles: Mapping[Measure, dict[str, Any]], medians: bool
) -> dict[str, Line2D]:
    """Draw a model's curves, and return the legend entry of each measure."""
    positions = {x for curves in panel.curves.values() for curve in curves for x in curve}
    marker_size = 2.5 if len(positions) <= MOST_MARKERS else 0
    legend = {}
    for measure, curves in panel.curves.items():
        style = styles[measure] | {"markersize": marker_size}
        if medians:
            if len(curves) > 1:
                faint = style | {"marker": "none", "alpha": 0.3, "linewidth": 0.6}
                for curve in curves:
                    _draw_curve(axes, measure, curve, faint)
            line = _draw_curve(axes, measure, _median_curve(curves), style | {"linewidth": 1.3})
        else:
            for curve in curves:
                line = _draw_curve(axes, measure, curve, style | {"linewidth": 0.9})
        legend[measure_name(measure)] = line
    return legend


def _draw_curve(axes: Axes, measure: Measure, curve: Curve, style: Mapping[str, Any]) -> Line2D:
    """Draw shares in per cent, and log odds as they are."""
    scale = 1 if _is_log_odds(measure) else 100
    (line,) = axes.plot(list(curve), [scale * y for y in curve.values()], **style)
    return line


def _median_curve(curves: Sequence[Curve]) -> Curve:
    """Return at each position the median of the seeds that have a score there."""
    positions = sorted({x for curve in curves for x in curve})
    return {x: median(curve[x] for curve in curves if x in curve) for x in positions}


def _format_axes(axes: Axes, in_nats: bool) -> None:
    if in_nats:
        axes.axhline(0, color=INK, linewidth=0.6)
    else:
        axes.set(ylim=(-5, 105), yticks=[0, 50, 100])
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5], integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid()


def use_logarithmic_x(figure: Figure, values: Sequence[int]) -> None:
    """Space the x axes for ascending values that span orders of magnitude and may start at zero."""
    ticks = values[:: math.ceil(len(values) / 5)]
    least_positive = min(value for value in values if value > 0)
    for axes in figure.axes:
        axes.set_xscale("symlog", linthresh=least_positive, linscale=0.6)
        axes.set_xticks(ticks, [EngFormatter(sep="")(tick) for tick in ticks])
        axes.minorticks_off()
        axes.autoscale(axis="x")  # its margins were those of the linear scale
