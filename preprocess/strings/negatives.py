"""Strings that are not in a language, each as long as a string that is."""

from collections.abc import Iterator
from itertools import chain
from random import Random

from hiergen.errors import InputError
from hiergen.grammars.language import Language
from hiergen.grammars.reading import call
from hiergen.grammars.trees import Tokens

NEAR_TRIES, RANDOM_TRIES = 30, 2_000


def negative(
    language: Language, member: Tokens, near: bool, used: set[Tokens], rng: Random
) -> Tokens:
    """An unused non-member: a near miss if asked for and one is left, or else a random string."""
    alphabet = list(language.alphabet)

    def below(n: int) -> int:
        return int(rng.random() * n)

    def swapped() -> Iterator[Tokens]:  # two edits that keep every symbol's count
        for _ in range(NEAR_TRIES):
            string, i, j = list(member), below(len(member)), below(len(member))
            string[i], string[j] = string[j], string[i]
            yield tuple(string)

    def substituted() -> Iterator[Tokens]:
        for attempt in range(2 * NEAR_TRIES):
            string = list(member)
            for _ in range(1 + attempt // NEAR_TRIES):
                string[below(len(member))] = alphabet[below(len(alphabet))]
            yield tuple(string)

    random = (tuple(rng.choices(alphabet, k=len(member))) for _ in range(RANDOM_TRIES))
    for candidate in chain(swapped(), substituted(), random) if near and member else random:
        if candidate not in used and not call(language.member, candidate):
            used.add(candidate)
            return candidate
    raise InputError(
        f'{language.name} has too few non-members of length {len(member)} to give "{" ".join(member)}" '
        "one of its own; start --range higher"
    )
