"""Two agreements: a^n b^n, as in "a a a b b b"."""

from hiergen.grammars import Language, Tokens, Tree, blocks, forced_after


def agreements(alphabet: str) -> Language:
    """Return the language whose strings have one run of each symbol, all of one length."""

    def equal_runs(anbn: Tree) -> Tokens:
        """Spell the tree of a^n b^n as n of each symbol in the alphabet."""
        n = len(anbn.words) // 2
        return tuple(symbol for symbol in alphabet for _ in range(n))

    def has_equal_runs(string: Tokens) -> bool:
        """Return whether the string is one run of each symbol, and all have the same length."""
        lengths = blocks(string, alphabet)
        return lengths is not None and len(set(lengths)) == 1

    return Language(
        grammar="anbn.cfg",
        alphabet=alphabet,
        spell=equal_runs,
        member=has_equal_runs,
        counts_fit=lambda count: len({count[symbol] for symbol in alphabet}) == 1,
        setup="next-symbol",
        next_symbols=forced_after(a="ab"),
        cut=lambda string: string.index("b"),
        counted=["S"],
        sizes=(2, 50),
        valid_sizes=range(5, 50, 10),
        test_sizes=range(6, 50, 10),
        gen_sizes=[(51, 100), (101, 150)],
        positions="none",
        patience=400,
        min_delta=1e-4,
    )


TASK = agreements("ab")
