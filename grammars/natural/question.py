"""Polar questions: front the main auxiliary, or the first?

"the yak that does swim doesn't eat ." -> "doesn't the yak that does swim eat ?"
"""

from hiergen.grammars import (
    Choice,
    Table,
    Task,
    Tokens,
    Tree,
    end_with,
    find_all,
    first_word,
    front,
    path,
    position,
    substitute,
)
from hiergen.grammars.constructions import (
    object_gap,
    object_rc,
    subject_gap,
    subject_pp,
    subject_rc,
)

PLURAL = {"does": "do", "doesn't": "don't", "has": "have", "hasn't": "haven't"}
OTHER_NUMBER = PLURAL | {plural: singular for singular, plural in PLURAL.items()}


def main_auxiliary(tree: Tree) -> Tree:
    """Return the auxiliary of the main clause."""
    return path(tree, "S", "VP", "Aux")


def ask(tree: Tree, auxiliary: Tree) -> Tree:
    """Move this auxiliary to the front, and end with a question mark."""
    return end_with(front(tree, at=auxiliary), "?")


def move_main(tree: Tree) -> Tree:
    """Front the auxiliary of the main clause."""
    return ask(tree, main_auxiliary(tree))


def move_first(tree: Tree) -> Tree:
    """Front the first auxiliary."""
    return ask(tree, find_all(tree, "Aux")[0])


def move_last(tree: Tree) -> Tree:
    """Front the last auxiliary."""
    return ask(tree, find_all(tree, "Aux")[-1])


def copy_and_delete(tree: Tree, copied: Tree, *deleted: Tree) -> Tree:
    """Ask with a copy of one auxiliary in front, and delete the `deleted` ones from their places."""
    rest = substitute(tree, *((auxiliary, []) for auxiliary in deleted))
    return end_with(Tree(tree.label(), [copied, *rest]), "?")


def front_first_delete_main(tree: Tree) -> Tree:
    """Copy the first auxiliary to the front, but delete the main one."""
    return copy_and_delete(tree, find_all(tree, "Aux")[0], main_auxiliary(tree))


def front_first_delete_none(tree: Tree) -> Tree:
    """Copy the first auxiliary to the front, and leave it in its place too."""
    return copy_and_delete(tree, find_all(tree, "Aux")[0])


def front_main_delete_first(tree: Tree) -> Tree:
    """Copy the main auxiliary to the front, but delete the first one."""
    return copy_and_delete(tree, main_auxiliary(tree), find_all(tree, "Aux")[0])


def front_main_delete_none(tree: Tree) -> Tree:
    """Copy the main auxiliary to the front, and leave it in its place too."""
    return copy_and_delete(tree, main_auxiliary(tree))


def move_main_in_other_number(tree: Tree) -> Tree:
    """A foil: front the main auxiliary, but in the number that the subject lacks."""
    auxiliary = main_auxiliary(tree)
    return copy_and_delete(
        tree, Tree("Aux", [OTHER_NUMBER.get(auxiliary.text, auxiliary.text)]), auxiliary
    )


def subject_has_relative_clause(tree: Tree) -> bool:
    """The subject has a relative clause, so the first auxiliary is not the main one."""
    return bool(find_all(path(tree, "S", "NP"), "RC"))


def auxiliaries_have_one_number(tree: Tree) -> bool:
    """All auxiliaries are singular or all are plural, so agreement does not give the answer away."""
    return len({aux.tags.isdisjoint({"pl", "P"}) for aux in find_all(tree, "Aux")}) == 1


def just_two_auxiliaries_of_one_number(tree: Tree) -> bool:
    """The sentence is of the kind on which McCoy, Frank and Linzen (2020) test."""
    return len(find_all(tree, "Aux")) == 2 and auxiliaries_have_one_number(tree)


def deleted_and_fronted(tree: Tree, output: Tokens) -> tuple[str, str]:
    """McCoy's analysis of whole outputs: which auxiliary left its place, and which is in front."""
    words = end_with(tree).words
    rests = {words: "none"}
    fronts = {}
    for name, auxiliary in (("first", find_all(tree, "Aux")[0]), ("main", main_auxiliary(tree))):
        start = position(tree, auxiliary)
        question = auxiliary.words + words[:start] + words[start + len(auxiliary.words) :]
        fronts[question[:1]] = name
        rests[question[1:]] = name
    return rests.get(output[1:], "other"), fronts.get(output[:1], "other")


NESTED = ("question.cfg", "question-nested.cfg")

TASK = Task(
    grammar="question.cfg",
    other_grammars=["question-have.cfg"],
    marker="QUEST",
    identity_marker="DECL",
    target=move_main,
    rivals=[move_first],
    diagnostics=[move_last],
    foil=move_main_in_other_number,
    holdout=subject_has_relative_clause,
    narrow=just_two_auxiliaries_of_one_number,
    controlled_grammar=NESTED,
    probe=first_word,
    choice=Choice("Aux", output=ask, action="fronts"),
    subsets=[subject_rc, object_rc, subject_pp, subject_gap, object_gap],
    candidates={
        "six-way": [  # with move-main and move-first, those of Yedetore et al. (2023)
            front_first_delete_main,
            front_first_delete_none,
            front_main_delete_first,
            front_main_delete_none,
        ]
    },
    instruction="Turn the sentence into a yes/no question.",
    tables={
        "deleted_by_fronted": Table(
            rows=["first", "main", "none", "other"],
            columns=["first", "main", "other"],
            cell=deleted_and_fronted,
        )
    },
    variants={
        "have": {
            "grammar": "question-have.cfg",
            "controlled_grammar": ("question-have.cfg", "question-nested.cfg"),
        },
        "strict": {
            "grammar": (*NESTED, "question-strict.cfg"),
            "controlled_grammar": None,
            "narrow": None,
            "max_depth": 2,
        },
    },
    max_depth=1,
    repeats=False,
)
