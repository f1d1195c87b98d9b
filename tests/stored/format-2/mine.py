"""Emphasis: does "indeed" follow the main auxiliary, or the first?

"the cook that can sing will help my judge ." -> "the cook that can sing will indeed help my judge ."
"""

from hiergen.grammars import Task, Tokens, Tree, find_all, path, substitute


def emphasise(tree: Tree, auxiliary: Tree) -> Tree:
    return substitute(tree, (auxiliary, [auxiliary, "indeed"]))


def stress_main(tree: Tree) -> Tree:
    return emphasise(tree, path(tree, "S", "VP", "Aux"))


def stress_first(tree: Tree) -> Tree:
    return emphasise(tree, find_all(tree, "Aux")[0])


def stress_last(tree: Tree) -> Tree:
    return emphasise(tree, find_all(tree, "Aux")[-1])


def stressed_auxiliary(source: Tree, output: Tokens) -> str | None:
    """The probe: the part of an output that shows which rule was used. It must work on garbage."""
    return output[output.index("indeed", 1) - 1] if "indeed" in output[1:] else None


TASK = Task(
    grammar="mine.cfg",
    marker="STRESS",
    identity_marker="PLAIN",
    target=stress_main,
    rivals=[stress_first],  # sentences on which a rival disagrees are kept from training
    diagnostics=[stress_last],
    probe=stressed_auxiliary,
)
