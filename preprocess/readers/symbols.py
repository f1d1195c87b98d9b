"""Bring a formal language's strings, next-symbol sets and labels to our spelling."""

import re
from collections.abc import Iterable
from contextlib import suppress

from hiergen.grammars.language import symbol_set
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.readers.spelling import Spelling, folded

LABELS = ("0",), ("1",)
# Not whatever `float` takes for 0 or 1: "01" and "00" are strings.
WHOLE_NUMBER = re.compile(r"([01])(?:[.,]0*)?(?:e[-+]0+)?")


class SymbolSpeller(Spelling):
    """Symbols in any case, with or without spaces between them; `sets` in any order."""

    def __init__(self, alphabet: Iterable[str], sets: bool = False) -> None:
        symbols, self.sets = sorted(alphabet, key=lambda s: (-len(s), s)), sets
        self.known = {folded(symbol): symbol for symbol in symbols} | {s: s for s in symbols}
        self.own = frozenset(map(folded, symbols))
        self.longest_first = re.compile("|".join([*map(re.escape, symbols), "."]), re.I)
        self.plain = {symbol: symbol for symbol in symbols}

    def respell(self, text: str, changes: set[str]) -> Tokens:
        tokens = text.split()
        with suppress(KeyError):
            return tuple([self.plain[token] for token in tokens])
        tokens = self._without_special_symbols(tokens, changes)
        if self.sets:
            closed_up = re.sub(" ?/ ?", "/", " ".join(tokens)).split()
            if closed_up != tokens:
                changes.add("spacing")
            return tuple([self._set(token, changes) for token in closed_up])
        return tuple([self._symbol(s, changes) for t in tokens for s in self._split(t, changes)])

    def _symbol(self, text: str, changes: set[str]) -> str:
        symbol = self.known.get(text) or self.known.get(folded(text), text)
        if symbol != text:
            changes.add("case")
        return symbol

    def _set(self, token: str, changes: set[str]) -> str:
        symbols = [self._symbol(text, changes) for text in token.split("/")]
        if (ordered := symbol_set(symbols)) != "/".join(symbols):
            changes.add("order in sets")
        if self.own.issuperset(map(folded, symbols)):
            self.plain[ordered] = ordered
        return ordered

    def _split(self, token: str, changes: set[str]) -> list[str]:
        pieces = self.longest_first.findall(token)
        if len(pieces) == 1 or not self.own.issuperset(map(folded, pieces)):
            return [token]
        changes.add("spacing")
        return pieces


class LabelSpeller(Spelling):
    """1 and 0 as pandas, NumPy, R and JSON write them."""

    def respell(self, text: str, changes: set[str]) -> Tokens:
        if (words := tuple(text.split())) in LABELS:
            return words
        words = tuple(self._without_special_symbols(list(words), changes))
        written = " ".join(words).casefold()
        number = WHOLE_NUMBER.fullmatch(written)
        label = number[1] if number else {"false": "0", "true": "1"}.get(written, written)
        if label == written:
            return words
        changes.add("labels")
        return (label,)
