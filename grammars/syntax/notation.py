"""Read grammar files: NLTK's CFG, PCFG and feature grammars, and the .gr format.

NLTK's own reader loses line numbers and rejects a comment after a rule, so the lines are read
here; feature structures are left to NLTK.
"""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hiergen.errors import InputError
from hiergen.files import read_lines
from hiergen.grammars.syntax.features import expand_features
from hiergen.grammars.syntax.grammar import Grammar, Production, Symbol, check_size, checked

NUMBER = r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?"
FEATURES = r"\[(?!\s*[-+]?[\d.])(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*\])*\])*\]"
NAME = rf"[\w/](?:(?!->)[\w/^<>-])*(?:{FEATURES})?(?:/\??\w+(?:{FEATURES})?|(?<=/)\?\w+)?"
TOKEN = re.compile(
    rf"""\s*(?:
        (?P<comment>\#.*) | (?P<arrow>->|→) | (?P<bar>\|) | (?P<weight>\[\s*{NUMBER}\s*\])
      | (?P<word>"[^"]*" | '[^']*' | [“”„].*?[“”] | [‘’].*?’(?=[\s|\[\#]|$))
      | (?P<symbol>{NAME})
    )""",
    re.VERBOSE,
)
GR_RULE = re.compile(rf"({NUMBER})\s+(\S+)(.*)")
GR_RULE_FROM_SPREADSHEET = re.compile(rf"({NUMBER})([,;])([^\W\d][^\s,;]*)\2(.*)")


def load_grammar(files: Sequence[Path], ignore_undefined: bool = False) -> Grammar:
    """One checked grammar from a file, or from a file and others that add rules to it."""
    starts, productions = [], []
    for file in files:
        lines = read_lines(file)
        read = _read_gr if file.suffix.lower() == ".gr" or _looks_like_gr(lines) else _read_nltk
        start, found = read(lines, file)
        if not found:
            raise InputError("holds no rules", file)
        starts.append(start)
        productions += found
    check_size(productions)
    grammar = Grammar(" + ".join(file.name for file in files), starts[0], tuple(productions))
    if any("[" in name for p in productions for name in (p.left, *p.symbols)):
        grammar = expand_features(grammar, ignore_undefined)
    return checked(grammar, ignore_undefined)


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


def _tokens(text: str, file: Path, line: int) -> Iterator[tuple[str, str]]:
    at = 0
    while at < len(text):
        match = TOKEN.match(text, at)
        if not match:
            rest = text[at:].strip()
            hint = "a quote is not closed" if rest[0] in "'\"" else "words go in quotes"
            raise InputError(f"cannot read {rest[:40]!r}: {hint}", file, line)
        if match.lastgroup and match.lastgroup != "comment":
            yield match.lastgroup, match[match.lastgroup]
        at = match.end()


def _read_nltk(lines: list[str], file: Path) -> tuple[str, list[Production]]:
    start, productions, weighted = "", list[Production](), dict[str, bool]()
    for line, text in _joined(lines):
        if directive := re.fullmatch(rf"%\s*start\s+({NAME})\s*(#.*)?", text):
            start = directive[1]
            continue
        tokens = list(_tokens(text, file, line))
        if not tokens:
            continue
        if tokens[0][0] == "bar" and productions:
            left, tokens = productions[-1].left, tokens[1:]
        elif [kind for kind, _ in tokens[:2]] == ["symbol", "arrow"]:
            left, tokens = tokens[0][1], tokens[2:]
        else:
            raise InputError(f"expected a rule such as S -> NP VP, not {text[:40]!r}", file, line)
        right, weight = list[Symbol | str](), None
        for kind, value in [*tokens, ("bar", "|")]:
            if kind == "bar":
                if weighted.setdefault(left, weight is not None) != (weight is not None):
                    raise InputError(
                        f'some rules for "{left}" have weights and some none', file, line
                    )
                productions.append(
                    Production(
                        left, tuple(right), weight if weight is not None else 1.0, file, line
                    )
                )
                right, weight = [], None
            elif kind == "arrow" or weight is not None:
                raise InputError(
                    f"unexpected {value!r}: is a | or a line break missing?", file, line
                )
            elif kind == "weight":
                weight = _weight(value[1:-1].strip(), file, line)
            elif kind == "word":
                right += _words(value[1:-1])
            else:
                right.append(Symbol(value))
    return start or (productions[0].left if productions else ""), productions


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
