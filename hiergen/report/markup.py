"""A table of text, written as Markdown or LaTeX with every character kept as text."""

import re
from dataclasses import dataclass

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
class Table:
    name: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the rest hold numbers

    def markdown(self) -> str:
        rule = ["---" if at < self.text_columns else "--:" for at in range(len(self.header))]
        header, *rows = ([markdown_text(cell) for cell in row] for row in (self.header, *self.rows))
        lines = (f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        return "\n".join([f"{markdown_text(self.caption)}.", "", *lines]) + "\n"

    def latex(self) -> str:
        alignment = "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)
        header, *rows = (
            " & ".join(map(latex_text, row)) + r" \\" for row in (self.header, *self.rows)
        )
        start = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{latex_text(self.caption)}.}}",
            rf"\begin{{tabular}}{{{alignment}}}",
        ]
        return (
            "\n".join(
                [
                    *start,
                    r"\hline",
                    header,
                    r"\hline",
                    *rows,
                    r"\hline",
                    r"\end{tabular}",
                    r"\end{table}",
                ]
            )
            + "\n"
        )
