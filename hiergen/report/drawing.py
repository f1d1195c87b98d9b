"""What all figures share: the widths of an ACL page, fonts, colours, wrapped text and a legend."""

import math
import re
import textwrap
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from hiergen.report.studies import Role

# Okabe and Ito's palette. In a figure of lines, the dashes and markers differ too.
COLOURS = {
    Role.TEST: "#777777",
    Role.TARGET: "#0072b2",
    Role.RIVAL: "#d55e00",
    Role.DIAGNOSTIC: "#cc79a7",
    Role.OTHER: "#e69f00",
}
INK = "#222222"
GRID = "#e4e4e4"
FONTS = ["STIXGeneral", "DejaVu Sans"]  # the first is like Times, and both come with matplotlib
FONT_SIZE = 9
# All lengths are in inches.
WIDTHS = {1: 7.7 / 2.54, 2: 16 / 2.54}  # of a figure that spans one column, or two
LINE_HEIGHT = 0.14
MOST_CHARACTERS_PER_INCH = 25
UNBREAKABLE_SPACE = "\N{NO-BREAK SPACE}"


def style() -> AbstractContextManager[None]:
    """Return a context in which our settings hold, whatever the user's matplotlibrc says."""
    settings: Any = {
        "text.parse_math": False,  # so that a $ in a name stays a $
        "text.hinting": "none",  # so that a PNG's text is as wide as the PDF's
        "font.family": FONTS,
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
    defaults: Any = dict(matplotlib.rcParamsDefault)
    del defaults["backend"]
    return matplotlib.rc_context(defaults | settings)


class PaperFigure(Figure):
    """A figure that keeps our style when the user saves it."""

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        """Save the figure, with its fonts embedded as TrueType."""
        with style():
            super().savefig(*arguments, **keywords)


@cache
def text_width(text: str) -> float:
    """Return the width of a line of text in our style, in inches."""
    font = FontProperties(family=FONTS, size=FONT_SIZE)
    points, _, _ = text_to_path.get_text_width_height_descent(text, font, ismath=False)
    return points / 72


def wrap(text: str, inches: float) -> list[str]:
    """Break text into lines of this width. None of it is left out, since any part may tell names apart."""
    text = re.sub(r" (?=\d+(,|$))", UNBREAKABLE_SPACE, text)  # as in "dose 200"
    most_characters = min(len(text), int(MOST_CHARACTERS_PER_INCH * inches))
    for characters in range(most_characters, 1, -1):
        lines = textwrap.wrap(text, characters)
        if all(text_width(line) <= inches for line in lines):
            return lines
    return list(text) or [""]


def add_legend(figure: Figure, entries: Mapping[str, Artist], columns: int) -> None:
    """Put a legend below the figure, which grows to make room for it."""
    if not entries:
        return
    labels = [wrap(label, WIDTHS[columns] - 0.6) for label in entries]
    widest = max(text_width(line) for label in labels for line in label)
    entry_width = widest + 0.46  # with its marker and the space around it
    entries_per_row = max(1, int(WIDTHS[columns] // entry_width))
    texts = ["\n".join(label) for label in labels]
    figure.legend(entries.values(), texts, loc="outside lower center", ncols=entries_per_row)

    rows = math.ceil(len(entries) / entries_per_row)
    text_lines = rows * max(map(len, labels))
    figure.set_figheight(figure.get_figheight() + 0.1 + 0.18 * text_lines)
