"""The figures of `hiergen inspect`, in the report's style and as wide as two columns of a page."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hiergen.report.drawing import COLOURS, INK, WIDTHS, PaperFigure, style
from hiergen.report.studies import Role

ROW_INCHES = 0.21
MOST_NUMBERED_COLUMNS = 12  # a wider grid has no room for a number in each cell
LEAST_SCALE = 1.0  # in nats, so that the colours never magnify what is next to nothing


class Grid(NamedTuple):
    """One heat map. A cell that has no value is grey."""

    title: str
    rows: Sequence[str]  # from the bottom up
    columns: Sequence[str]
    values: Mapping[tuple[str, str], float]  # by row and column


class Curves(NamedTuple):
    """One label's accuracy in each layer, with its baselines."""

    title: str
    stack: str
    model: Sequence[float]
    untrained: Sequence[float]
    position_only: float
    chance: float


def draw_grids(grids: Sequence[Grid], shared_scale: str = "", column_label: str = "") -> Figure:
    """Draw heat maps of the same rows, two abreast.

    If they have a `shared_scale`, that is the label of their one colour bar.
    """
    abreast = min(len(grids), 2)
    tiers = math.ceil(len(grids) / abreast)
    height = tiers * (1.3 + ROW_INCHES * len(grids[0].rows))
    with style():
        figure = PaperFigure(figsize=(WIDTHS[2], height), layout="constrained")
        panels = list(figure.subplots(tiers, abreast, sharey=True, squeeze=False).flat)
        for panel in panels[len(grids) :]:
            panel.remove()
        del panels[len(grids) :]
        for panel, grid in zip(panels, grids, strict=True):
            image = _draw_grid(panel, grid, _scale(grids if shared_scale else [grid]))
            panel.set_xlabel(column_label)
            if not shared_scale:
                figure.colorbar(image, ax=panel, label="nats")
        if shared_scale:
            figure.colorbar(image, ax=panels, label=shared_scale, pad=0.02)
    return figure


def _scale(grids: Sequence[Grid]) -> float:
    return max(LEAST_SCALE, *(abs(value) for grid in grids for value in grid.values.values()))


def _draw_grid(panel: Axes, grid: Grid, scale: float) -> AxesImage:
    values = np.array(
        [[grid.values.get((row, column), np.nan) for column in grid.columns] for row in grid.rows]
    )
    panel.set_facecolor("#d9d9d9")
    image = panel.imshow(
        values, cmap="RdBu_r", vmin=-scale, vmax=scale, origin="lower", aspect="auto"
    )
    panel.set_title(grid.title)
    panel.set_yticks(range(len(grid.rows)), grid.rows)
    panel.set_xticks(range(len(grid.columns)), grid.columns)
    if max(map(len, grid.columns)) > 2:
        for label in panel.get_xticklabels():
            label.set(rotation=50, horizontalalignment="right", rotation_mode="anchor")
    if len(grid.columns) <= MOST_NUMBERED_COLUMNS:
        for (row, column), value in np.ndenumerate(values):
            if abs(value) >= 0.05:  # which no missing value is
                text = f"{value:.0f}" if abs(value) >= 9.95 else f"{value:.1f}"
                colour = "white" if abs(value) > 0.6 * scale else INK
                panel.text(column, row, text, ha="center", va="center", color=colour, fontsize=7)
    return image


def draw_curves(labels: Sequence[Curves], measure: str) -> Figure:
    """Draw a panel for each label, with the layers along its bottom."""
    with style():
        figure = PaperFigure(figsize=(WIDTHS[2], 2.4), layout="constrained")
        (panels,) = figure.subplots(1, len(labels), sharey=True, squeeze=False)
        for panel, curves in zip(panels, labels, strict=True):
            panel.plot(curves.model, "o-", color=COLOURS[Role.TARGET], label="the model", zorder=3)
            panel.plot(curves.untrained, "s--", color=COLOURS[Role.RIVAL], label="untrained")
            panel.axhline(curves.position_only, linestyle="-.", color=INK, label="position alone")
            panel.axhline(curves.chance, linestyle=":", color=COLOURS[Role.TEST], label="chance")
            panel.set(title=curves.title, xlabel=f"{curves.stack} layer", ylim=(-0.04, 1.04))
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
            panel.yaxis.set_major_formatter(PercentFormatter(1))
        panels[0].set_ylabel(measure)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
