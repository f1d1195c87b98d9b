"""One sentence as a choice among words: what a surface rule sees of it, and what each word gives."""

from typing import NamedTuple

from hiergen.grammars.reading import Reading, as_words, blame, call
from hiergen.grammars.shortcuts.classes import WordClass, class_of_label
from hiergen.grammars.structural import is_structural
from hiergen.grammars.task import Choice, grammatical, name_of
from hiergen.grammars.trees import FINAL_PUNCTUATION, Tokens, Tree, find_all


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
    choice = reading.task.choice
    assert choice is not None
    pattern = pattern_of(reading)
    if pattern is NO_CHOICE:
        return Decision(pattern, (reading.gold,), (True,))
    if is_structural(choice.output):
        key = (choice.output, choice.categories)
        outputs = reading.structural_outputs(key, lambda tree: _outputs_for(choice, tree))
    else:
        outputs = _outputs_for(choice, reading.tree)
    if reading.gold not in outputs:
        raise _misses_the_target(choice, reading)
    right = tuple([reading.follows(output, reading.task.target) for output in outputs])
    return Decision(pattern, tuple(outputs), right)


def pattern_of(reading: Reading) -> Pattern:
    """Return a sentence's pattern. No output is computed."""
    choice = reading.task.choice
    assert choice is not None
    if choice.anchor and not is_structural(choice.anchor):
        pattern = _pattern_in(choice, reading.tree)
    else:
        key = (Pattern, choice.categories, choice.anchor)
        pattern = reading.of_frame(key, lambda tree: _pattern_in(choice, tree))
    if reading.task.pairs_only or reading.task.target is grammatical:
        return _without_tags_of_anchor(pattern)
    return pattern


def _without_tags_of_anchor(pattern: Pattern) -> Pattern:
    """If the sentence has the anchor in its right form already, its tags would give the answer away."""
    if pattern.anchor is None:
        return pattern
    classes = list(pattern.classes)
    classes[pattern.anchor] = classes[pattern.anchor]._replace(tags=())
    return pattern._replace(classes=tuple(classes))


def _candidates_in(choice: Choice, tree: Tree) -> list[Tree]:
    """Return the nodes among which the choice is made, from left to right."""
    nodes = find_all(Tree("", [tree]), *choice.categories)  # the root may be one of them
    return [node for node in nodes if node.words]


def _outputs_for(choice: Choice, tree: Tree) -> list[Tokens]:
    """Return the output that each candidate gives."""
    return [
        as_words(call(choice.output, tree, candidate), choice.output, tree)
        for candidate in _candidates_in(choice, tree)
    ]


def _pattern_in(choice: Choice, tree: Tree) -> Pattern:
    anchor = call(choice.anchor, tree) if choice.anchor else None
    if choice.anchor and anchor is None:
        return NO_CHOICE

    classes: list[WordClass] = []
    nodes: list[tuple[int, Tree]] = []
    _flatten(tree, classes, nodes)
    if tree.words and tree.words[-1] in FINAL_PUNCTUATION:
        classes.pop()
    categories = choice.categories
    candidates = tuple(position for position, node in nodes if node.category in categories)
    if not candidates:
        raise _no_candidates(choice, tree)
    anchor_position = next((position for position, node in nodes if node is anchor), None)
    if choice.anchor and anchor_position is None:
        raise blame(choice.anchor, "must return a node of the sentence's tree, or None", tree)
    return Pattern(tuple(classes), candidates, anchor_position)


def _flatten(tree: Tree, classes: list[WordClass], nodes: list[tuple[int, Tree]]) -> None:
    """Append the class of each word of the tree, and each node that has words with its position."""
    if not tree.words:
        return
    nodes.append((len(classes), tree))
    if tree.holds_only_words:
        classes += [class_of_label(tree.label())] * len(tree.words)
        return
    for child in tree:
        if isinstance(child, str):
            classes.append(WordClass(words=(child,)))
        else:
            _flatten(child, classes, nodes)


def _no_candidates(choice: Choice, tree: Tree) -> Exception:
    categories = " or ".join(choice.categories)
    cause = f"is the output of the task's choice, which finds no {categories} to choose among"
    return blame(choice.output, cause, tree)


def _misses_the_target(choice: Choice, reading: Reading) -> Exception:
    words = ", ".join(f'"{node.text}"' for node in _candidates_in(choice, reading.tree))
    cause = (
        f"is the output of the task's choice, but none of its words ({words}) gives what "
        f'{name_of(reading.task.target)} gives, "{" ".join(reading.gold)}"'
    )
    return blame(choice.output, cause, reading.tree)
