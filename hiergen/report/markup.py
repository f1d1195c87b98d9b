"""A table of text, which reads the same in HTML, Markdown, LaTeX and CSV."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from tabulate import tabulate

from hiergen.spreadsheets import csv_text

T = TypeVar("T")
ROUNDING = 1e-9  # a share this near to 0 or 1 is exactly that
# An underscore inside a word, as in hg_gru, is not markup.
MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])")


def decimals_for(shares: Iterable[float]) -> int:
    """Return how many decimals these shares need in per cent.

    That is one, unless some share is within 0.1% of none or of all.
    """
    for share in shares:
        if 0 < min(share, 1 - share) < 0.00095:
            return 2
    return 1


def percent(share: float, decimals: int | None = None) -> str:
    """Write a share in per cent. Only none is 0 and only all is 100, so 99.995 becomes 99.99."""
    if decimals is None:
        decimals = decimals_for([share])
    value = 100 * share
    if ROUNDING < share < 1 - ROUNDING:
        step = 10**-decimals
        value = min(max(value, step), 100 - step)
    return f"{value:.{decimals}f}"


def percent_range(*shares: float) -> str:
    """Return "20.0–70.0%" for the least and the greatest share, or one figure if they read the same."""
    decimals = decimals_for(shares)
    least = percent(min(shares), decimals)
    greatest = percent(max(shares), decimals)
    if least == greatest:
        return f"{least}%"
    return f"{least}–{greatest}%"


@dataclass(frozen=True)
class Percents:
    """A cell of shares, which are written in per cent with the precision of their column."""

    template: str  # has a {} for each share
    shares: Sequence[float]

    def text(self, decimals: int) -> str:
        """Return the template, filled with the shares."""
        return self.template.format(*(percent(share, decimals) for share in self.shares))


@dataclass(frozen=True)
class Lines:
    """A cell of several statements. The page gives each a line, and the files put semicolons between."""

    statements: Sequence[str]


Cell = str | Percents | Lines
NO_SCORE = "–"


def batches(items: Sequence[T], most: int) -> list[Sequence[T]]:
    """Split the items into as few batches as will do, of about one size and none over `most`."""
    if not items:
        return []
    count = math.ceil(len(items) / most)
    size = math.ceil(len(items) / count)
    return [items[start : start + size] for start in range(0, len(items), size)]


def markdown_text(text: str) -> str:
    """Escape text so that Markdown shows it as it is."""
    escaped = MARKDOWN_MARKUP.sub(r"\\\g<0>", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _column_lines(cells: Sequence[Cell]) -> list[list[str]]:
    """Return the lines of each cell of a column, in which all shares have one precision."""
    shares = [share for cell in cells if isinstance(cell, Percents) for share in cell.shares]
    decimals = decimals_for(shares)
    column = []
    for cell in cells:
        if isinstance(cell, Percents):
            column.append([cell.text(decimals)])
        else:
            lines = cell.statements if isinstance(cell, Lines) else [cell]
            column.append([" ".join(line.split()) for line in lines])
    return column


@dataclass(frozen=True)
class TextTable:
    """A table with its caption. Its files are called after `name`."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    text_columns: int = 1  # the columns after these hold numbers

    @property
    def columns(self) -> list[list[str]]:
        """The text of each column, with its heading first."""
        return [["; ".join(lines) for lines in column] for column in self._columns_of_lines]

    @cached_property
    def _columns_of_lines(self) -> list[list[list[str]]]:
        return [_column_lines(cells) for cells in zip(self.header, *self.rows, strict=True)]

    def parts(self, most_numbers: int) -> list[list[tuple[list[str], ...]]]:
        """Cut the table into parts with at most so many columns of numbers, as the page shows it.

        A part is its header and its rows, whose cells are lists of lines. Each part repeats the
        columns of text, and lacks the rows whose scores are all in other parts.
        """
        columns = self._columns_of_lines
        texts, numbers = columns[: self.text_columns], columns[self.text_columns :]
        if len(numbers) <= most_numbers:
            return [list(zip(*columns, strict=True))]
        parts = []
        for own in batches(numbers, most_numbers):
            rows = zip(*texts, *own, strict=True)
            parts.append(
                [row for row in rows if any(cell != [NO_SCORE] for cell in row[len(texts) :])]
            )
        return parts

    @property
    def lines(self) -> list[tuple[str, ...]]:
        """The text of the header, and then of each row."""
        return list(zip(*self.columns, strict=True))

    @property
    def text(self) -> str:
        """All that it says, in no particular layout."""
        return "\n".join([self.caption, *(cell for column in self.columns for cell in column)])

    def csv(self) -> str:
        """Return the table as CSV, without its caption."""
        header, *rows = self.lines
        return csv_text(header, rows)

    def markdown(self) -> str:
        """Return the caption and the table as Markdown."""
        header, *rows = [list(map(markdown_text, line)) for line in self.lines]
        number_columns = len(header) - self.text_columns
        alignments = ["left"] * self.text_columns + ["right"] * number_columns
        body = tabulate(
            rows, header, "pipe", colalign=alignments if rows else None, disable_numparse=True
        )
        return f"{markdown_text(self.caption)}.\n\n{body}\n"
