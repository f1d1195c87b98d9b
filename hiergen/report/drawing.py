"""The two kinds of figure, dots and lines, at the widths of an ACL page. A colour stands for a role."""

import textwrap
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from statistics import median
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import EngFormatter, MaxNLocator

from hiergen.report.latex import COLUMN, PAGE
from hiergen.report.names import measure_name, metric_name, split_name
from hiergen.report.studies import Condition, Role, Study
from hiergen.results.listing import Measure

# Okabe and Ito's palette. In a figure of lines, the dashes and markers differ too.
COLOURS = {
    Role.TEST: "#777777",
    Role.TARGET: "#0072b2",
    Role.RIVAL: "#d55e00",
    Role.DIAGNOSTIC: "#cc79a7",
    Role.OTHER: "#e69f00",
}
INK, GRID, FONT_SIZE = "#222222", "#e4e4e4", 9
DASHES, MARKERS = ("-", "--", ":", "-."), "os^Dv"
PUBLISHED: dict[str, Any] = {"marker": "*", "color": INK, "markersize": 8, "linestyle": "none"}
WIDTHS = {1: COLUMN, 2: PAGE}
LINE = 0.14  # the height of a line of text, in inches
Series = Mapping[Measure, Sequence[Mapping[int, float]]]  # a line for each seed


def style() -> AbstractContextManager[None]:
    """Whatever the user's own matplotlibrc says. A $ in a name stays a $."""
    own: Any = {
        "text.parse_math": False,
        "text.hinting": "none",  # so that a PNG's text is as wide as the PDF's
        "font.family": ["STIXGeneral", "DejaVu Sans"],  # like Times, and shipped with matplotlib
        "font.size": FONT_SIZE,
        "axes.titlesize": FONT_SIZE,
        "axes.titlepad": 3,
        "axes.labelpad": 2,
        "axes.edgecolor": "#bbbbbb",
        "axes.axisbelow": True,
        "grid.color": GRID,
        "xtick.major.size": 0,
        "ytick.major.size": 0,
        "legend.frameon": False,
        "legend.columnspacing": 1.2,
        "legend.handletextpad": 0.4,
        "legend.borderaxespad": 0.1,
        "pdf.fonttype": 42,
    }
    usual: Any = {k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"}
    return matplotlib.rc_context(usual | own)


class PaperFigure(Figure):
    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        """Fonts are embedded as TrueType also when a user saves it."""
        with style():
            super().savefig(*arguments, **keywords)


def _inches(text: str) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(), False)[0] / 72


def _wrapped(text: str, inches: float, most: int = 4) -> list[str]:
    """The middle of a name that is too long goes, since its end tells it apart."""
    least = min(12, max(map(len, text.split()), default=1))
    for characters in range(min(len(text), int(25 * inches)), least, -1):
        if all(_inches(line) <= inches for line in textwrap.wrap(text, characters)):
            break
    else:
        characters = least
    lines = textwrap.wrap(text, characters) or [""]
    return lines if len(lines) <= most else [*lines[: most - 2], "…", lines[-1]]


def name_lines(condition: Condition, columns: int) -> list[str]:
    return _wrapped(condition.name, 1.17 if columns == 1 else 2.0, most=5)


def _legend(figure: Figure, entries: Mapping[str, Line2D], columns: int) -> None:
    if entries:
        labels = [_wrapped(label, WIDTHS[columns] - 0.6) for label in entries]
        widest = max(_inches(line) for label in labels for line in label)
        across = max(1, int(WIDTHS[columns] // (widest + 0.42)))
        texts = ["\n".join(label) for label in labels]
        figure.legend(entries.values(), texts, loc="outside lower center", ncols=across)
        down = -(-len(entries) // across) * max(map(len, labels))
        figure.set_figheight(figure.get_figheight() + 0.1 + 0.18 * down)


def dots(
    study: Study, conditions: Sequence[Condition], measures: Sequence[Measure], columns: int
) -> Figure:
    """A panel for each measure, a row for each condition, and a dot for each seed."""
    names = [name_lines(condition, columns) for condition in conditions]
    row = max(0.24, 0.03 + LINE * max(map(len, names)))
    room = (WIDTHS[columns] - max(_inches(n) for name in names for n in name)) / len(
        measures
    ) - 0.06
    titles = [
        [*_wrapped(split_name(split), room), *_wrapped(metric_name(metric), room)]
        for split, metric in measures
    ]
    height = 0.42 + LINE * max(map(len, titles)) + row * len(conditions)
    figure = PaperFigure(figsize=(WIDTHS[columns], height), layout="constrained")
    axes = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    legend: dict[str, Line2D] = {}
    for panel, measure, title in zip(axes, measures, titles, strict=True):
        legend |= _dot_panel(panel, conditions, measure, COLOURS[study.role(measure)])
        panel.set(xlim=(-8, 108), xticks=[0, 50, 100])
        panel.set_title("\n".join(title), linespacing=1)
        panel.grid(axis="x")
    axes[0].set_yticks(range(len(conditions)), ["\n".join(name) for name in names], linespacing=1)
    axes[0].set_ylim(len(conditions) - 0.45, -0.55)
    axes[len(axes) // 2].set_xlabel("% of rows")
    _legend(figure, legend, columns)
    return figure


def _dot_panel(
    panel: Axes, conditions: Sequence[Condition], measure: Measure, colour: str
) -> dict[str, Line2D]:
    legend, points, ranges = {}, list[tuple[float, float, bool]](), []
    for y, condition in enumerate(conditions):
        runs = [run for run in condition.runs if measure in run.scores]
        if not runs or condition.hides(measure):
            panel.text(50, y, "n/a" if runs else "–", ha="center", va="center", color="#777777")
            continue
        x = [100 * run.scores[measure] for run in runs]
        offsets = np.linspace(-0.24, 0.24, len(x)) if len(x) > 1 else [0]
        points += zip(x, np.add(y, offsets), (run.learned for run in runs), strict=True)
        ranges += [(y, min(x), max(x), median(x))] * (len(x) > 1)
        if len(runs) == 1 and (ends := runs[0].interval(measure)):
            panel.plot(
                np.multiply(100, ends), [y, y], "|-", color=colour, linewidth=0.8, markersize=4
            )
        for paper, value in condition.published(measure):
            if condition.follows(paper):
                star = panel.plot(float(value["value"]), y, zorder=4, **PUBLISHED)
                legend[f"{paper.name}, {value['statistic']}"] = star[0]
    if ranges:
        at, least, most, middle = np.transpose(ranges)
        panel.hlines(at, least, most, color=colour, linewidth=0.8)
        panel.vlines(middle, at - 0.38, at + 0.38, color=INK, linewidth=1.2, zorder=3.5)
    if points:
        across, down, learned = zip(*points, strict=True)
        fills = [colour if own else "white" for own in learned]
        panel.scatter(
            across, down, 11, facecolors=fills, edgecolors=colour, linewidths=0.7, zorder=3
        )
        if not all(learned):
            hollow: Any = {"marker": "o", "markersize": 4, "markerfacecolor": "white"}
            legend["under 95% on TEST"] = Line2D([], [], color=INK, linestyle="none", **hollow)
    return legend


def lines(
    study: Study, panels: Sequence[tuple[str, Series]], axis: str, columns: int, medians: bool
) -> Figure:
    """A panel for each model. With `medians`, the seeds are faint and their median is bold."""
    down = -(-len(panels) // (2 * columns))
    across = -(-len(panels) // down)
    titles = [_wrapped(title, (WIDTHS[columns] - 0.5) / across - 0.1, 3) for title, _ in panels]
    height = 0.2 + down * (1.3 + LINE * max(map(len, titles)))
    figure = PaperFigure(figsize=(WIDTHS[columns], height), layout="constrained")
    axes = figure.subplots(down, across, sharey=True, squeeze=False).flatten()
    measures = list(dict.fromkeys(measure for _, series in panels for measure in series))
    legend: dict[str, Line2D] = {}
    scale, unit = (1, "nats") if measures[0][1] == "log_odds" else (100, "% of rows")
    for at, (panel, (_, series), title) in enumerate(zip(axes, panels, titles, strict=False)):
        places = sorted({x for seeds in series.values() for seed in seeds for x in seed})
        for measure, seeds in series.items():
            order = measures.index(measure)
            look: Any = {"color": COLOURS[study.role(measure)], "linestyle": DASHES[order % 4]}
            marked = {"marker": MARKERS[order % 5], "markersize": 2.5 if len(places) < 25 else 0}
            faint: Any = (
                {"alpha": 0.3, "linewidth": 0.6} if medians else {"linewidth": 0.9} | marked
            )
            for seed in seeds if len(seeds) > 1 or not medians else ():
                line = panel.plot(list(seed), [scale * y for y in seed.values()], **look, **faint)
            if medians:
                known = {x: [s[x] for s in seeds if x in s] for x in places}
                middle = {x: scale * median(ys) for x, ys in known.items() if ys}
                line = panel.plot(
                    list(middle), list(middle.values()), linewidth=1.3, **look, **marked
                )
            legend[measure_name(measure)] = line[0]
        if scale == 1:
            panel.axhline(0, color=INK, linewidth=0.6)
        else:
            panel.set(ylim=(-5, 105), yticks=[0, 50, 100])
        panel.set_title("\n".join(title), linespacing=1)
        panel.set_ylabel(unit * (at % across == 0))
        panel.set_xlabel(axis * (at + across >= len(panels)))
        panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5], integer=True, min_n_ticks=1))
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.grid()
        if medians and at:  # the models then met the same lengths or doses
            panel.sharex(axes[0])
    for unused in axes[len(panels) :]:
        unused.remove()
    _legend(figure, legend, columns)
    return figure


def space_by_logarithm(figure: Figure, values: Sequence[int]) -> None:
    """For values that span orders of magnitude and may start at zero."""
    ticks = values[:: -(-len(values) // 5)]
    for panel in figure.axes:
        panel.set_xscale("symlog", linthresh=min(filter(None, values)), linscale=0.6)
        panel.set_xticks(ticks, [EngFormatter(sep="")(tick) for tick in ticks])
        panel.minorticks_off()
        panel.autoscale(axis="x")  # its margins were those of the linear scale
