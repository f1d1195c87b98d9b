"""German polar questions: front the main auxiliary, or the first?

"der Esel , der gelacht hat , kann lesen ." -> "kann der Esel , der gelacht hat , lesen ?"
"""

from dataclasses import replace

from hiergen.grammars import Task, Tree, load_task
from hiergen.grammars.constructions import first_in_subject_rc, object_rc, subject_pp, subject_rc

english = load_task("question")
assert isinstance(english, Task)


def pronoun_has_case(tree: Tree, case: str) -> bool:
    """Return whether the pronoun of the subject's relative clause has this case.

    The verb ends either kind of relative clause, so only the pronoun shows where the gap is.
    """
    pronoun = first_in_subject_rc(tree, "Rel")
    return pronoun is not None and case in pronoun.tags


def subject_gap(tree: Tree) -> bool:
    """The relative pronoun is its clause's subject: "der Esel , *der* gelacht hat"."""
    return pronoun_has_case(tree, "nom")


def object_gap(tree: Tree) -> bool:
    """The relative pronoun is its clause's object: "der Esel , *den* der Löwe genervt hat"."""
    return pronoun_has_case(tree, "acc")


TASK = replace(
    english,
    grammar="question-de.fcfg",
    other_grammars=[],
    controlled_grammar=None,
    variants={},
    subsets=[subject_rc, object_rc, subject_pp, subject_gap, object_gap],
    instruction="Forme den Satz in eine Ja/Nein-Frage um.",
)
