"""Match the words of an output with those of its source, so that a probe can find one of them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from hiergen.grammars.trees import Tokens

Token = TypeVar("Token", str, int)

# A gap is a word that is left out or added. A substitution costs more than one gap and less than
# two, so among alignments with equally many edits, the one with the most matches wins.
GAP_COST = 2
SUBSTITUTION_COST = 3


def align(source: Tokens, output: Tokens, lemmas: Mapping[str, str] | None = None) -> list[int]:
    """Return, for each source word, the index of its counterpart in the output, or -1.

    This is the alignment with the fewest edits. Forms that `lemmas` maps to the same lemma count
    as one word. Ties go to the earlier source word, so an output that stops short is a prefix.
    """
    if lemmas:
        source = tuple([lemmas.get(word, word) for word in source])
        output = tuple([lemmas.get(word, word) for word in output])
    if source == output:
        return list(range(len(source)))

    costs = _edit_costs(source, output)
    counterparts = [-1] * len(source)
    i = j = 0
    while i < len(source) and j < len(output):
        pairing_cost = 0 if source[i] == output[j] else SUBSTITUTION_COST
        if costs[i][j] == pairing_cost + costs[i + 1][j + 1]:
            counterparts[i] = j
            i += 1
            j += 1
        elif costs[i][j] == GAP_COST + costs[i + 1][j]:  # the output leaves out source[i]
            i += 1
        else:  # the output adds output[j]
            j += 1
    return counterparts


def _edit_costs(source: Tokens, output: Tokens) -> list[list[int]]:
    """Return a table whose cell [i][j] is the least cost of turning source[i:] into output[j:]."""
    costs = [[0] * (len(output) + 1) for _ in range(len(source) + 1)]
    # Once the source is used up, each remaining word of the output is a gap.
    costs[-1] = [GAP_COST * (len(output) - j) for j in range(len(output) + 1)]
    for i in reversed(range(len(source))):
        word = source[i]
        row = costs[i]
        next_row = costs[i + 1]
        row[-1] = GAP_COST + next_row[-1]
        for j in reversed(range(len(output))):
            pairing_cost = 0 if word == output[j] else SUBSTITUTION_COST
            paired = pairing_cost + next_row[j + 1]
            left_out = GAP_COST + next_row[j]
            added = GAP_COST + row[j + 1]
            row[j] = min(paired, left_out, added)
    return costs


def common_prefix(sequences: Iterable[Sequence[Token]]) -> list[Token]:
    """Return the words, or the tokens, with which all the sequences start."""
    prefix = []
    for tokens in zip(*sequences, strict=False):
        if len(set(tokens)) > 1:
            break
        prefix.append(tokens[0])
    return prefix
