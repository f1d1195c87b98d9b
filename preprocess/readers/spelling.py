"""Bring words as people and tokenisers write them to the spelling of a vocabulary."""

import html
import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from copy import copy
from itertools import pairwise
from typing import Self

from hiergen.grammars.trees import Tokens
from hiergen.preprocess.readers.contractions import respell_contractions

PUNCTUATION = ".,?!;:()&"
BRACKETS = "[]{}"  # punctuation only to a task that has them; to others, "[UNK]" is one word
APOSTROPHES = str.maketrans("’‘ʼ´", "''''")
ESCAPE = re.compile(r"&#?\w+;")  # as the Moses tokeniser writes ' and &
_NAMES = "s|[bes]os|pad|cls|sep|go|start|end|(?:begin|start|end)_?of_?(?:text|turn)|eot_id|im_end"
# <unk> is not among them: it stands for a word that the model got wrong.
SPECIAL = re.compile(
    rf"((?i:</?(?:{_NAMES})>|<\|(?:{_NAMES})\|>|\[(?!s])(?:{_NAMES})])|\b(?:[BES]OS|PAD)\b)"
)

Changes = dict[str, int]  # for each kind of respelling, the texts that needed it


def folded(word: str) -> str:
    return word.translate(APOSTROPHES).casefold()


def between_special_symbols(words: Sequence[str], own: Container[str] = ()) -> slice:
    """Where the text lies among a tokeniser's start, end and padding symbols, other than `own`."""

    def is_text(at: int) -> bool:
        return not SPECIAL.fullmatch(words[at]) or folded(words[at]) in own

    start = next(filter(is_text, range(len(words))), 0)
    return slice(start, 1 + next(filter(is_text, reversed(range(len(words)))), -1))


class Spelling(ABC):
    """The one way from somebody's text to a task's words."""

    own: frozenset[str] = frozenset()  # the task's words, folded; it keeps them whatever they are

    @abstractmethod
    def respell(self, text: str, changes: set[str]) -> Tokens:
        """The words. Each kind of change that they needed is added to `changes`."""

    def keeping(self, word: str) -> Self:
        """The same, with one more word of the task's own."""
        kept = copy(self)
        kept.own = self.own | {folded(word)}
        return kept

    def words(self, text: str) -> Tokens:
        return self.respell(text, set())

    def read(self, texts: Iterable[str]) -> tuple[list[Tokens], Changes]:
        read, counts = [], Counter[str]()
        for text in texts:
            changes: set[str] = set()
            read.append(self.respell(text, changes))
            if changes:
                counts.update(changes)
        return read, dict(sorted(counts.items()))

    def _without_special_symbols(self, tokens: list[str], changes: set[str]) -> list[str]:
        """One between words stays, as a wrong word: what follows it cannot just be dropped."""
        apart = [
            piece
            for token in tokens
            for piece in ([token] if folded(token) in self.own else SPECIAL.split(token))
            if piece
        ]
        text = apart[between_special_symbols(apart, self.own)]
        if len(text) < len(apart):
            changes.add("special symbols")
        return text


class Speller(Spelling):
    """Sees through letter case, apostrophes, spacing, contractions and a tokeniser's symbols.

    What the task itself tells apart stays apart. `own` has its words, if they are not just the
    `vocabulary`. With `learn`, an unknown word joins the vocabulary as it is first spelled.
    """

    def __init__(
        self, vocabulary: Iterable[str], own: Iterable[str] | None = None, learn: bool = False
    ) -> None:
        self.vocabulary, self.learn = set(vocabulary), learn
        self.own = frozenset(map(folded, self.vocabulary if own is None else own))
        self.plain = {word: word for word in self.vocabulary if folded(word) in self.own}
        self.spellings: dict[str, set[str]] = defaultdict(set)
        for word in self.vocabulary:
            self.spellings[folded(word)].add(word)
        marks = PUNCTUATION + "".join(set(BRACKETS).intersection("".join(self.own)))
        self.punctuation = re.compile(f"([{re.escape(marks)}])")
        self.most_pieces = max((len(re.findall(r"[^\W_]+|.", w)) for w in self.own), default=1)

    def respell(self, text: str, changes: set[str]) -> Tokens:
        tokens = text.split()
        with suppress(KeyError):
            return tuple([self.plain[token] for token in tokens])
        if SPECIAL.search(text):
            tokens = self._without_special_symbols(tokens, changes)
        words = tuple([word for token in tokens for word in self._split(token, changes)])
        if all(word in self.plain for word in words):
            return words
        if (joined := self._joined(words)) != words:
            changes.add("spacing" if "'" not in {*words} - {*joined} else "contractions")
        if (words := respell_contractions(joined, self._choose)) != joined:
            changes.add("contractions")
        for word in words if self.learn else ():
            self.vocabulary.add(word)
            self.spellings[folded(word)].add(word)
        return words

    def _lookup(self, word: str) -> str | None:
        if word in self.vocabulary:
            return word
        spellings = self.spellings.get(folded(word), set())
        straight = word.translate(APOSTROPHES)
        return (
            straight if straight in spellings else min(spellings) if len(spellings) == 1 else None
        )

    def _is_known(self, word: str) -> bool:
        return folded(word) in self.own or folded(word) in self.spellings

    def _split(self, token: str, changes: set[str]) -> list[str]:
        if token in self.vocabulary:
            return [token]
        if (straight := token.translate(APOSTROPHES)) != token:
            changes.add("apostrophes")
        if self._is_known(token) or SPECIAL.fullmatch(token):
            word = self._lookup(token) or straight
            if word.translate(APOSTROPHES) != straight:
                changes.add("case")
            return [word]
        if "-" in token and self._is_known(joined := token.replace("-", "_")):  # "high_five"
            changes.add("hyphens")
            return self._split(joined, changes)
        if (unescaped := ESCAPE.sub(lambda match: html.unescape(match[0]), token)) != token:
            changes.add("escapes")
            return [word for piece in unescaped.split() for word in self._split(piece, changes)]
        pieces = list(filter(None, self.punctuation.split(token)))
        if len(pieces) == 1 and "'" in straight:  # as for a grammar with "l'" and "homme"
            before, _, after = straight.partition("'")
            halves = [f"{before}'", after], [before, f"'{after}"]
            pieces = next((h for h in halves if all(map(self._is_known, h))), pieces)
        if len(pieces) == 1:
            return [straight]
        changes.add("spacing")
        return [word for piece in pieces for word in self._split(piece, changes)]

    def _joined(self, pieces: Tokens) -> Tokens:
        """With the task's words that fell apart at punctuation, as "Orang - Utan", whole again."""

        def is_one_word(run: Tokens) -> bool:
            return (
                folded("".join(run)) in self.own
                and not all(folded(piece) in self.own for piece in run)
                and not any(a[-1].isalnum() and b[0].isalnum() for a, b in pairwise(run))
            )

        words, at = [], 0
        while at < len(pieces):
            runs = (
                pieces[at : at + n] for n in range(min(self.most_pieces, len(pieces) - at), 1, -1)
            )
            run = next(filter(is_one_word, runs), pieces[at : at + 1])
            words.append(self._lookup("".join(run)) or "".join(run))
            at += len(run)
        return tuple(words)

    def _choose(self, written: Tokens, spellings: Sequence[Tokens], default: Tokens) -> Tokens:
        """A contraction as the task spells it, or else as the data does.

        The last word decides: a task with "not" reads "didn't" as "did not", with or without "did".
        """
        for known in (self.own, self.spellings):
            for spelling in (written, *spellings):
                if folded(spelling[-1]) in known:
                    return tuple([self._lookup(word) or word for word in spelling])
        return written if self.learn else default
