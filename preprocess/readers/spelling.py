"""Bring words as people type them to the spelling of a vocabulary."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from hiergen.grammars.language import symbol_set
from hiergen.grammars.trees import Tokens

PUNCTUATION = re.compile(r"([.,?!;:()&])")
APOSTROPHES = str.maketrans("’‘ʼ´", "''''")


def folded(word: str) -> str:
    return word.translate(APOSTROPHES).casefold()


class Speller:
    """Sees through letter case, curly apostrophes and attached punctuation.

    Words that the vocabulary itself tells apart by case stay apart.
    """

    def __init__(self, vocabulary: Iterable[str]) -> None:
        self.spelled: dict[str, Tokens] = {}
        self.spellings: dict[str, set[str]] = defaultdict(set)
        for word in vocabulary:
            self._know(word)

    def _know(self, word: str) -> Tokens:
        self.spellings[folded(word)].add(word)
        return self.spelled.setdefault(word, (word,))

    def _lookup(self, word: str) -> str | None:
        spellings = self.spellings.get(folded(word), set())
        straight = word.translate(APOSTROPHES)
        return (
            straight if straight in spellings else min(spellings) if len(spellings) == 1 else None
        )

    def words(self, text: str, learn: bool = False) -> Tokens:
        """With `learn`, an unknown word joins the vocabulary as it is first spelled."""
        words: list[str] = []
        for token in text.split():
            words += self.spelled.get(token) or self._spell(token, learn)
        return tuple(words)

    def _spell(self, token: str, learn: bool) -> Tokens:
        if known := self._lookup(token):
            self.spelled[token] = (known,)
            return (known,)
        pieces = [piece for piece in PUNCTUATION.split(token) if piece]
        if len(pieces) == 1:
            return self._know(token.translate(APOSTROPHES)) if learn else (token,)
        if token[-1] in ".,?" and (known := self._lookup(token[:-1])):  # as in "Mr.,"
            return known, token[-1]
        if learn or all(self._lookup(p) or PUNCTUATION.fullmatch(p) for p in pieces):
            return self.spelled.setdefault(token, self.words(" ".join(pieces), learn))
        return (token,)


def symbol_speller(alphabet: Iterable[str], sets: bool) -> Callable[[str], Tokens]:
    """Symbols in any case, with or without spaces between them; sets in any order."""
    known = {folded(symbol): symbol for symbol in alphabet} | {
        symbol: symbol for symbol in alphabet
    }
    spelled: dict[str, Tokens] = {}

    def symbol(text: str) -> str:
        return known.get(text) or known.get(folded(text), text)

    def token(text: str) -> Tokens:
        if sets:
            return (symbol_set(map(symbol, text.split("/"))),)
        run_together = symbol(text) not in known and all(symbol(c) in known for c in text)
        return tuple(map(symbol, text)) if run_together else (symbol(text),)

    def spell(text: str) -> Tokens:
        tokens = text.split()
        spelled.update({t: token(t) for t in set(tokens) - spelled.keys()})
        return tuple([s for t in tokens for s in spelled[t]])

    return spell
