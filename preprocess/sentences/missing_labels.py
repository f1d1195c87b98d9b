"""Find the nodes and tags that a task's rules look for, and that somebody's grammar lacks.

Rules are code, so we find out by trial: hide a label in the task's own sentences, and see whether
the gold output or the holdout changes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hiergen.errors import InputError
from hiergen.grammars.reading import Reading
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.trees import Tokens, Tree


class Label(NamedTuple):
    """Something that a rule can look for in a tree: a category, or one tag on a category."""

    category: str
    tag: str = ""

    def __str__(self) -> str:
        if self.tag:
            return f'the tag "{self.tag}" on {self.category}'
        return f'the node "{self.category}"'


@dataclass(frozen=True)
class MissingLabels:
    """The labels that a grammar lacks, and that the target rule or the holdout looks for.

    It is false if there are none. As a string, it is the message for the user.
    """

    grammar_name: str = ""
    for_target: tuple[Label, ...] = ()
    for_holdout: tuple[Label, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.for_target or self.for_holdout)

    def __str__(self) -> str:
        labels = sorted({*self.for_target, *self.for_holdout})
        return f"{self.grammar_name} lacks {' and '.join(map(str, labels))}, which the rules need"


def find_missing_labels(
    grammar: Grammar, original: Grammar, trials: Sequence[Reading]
) -> MissingLabels:
    """Return the labels of `original` that the rules look for, and that `grammar` lacks.

    `original` is the grammar for which the rules were written, and `trials` are sentences of it.
    """
    present = labels_of(grammar)
    absent = []
    for label in sorted(labels_of(original) - present):
        # If a whole category is absent, there is no need to name its tags too.
        if not label.tag or Label(label.category) in present:
            absent.append(label)
    return MissingLabels(
        grammar.name,
        for_target=tuple(label for label in absent if _depends_on(_gold, label, trials)),
        for_holdout=tuple(label for label in absent if _depends_on(_held_out, label, trials)),
    )


def labels_of(grammar: Grammar) -> set[Label]:
    """Return every category of the grammar, and every tag on each."""
    labels = set()
    for symbol in grammar.alternatives:
        node = Tree(symbol, [])
        labels.add(Label(node.category))
        labels.update(Label(node.category, tag) for tag in node.tags)
    return labels


def _gold(reading: Reading) -> Tokens | None:
    """Return the target rule's output, or None if the rule fails on this tree."""
    try:
        return reading.gold
    except InputError:
        return None


def _held_out(reading: Reading) -> bool | None:
    """Return whether the sentence is held out, or None if the holdout fails on this tree."""
    try:
        return reading.held_out
    except InputError:
        return None


def _depends_on(
    outcome: Callable[[Reading], object], label: Label, trials: Sequence[Reading]
) -> bool:
    """Whether hiding the label changes the outcome for any of the trial sentences."""
    for reading in trials:
        without_label = Reading(reading.task, _with_label_hidden(reading.tree, label))
        if outcome(reading) != outcome(without_label):
            return True
    return False


def _with_label_hidden(tree: Tree, label: Label) -> Tree:
    """Return a copy of the tree in which no node has the tag, or the category has another name."""
    symbol = tree.label()
    if tree.category == label.category:
        other_tags = sorted(tree.tags - {label.tag})
        if not label.tag:
            symbol = "_".join([f"{tree.category}'", *other_tags])
        elif label.tag in tree.tags:
            symbol = "_".join([tree.category, *other_tags])
    children = [
        child if isinstance(child, str) else _with_label_hidden(child, label) for child in tree
    ]
    return Tree(symbol, children)
