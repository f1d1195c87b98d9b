"""The functions of our own tasks that never look at which words a sentence has.

They see only its structure, and the rules among them only move, copy, delete and add words. Each is
therefore applied once for a frame. Any other function is applied to every sentence.

The list is kept apart from the task modules, so that a user who copies one of those and edits it
inherits no claim that has become false. A test holds each entry to what it gives on whole trees.
"""

from hiergen.grammars import constructions
from hiergen.grammars.natural import (
    anaphora,
    negation,
    passive,
    question,
    question_de,
    reinflection,
)
from hiergen.grammars.task import first_word, whole_output

RULES = (
    question.move_main,
    question.move_first,
    question.move_last,
    question.front_first_delete_main,
    question.front_first_delete_none,
    question.front_main_delete_first,
    question.front_main_delete_none,
    negation.neg_main,
    negation.neg_first,
    negation.neg_last,
    passive.move_object,
    passive.move_second,
)
CONDITIONS = (
    constructions.subject_rc,
    constructions.object_rc,
    constructions.subject_pp,
    constructions.object_pp,
    constructions.subject_gap,
    constructions.object_gap,
    question.subject_has_relative_clause,
    question.just_two_auxiliaries_of_one_number,
    question_de.subject_gap,
    question_de.object_gap,
    reinflection.subject_is_modified,
    negation.starts_with_adverbial_clause,
    negation.adverbial_first,
    negation.adverbial_last,
    negation.object_rc,
    anaphora.reflexive,
    anaphora.reflexive_with_modified_subject,
    anaphora.same_gender,
    anaphora.different_gender,
    passive.subject_is_modified,
)
OUTPUTS_OF_CHOICES = (question.ask, negation.negate, passive.move_phrase_of)
ANCHORS = (reinflection.main_verb, anaphora.reflexive_object)
PROBES = (first_word, whole_output)  # they look at the words of an output, but not of its source

# A user's function may be an object that cannot be hashed, so these are known by identity.
_IDENTITIES = frozenset(map(id, (*RULES, *CONDITIONS, *OUTPUTS_OF_CHOICES, *ANCHORS, *PROBES)))


def is_structural(function: object) -> bool:
    """Return whether this is one of the functions above."""
    return id(function) in _IDENTITIES
