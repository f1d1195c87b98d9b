"""German polar questions: front the main auxiliary, or the first?

"der Esel , der gelacht hat , kann lesen ." -> "kann der Esel , der gelacht hat , lesen ?"
"""

from dataclasses import replace

from hiergen.grammars import Task, Tree, construction, load_task
from hiergen.grammars.constructions import in_subjects_clause, object_rc, subject_pp, subject_rc

english = load_task("question")
assert isinstance(english, Task)


def pronoun_has_case(tree: Tree, case: str) -> bool:
    """The verb ends either kind of relative clause, so only its pronoun shows the gap."""
    pronoun = in_subjects_clause(tree, "Rel")
    return pronoun is not None and case in pronoun.tags


@construction
def subject_gap(tree: Tree) -> bool:
    return pronoun_has_case(tree, "nom")


@construction
def object_gap(tree: Tree) -> bool:
    return pronoun_has_case(tree, "acc")


TASK = replace(
    english,
    grammar="question-de.fcfg",
    other_grammars=[],
    variants={},
    subsets=[subject_rc, object_rc, subject_pp, subject_gap, object_gap],
    instruction="Forme den Satz in eine Ja/Nein-Frage um.",
)
