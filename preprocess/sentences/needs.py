"""The nodes and tags that a task's rules look for, and that somebody's grammar lacks.

Rules are code, so we find out by trial: hide a name in the task's own sentences, and see what changes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from hiergen.errors import InputError
from hiergen.grammars.reading import Reading
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.trees import Tree

Name = tuple[str, str]  # a category and one of its tags, or "" for the category itself


@dataclass(frozen=True)
class UnmetNeeds:
    grammar: str = ""
    of_target: tuple[Name, ...] = ()
    of_holdout: tuple[Name, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.of_target or self.of_holdout)

    def __str__(self) -> str:
        names = sorted({*self.of_target, *self.of_holdout})
        listed = " and ".join(f'the tag "{t}" on {c}' if t else f'the node "{c}"' for c, t in names)
        return f"{self.grammar} lacks {listed}, which the rules need"


def unmet_needs(grammar: Grammar, own: Grammar, trials: Sequence[Reading]) -> UnmetNeeds:
    """`trials` are sentences of `own`, the grammar for which the rules were written."""
    present = _names(grammar)
    absent = [(c, tag) for c, tag in sorted(_names(own) - present) if not tag or (c, "") in present]

    def needed_for(aspect: Callable[[Reading], object]) -> tuple[Name, ...]:
        def outcome(reading: Reading) -> object:
            try:
                return aspect(reading)
            except InputError:
                return None

        return tuple(
            name
            for name in absent
            if any(outcome(r) != outcome(Reading(r.task, _hidden(r.tree, name))) for r in trials)
        )

    outputs = needed_for(attrgetter("gold"))
    return UnmetNeeds(grammar.name, outputs, needed_for(attrgetter("held_out")))


def _names(grammar: Grammar) -> set[Name]:
    nodes = [Tree(symbol, []) for symbol in grammar.alternatives]
    return {(node.category, tag) for node in nodes for tag in ("", *node.tags)}


def _hidden(tree: Tree, name: Name) -> Tree:
    (category, tag), label = name, tree.label()
    if tree.category == category and tag in ("", *tree.tags):
        label = "_".join([category if tag else f"{category}'", *sorted(tree.tags - {tag})])
    return Tree(label, [c if isinstance(c, str) else _hidden(c, name) for c in tree])
