"""MIX: equally many a, b and c in any order, as in "b a c c a b"."""

from collections import Counter
from collections.abc import Callable, Iterator
from random import Random

from hiergen.grammars import Language, Tokens
from hiergen.grammars.formal import anbncn
from hiergen.grammars.language import END


def shuffled(string: Tokens, rng: Random) -> list[str]:
    """Return the symbols in a random order."""
    # Unlike rng.shuffle, rng.random gives the same results in every version of Python.
    return sorted(string, key=lambda _: rng.random())


def is_mix(string: Tokens) -> bool:
    """Return whether the string has equally many a, b and c, and nothing else."""
    a, b, c = map(string.count, "abc")
    return a == b == c and a + b + c == len(string)


def anything_or_end(alphabet: str, *groups: str) -> Callable[[Tokens], Iterator[str]]:
    """Build `next_symbols` for a language in which any symbol may come next.

    A string may also end wherever the symbols of each group have occurred equally often.
    """

    def next_symbols(string: Tokens) -> Iterator[str]:
        """Yield, after each symbol of the string, the symbols that may follow."""
        counts: Counter[str] = Counter()
        for symbol in string:
            counts[symbol] += 1
            if all(equally_frequent(group, counts) for group in groups):
                yield alphabet + END
            else:
                yield alphabet

    return next_symbols


def equally_frequent(symbols: str, counts: Counter[str]) -> bool:
    """Return whether these symbols all have the same count."""
    return len({counts[symbol] for symbol in symbols}) == 1


TASK = Language(
    grammar="anbn.cfg",
    alphabet="abc",
    spell=anbncn.TASK.spell,
    vary=shuffled,
    member=is_mix,
    counts_fit=lambda count: count["a"] == count["b"] == count["c"],
    next_symbols=anything_or_end("abc", "abc"),
    counted=["S"],
    sizes=(1, 10),
    gen_sizes=[(11, 15), (16, 20)],
    per_size=500,
)
