"""Balanced brackets, as in "( [ ] ( ) )", with deeper nesting held out."""

from collections.abc import Iterator
from itertools import accumulate
from random import Random

from hiergen.errors import InputError
from hiergen.grammars import Language, Tokens

MAX_KINDS = 64
MAX_DEPTH = 12


def dyck(kinds: int = 2, depth: int = 4) -> Language:
    if not (1 <= kinds <= MAX_KINDS and 1 <= depth <= MAX_DEPTH):
        raise InputError(f"dyck takes 1 to {MAX_KINDS} kinds, and a depth from 1 to {MAX_DEPTH}")
    shapes = [("(", ")"), ("[", "]"), ("{", "}"), ("<", ">")]
    partner = dict([*shapes, *((f"({k}", f"){k}") for k in range(5, kinds + 1))][:kinds])
    opening = list(partner)

    def with_kinds(string: Tokens, rng: Random) -> list[str]:
        spelled, stack = [], []
        for bracket in string:
            if bracket == "(":
                stack.append(opening[int(rng.random() * kinds)])
            spelled.append(stack[-1] if bracket == "(" else partner[stack.pop()])
        return spelled

    def is_balanced(string: Tokens) -> bool:
        unmatched: list[str] = []
        for bracket in string:
            if unmatched and partner.get(unmatched[-1]) == bracket:
                unmatched.pop()
            else:
                unmatched.append(bracket)
        return not unmatched

    def next_symbols(string: Tokens) -> Iterator[list[str]]:
        awaited = ["#"]
        for bracket in string:
            if bracket in partner:
                awaited.append(partner[bracket])
            else:
                awaited.pop()
            yield [*opening, awaited[-1]]

    def nesting(string: Tokens) -> int:
        return max(accumulate(1 if bracket in partner else -1 for bracket in string))

    return Language(
        grammar="dyck.cfg",
        alphabet=[*partner, *partner.values()],
        vary=with_kinds,
        member=is_balanced,
        counts_fit=lambda n: all(n[left] == n[right] for left, right in partner.items()),
        setup="next-symbol",
        next_symbols=next_symbols,
        counted=["Pair"],
        counts=(
            1,
            max(20, (depth + 4) ** 2 // 3),
        ),  # a random string of n pairs is about √(πn) deep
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
