"""Read grammar files: NLTK's CFG, PCFG and feature grammars, and the .gr format.

NLTK's own reader loses line numbers and rejects a comment after a rule, so the lines are read
here; where a symbol ends, and what its features are, is left to NLTK.
"""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path

from nltk.grammar import PCFG, standard_nonterm_parser

from hiergen.errors import InputError
from hiergen.files import read_lines
from hiergen.grammars.syntax.features import category_end, expand_features
from hiergen.grammars.syntax.grammar import Grammar, Production, Symbol, check_size, checked

log = logging.getLogger(__name__)

NUMBER = r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?"
WEIGHT = re.compile(rf"\[\s*{NUMBER}\s*\]")
NAME = re.compile(r"[\w/](?:(?!->)[\w/^<>-])*")
TOKEN = re.compile(  # a symbol is only found here: _symbol_end says how far it goes
    rf"""\s*(?:
        (?P<comment>\#.*) | (?P<arrow>->|→) | (?P<bar>\|) | (?P<weight>{WEIGHT.pattern})
      | (?P<word>"[^"]*" | '[^']*' | [“”„].*?[“”] | [‘’].*?’(?=[\s|\[\#]|$))
      | (?P<symbol>)
    )""",
    re.VERBOSE,
)
GR_RULE = re.compile(rf"({NUMBER})\s+(\S+)(.*)")
GR_RULE_FROM_SPREADSHEET = re.compile(rf"({NUMBER})([,;])([^\W\d][^\s,;]*)\2(.*)")


def load_grammar(files: Sequence[Path], ignore_undefined: bool = False) -> Grammar:
    """One checked grammar from a file, or from a file and others that add rules to it."""
    starts, productions, symbols = [], [], set[str]()
    for file in files:
        lines = read_lines(file)
        read = _read_gr if file.suffix.lower() == ".gr" or _looks_like_gr(lines) else _read_nltk
        start, found = read(lines, file)
        if not found:
            raise InputError("holds no rules", file)
        starts.append(start)
        productions += found
        names = {name for p in found for name in (p.left, *p.symbols)}
        symbols |= {name for name in names if read is _read_nltk or "[" in name}
    check_size(productions)
    grammar = Grammar(" + ".join(file.name for file in files), starts[0], tuple(productions))
    if _need_unifying(symbols):
        grammar = expand_features(grammar, ignore_undefined)
    return checked(grammar, ignore_undefined)


def _need_unifying(symbols: set[str]) -> bool:
    """S/NP is a name like any other, and so is S/?x, unless the variable has something to match."""
    gaps = {name.partition("/")[2] for name in symbols if "/" in name}
    variable = len(gaps) > 1 and any("?" in gap for gap in gaps)
    return variable or any(re.search(r"[\[(\s]", name) for name in symbols)


def _looks_like_gr(lines: list[str]) -> bool:
    rules = [line.strip() for line in lines if line.strip() and not line.lstrip().startswith("#")]
    return bool(rules) and "->" not in rules[0] and bool(GR_RULE.fullmatch(rules[0]))


def _words(text: str) -> list[str]:
    return text.replace("’", "'").split()


def _weight(text: str, file: Path, line: int) -> float:
    weight = float(text.replace(",", "."))
    if weight < 0 or not math.isfinite(weight):
        raise InputError(f"the weight {text} is not a finite number of zero or more", file, line)
    return weight


def _joined(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Numbered lines, where a final backslash joins a line to the next."""
    first, text = 0, ""
    for number, line in enumerate([*lines, ""], 1):
        first, text = first or number, f"{text} {line}".strip()
        if text.endswith("\\") and not text.startswith("#"):
            text = text[:-1]
        else:
            yield first, text
            first, text = 0, ""


def _symbol_end(text: str, at: int, file: Path) -> int:
    """The end of the longest symbol that we, or one of NLTK's readers, find here."""
    ends = [name.end() if (name := NAME.match(text, at)) else at]
    with suppress(ValueError):
        end = standard_nonterm_parser(text, at)[1]
        if at or text.startswith("->", end):  # NLTK takes all of S->NP for one name
            ends.append(end)
    # Elsewhere than in a .fcfg file, N[+3] has a weight, and S /NP is two symbols.
    featured = file.suffix.lower() == ".fcfg"
    weights = (w for w in WEIGHT.finditer(text, at) if not (featured and w[0][1] in "+-"))
    if featured or text.startswith(("[", "?", "("), ends[0]):
        before_weight = text[: next((weight.start() for weight in weights), None)]
        end = category_end(before_weight, at) or category_end(text, at) or at
        ends.append(end - text.startswith("->", end - 1))
    return at + len(text[at : max(ends)].rstrip())


def _tokens(text: str, file: Path, line: int) -> Iterator[tuple[str, str]]:
    at = 0
    while at < len(text):
        match = TOKEN.match(text, at)
        assert match and match.lastgroup
        kind, start = match.lastgroup, match.start(match.lastgroup)
        at = _symbol_end(text, start, file) if kind == "symbol" else match.end()
        if start == at < len(text):
            hint = "words go in quotes"
            if text[start] == "[":
                hint = "it is neither a weight nor features that NLTK reads"
            elif text[start] in "'\"" and not text[start - 1 : start].isalpha():
                hint = "a quote is not closed"
            raise InputError(f"cannot read {text[start:][:40]!r}: {hint}", file, line)
        if kind != "comment" and start < at:
            yield kind, text[start:at]


def _read_nltk(lines: list[str], file: Path) -> tuple[str, list[Production]]:
    start, productions = "", list[Production]()
    weighted, doubts = list[bool](), dict[int, str]()  # by the production's index
    for line, text in _joined(lines):
        if directive := re.match(r"%\s*start(?=\s)", text):
            match list(_tokens(text[directive.end() :], file, line)):
                case [("symbol", start)]:
                    continue
            raise InputError("%start takes one symbol", file, line)
        tokens = list(_tokens(text, file, line))
        if not tokens:
            continue
        if tokens[0][0] == "bar" and productions:
            left, tokens = productions[-1].left, tokens[1:]
        elif [kind for kind, _ in tokens[:2]] == ["symbol", "arrow"]:
            left, tokens = tokens[0][1], tokens[2:]
        else:
            raise InputError(f"expected a rule such as S -> NP VP, not {text[:40]!r}", file, line)
        right, weight, closed = list[Symbol | str](), None, False
        for kind, value in [*tokens, ("bar", "|")]:
            if kind == "bar":
                weighted.append(weight is not None)
                productions.append(
                    Production(left, tuple(right), 1.0 if weight is None else weight, file, line)
                )
                right, weight, closed = [], None, False
                continue
            unexpected = f"unexpected {value!r}: is a | or a line break missing?"
            if kind == "arrow":
                raise InputError(unexpected, file, line)
            if closed or (kind == "weight" and weight is not None):
                doubts.setdefault(len(productions), unexpected)
            if kind == "weight":
                weight, closed = _weight(value[1:-1].strip(), file, line), bool(right)
            elif kind == "word":
                right += (words := _words(value[1:-1]))
                if len(words) > 1:
                    cause = f"{value} is {len(words)} words, since data is split at spaces"
                    log.warning("%s:%d: %s; to keep it as one, join them with _", file, line, cause)
            else:
                right.append(Symbol(value))
    productions = _with_odd_weights(productions, weighted, doubts)
    return start or (productions[0].left if productions else ""), productions


def _with_odd_weights(
    productions: list[Production], weighted: list[bool], doubts: dict[int, str]
) -> list[Production]:
    """A weight that is missing, repeated or amid its rule is a likely slip.

    NLTK lets it pass where the symbol's weights still sum to one, and so do we.
    """
    totals = defaultdict[str, float](float)
    for production in compress(productions, weighted):
        totals[production.left] += production.weight
    settled = []
    for index, production in enumerate(productions):
        missing = production.left in totals and not weighted[index]
        some = f'some rules for "{production.left}" have weights and some none'
        if doubt := some if missing else doubts.get(index):
            if abs(totals[production.left] - 1) >= PCFG.EPSILON:
                raise production.error(doubt)
            production = replace(production, weight=0.0) if missing else production
            cause = f"{doubt} (read, as in NLTK, as {production} [{production.weight:g}])"
            log.warning("%s", production.error(cause))
        settled.append(production)
    return settled


def _read_gr(lines: list[str], file: Path) -> tuple[str, list[Production]]:
    rules = []
    for line, text in enumerate(lines, 1):
        text = re.sub(r"(^|\s)#.*", "", text).strip()
        if not text.strip(",;"):
            continue
        if '"' in text and len(cells := re.findall(r'"([^"]*)"', text)) >= 3:
            text = "\t".join(cells)
        if match := GR_RULE_FROM_SPREADSHEET.fullmatch(text):
            right = match[4].rstrip(match[2]) or match[4][:1]
            text = f"{match[1]}\t{match[3]}\t{right.strip(chr(34))}"
        if not (match := GR_RULE.fullmatch(text)):
            cause = f"expected a weight, a symbol and a right side, not {text[:40]!r}"
            raise InputError(cause, file, line)
        rules.append((_weight(match[1], file, line), match[2], _words(match[3]), line))
    defined = {left for _, left, _, _ in rules}

    def item(text: str, neighbours: list[str]) -> Symbol | str:
        # The format does not quote words, so an undefined symbol is known by its looks:
        # NP, N1 or VP_s anywhere, or any capitalised name beside other symbols.
        coded = len(text) > 1 and (text.isupper() or bool(re.search(r"[_\d]", text)))
        symbolic = text[0].isupper() and (coded or not defined.isdisjoint(neighbours))
        return Symbol(text) if text in defined or symbolic else text

    productions = [
        Production(left, tuple(item(text, right) for text in right), weight, file, line)
        for weight, left, right, line in rules
    ]
    return "ROOT" if "ROOT" in defined or not rules else rules[0][1], productions
