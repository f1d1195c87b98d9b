"""`question`, with one more subset, so that `--mix` can set the share of intransitive sentences."""

from dataclasses import replace

from hiergen.grammars import Tree, children, path
from hiergen.grammars.natural import question


def intransitive(tree: Tree) -> bool:
    """The main clause has no object: "the yak that does amuse the newt *does swim*"."""
    return not children(path(tree, "S", "VP"), "Object")


TASK = replace(question.TASK, subsets=[*question.TASK.subsets, intransitive])
