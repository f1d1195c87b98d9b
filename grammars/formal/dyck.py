"""Balanced brackets, as in "( [ ] ( ) )", with deeper nesting held out."""

from collections.abc import Iterator
from itertools import accumulate
from random import Random

from hiergen.errors import InputError
from hiergen.grammars import Language, Tokens
from hiergen.grammars.language import END

MAX_KINDS = 64
MAX_DEPTH = 12


def bracket_pairs(kinds: int) -> dict[str, str]:
    """Map each opening bracket to its closing one. After four kinds come "(5" and ")5", and so on."""
    pairs = [("(", ")"), ("[", "]"), ("{", "}"), ("<", ">")]
    for number in range(len(pairs) + 1, kinds + 1):
        pairs.append((f"({number}", f"){number}"))
    return dict(pairs[:kinds])


def dyck(kinds: int = 2, depth: int = 4) -> Language:
    """Return the language with this many kinds of bracket, which is taught up to this depth."""
    if not (1 <= kinds <= MAX_KINDS and 1 <= depth <= MAX_DEPTH):
        raise InputError(f"dyck takes 1 to {MAX_KINDS} kinds, and a depth from 1 to {MAX_DEPTH}")
    partner = bracket_pairs(kinds)
    opening = list(partner)
    # A random string of n pairs is about √(πn) deep, and the deepest GEN split needs depth + 4.
    most_pairs = max(20, (depth + 4) ** 2 // 3)

    def with_kinds(string: Tokens, rng: Random) -> list[str]:
        """Give each pair in a string of round brackets a random kind."""
        spelled = []
        unclosed = []
        for bracket in string:
            if bracket == "(":
                chosen = opening[int(rng.random() * kinds)]
                unclosed.append(chosen)
                spelled.append(chosen)
            else:
                spelled.append(partner[unclosed.pop()])
        return spelled

    def is_balanced(string: Tokens) -> bool:
        """Return whether each bracket is matched by its partner, with no pairs crossing."""
        unmatched: list[str] = []
        for bracket in string:
            if unmatched and partner.get(unmatched[-1]) == bracket:
                unmatched.pop()
            else:
                unmatched.append(bracket)
        return not unmatched

    def next_symbols(string: Tokens) -> Iterator[list[str]]:
        """Yield what may follow each bracket: any opening one, and the next to close or the end."""
        awaited = [END]
        for bracket in string:
            if bracket in partner:
                awaited.append(partner[bracket])
            else:
                awaited.pop()
            yield [*opening, awaited[-1]]

    def nesting(string: Tokens) -> int:
        """Return the greatest number of brackets that are open at once."""
        steps = [1 if bracket in partner else -1 for bracket in string]
        return max(accumulate(steps))

    return Language(
        grammar="dyck.cfg",
        alphabet=[*partner, *partner.values()],
        vary=with_kinds,
        member=is_balanced,
        counts_fit=lambda count: all(
            count[left] == count[right] for left, right in partner.items()
        ),
        setup="next-symbol",
        next_symbols=next_symbols,
        counted=["Pair"],
        counts=(1, most_pairs),
        measure=nesting,
        sizes=(1, depth),
        gen_sizes=[(depth + 1, depth + 2), (depth + 3, depth + 4)],
        per_size=1000,
        options={"kinds": kinds, "depth": depth},
        configure=dyck,
        patience=20,
        min_delta=1e-4,
    )


TASK = dyck()
