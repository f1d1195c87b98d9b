"""Crossing dependencies: a^n b^m c^n d^m, as in "a a b b b c c d d d"."""

from dataclasses import replace

from hiergen.grammars import Tokens, Tree, blocks
from hiergen.grammars.formal import nested


def crossed(tree: Tree) -> Tokens:
    """Spell the tree of a^n b^m c^m d^n as a^n b^m c^n d^m."""
    n = tree.words.count("a")
    m = tree.words.count("b")
    return tree.words[: n + m] + ("c",) * n + ("d",) * m


def is_crossing(string: Tokens) -> bool:
    """Return whether the string is a^n b^m c^n d^m."""
    runs = blocks(string, "abcd")
    return runs is not None and runs[:2] == runs[2:]


TASK = replace(
    nested.TASK,
    spell=crossed,
    member=is_crossing,
    counts_fit=lambda count: count["a"] == count["c"] > 0 and count["b"] == count["d"] > 0,
)
