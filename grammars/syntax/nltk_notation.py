"""Read the notation of NLTK's .cfg, .pcfg and .fcfg files: `NP -> Det N [0.7] | 'she' [0.3]`.

NLTK's reader loses line numbers and rejects a comment after a rule, so the lines are read here.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from nltk.grammar import PCFG

from hiergen.errors import InputError
from hiergen.grammars.syntax.grammar import Production, Symbol
from hiergen.grammars.syntax.tokens import Token, read_weight, split_words, tokenize

log = logging.getLogger(__name__)

START_DIRECTIVE = re.compile(r"%\s*start(?=\s)")


@dataclass(frozen=True)
class _Alternative:
    """A production as it is written, before its weight is compared with those of its siblings."""

    production: Production
    has_weight: bool
    misplaced: Token | None  # a second weight, or whatever follows a weight that ends a right side


def read_nltk(lines: list[str], file: Path) -> tuple[str | None, list[Production]]:
    """Return the start symbol, if a `%start` line names one, and the productions."""
    start = None
    alternatives: list[_Alternative] = []
    for line, text in _joined_lines(lines):
        directive = START_DIRECTIVE.match(text)
        if directive:
            start = _read_start(text[directive.end() :], file, line)
            continue
        tokens = tokenize(text, file, line)
        if not tokens:
            continue
        kinds = [token.kind for token in tokens]
        if kinds[0] == "bar" and alternatives:  # more alternatives for the rule above
            left = alternatives[-1].production.left
            right_sides = _split_at_bars(tokens[1:])
        elif kinds[:2] == ["symbol", "arrow"]:
            left = tokens[0].text
            right_sides = _split_at_bars(tokens[2:])
        else:
            raise InputError(f"expected a rule such as S -> NP VP, not {text[:40]!r}", file, line)
        alternatives += [_read_alternative(left, right, file, line) for right in right_sides]
    return start, _with_checked_weights(alternatives)


def _joined_lines(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Yield each line with its number. A line that ends in a backslash is joined to the next."""
    first_number = 1
    text = ""
    # The added empty line ends a last line that has a backslash.
    for number, line in enumerate([*lines, ""], start=1):
        text = f"{text} {line}".strip()
        if text.endswith("\\") and not text.startswith("#"):
            text = text.removesuffix("\\")
            continue
        yield first_number, text
        first_number = number + 1
        text = ""


def _read_start(text: str, file: Path, line: int) -> str:
    """Return the one symbol that follows `%start`."""
    tokens = tokenize(text, file, line)
    if len(tokens) != 1 or tokens[0].kind != "symbol":
        raise InputError("%start takes one symbol", file, line)
    return tokens[0].text


def _split_at_bars(tokens: list[Token]) -> list[list[Token]]:
    """Return the tokens of each right side in `A B | C | D`. A right side may be empty."""
    right_sides: list[list[Token]] = [[]]
    for token in tokens:
        if token.kind == "bar":
            right_sides.append([])
        else:
            right_sides[-1].append(token)
    return right_sides


def _read_alternative(left: str, tokens: list[Token], file: Path, line: int) -> _Alternative:
    """Read one right side. Its weight may stand before or after it, and is 1 if there is none."""
    right: list[Symbol | str] = []
    weights: list[float] = []
    misplaced = []
    ended_by_weight = False
    for token in tokens:
        if token.kind == "arrow":
            raise InputError(_unexpected(token), file, line)
        if ended_by_weight or (weights and token.kind == "weight"):
            misplaced.append(token)
        if token.kind == "weight":
            weights.append(read_weight(token.text[1:-1].strip(), file, line))
            ended_by_weight = bool(right)
        elif token.kind == "word":
            right += _read_quoted_words(token.text, file, line)
        else:
            right.append(Symbol(token.text))
    weight = weights[-1] if weights else 1.0
    return _Alternative(
        production=Production(left, tuple(right), weight, file, line),
        has_weight=bool(weights),
        misplaced=misplaced[0] if misplaced else None,
    )


def _read_quoted_words(quoted: str, file: Path, line: int) -> list[str]:
    """Return the words between a pair of quotes, with a warning if there are several."""
    words = split_words(quoted[1:-1])
    if len(words) > 1:
        cause = (
            f"{quoted} is {len(words)} words, since data is split at spaces; "
            "to keep it as one, join them with _"
        )
        log.warning("%s:%d: %s", file, line, cause)
    return words


def _unexpected(token: Token) -> str:
    """Return the message for a token that seems to belong to another right side or rule."""
    return f"unexpected {token.text!r}: is a | or a line break missing?"


def _with_checked_weights(alternatives: list[_Alternative]) -> list[Production]:
    """Return the productions, after checking for weights that are missing or misplaced.

    Such a weight is probably a slip. NLTK lets it pass if the symbol's weights still sum to one.
    So do we, with a warning.
    """
    totals: dict[str, float] = defaultdict(float)
    for alternative in alternatives:
        if alternative.has_weight:
            totals[alternative.production.left] += alternative.production.weight

    productions = []
    for alternative in alternatives:
        production = alternative.production
        if production.left in totals and not alternative.has_weight:
            production = replace(production, weight=0.0)
            slip = f'some rules for "{production.left}" have weights and some none'
            _refuse_or_warn(slip, production, totals[production.left])
        elif alternative.misplaced:
            slip = _unexpected(alternative.misplaced)
            _refuse_or_warn(slip, production, totals[production.left])
        productions.append(production)
    return productions


def _refuse_or_warn(slip: str, production: Production, total_weight: float) -> None:
    """Refuse a slip, or only warn of it if the weights of the production's symbol sum to one."""
    if abs(total_weight - 1) >= PCFG.EPSILON:
        raise production.error(slip)
    cause = f"{slip} (read, as in NLTK, as {production} [{production.weight:g}])"
    log.warning("%s", production.error(cause))
