"""MIX: equally many a, b and c in any order, as in "b a c c a b"."""

from collections import Counter
from collections.abc import Callable, Iterator
from random import Random

from hiergen.grammars import Language, Tokens
from hiergen.grammars.formal import anbncn


def shuffled(string: Tokens, rng: Random) -> list[str]:
    return sorted(string, key=lambda _: rng.random())


def is_mix(string: Tokens) -> bool:
    return len(string) == 3 * string.count("a") == 3 * string.count("b") == 3 * string.count("c")


def anything_or_end(alphabet: str, *equal: str) -> Callable[[Tokens], Iterator[str]]:
    """Any symbol may come next; the string may end where each group's counts are equal."""

    def next_symbols(string: Tokens) -> Iterator[str]:
        seen: Counter[str] = Counter()
        for symbol in string:
            seen[symbol] += 1
            balanced = all(len({seen[s] for s in group}) == 1 for group in equal)
            yield alphabet + "#" if balanced else alphabet

    return next_symbols


TASK = Language(
    grammar="anbn.cfg",
    alphabet="abc",
    spell=anbncn.TASK.spell,
    vary=shuffled,
    member=is_mix,
    counts_fit=lambda n: n["a"] == n["b"] == n["c"],
    next_symbols=anything_or_end("abc", "abc"),
    counted=["S"],
    sizes=(1, 10),
    gen_sizes=[(11, 15), (16, 20)],
    per_size=500,
)
