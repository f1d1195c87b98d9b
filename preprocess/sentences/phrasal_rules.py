"""Count the phrasal rules that a split's sentences use, and compare the counts of two splits.

A phrasal rule is one with a node on its right, written by category: "NP -> Det N RC".
"""

import math
from collections import Counter
from dataclasses import dataclass, field

from hiergen.grammars.reading import Reading
from hiergen.grammars.trees import Tree

WIDE_GAP = 0.5  # in Cohen's h, as between 49% and 25%, or 10% and 0.5%
BEYOND_CHANCE = 4  # standard errors


@dataclass
class PhrasalRuleCounts:
    """How many sentences were counted, and how many of them use each phrasal rule."""

    sentences: int = 0
    sentences_using: Counter[str] = field(default_factory=Counter)

    def add(self, reading: Reading) -> None:
        """Count one sentence. A rule that it uses twice counts once."""
        self.sentences += 1
        self.sentences_using.update(reading.of_frame(_phrasal_rules, _phrasal_rules))

    def share(self, rule: str) -> float:
        """Return the share of the sentences that use this phrasal rule."""
        return self.sentences_using[rule] / self.sentences

    def differing_from(self, other: "PhrasalRuleCounts") -> list[str]:
        """Return the rules whose shares here and in `other` differ widely, the widest gap first."""
        if not self.sentences or not other.sentences:
            return []
        standard_error = math.sqrt(1 / self.sentences + 1 / other.sentences)
        threshold = max(WIDE_GAP, BEYOND_CHANCE * standard_error)
        rules = sorted(self.sentences_using | other.sentences_using)
        gaps = {rule: _cohens_h(self.share(rule), other.share(rule)) for rule in rules}
        differing = [rule for rule in rules if gaps[rule] > threshold]
        return sorted(differing, key=lambda rule: gaps[rule], reverse=True)


def _cohens_h(first: float, second: float) -> float:
    """Return the gap between two shares, on a scale that stretches near 0 and 1."""
    return 2 * abs(math.asin(math.sqrt(first)) - math.asin(math.sqrt(second)))


def _phrasal_rules(tree: Tree) -> set[str]:
    """Return the phrasal rules that built the tree."""
    subtrees = [child for child in tree if not isinstance(child, str)]
    if not subtrees:
        return set()
    right_side = [repr(child) if isinstance(child, str) else child.category for child in tree]
    rules = {f"{tree.category} -> {' '.join(right_side)}"}
    for subtree in subtrees:
        rules |= _phrasal_rules(subtree)
    return rules
