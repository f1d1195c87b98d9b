"""Copying: a string followed by itself, as in "a b b a b b"."""

from hiergen.grammars import Language, Tokens, Tree


def twice(w: Tree) -> Tokens:
    """Spell the string w as w w."""
    return w.words * 2


def is_copy(string: Tokens) -> bool:
    """Return whether the string's two halves are equal."""
    middle = len(string) // 2
    return string[:middle] == string[middle:]


TASK = Language(
    grammar="ww.cfg",
    alphabet="ab",
    spell=twice,
    member=is_copy,
    counts_fit=lambda count: count["a"] % 2 == count["b"] % 2 == 0,
    cut=lambda string: len(string) // 2,
    counted=["W"],
    sizes=(1, 11),
    gen_sizes=[(12, 12), (13, 13)],
)
