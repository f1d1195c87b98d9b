"""A table of text, which reads the same in HTML, Markdown, LaTeX and CSV."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from hiergen.spreadsheets import csv_text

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


@dataclass(frozen=True)
class Percents:
    """A cell of shares, which are written in per cent with the precision of their column."""

    template: str  # has a {} for each share
    shares: Sequence[float]

    def text(self, decimals: int) -> str:
        """Return the template, filled with the shares."""
        return self.template.format(*(percent(share, decimals) for share in self.shares))


Cell = str | Percents


def markdown_text(text: str) -> str:
    """Escape text so that Markdown shows it as it is."""
    escaped = MARKDOWN_MARKUP.sub(r"\\\g<0>", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _column_texts(cells: Sequence[Cell]) -> list[str]:
    """Write each cell of a column on one line, and all its shares with one precision."""
    shares = [share for cell in cells if isinstance(cell, Percents) for share in cell.shares]
    decimals = decimals_for(shares)
    texts = []
    for cell in cells:
        if isinstance(cell, Percents):
            texts.append(cell.text(decimals))
        else:
            texts.append(" ".join(cell.split()))
    return texts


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
        return [_column_texts(cells) for cells in zip(self.header, *self.rows, strict=True)]

    @property
    def lines(self) -> list[tuple[str, ...]]:
        """The text of the header, and then of each row."""
        return list(zip(*self.columns, strict=True))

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
