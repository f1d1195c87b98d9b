"""A task whose rules live in a neighbouring module."""

from stress_rules import stress_first, stress_main, stressed

from hiergen.grammars import Table, Task, children, path


def object_is_modified(tree):
    return bool(children(path(tree, "S", "VP", "Object"), "RC"))


def length(tree, output):
    return "all", "longer" if len(output) >= len(tree.words) else "shorter"


TASK = Task(
    "stress.cfg",
    marker="STRESS",
    identity_marker="PLAIN",
    target=stress_main,
    rivals=[stress_first],
    probe=stressed,
    subsets=[object_is_modified],
    tables={"lengths": Table(["all"], ["longer", "shorter"], length)},
    variants={"shallow": {"max_depth": 1}},
)
