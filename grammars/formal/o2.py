"""O2: as many a as c and as many b as d, in any order, as in "d a c b"."""

from hiergen.grammars import Language, Tokens
from hiergen.grammars.formal.crossing import crossed
from hiergen.grammars.formal.mix import anything_or_end, shuffled


def is_o2(string: Tokens) -> bool:
    """Return whether the string has as many a as c, as many b as d, and nothing else."""
    a, b, c, d = map(string.count, "abcd")
    return a == c and b == d and a + b + c + d == len(string)


TASK = Language(
    grammar="nested.cfg",
    alphabet="abcd",
    spell=crossed,
    vary=shuffled,
    member=is_o2,
    counts_fit=lambda count: count["a"] == count["c"] and count["b"] == count["d"],
    next_symbols=anything_or_end("abcd", "ac", "bd"),
    counted=["Outer", "Inner"],
    sizes=(1, 7),
    gen_sizes=[(8, 11), (12, 15)],
    per_size=100,
)
