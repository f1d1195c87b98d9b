"""Which phrasal rules a split's sentences use, and whether train and TEST use them alike."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from hiergen.grammars.trees import Tree

WIDE = 0.5  # in Cohen's h, as between 49% and 25%, or 10% and 0.5%
BEYOND_CHANCE = 4  # standard errors


@dataclass
class Constructions:
    rows: int = 0
    using: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, trees: Iterable[Tree]) -> Self:
        counted = cls()
        for tree in trees:
            counted.add(tree)
        return counted

    def add(self, tree: Tree) -> None:
        self.rows += 1
        self.using.update(set(_phrasal_rules(tree)))

    def share(self, construction: str) -> float:
        return self.using[construction] / self.rows

    def unlike(self, other: "Constructions") -> list[str]:
        """Those whose shares differ widely, the widest first."""
        if not (self.rows and other.rows):
            return []

        def gap(construction: str) -> float:
            ours, theirs = (math.asin(math.sqrt(c.share(construction))) for c in (self, other))
            return 2 * abs(ours - theirs)

        least = max(WIDE, BEYOND_CHANCE * math.sqrt(1 / self.rows + 1 / other.rows))
        wide = [name for name in sorted(self.using | other.using) if gap(name) > least]
        return sorted(wide, key=gap, reverse=True)


def _phrasal_rules(tree: Tree) -> list[str]:
    """The phrasal rules that built the tree, by category."""
    phrases = [child for child in tree if not isinstance(child, str)]
    if not phrases:
        return []
    right = " ".join([repr(child) if isinstance(child, str) else child.category for child in tree])
    found = [f"{tree.category} -> {right}"]
    for phrase in phrases:
        found += _phrasal_rules(phrase)
    return found
