"""Subsets that several tasks share. They only describe, so a grammar without their nodes is no error."""

from hiergen.grammars.task import construction
from hiergen.grammars.trees import Tree, find_all, path


def _phrase(tree: Tree, category: str) -> Tree:
    try:
        return path(tree, "S", category)
    except LookupError:
        return Tree(category, [])


def _has_own_pp(phrase: Tree) -> bool:
    """One inside a relative clause belongs to that clause."""
    parts = [child for child in phrase if not isinstance(child, str) and child.category != "RC"]
    return any(part.category == "PP" or _has_own_pp(part) for part in parts)


def in_subjects_clause(tree: Tree, *categories: str) -> Tree | None:
    """The first node of these categories in the subject's first relative clause."""
    clauses = find_all(_phrase(tree, "NP"), "RC")
    return next(iter(find_all(clauses[0], *categories)), None) if clauses else None


@construction
def subject_rc(tree: Tree) -> bool:
    """the yak *that does swim* does eat"""
    return bool(find_all(_phrase(tree, "NP"), "RC"))


@construction
def object_rc(tree: Tree) -> bool:
    """the newt does amuse the yak *that does swim*"""
    return bool(find_all(_phrase(tree, "VP"), "RC"))


@construction
def subject_pp(tree: Tree) -> bool:
    """the yak *near the newt* does eat"""
    return _has_own_pp(_phrase(tree, "NP"))


@construction
def object_pp(tree: Tree) -> bool:
    """the quail does amuse the yak *near the newt*"""
    return _has_own_pp(_phrase(tree, "VP"))


@construction
def subject_gap(tree: Tree) -> bool:
    """the yak *that does amuse the newt* does eat"""
    first = in_subjects_clause(tree, "NP", "N", "Aux", "V")
    return first is not None and first.category in ("Aux", "V")


@construction
def object_gap(tree: Tree) -> bool:
    """the yak *that the newt does amuse* does eat"""
    first = in_subjects_clause(tree, "NP", "N", "Aux", "V")
    return first is not None and first.category in ("NP", "N")
