"""A table of text, written as Markdown or LaTeX with every character kept as text."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tabulate import tabulate

LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "σ": r"$\sigma$",
    "∅": r"$\emptyset$",
    "–": "--",
}


def latex_text(text: str) -> str:
    return text.translate(str.maketrans(LATEX))


def markdown_text(text: str) -> str:
    # An underscore inside a word, as in hg_gru, is already text.
    escaped = re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


@dataclass(frozen=True)
class TextTable:
    name: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the rest hold numbers

    def _tabulated(self, text: Callable[[str], str], form: str) -> str:
        header, *rows = ([*map(text, row)] for row in (self.header, *self.rows))
        sides = ["left" if at < self.text_columns else "right" for at in range(len(header))]
        return tabulate(rows, header, form, colalign=sides if rows else None, disable_numparse=True)

    def markdown(self) -> str:
        return f"{markdown_text(self.caption)}.\n\n{self._tabulated(markdown_text, 'pipe')}\n"

    def latex(self) -> str:
        caption, body = (
            rf"\caption{{{latex_text(self.caption)}.}}",
            self._tabulated(latex_text, "latex_raw"),
        )
        return "\n".join([r"\begin{table}", r"\centering", caption, body, r"\end{table}", ""])
