"""Copying: a string followed by itself, as in "a b b a b b"."""

from hiergen.grammars import Language, Tokens, Tree


def twice(w: Tree) -> Tokens:
    return w.words * 2


def is_copy(string: Tokens) -> bool:
    return string[: len(string) // 2] == string[len(string) // 2 :]


TASK = Language(
    grammar="ww.cfg",
    alphabet="ab",
    spell=twice,
    member=is_copy,
    counts_fit=lambda n: n["a"] % 2 == n["b"] % 2 == 0,
    cut=lambda string: len(string) // 2,
    counted=["W"],
    sizes=(1, 11),
    gen_sizes=[(12, 12), (13, 13)],
)
