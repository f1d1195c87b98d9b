"""Bring a formal language's strings, next-symbol sets and labels to our spelling."""

import re
from collections.abc import Iterable

from hiergen.grammars.language import symbol_set
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.readers.spelling import Spelling, folded

LABELS = ("0",), ("1",)
LABEL_OF_TRUTH_VALUE = {"false": "0", "true": "1"}
# This is stricter than `float`, since "01" and "00" are strings and not labels.
ZERO_OR_ONE = re.compile(r"([01])(?:[.,]0*)?(?:e[-+]0+)?")


class SymbolSpeller(Spelling):
    """Reads symbols in any case, with or without spaces between them.

    With `sets`, each word is a set of symbols such as "a/b", whose members may come in any order.
    """

    def __init__(self, alphabet: Iterable[str], sets: bool = False) -> None:
        longest_first = sorted(sorted(alphabet), key=len, reverse=True)
        self.sets = sets
        self.task_words = frozenset(map(folded, longest_first))
        # The words that need no change. Each maps to itself, so that all rows share one string.
        self.exact = {symbol: symbol for symbol in longest_first}
        self.symbols = {folded(symbol): symbol for symbol in longest_first} | self.exact
        alternatives = [re.escape(symbol) for symbol in longest_first]
        self.symbol_or_character = re.compile("|".join([*alternatives, "."]), re.IGNORECASE)

    def respell(self, text: str, changes: set[str]) -> Tokens:
        """Return the text's symbols, or its sets of symbols."""
        try:
            return tuple([self.exact[token] for token in text.split()])
        except KeyError:
            tokens = self._tokens(text, changes)
        if self.sets:
            return self._respell_sets(tokens, changes)
        pieces = [piece for token in tokens for piece in self._split(token, changes)]
        return tuple(self._respell_symbol(piece, changes) for piece in pieces)

    def _split(self, token: str, changes: set[str]) -> list[str]:
        """Split a token such as "aabb" into symbols, if it is made of nothing else."""
        pieces = self.symbol_or_character.findall(token)
        if len(pieces) == 1 or not self._are_symbols(pieces):
            return [token]
        changes.add("spacing")
        return pieces

    def _are_symbols(self, pieces: list[str]) -> bool:
        return self.task_words.issuperset(map(folded, pieces))

    def _respell_symbol(self, written: str, changes: set[str]) -> str:
        symbol = self.symbols.get(written) or self.symbols.get(folded(written), written)
        if symbol != written:
            changes.add("case")
        return symbol

    def _respell_sets(self, tokens: list[str], changes: set[str]) -> Tokens:
        sets = re.sub(" ?/ ?", "/", " ".join(tokens)).split()
        if sets != tokens:
            changes.add("spacing")
        return tuple(self._respell_set(written, changes) for written in sets)

    def _respell_set(self, written: str, changes: set[str]) -> str:
        members = [self._respell_symbol(member, changes) for member in written.split("/")]
        ordered = symbol_set(members)
        if ordered != "/".join(members):
            changes.add("order in sets")
        if self._are_symbols(members):
            self.exact[ordered] = ordered
        return ordered


class LabelSpeller(Spelling):
    """Reads the labels 1 and 0 as pandas, NumPy, R and JSON write them."""

    def respell(self, text: str, changes: set[str]) -> Tokens:
        """Return the label as one word. A text that is no label keeps its words."""
        words = tuple(self._tokens(text, changes))
        if words in LABELS:
            return words
        written = " ".join(words).casefold()
        number = ZERO_OR_ONE.fullmatch(written)
        label = number[1] if number else LABEL_OF_TRUTH_VALUE.get(written)
        if label is None:
            return words
        changes.add("labels")
        return (label,)
