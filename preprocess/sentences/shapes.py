"""Binary tree shapes, without their words, for the tree-structured model.

A shape is written in postfix: "." is a word and "+" joins the two trees before it, so
((the yak) swims) is "..+.+". A node with more children branches to the right.
"""

from hiergen.errors import InputError
from hiergen.grammars.reading import Reading, blame, call
from hiergen.grammars.trees import Tree, end_with
from hiergen.preprocess.rows import Row, marker_of


def shape(tree: Tree | str) -> str:
    if isinstance(tree, str):
        return "."
    parts = [part for child in tree if (part := shape(child))]
    return "".join(parts) + "+" * (len(parts) - 1)


def shapes_of(row: Row, reading: Reading | None, placement: str) -> str:
    """The source's shape, with the marker joined at the root, and the gold output's."""
    if reading is None:
        raise InputError(f'the tree model needs a parse, and "{" ".join(row.source)}" has none')
    task, source = reading.task, reading.tree
    target = call(task.target, source) if row.transformed else source
    if not isinstance(target, Tree):
        raise blame(task.target, "must return a Tree for the tree model, not words", source)
    if placement == "decoder" and task.marker:
        raise InputError("the tree model reads the marker at the source's root: use --marker end")
    if len(source.words) > len(row.source):
        source = end_with(source)
    if len(target.words) > len(row.target):
        target = end_with(target)
    if (len(source.words), len(target.words)) != (len(row.source), len(row.target)):
        raise InputError(
            f'the tree model needs the gold output of "{source.text}" to be the rule\'s'
        )
    marker = marker_of(task.markers, row.transformed)
    marked = Tree("", [*marker, source] if placement == "start" else [source, *marker])
    return f"{shape(marked)} {shape(target)}"
