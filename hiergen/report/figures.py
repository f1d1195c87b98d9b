"""The report's figures. Colours are seaborn's colour-blind palette, and never the only cue."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import cycle
from statistics import median
from typing import Any

import matplotlib
import numpy as np
import seaborn
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hiergen.report.results import Study
from hiergen.report.tables import dose_series, measure_name

COLOURS = seaborn.color_palette("colorblind").as_hex()
BLUE, ORANGE, GREY, INK = COLOURS[0], COLOURS[3], "#777777", "#222222"
MARKERS, DASHES = "osD^vPX", ("-", "--", "-.", ":")
PUBLISHED: dict[str, Any] = {"marker": "*", "color": INK, "markersize": 9, "linestyle": "none"}


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    figure: Figure


def style() -> AbstractContextManager[None]:
    """Figures must be drawn and saved inside this. A $ in a task's name stays a $."""
    own: Any = {
        "text.parse_math": False,
        "font.size": 9,
        "font.family": "DejaVu Sans",
        "grid.color": "#e4e4e4",
        "pdf.fonttype": 42,
    }
    return matplotlib.rc_context({**seaborn.axes_style("whitegrid"), **own})


def plots(study: Study) -> Iterator[Plot]:
    name = f"{study.task}-{study.recipe}"
    yield Plot(
        name,
        f"{study.title}: each dot is a seed; the line spans the range, and the bar marks the median",
        seeds(study),
    )
    if dose_series(study):
        yield Plot(
            f"{name}-doses",
            f"{study.title}: dose and response; lines join the medians. A model that stops within its "
            "first epoch has seen only part of its dose",
            dose_response(study),
        )
    if any(run.curve for condition in study.conditions for run in condition.runs):
        yield Plot(
            f"{name}-curves",
            f"{study.title}: learning curves, a line for each seed. They were never used to choose anything",
            curves(study),
        )


def seeds(study: Study) -> Figure:
    conditions, panels = study.conditions, study.panels
    margin = 0.07 * max(len(condition.label) for condition in conditions)
    figure = Figure(
        figsize=(margin + 0.4 + 1.65 * len(panels), 1.5 + 0.36 * len(conditions)),
        layout="constrained",
    )
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    legend: dict[str, Any] = {}
    for panel, measure in zip(axes, panels, strict=True):
        colour = (
            GREY
            if not measure[0].startswith("gen")
            else BLUE
            if measure == study.headline(measure[0])
            else ORANGE
        )
        for y, condition in enumerate(conditions):
            runs = [run for run in condition.runs if measure in run.scores]
            if not runs:
                continue
            x = [100 * run.scores[measure] for run in runs]
            offsets = np.linspace(-0.22, 0.22, len(x)) if len(x) > 1 else np.zeros(1)
            panel.plot([min(x), max(x)], [y, y], color=colour, linewidth=1)
            panel.plot([median(x)] * 2, [y - 0.36, y + 0.36], color=INK, linewidth=1.4)
            fills = [colour if run.learned else "white" for run in runs]
            panel.scatter(x, y + offsets, s=20, facecolors=fills, edgecolors=colour, zorder=3)
            if "white" in fills:
                legend["under 95% on TEST"] = Line2D(
                    [], [], marker="o", color=GREY, markerfacecolor="white", linestyle="none"
                )
            if paper := condition.published.get(measure):
                legend[f"published {paper['statistic']}"] = panel.plot(
                    float(paper["value"]), y, zorder=4, **PUBLISHED
                )[0]
        panel.set(
            xlim=(-7, 107),
            xticks=[0, 50, 100],
            xlabel="%",
            title=measure_name(measure).replace(" ", "\n", 1),
        )
        panel.grid(axis="y", visible=False)
    axes[0].set_yticks(range(len(conditions)), [condition.label for condition in conditions])
    axes[0].set_ylim(len(conditions) - 0.4, -0.6)
    if legend:
        figure.legend(
            legend.values(), legend.keys(), loc="outside lower center", ncols=2, frameon=False
        )
    figure.suptitle(study.title, fontweight="bold")
    return figure


def dose_response(study: Study) -> Figure:
    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    panel, measure, series = figure.subplots(), study.headline(study.gens[0]), dose_series(study)
    tried = sorted({dose for doses in series.values() for dose in doses})
    lines = []
    for doses, colour, marker, dash in zip(
        series.values(), cycle(COLOURS), cycle(MARKERS), cycle(DASHES), strict=False
    ):
        values = {
            dose: [100 * v for v in condition.values(measure)] for dose, condition in doses.items()
        }
        lines += panel.plot(
            list(values),
            [median(x) for x in values.values()],
            color=colour,
            marker=marker,
            linestyle=dash,
        )
        panel.scatter(
            [d for d, x in values.items() for _ in x],
            [v for x in values.values() for v in x],
            s=10,
            color=colour,
            marker=marker,
            alpha=0.6,
        )
    panel.set_xscale("symlog", linthresh=tried[1], linscale=0.6)
    panel.set_xticks(tried, [f"{dose:,}" for dose in tried])
    panel.minorticks_off()
    panel.set(
        ylim=(-4, 104),
        xlabel="disambiguating rows in training",
        ylabel=f"{measure_name(measure)} (%)",
    )
    figure.legend(lines, list(series), loc="outside right center", frameon=False)
    figure.suptitle(study.title, fontweight="bold")
    return figure


def curves(study: Study) -> Figure:
    conditions = [
        condition for condition in study.conditions if any(run.curve for run in condition.runs)
    ]
    columns = min(3, len(conditions))
    rows = -(-len(conditions) // columns)
    figure = Figure(figsize=(max(6.0, 3.3 * columns), 1.1 + 2.3 * rows), layout="constrained")
    axes, legend = figure.subplots(rows, columns, sharey=True, squeeze=False).flatten(), {}
    for panel, condition in zip(axes, conditions, strict=False):
        for measure, colour, dash in zip(
            study.panels,
            cycle([GREY, BLUE, ORANGE, COLOURS[4], COLOURS[2], COLOURS[9]]),
            cycle(DASHES),
            strict=False,
        ):
            seen = (
                {at: s[measure] for at, s in run.curve.items() if measure in s}
                for run in condition.runs
            )
            for points in filter(None, seen):
                line = panel.plot(
                    list(points),
                    [100 * v for v in points.values()],
                    color=colour,
                    linestyle=dash,
                    linewidth=1.1,
                    marker=".",
                    markersize=3,
                )
                legend[measure_name(measure)] = line[0]
        panel.set(
            xlim=(0, None),
            ylim=(-4, 104),
            xlabel="updates",
            ylabel="%" if panel.get_subplotspec().is_first_col() else "",
        )
        panel.set_title(condition.label.replace(", ", "\n", 1), fontsize=9)
    for unused in axes[len(conditions) :]:
        unused.set_visible(False)
    figure.legend(
        legend.values(), legend.keys(), loc="outside lower center", ncols=3, frameon=False
    )
    figure.suptitle(study.title, fontweight="bold")
    return figure
