"""LaTeX that fits an ACL page and keeps every character as text.

It needs the packages booktabs, tabularx and graphicx. TeX does the typesetting: this module only
counts characters, to share a table's width among its columns and to cut a large table in parts.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import pandas as pd
from pylatexenc.latexencode import (
    RULE_DICT,
    RULE_REGEX,
    UnicodeToLatexConversionRule,
    UnicodeToLatexEncoder,
)

from hiergen.report.markup import TextTable

# What pylatexenc leaves as it is, or spells in a way that needs a further package.
SPECIAL_CHARACTERS = {
    "[": "{[}",  # at the start of a row, these three would be read as options of \\
    "]": "{]}",
    "*": "{*}",
    "|": r"\textbar",
    "`": r"\textasciigrave",
    "∅": r"\ensuremath{\emptyset}",
}
SPECIAL_PATTERNS = [
    (re.compile("-(?=-)"), "-{}"),  # two hyphens would become a dash
    # TeX stops at a control character, and at the mark of one that could not be decoded.
    (re.compile("[\x00-\x1f\x7f-\x9f\ufffd]"), lambda match: f"(U+{ord(match[0]):04X})"),
    (re.compile("[\u0400-\u04ff]"), r"\g<0>"),  # Cyrillic stays as it is, for XeLaTeX
]
ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[
        UnicodeToLatexConversionRule(
            RULE_DICT, {ord(c): tex for c, tex in SPECIAL_CHARACTERS.items()}
        ),
        UnicodeToLatexConversionRule(RULE_REGEX, SPECIAL_PATTERNS),
        "defaults",
    ],
    unknown_char_warning=False,
)

LONGEST_UNBROKEN_WORD = 15
# Up to 14 letters or digits, in which a decimal point counts as a digit, with the punctuation around.
WORD_PIECE = re.compile(r"[\W_]?(?:[^\W_]|\.(?=\d)){1,14}[\W_]?|.")

# What fits in \footnotesize, with some to spare. Widths are in characters.
PAGE_WIDTH = 98
COLUMN_WIDTH = 44
GAP = 2  # between a table's columns
PAGE_LINES = 32  # few, since wide letters take more lines than we count
# A column of long texts claims at least the first width, and at most the second.
NARROWEST_TEXT = 12
WIDEST_TEXT = 60
FLOATS_PER_FLUSH = 12  # LaTeX can keep only so many floats waiting for a place


def _pieces(word: str) -> list[str]:
    """Cut a long word, such as a path or a signature, at the places where a line may break."""
    if len(word) <= LONGEST_UNBROKEN_WORD:
        return [word]
    return WORD_PIECE.findall(word)


def escape(text: str) -> str:
    """Return LaTeX that prints this text, and that lets a line break inside a long word."""
    words = []
    for word in text.split():
        words.append(r"\allowbreak{}".join(map(ENCODER.unicode_to_latex, _pieces(word))))
    return " ".join(words)


@dataclass(frozen=True)
class Column:
    """A column of a table. Its widths are in characters, and include the gap to the next column."""

    heading: str
    cells: Sequence[str]
    is_text: bool

    @property
    def least_width(self) -> int:
        """The width that it needs if its cells may take several lines."""
        words = " ".join([self.heading, *self.cells]).split()
        width = max((len(piece) for word in words for piece in _pieces(word)), default=1)
        if self.is_text:
            width = max(width, min(self._longest_cell, NARROWEST_TEXT))
        return width + GAP

    @property
    def full_width(self) -> int:
        """The width at which each of its cells, unless it is very long, takes one line."""
        return max(self.least_width, min(self._longest_cell, WIDEST_TEXT) + GAP)

    @property
    def _longest_cell(self) -> int:
        return max(map(len, self.cells), default=0)


def _split_by_width(columns: Sequence[Column]) -> list[list[Column]]:
    """Cut a table in parts that fit across the page. Each part repeats the columns of text."""
    texts = [column for column in columns if column.is_text]
    parts = [list(texts)]
    for column in columns[len(texts) :]:
        width = sum(other.least_width for other in parts[-1]) + column.least_width
        if width > PAGE_WIDTH and len(parts[-1]) > len(texts):
            parts.append(list(texts))
        parts[-1].append(column)
    return parts


def _widths(columns: Sequence[Column]) -> list[float]:
    """Give each column its least width, and the same share as the others of what more it wants."""
    least = sum(column.least_width for column in columns)
    full = sum(column.full_width for column in columns)
    if full <= PAGE_WIDTH or full == least:
        return [column.full_width for column in columns]
    share = max(0, PAGE_WIDTH - least) / (full - least)
    return [
        column.least_width + share * (column.full_width - column.least_width) for column in columns
    ]


def _split_by_height(columns: Sequence[Column], widths: Sequence[float]) -> list[list[Column]]:
    """Cut a table in parts that fit down the page."""
    rows = list(zip(*(column.cells for column in columns), strict=True))
    starts = [0]
    lines = 0
    for index, row in enumerate(rows):
        height = max(
            math.ceil(len(cell) / (width - GAP)) for cell, width in zip(row, widths, strict=True)
        )
        if lines > 0 and lines + height > PAGE_LINES:
            starts.append(index)
            lines = 0
        lines += height

    parts = []
    for start, end in pairwise([*starts, len(rows)]):
        parts.append([replace(column, cells=column.cells[start:end]) for column in columns])
    return parts


def _column_format(columns: Sequence[Column], widths: Sequence[float]) -> str:
    """Return an X column for each width. tabularx wants their weights to sum to their number."""
    mean_width = sum(widths) / len(widths)
    formats = []
    for column, width in zip(columns, widths, strict=True):
        weight = math.floor(1000 * width / mean_width) / 1000
        alignment = r"\raggedright" if column.is_text else r"\raggedleft"
        formats.append(rf">{{\hsize={weight}\hsize{alignment}\arraybackslash}}X")
    return "@{}" + "".join(formats) + "@{}"


def _tabularx(columns: Sequence[Column], widths: Sequence[float]) -> str:
    """Return the columns as a tabularx that is as wide as the line."""
    rows = list(zip(*(column.cells for column in columns), strict=True))
    frame = pd.DataFrame(rows, columns=[column.heading for column in columns])
    styler = frame.style.hide(axis="index").format(escape).format_index(escape, axis="columns")
    tabular: str = styler.to_latex(column_format=_column_format(columns, widths), hrules=True)
    # pandas has no option for another environment than tabular.
    tabular = tabular.replace(r"\begin{tabular}", r"\begin{tabularx}{\linewidth}")
    return tabular.replace(r"\end{tabular}", r"\end{tabularx}").strip()


def _float(environment: str, body: str, caption: str, label: str) -> str:
    lines = [
        rf"\begin{{{environment}}}[tp]",
        r"\centering",
        body,
        rf"\caption{{{escape(caption)}.}}",
        rf"\label{{{label}}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def table(source: TextTable, label: str) -> str:
    """Return a float for the table, or several if it is too wide or too long for a page."""
    columns = []
    for index, (heading, *cells) in enumerate(source.columns):
        columns.append(Column(heading, cells, is_text=index < source.text_columns))

    floats: list[str] = []
    for narrow_part in _split_by_width(columns):
        widths = _widths(narrow_part)
        environment = "table" if sum(widths) <= COLUMN_WIDTH else "table*"
        for part in _split_by_height(narrow_part, widths):
            body = "\\footnotesize\\setlength{\\tabcolsep}{4pt}\n" + _tabularx(part, widths)
            if floats:
                caption = f"{source.caption} (continued)"
                floats.append(_float(environment, body, caption, f"tab:{label}-{len(floats) + 1}"))
            else:
                floats.append(_float(environment, body, source.caption, f"tab:{label}"))
    return "\n".join(floats)


def figure(file: str, caption: str, label: str, wide: bool) -> str:
    """Return a float for the picture in this file. A wide one spans both columns."""
    body = rf"\includegraphics[width=\linewidth]{{{file}}}"
    return _float("figure*" if wide else "figure", body, caption, f"fig:{label}")


def document(files: Iterable[str]) -> str:
    """Return a document that inputs the files on pages of ACL's size, to show how they will look."""
    lines = [
        r"\documentclass[11pt,a4paper,twocolumn]{article}",
        r"\usepackage[margin=2.5cm,columnsep=0.6cm]{geometry}",
        r"\usepackage{times,booktabs,tabularx,graphicx}",
        r"\begin{document}",
    ]
    for number, file in enumerate(files, start=1):
        lines.append(rf"\input{{{file}}}")
        if number % FLOATS_PER_FLUSH == 0:
            lines.append(r"\clearpage")
    lines += [
        r"\clearpage",
        r"\bibliographystyle{plain}",
        r"\bibliography{references}",
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"
