"""Subsets that several tasks share.

They only describe sentences. Under a grammar that lacks their nodes they are false, not an error.
"""

from hiergen.grammars.trees import Tree, children, find_all, path


def subject_rc(tree: Tree) -> bool:
    """The subject has a relative clause: "the yak *that does swim* does eat"."""
    subject = _main_clause_phrase(tree, "NP")
    return bool(find_all(subject, "RC"))


def object_rc(tree: Tree) -> bool:
    """The object has a relative clause: "the newt does amuse the yak *that does swim*"."""
    verb_phrase = _main_clause_phrase(tree, "VP")
    return bool(find_all(verb_phrase, "RC"))


def subject_pp(tree: Tree) -> bool:
    """The subject has a prepositional phrase: "the yak *near the newt* does eat"."""
    subject = _main_clause_phrase(tree, "NP")
    return _has_pp_outside_relative_clauses(subject)


def object_pp(tree: Tree) -> bool:
    """The object has a prepositional phrase: "the quail does amuse the yak *near the newt*"."""
    verb_phrase = _main_clause_phrase(tree, "VP")
    return _has_pp_outside_relative_clauses(verb_phrase)


def subject_gap(tree: Tree) -> bool:
    """The subject's relative clause lacks its subject: "the yak *that does amuse the newt*"."""
    first = first_in_subject_rc(tree, "NP", "N", "Aux", "V")
    return first is not None and first.category in ("Aux", "V")


def object_gap(tree: Tree) -> bool:
    """The subject's relative clause lacks its object: "the yak *that the newt does amuse*"."""
    first = first_in_subject_rc(tree, "NP", "N", "Aux", "V")
    return first is not None and first.category in ("NP", "N")


def subject_noun(tree: Tree) -> Tree | None:
    """Return the noun that stands directly under the subject, if there is one."""
    nouns = children(_main_clause_phrase(tree, "NP"), "N")
    return nouns[0] if nouns else None


def first_in_subject_rc(tree: Tree, *categories: str) -> Tree | None:
    """Return the first node of these categories in the subject's first relative clause, if any."""
    subject = _main_clause_phrase(tree, "NP")
    clauses = find_all(subject, "RC")
    if not clauses:
        return None
    nodes = find_all(clauses[0], *categories)
    return nodes[0] if nodes else None


def _main_clause_phrase(tree: Tree, category: str) -> Tree:
    """Return the child of S that has this category, or an empty phrase if there is none."""
    try:
        return path(tree, "S", category)
    except LookupError:
        return Tree(category, [])


def _has_pp_outside_relative_clauses(phrase: Tree) -> bool:
    for child in phrase:
        if isinstance(child, str) or child.category == "RC":
            continue
        if child.category == "PP" or _has_pp_outside_relative_clauses(child):
            return True
    return False
