"""Double copying: a string three times, as in "a b a b a b"."""

from dataclasses import replace

from hiergen.grammars import Tokens, Tree
from hiergen.grammars.formal import ww


def thrice(w: Tree) -> Tokens:
    """Spell the string w as w w w."""
    return w.words * 3


def is_double_copy(string: Tokens) -> bool:
    """Return whether the string's three thirds are equal."""
    first_third = string[: len(string) // 3]
    return string == first_third * 3


TASK = replace(
    ww.TASK,
    spell=thrice,
    member=is_double_copy,
    counts_fit=lambda count: count["a"] % 3 == count["b"] % 3 == 0,
    cut=lambda string: len(string) // 3,
)
