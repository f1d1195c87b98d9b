"""Bring words as people and tokenisers write them to the spelling of a vocabulary."""

import html
import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from hiergen.grammars.trees import Tokens
from hiergen.preprocess.readers.contractions import join_stranded_not, respell_contractions
from hiergen.preprocess.readers.tokenisers import (
    SPECIAL_SYMBOL,
    join_subwords,
    without_special_symbols,
)

PUNCTUATION = ".,?!;:()&"
BRACKETS = "[]{}"  # punctuation only to a task that has them; to others, "[UNK]" is one word
STRAIGHT_APOSTROPHES = str.maketrans("’‘ʼ´", "''''")
ESCAPE = re.compile(r"&#?\w+;")  # as the Moses tokeniser writes ' and &
LETTERS_OR_MARK = re.compile(r"[^\W_]+|.")

Changes = dict[str, int]  # for each kind of respelling, the number of texts that needed it


@lru_cache(maxsize=2**16)
def folded(word: str) -> str:
    """Return the word in lower case and with straight apostrophes, to compare it with others."""
    return word.translate(STRAIGHT_APOSTROPHES).casefold()


class Spelling(ABC):
    """Turns somebody's text into a task's words, and counts the changes that this takes."""

    # These are folded. They are kept even if they look like punctuation or special symbols.
    task_words: frozenset[str] = frozenset()

    @abstractmethod
    def respell(self, text: str, changes: set[str]) -> Tokens:
        """Return the text's words, and add to `changes` each kind of change that they needed."""

    def words(self, text: str, source: Tokens = ()) -> Tokens:
        """Return the text's words. If it is an output, its `source` helps to read it."""
        return self._respell_output(text, source, set())

    def read(
        self, texts: Sequence[str], sources: Sequence[Tokens] | None = None
    ) -> tuple[list[Tokens], Changes]:
        """Return the words of each text, and how many texts needed each kind of change.

        If the texts are outputs, their `sources` help to read them.
        """
        respelled = []
        counts: Counter[str] = Counter()
        for index, text in enumerate(texts):
            changes: set[str] = set()
            source = sources[index] if sources else ()
            respelled.append(self._respell_output(text, source, changes))
            if changes:
                counts.update(changes)
        return respelled, dict(sorted(counts.items()))

    def _respell_output(self, text: str, source: Tokens, changes: set[str]) -> Tokens:
        """Respell the text, and join a "not" that it has split off one of the source's words."""
        words = self.respell(text, changes)
        if not source or "not" in self.task_words or "not" not in text.lower():
            return words
        joined = join_stranded_not(words, source)
        if joined != words:
            changes.add("contractions")
        return joined

    def _tokens(self, text: str, changes: set[str]) -> list[str]:
        """Split the text at its spaces, without what a tokeniser has added to it."""
        joined = join_subwords(text, self.task_words)
        if joined != text:
            changes.add("subwords")
            text = joined
        if not SPECIAL_SYMBOL.search(text):
            return text.split()
        tokens = without_special_symbols(text.split(), self.task_words)
        if "".join(tokens) != "".join(text.split()):
            changes.add("special symbols")
        return tokens


class Speller(Spelling):
    """Sees through letter case, apostrophes, spacing, contractions and a tokeniser's symbols.

    What the task itself tells apart stays apart. The `task_words` are the `vocabulary` by default.
    With `learn`, an unknown word joins the vocabulary as it is first spelled. With `keep_case`,
    no word changes its letter case.
    """

    def __init__(
        self,
        vocabulary: Iterable[str],
        task_words: Iterable[str] | None = None,
        learn: bool = False,
        keep_case: bool = False,
    ) -> None:
        self.learn = learn
        self.keep_case = keep_case
        self.vocabulary: set[str] = set()
        self.spellings: dict[str, set[str]] = defaultdict(set)  # by folded word
        # Each token's words and changes, as they are under the present vocabulary.
        self._splits: dict[str, tuple[list[str], set[str]]] = {}
        self._add_to_vocabulary(vocabulary)
        if task_words is None:
            task_words = self.vocabulary
        self.task_words = frozenset(map(folded, task_words))
        # The words that need no change. Each maps to itself, so that all rows share one string.
        self.exact = {word: word for word in self.vocabulary if folded(word) in self.task_words}

        brackets = set(BRACKETS).intersection("".join(self.task_words))
        self.punctuation = re.compile(f"([{re.escape(PUNCTUATION + ''.join(brackets))}])")
        piece_counts = [len(LETTERS_OR_MARK.findall(word)) for word in self.task_words]
        self.most_pieces = max(piece_counts, default=1)

    def respell(self, text: str, changes: set[str]) -> Tokens:
        """Split the text into words, join those that fell apart, and respell its contractions."""
        try:
            return tuple([self.exact[token] for token in text.split()])
        except KeyError:
            tokens = self._tokens(text, changes)
        pieces = tuple(self._split_all(tokens, changes))
        if all(piece in self.exact for piece in pieces):
            return pieces

        joined = self._join_pieces(pieces)
        if joined != pieces:
            joined_at_apostrophe = "'" in pieces and "'" not in joined
            changes.add("contractions" if joined_at_apostrophe else "spacing")
        words = respell_contractions(joined, self._choose_contraction)
        if words != joined:
            changes.add("contractions")
        if self.learn:
            self._add_to_vocabulary(words)
        return words

    def _add_to_vocabulary(self, words: Iterable[str]) -> None:
        for word in set(words) - self.vocabulary:
            self._splits.clear()
            self.vocabulary.add(word)
            self.spellings[folded(word)].add(word)

    def _as_in_vocabulary(self, word: str) -> str | None:
        """Return the vocabulary's spelling of the word, or None if it has none or has several."""
        if word in self.vocabulary:
            return word
        straight = word.translate(STRAIGHT_APOSTROPHES)
        if straight in self.vocabulary:
            return straight
        spellings = self.spellings.get(folded(word), set())
        if len(spellings) == 1 and not self.keep_case:
            return next(iter(spellings))
        return None

    def _is_known(self, word: str) -> bool:
        return folded(word) in self.task_words or folded(word) in self.spellings

    def _split_all(self, tokens: Iterable[str], changes: set[str]) -> list[str]:
        words: list[str] = []
        for token in tokens:
            if token not in self._splits:
                its_changes: set[str] = set()
                self._splits[token] = self._split(token, its_changes), its_changes
            its_words, its_changes = self._splits[token]
            words += its_words
            changes |= its_changes
        return words

    def _split(self, token: str, changes: set[str]) -> list[str]:
        """Return the words in a token that has no spaces, such as "Swim?" or "see(leo,leo)"."""
        if token in self.vocabulary:
            return [token]
        straight = token.translate(STRAIGHT_APOSTROPHES)
        if straight != token:
            changes.add("apostrophes")

        if self._is_known(token) or SPECIAL_SYMBOL.fullmatch(token):
            word = self._as_in_vocabulary(token) or straight
            if word.translate(STRAIGHT_APOSTROPHES) != straight:
                changes.add("case")
            return [word]

        with_underscores = token.replace("-", "_")  # grammars write "high-five" as "high_five"
        if self._is_known(with_underscores):
            changes.add("hyphens")
            return self._split(with_underscores, changes)

        unescaped = ESCAPE.sub(lambda escape: html.unescape(escape[0]), token)
        if unescaped != token:
            changes.add("escapes")
            return self._split_all(unescaped.split(), changes)

        pieces = [piece for piece in self.punctuation.split(token) if piece]
        if len(pieces) == 1:
            pieces = self._split_at_apostrophe(straight)
        if len(pieces) == 1:
            return [straight]
        changes.add("spacing")
        return self._split_all(pieces, changes)

    def _split_at_apostrophe(self, token: str) -> list[str]:
        """Split "l'homme" or "cook's" in two, if the vocabulary has both halves as words."""
        before, apostrophe, after = token.partition("'")
        if not apostrophe:
            return [token]
        for halves in ([f"{before}'", after], [before, f"'{after}"]):
            if all(self._is_known(half) for half in halves):
                return halves
        return [token]

    def _join_pieces(self, pieces: Tokens) -> Tokens:
        """Join the task's words that fell apart at punctuation, such as "Orang - Utan"."""
        words = []
        start = 0
        while start < len(pieces):
            length = self._pieces_in_word(pieces, start)
            word = "".join(pieces[start : start + length])
            words.append(word if length == 1 else self._as_in_vocabulary(word) or word)
            start += length
        return tuple(words)

    def _pieces_in_word(self, pieces: Tokens, start: int) -> int:
        """Return how many pieces, from `start` on, make up the longest word of the task's."""
        most = min(self.most_pieces, len(pieces) - start)
        if most > 1 and pieces[start].isalnum() and pieces[start + 1].isalnum():
            return 1
        for length in range(most, 1, -1):
            if self._is_one_word(pieces[start : start + length]):
                return length
        return 1

    def _is_one_word(self, pieces: Tokens) -> bool:
        if folded("".join(pieces)) not in self.task_words:
            return False
        if all(folded(piece) in self.task_words for piece in pieces):
            return False
        # A word falls apart at punctuation only, and never between two letters.
        return not any(
            left[-1].isalnum() and right[0].isalnum() for left, right in pairwise(pieces)
        )

    def _choose_contraction(
        self, written: Tokens, spellings: Sequence[Tokens], default: Tokens
    ) -> Tokens:
        """Return a contraction as the task spells it, or else as the data does.

        The last word decides: a task with "not" reads "didn't" as "did not", with or without "did".
        """
        for known in (self.task_words, self.spellings):
            for spelling in (written, *spellings):
                if folded(spelling[-1]) in known:
                    return tuple(self._as_in_vocabulary(word) or word for word in spelling)
        return written if self.learn else default
