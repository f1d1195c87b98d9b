"""Binary tree shapes, without their words, for the tree-structured model.

A shape is written in postfix: "." is a word and "+" joins the two trees before it, so
((the yak) swims) is "..+.+". A node with more children branches to the right.
"""

from hiergen.errors import InputError
from hiergen.grammars.reading import Reading, blame, call
from hiergen.grammars.trees import Tokens, Tree, end_with
from hiergen.preprocess.rows import Row, marker_of


def shape(tree: Tree | str) -> str:
    """Return the shape of a tree or a word. A node without words has the empty shape."""
    if isinstance(tree, str):
        return "."
    child_shapes = [shape(child) for child in tree]
    branches = [child_shape for child_shape in child_shapes if child_shape]
    joins = "+" * (len(branches) - 1)
    return "".join(branches) + joins


def shapes_of(row: Row, reading: Reading | None, placement: str) -> str:
    """Return a row's line of a .shapes file: the source's shape, a space, and the target's.

    The marker joins the source's tree at the root, on the side that `placement` names.
    """
    if reading is None:
        raise InputError(f'the tree model needs a parse, and "{" ".join(row.source)}" has none')
    task = reading.task
    output = call(task.target, reading.tree) if row.transformed else reading.tree
    if not isinstance(output, Tree):
        raise blame(task.target, "must return a Tree for the tree model, not words", reading.tree)
    if placement == "decoder" and task.marker:
        raise InputError("the tree model reads the marker at the source's root: use --marker end")

    source = _punctuated_like(reading.tree, row.source)
    target = _punctuated_like(output, row.target)
    if len(source.words) != len(row.source) or len(target.words) != len(row.target):
        raise InputError(
            f'the tree model needs the gold output of "{source.text}" to be the rule\'s'
        )
    marker = marker_of(task.markers, row.transformed)
    children: list[Tree | str] = [*marker, source] if placement == "start" else [source, *marker]
    return f"{shape(Tree('', children))} {shape(target)}"


def _punctuated_like(tree: Tree, words: Tokens) -> Tree:
    """Drop the tree's final punctuation if the row's words, being fewer, have left it out."""
    if len(tree.words) > len(words):
        return end_with(tree)
    return tree
