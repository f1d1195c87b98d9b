"""One sentence as a choice among words: what a surface rule sees of it, and what each word gives."""

from typing import NamedTuple

from hiergen.grammars.reading import Reading, as_words, blame, call
from hiergen.grammars.shortcuts.classes import WordClass, class_of_label
from hiergen.grammars.task import Choice, grammatical, name_of
from hiergen.grammars.trees import FINAL_PUNCTUATION, Tokens, Tree


class Pattern(NamedTuple):
    """A sentence without its tree or its words. Every surface rule treats those of one pattern alike."""

    classes: tuple[WordClass, ...]  # the narrowest class of each word
    candidates: tuple[int, ...]  # the positions of the words to choose among, from left to right
    anchor: int | None = None  # the position of the word that the choice is made for


class Decision(NamedTuple):
    """The choice that a sentence poses. The last two fields have an entry for each candidate."""

    pattern: Pattern
    outputs: tuple[Tokens, ...]
    right: tuple[bool, ...]  # whether the probe finds in that output what it finds in the target's


# A sentence that lacks the anchor poses no choice, so every rule gives the target's output.
NO_CHOICE = Pattern(classes=(WordClass(),), candidates=(0,))


def decision_of(reading: Reading) -> Decision:
    """Apply the task's `choice` to a sentence. One that cannot give the target's output is refused."""
    choice, tree = reading.task.choice, reading.tree
    assert choice is not None
    pattern, candidates = pattern_of(reading)
    if pattern is NO_CHOICE:
        return Decision(pattern, (reading.gold,), (True,))
    outputs = tuple(
        as_words(call(choice.output, tree, word), choice.output, tree) for word in candidates
    )
    if reading.gold not in outputs:
        words = ", ".join(f'"{word.text}"' for word in candidates)
        cause = (
            f"is the output of the task's choice, but none of its words ({words}) gives what "
            f'{name_of(reading.task.target)} gives, "{" ".join(reading.gold)}"'
        )
        raise blame(choice.output, cause, tree)
    right = tuple(reading.follows(output, reading.task.target) for output in outputs)
    return Decision(pattern, outputs, right)


def pattern_of(reading: Reading) -> tuple[Pattern, list[Tree]]:
    """Return a sentence's pattern, and the nodes of its candidates. No output is computed."""
    choice, tree = reading.task.choice, reading.tree
    assert choice is not None
    anchor = call(choice.anchor, tree) if choice.anchor else None
    if choice.anchor and anchor is None:
        return NO_CHOICE, []

    classes: list[WordClass] = []
    nodes: list[tuple[int, Tree]] = []
    _flatten(tree, classes, nodes)
    if tree.words and tree.words[-1] in FINAL_PUNCTUATION:
        classes.pop()
    categories = choice.categories
    candidates = [(position, node) for position, node in nodes if node.category in categories]
    if not candidates:
        raise _no_candidates(choice, tree)
    anchor_position = next((position for position, node in nodes if node is anchor), None)
    if choice.anchor and anchor_position is None:
        raise blame(choice.anchor, "must return a node of the sentence's tree, or None", tree)
    if anchor_position is not None and (
        reading.task.pairs_only or reading.task.target is grammatical
    ):
        # The sentence has the anchor in its right form already, so its tags would give the answer.
        classes[anchor_position] = classes[anchor_position]._replace(tags=())
    positions = tuple(position for position, _ in candidates)
    return Pattern(tuple(classes), positions, anchor_position), [node for _, node in candidates]


def _flatten(tree: Tree, classes: list[WordClass], nodes: list[tuple[int, Tree]]) -> None:
    """Append the class of each word of the tree, and each node that has words with its position."""
    if not tree.words:
        return
    nodes.append((len(classes), tree))
    if all(isinstance(child, str) for child in tree):
        classes += [class_of_label(tree.label())] * len(tree.words)
        return
    for child in tree:
        if isinstance(child, str):
            classes.append(WordClass(word=child))
        else:
            _flatten(child, classes, nodes)


def _no_candidates(choice: Choice, tree: Tree) -> Exception:
    categories = " or ".join(choice.categories)
    cause = f"is the output of the task's choice, which finds no {categories} to choose among"
    return blame(choice.output, cause, tree)
