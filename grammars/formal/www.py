"""Double copying: a string three times, as in "a b a b a b"."""

from dataclasses import replace

from hiergen.grammars import Tokens, Tree
from hiergen.grammars.formal import ww


def thrice(w: Tree) -> Tokens:
    return w.words * 3


def is_double_copy(string: Tokens) -> bool:
    third, left_over = divmod(len(string), 3)
    return not left_over and string[third:] == string[: 2 * third]


TASK = replace(
    ww.TASK,
    spell=thrice,
    member=is_double_copy,
    counts_fit=lambda n: n["a"] % 3 == n["b"] % 3 == 0,
    cut=lambda string: len(string) // 3,
)
