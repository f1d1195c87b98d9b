"""Read the .gr format, whose lines are a weight, a symbol and a right side: `1  NP  the N`.

Words are not quoted. A file that has been saved from a spreadsheet is read too.
"""

import re
from pathlib import Path
from typing import NamedTuple

from hiergen.errors import InputError
from hiergen.grammars.syntax.grammar import Production, RightSide, Symbol
from hiergen.grammars.syntax.tokens import NUMBER, read_weight, split_words

START = "ROOT"
COMMENT = re.compile(r"(^|\s)#.*")
QUOTED_CELL = re.compile(r'"([^"]*)"')
RULE = re.compile(rf"(?P<weight>{NUMBER})\s+(?P<left>\S+)(?P<right>.*)")
CSV_RULE = re.compile(
    rf"(?P<weight>{NUMBER})(?P<separator>[,;])(?P<left>[^\W\d][^\s,;]*)(?P=separator)(?P<right>.*)"
)


class _Rule(NamedTuple):
    """A line's rule, before the symbols on its right side are told from the words."""

    weight: float
    left: str
    right: list[str]
    line: int


def is_gr(lines: list[str], file: Path) -> bool:
    """Return whether a file is in this format, going by its suffix or else by its first rule."""
    if file.suffix.lower() == ".gr":
        return True
    for line in lines:
        text = line.strip()
        if text and not text.startswith("#"):
            return "->" not in text and RULE.fullmatch(text) is not None
    return False


def read_gr(lines: list[str], file: Path) -> tuple[str | None, list[Production]]:
    """Return the start symbol, which is ROOT if the file defines that, and the productions."""
    rules = []
    for line, text in enumerate(lines, start=1):
        text = COMMENT.sub("", text).strip()
        if text.strip(",;"):  # a spreadsheet saves an empty row as its separators
            rules.append(_read_rule(text, file, line))

    defined = {rule.left for rule in rules}
    productions = []
    for rule in rules:
        right = _symbols_and_words(rule.right, defined)
        productions.append(Production(rule.left, right, rule.weight, file, rule.line))
    start = START if START in defined else None
    return start, productions


def _read_rule(text: str, file: Path, line: int) -> _Rule:
    """Split a line into its weight, its left side and its right side."""
    text = _with_tabs_between_cells(text)
    match = RULE.fullmatch(text)
    if not match:
        cause = f"expected a weight, a symbol and a right side, not {text[:40]!r}"
        raise InputError(cause, file, line)
    weight = read_weight(match["weight"], file, line)
    return _Rule(weight, match["left"], split_words(match["right"]), line)


def _with_tabs_between_cells(text: str) -> str:
    """Undo the quotes, commas or semicolons with which a spreadsheet has saved a line."""
    quoted_cells = QUOTED_CELL.findall(text)
    if len(quoted_cells) >= 3:
        text = "\t".join(quoted_cells)
    match = CSV_RULE.fullmatch(text)
    if not match:
        return text
    right = match["right"].rstrip(match["separator"])  # without the empty cells at the end
    if not right:  # the separator itself may be the word, as in 1,Comma,,
        right = match["right"][:1]
    return "\t".join([match["weight"], match["left"], right.strip('"')])


def _symbols_and_words(names: list[str], defined: set[str]) -> RightSide:
    """Decide which names on a right side are symbols. The rest are words."""
    has_defined_symbol = not defined.isdisjoint(names)
    right: list[Symbol | str] = []
    for name in names:
        if name in defined or _looks_like_a_symbol(name, has_defined_symbol):
            right.append(Symbol(name))
        else:
            right.append(name)
    return tuple(right)


def _looks_like_a_symbol(name: str, beside_a_symbol: bool) -> bool:
    """Return whether a name that no rule defines is probably meant as a symbol.

    NP, N1 and VP_s always are. Any other capitalised name is only if it stands beside a symbol.
    """
    if not name[0].isupper():
        return False
    if beside_a_symbol:
        return True
    has_digit_or_underscore = re.search(r"[_\d]", name) is not None
    return len(name) > 1 and (name.isupper() or has_digit_or_underscore)
