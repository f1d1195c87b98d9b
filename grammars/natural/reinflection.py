"""Tense reinflection: does the verb agree with its subject, or with the most recent noun?

"my newt near the elephants ran ." -> "my newt near the elephants runs ."
"""

from collections.abc import Iterable, Iterator

from hiergen.grammars import Task, Tokens, Tree, align, find_all, path, position, substitute
from hiergen.grammars.constructions import (
    object_gap,
    object_rc,
    subject_gap,
    subject_pp,
    subject_rc,
)

PLAIN_FORM = {
    **{
        f"{verb}d": verb
        for verb in ("giggle", "smile", "move", "change", "amuse", "high_five", "confuse", "admire")
    },
    **{
        f"{verb}ed": verb
        for verb in ("wait", "entertain", "applaud", "accept", "remember", "comfort")
    },
    **{"slept": "sleep", "swam": "swim", "read": "read", "ate": "eat", "ran": "run"},
}
PAST = {plain + ending: past for past, plain in PLAIN_FORM.items() for ending in ("", "s")}


def in_the_present(tree: Tree, agreements: Iterable[tuple[Tree, Tree]]) -> Tree:
    """Give each (verb, noun) pair's verb the number of its noun."""
    changes = []
    for verb, noun in agreements:
        if verb.text not in PLAIN_FORM:
            raise LookupError(f'the present tense of "{verb.text}" is not known')
        changes.append((verb, PLAIN_FORM[verb.text] + ("" if "pl" in noun.tags else "s")))
    return substitute(tree, *changes)


def verbs_and_subjects(phrase: Tree, subject: Tree) -> Iterator[tuple[Tree, Tree]]:
    """A verb's subject is the nearest noun or noun phrase that precedes it and c-commands it."""
    for child in phrase:
        if isinstance(child, str):
            continue
        if child.category == "V":
            yield child, subject
        elif child.category == "N":
            subject = child
        elif len(child.words) > 1 or child.category == "VP":
            yield from verbs_and_subjects(child, subject)
            if child.category == "NP":
                subject = path(child, "N")


def agree_subject(tree: Tree) -> Tree:
    return in_the_present(tree, verbs_and_subjects(tree, subject=tree))


def agree_recent(tree: Tree) -> Tree:
    agreements = []
    for word in find_all(tree, "N", "V"):
        if word.category == "N":
            recent = word
        else:
            agreements.append((word, recent))
    return in_the_present(tree, agreements)


def agree_first(tree: Tree) -> Tree:
    first, *rest = find_all(tree, "N", "V")
    return in_the_present(tree, [(word, first) for word in rest if word.category == "V"])


def subject_is_modified(tree: Tree) -> bool:
    return len(path(tree, "S", "NP").words) > 2


def main_verb_form(source: Tree, output: Tokens) -> str | None:
    sentence = path(source, "S")
    at = align(sentence.words, output, lemmas=PAST)[position(sentence, path(sentence, "VP", "V"))]
    return output[at] if at >= 0 else None


FRONTED = ("reinflection.cfg", "reinflection-fronted.cfg")

TASK = Task(
    grammar="reinflection.cfg",
    controlled_grammar=FRONTED,
    respell=PAST,  # so that a grammar written in the present tense, as McCoy's is, serves too
    marker="PRES",
    identity_marker="PAST",
    target=agree_subject,
    rivals=[agree_recent],
    diagnostics=[agree_first],
    holdout=subject_is_modified,
    probe=main_verb_form,
    subsets=[subject_rc, object_rc, subject_pp, subject_gap, object_gap],
    instruction="Put the sentence into the present tense.",
    variants={
        "mccoy": {"holdout": None},  # a distractor of the subject's number stays in training
        "fronted": {"grammar": FRONTED},
    },
    max_depth=1,
    repeats=False,
)
