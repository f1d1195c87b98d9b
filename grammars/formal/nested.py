"""Nested dependencies: a^n b^m c^m d^n, as in "a a b b b c c c d d"."""

from hiergen.grammars import Language, Tokens, blocks, forced_after


def is_nested(string: Tokens) -> bool:
    """Return whether the string is a^n b^m c^m d^n."""
    runs = blocks(string, "abcd")
    return runs is not None and runs == runs[::-1]


TASK = Language(
    grammar="nested.cfg",
    alphabet="abcd",
    member=is_nested,
    counts_fit=lambda count: count["a"] == count["d"] > 0 and count["b"] == count["c"] > 0,
    setup="next-symbol",
    next_symbols=forced_after(a="ab", b="bc"),
    cut=lambda string: string.index("c"),
    counted=["Outer", "Inner"],
    sizes=(2, 50),
    gen_sizes=[(51, 100), (101, 150)],
    patience=20,
    min_delta=1e-4,
)
