"""LaTeX that fits an ACL page, needs only booktabs and graphicx, and keeps every character as text."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from hiergen.report.markup import TextTable

COLUMN, PAGE = 7.7 / 2.54, 16 / 2.54  # inches
POINTS = 72.27  # to the inch
GAP, NARROWEST_TEXT, MOST_LINES = 8, 80, 36  # two widths in points, and the height of a float
EM = 9.3  # \footnotesize in an 11pt document, in Computer Modern, which is wider than Times
EMS = {".,:;il'![]|": 0.28, " -": 0.34, "()fjtrsI": 0.4, "0123456789–/aceogz": 0.5, "MW…—": 1.2}
ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': "''",
    "∅": r"$\emptyset$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≠": r"$\neq$",
    "≈": r"$\approx$",
    "±": r"$\pm$",
    "−": "$-$",
    "…": r"\dots{}",
    "–": "--",
    "ⁿ": "$^n$",
}
GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
for _letter in GREEK:
    _name = unicodedata.name(_letter).split()[-1].lower().replace("lamda", "lambda")
    ESCAPES[_letter] = f"$\\{_name.title() if _letter.isupper() else _name}$"
TRANSLATION = str.maketrans(ESCAPES)


def _pieces(word: str) -> list[str]:
    """Where a path, a signature or the like may be broken. TeX can hyphenate an ordinary word."""
    ordinary = len(word) < 12 or re.fullmatch(r"\W?([^\W\d_]{1,14}(-|\W?$))+", word)
    return [word] if ordinary else re.findall(r"(?:[^\W_]|\.(?=\d)){1,8}[\W_]?|.", word)


def escaped(text: str, breakable: bool = False) -> str:
    def word(own: str) -> str:
        pieces = _pieces(own) if breakable else [own]
        parts = (re.sub("-(?=-)", "-\0", piece).translate(TRANSLATION) for piece in pieces)
        return r"\allowbreak{}".join(parts).replace("\0", "{}")

    return " ".join(map(word, text.split()))


def width(text: str) -> float:
    """In points, and never much too little."""
    usual = (0.56 if c.islower() and c.isascii() and c not in "mw" else 0.84 for c in text)
    own = (next((ems for group, ems in EMS.items() if c in group), None) for c in text)
    return EM * sum(known or guess for known, guess in zip(own, usual, strict=True))


def _wrapped(text: str, room: float) -> list[str]:
    lines = [""]
    for word in re.findall(r"\S{1,22} ?", text):
        if lines[-1] and width(lines[-1] + word.strip()) > room:
            lines.append("")
        lines[-1] += word
    return [line.strip() for line in lines]


def _least(texts: Iterable[str]) -> float:
    return max(width(line) for text in texts for line in _wrapped(text, 0))


def _natural(column: Sequence[str]) -> float:
    return max(_least(column[:1]), *map(width, column[1:]))


def _widths(columns: Sequence[Sequence[str]], texts: int) -> list[float] | None:
    """Text wraps first; then a range goes below its number. None if the page is still too narrow."""
    natural = list(map(_natural, columns))
    for numbers in (natural[texts:], list(map(_least, columns[texts:]))):
        room = left = PAGE * POINTS - GAP * (len(columns) - 1) - sum(numbers)
        for shared, own in enumerate(sorted(natural[:texts])):
            left -= (room := min(own, left / (texts - shared)))
        widths = [min(own, room) for own in natural[:texts]]
        if room >= min(NARROWEST_TEXT, max(natural[:texts])):
            return widths + numbers
    return widths + numbers if len(numbers) < 2 else None


def _stacked(lines: list[str], side: str, anchor: str) -> str:
    text = r"\\".join(map(escaped, lines))
    return (
        rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"
        if lines[1:]
        else text
    )


def _tabulars(columns: list[list[str]], texts: int) -> Iterator[tuple[str, bool]]:
    """Each with whether it needs both columns. A table too wide or long for a page is cut in parts."""
    if (widths := _widths(columns, texts)) is None:
        half = (len(columns) + texts + 1) // 2
        yield from _tabulars(columns[:half], texts)
        yield from _tabulars(columns[:texts] + columns[half:], texts)
        return
    wraps = [at < texts and widths[at] < _natural(column) for at, column in enumerate(columns)]
    sides = ["l" if at < texts else "r" for at in range(len(columns))]
    shapes = [
        rf"p{{{math.floor(1000 * own / PAGE / POINTS) / 1000}\linewidth}}" if wrap else side
        for own, wrap, side in zip(widths, wraps, sides, strict=True)
    ]

    def row(cells: Sequence[str], anchor: str) -> tuple[str, int]:
        lines = [_wrapped(cell, own + 0.01) for cell, own in zip(cells, widths, strict=True)]
        made = [
            rf"\raggedright {escaped(cell, breakable=True)}"
            if wrap
            else _stacked(own, side, anchor)
            for cell, own, wrap, side in zip(cells, lines, wraps, sides, strict=True)
        ]
        return " & ".join(made) + (r" \tabularnewline" if wraps[-1] else r" \\"), max(
            map(len, lines)
        )

    header, *rows = zip(*columns, strict=True)
    parts, height = [list[str]()], 0
    for text, lines in (row(cells, "t") for cells in rows):
        if (height := height + lines) > MOST_LINES and parts[-1]:
            parts, height = [*parts, []], lines
        parts[-1].append(text)
    top = [rf"\begin{{tabular}}{{@{{}}{''.join(shapes)}@{{}}}}", r"\toprule", row(header, "b")[0]]
    wide = sum(widths) + GAP * (len(columns) - 1) > COLUMN * POINTS
    for part in parts:
        yield "\n".join([*top, r"\midrule", *part, r"\bottomrule", r"\end{tabular}"]), wide


def _float(kind: str, wide: bool, body: str, caption: str, label: str) -> str:
    name = kind + "*" * wide
    ending = rf"\caption{{{escaped(caption, breakable=True)}.}}", rf"\label{{{label}}}"
    return "\n".join(
        [rf"\begin{{{name}}}[tp]", r"\centering", body, *ending, rf"\end{{{name}}}", ""]
    )


def table(source: TextTable, label: str) -> str:
    floats = []
    for part, (tabular, wide) in enumerate(_tabulars(source.columns, source.text_columns), 1):
        body = rf"\footnotesize\setlength{{\tabcolsep}}{{{GAP // 2}pt}}" + f"\n{tabular}"
        more = (" (continued)", f"-{part}") if part > 1 else ("", "")
        floats.append(
            _float("table", wide, body, source.caption + more[0], f"tab:{label}{more[1]}")
        )
    return "\n".join(floats)


def figure(file: str, caption: str, label: str, wide: bool) -> str:
    body = rf"\includegraphics[width=\linewidth]{{{file}}}"
    return _float("figure", wide, body, caption, f"fig:{label}")


def document(files: Iterable[str]) -> str:
    """Everything at the sizes of an ACL page, to see how it will look."""
    inputs = [
        rf"\input{{{name}}}" + r"\clearpage" * (at % 12 == 11) for at, name in enumerate(files)
    ]
    preamble = [
        r"\documentclass[11pt,a4paper,twocolumn]{article}",
        r"\usepackage[margin=2.5cm,columnsep=0.6cm]{geometry}",
        r"\usepackage{times,booktabs,graphicx}",
        r"\begin{document}",
    ]
    ending = [r"\clearpage", r"\bibliographystyle{plain}", r"\bibliography{references}"]
    return "\n".join([*preamble, *inputs, *ending, r"\end{document}", ""])
