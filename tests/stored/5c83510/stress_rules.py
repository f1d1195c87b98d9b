from hiergen.grammars import find_all, path, substitute


def emphasise(tree, auxiliary):
    return substitute(tree, (auxiliary, [auxiliary, "indeed"]))


def stress_main(tree):
    return emphasise(tree, path(tree, "S", "VP", "Aux"))


def stress_first(tree):
    return emphasise(tree, find_all(tree, "Aux")[0])


def stressed(source, output):
    return output[output.index("indeed", 1) - 1] if "indeed" in output[1:] else None
