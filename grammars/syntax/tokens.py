"""Cut a line of a grammar file into symbols, words, weights, arrows and bars.

Where a symbol ends, and what its features are, is left to NLTK.
"""

import math
import re
from pathlib import Path
from typing import NamedTuple

from nltk.grammar import standard_nonterm_parser

from hiergen.errors import InputError
from hiergen.grammars.syntax.features import category_end

NUMBER = r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?"
WEIGHT = re.compile(rf"\[\s*{NUMBER}\s*\]")
PLAIN_NAME = re.compile(r"[\w/](?:(?!->)[\w/^<>-])*")  # as in NLTK, but it stops before an arrow
QUOTE_WITHIN_WORD = re.compile(  # bare, or after a backslash
    r"""(?<![^\s|>])(?P<quote>['"])(?P<before>[^\s'"\\|]*)\\?(?P=quote)"""
    r"""(?P<after>[^\s'"|]*)(?P=quote)"""
)
TOKEN = re.compile(
    rf"""\s*(?:
        (?P<comment>\#.*)
      | (?P<arrow>->|→)
      | (?P<bar>\|)
      | (?P<weight>{WEIGHT.pattern})
      | (?P<word>"[^"]*" | '[^']*' | [“”„].*?[“”] | [‘’].*?’(?=[\s|\[\#]|$))
      | (?P<symbol>)  # anything else starts a symbol, and _symbol_end says how far that goes
    )""",
    re.VERBOSE,
)


class Token(NamedTuple):
    """A piece of a line. A word's text includes its quotes, and a weight's its brackets."""

    kind: str  # "symbol", "word", "weight", "arrow" or "bar"
    text: str


def tokenize(text: str, file: Path, line: int) -> list[Token]:
    """Return the tokens of a line in NLTK's notation, without its comment."""
    is_feature_grammar = file.suffix.lower() == ".fcfg"
    tokens = []
    end = 0
    while end < len(text):
        match = TOKEN.match(text, end)
        assert match and match.lastgroup  # the last alternative matches anywhere
        kind = match.lastgroup
        start, end = match.span(kind)
        if kind == "comment" or start == len(text):
            break
        if kind == "symbol":
            end = _symbol_end(text, start, is_feature_grammar)
        if end == start:
            _refuse_quote_within_word(text, file, line)
            cause = f"cannot read {text[start:][:40]!r}: {_why_unreadable(text, start)}"
            raise InputError(cause, file, line)
        tokens.append(Token(kind, text[start:end]))
    return tokens


def read_weight(text: str, file: Path, line: int) -> float:
    """Return the weight that a number stands for. It may be written with a decimal comma."""
    weight = float(text.replace(",", "."))
    if weight < 0 or not math.isfinite(weight):
        raise InputError(f"the weight {text} is not a finite number of zero or more", file, line)
    return weight


def split_words(text: str) -> list[str]:
    """Split text at spaces, and straighten the apostrophes that a word processor has curled."""
    return text.replace("’", "'").split()


def _refuse_quote_within_word(text: str, file: Path, line: int) -> None:
    """Refuse a word that holds the quote that is around it. NLTK's notation has no escapes."""
    match = QUOTE_WITHIN_WORD.search(text)
    if not match:
        return
    quote = match["quote"]
    word = match["before"] + quote + match["after"]
    advice = f'double quotes, as in "{word}"' if quote == "'" else f"single quotes, as in '{word}'"
    raise InputError(f"{match[0]} cannot hold its own quote; put that word in {advice}", file, line)


def _why_unreadable(text: str, start: int) -> str:
    """Return the likely reason that no token begins at `start`."""
    if text[start] == "[":
        return "it is neither a weight nor features that NLTK reads"
    follows_a_letter = start > 0 and text[start - 1].isalpha()  # as the apostrophe of doesn't
    if text[start] in "'\"" and not follows_a_letter:
        return "a quote is not closed"
    return "words go in quotes"


def _symbol_end(text: str, start: int, is_feature_grammar: bool) -> int:
    """Return the end of the longest symbol that we or NLTK can read at `start`, or else `start`."""
    name = PLAIN_NAME.match(text, start)
    name_end = name.end() if name else start
    end = max(name_end, _end_of_nltk_name(text, start))
    # Outside a .fcfg file, S /NP is two symbols, so features must follow the name directly.
    if is_feature_grammar or text.startswith(("[", "?", "("), name_end):
        end = max(end, _end_of_features(text, start, is_feature_grammar))
    symbol = text[start:end].rstrip()
    return start + len(symbol)


def _end_of_nltk_name(text: str, start: int) -> int:
    """Return where NLTK's reader of plain grammars ends the name at `start`, or else `start`."""
    try:
        _, end = standard_nonterm_parser(text, start)
    except ValueError:
        return start
    # NLTK takes all of S->NP for one name. That is wrong for a left side, unless an arrow follows.
    if start == 0 and not text.startswith("->", end):
        return start
    return int(end)


def _end_of_features(text: str, start: int, is_feature_grammar: bool) -> int:
    """Return where NLTK's reader of features ends the category at `start`, or else `start`."""
    # NLTK would take a weight for features, so it first gets the text without the weight.
    weight_start = _start_of_next_weight(text, start, is_feature_grammar)
    end = category_end(text[:weight_start], start)
    if end is None:  # what looked like a weight is inside the features, as in N[LIST=[1]]
        end = category_end(text, start)
    if end is None:
        return start
    if text.startswith("->", end - 1):  # NLTK took the hyphen of an arrow for part of the name
        return end - 1
    return end


def _start_of_next_weight(text: str, start: int, is_feature_grammar: bool) -> int:
    """Return where the first weight after `start` begins, or else the length of the text."""
    for weight in WEIGHT.finditer(text, start):
        # In a .fcfg file, N[+3] has a feature named 3. Elsewhere it has a weight.
        is_feature = is_feature_grammar and weight.group().startswith(("[+", "[-"))
        if not is_feature:
            return weight.start()
    return len(text)
