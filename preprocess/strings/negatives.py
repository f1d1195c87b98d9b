"""Draw strings that are not in a language, each as long as a string that is."""

from collections.abc import Iterator
from random import Random

from hiergen.errors import InputError
from hiergen.grammars.language import Language
from hiergen.grammars.reading import call
from hiergen.grammars.trees import Tokens

NEAR_TRIES = 30  # for each sort of near miss
RANDOM_TRIES = 2_000


class NegativeSampler:
    """Draws non-members for the setup classify, and never the same one twice.

    With `near`, a non-member differs from a member in one or two places, if such a one is left.
    """

    def __init__(self, language: Language, near: bool, rng: Random) -> None:
        self.language = language
        self.alphabet = list(language.alphabet)
        self.near = near
        self.rng = rng
        self.used: set[Tokens] = set()

    def negative_for(self, member: Tokens) -> Tokens:
        """Return a new non-member of the same length as this member."""
        for string in self._strings_to_try(member):
            if string not in self.used and not call(self.language.member, string):
                self.used.add(string)
                return string
        raise InputError(
            f"{self.language.name} has too few non-members of length {len(member)} to give "
            f'"{" ".join(member)}" one of its own; start --range higher'
        )

    def _strings_to_try(self, member: Tokens) -> Iterator[Tokens]:
        """Yield strings as long as the member, the nearest misses first if those are asked for."""
        if self.near and member:
            for _ in range(NEAR_TRIES):
                yield self._with_swap(member)
            for substitutions in (1, 2):
                for _ in range(NEAR_TRIES):
                    yield self._with_substitutions(member, substitutions)
        for _ in range(RANDOM_TRIES):
            yield tuple(self.rng.choices(self.alphabet, k=len(member)))

    def _with_swap(self, member: Tokens) -> Tokens:
        """Exchange two symbols. That keeps every symbol's count, so counting cannot tell."""
        string = list(member)
        first = self._index_below(len(string))
        second = self._index_below(len(string))
        string[first], string[second] = string[second], string[first]
        return tuple(string)

    def _with_substitutions(self, member: Tokens, count: int) -> Tokens:
        """Put a random symbol at a random position, so many times."""
        string = list(member)
        for _ in range(count):
            symbol = self.alphabet[self._index_below(len(self.alphabet))]
            position = self._index_below(len(string))
            string[position] = symbol
        return tuple(string)

    def _index_below(self, limit: int) -> int:
        return int(self.rng.random() * limit)
