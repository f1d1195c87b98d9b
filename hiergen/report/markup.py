"""A table, whose cells read one way on a page and keep hiergen's own names in CSV."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from hiergen.spreadsheets import csv_text


def decimals_for(shares: Iterable[float]) -> int:
    """One, or two where one would turn a few rows into none."""
    return 2 if any(0 < min(share, 1 - share) < 0.00095 for share in shares) else 1


def percent(share: float, decimals: int | None = None) -> str:
    """0 and 100 are exact: 99.995 is cut to 99.99, and not rounded up."""
    step = 10 ** -(decimals := decimals or decimals_for([share]))
    value = min(max(100 * share, step), 100 - step) if 1e-9 < share < 1 - 1e-9 else 100 * share
    return f"{value:.{decimals}f}"


@dataclass(frozen=True)
class Named:
    stored: str  # in CSV, for programs
    text: str


@dataclass(frozen=True)
class Percents:
    """Shares that take the precision of their column."""

    template: str
    shares: Sequence[float]


Cell = str | Named | Percents


def markdown_text(text: str) -> str:
    # An underscore inside a word, as in hg_gru, is already text.
    escaped = re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


@dataclass(frozen=True)
class TextTable:
    name: str
    caption: str
    header: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]
    text_columns: int = 1  # the rest hold numbers
    csv_only: Collection[int] = ()  # columns of numbers that would tell a reader nothing
    csv_only_rows: Sequence[Sequence[Cell]] = ()

    def _columns(self, stored: bool) -> list[list[str]]:
        def texts(column: Sequence[Cell]) -> Iterable[str]:
            decimals = decimals_for(s for c in column if isinstance(c, Percents) for s in c.shares)
            for cell in column:
                if isinstance(cell, Percents):
                    yield cell.template.format(*(percent(s, decimals) for s in cell.shares))
                elif isinstance(cell, Named):
                    yield cell.stored if stored else " ".join(cell.text.split())
                else:
                    yield cell if stored else " ".join(cell.split())

        rows = [*self.rows, *(self.csv_only_rows if stored else ())]
        columns = enumerate(zip(self.header, *rows, strict=True))
        return [[*texts(column)] for at, column in columns if stored or at not in self.csv_only]

    @property
    def columns(self) -> list[list[str]]:
        """As a reader sees them, each with its heading first."""
        return self._columns(stored=False)

    @property
    def lines(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns, strict=True))

    def csv(self) -> str:
        header, *rows = zip(*self._columns(stored=True), strict=True)
        return csv_text(header, rows)

    def markdown(self) -> str:
        header, *rows = ([*map(markdown_text, line)] for line in self.lines)
        sides = ["left" if at < self.text_columns else "right" for at in range(len(header))]
        body = tabulate(
            rows, header, "pipe", colalign=sides if rows else None, disable_numparse=True
        )
        return f"{markdown_text(self.caption)}.\n\n{body}\n"
