"""Tense reinflection: does the verb agree with its subject, or with the most recent noun?

"my newt near the elephants ran ." -> "my newt near the elephants runs ."
"""

from collections.abc import Iterable, Iterator

from hiergen.grammars import Choice, Task, Tokens, Tree, align, find_all, path, position, substitute
from hiergen.grammars.constructions import (
    object_gap,
    object_rc,
    subject_gap,
    subject_pp,
    subject_rc,
)

PLAIN_FORM = {
    "accepted": "accept",
    "admired": "admire",
    "amused": "amuse",
    "applauded": "applaud",
    "ate": "eat",
    "changed": "change",
    "comforted": "comfort",
    "confused": "confuse",
    "entertained": "entertain",
    "giggled": "giggle",
    "high_fived": "high_five",
    "moved": "move",
    "ran": "run",
    "read": "read",
    "remembered": "remember",
    "slept": "sleep",
    "smiled": "smile",
    "swam": "swim",
    "waited": "wait",
}
# Both "run" and "runs" have the past form "ran".
PAST = {plain + ending: past for past, plain in PLAIN_FORM.items() for ending in ("", "s")}


def in_the_present(tree: Tree, agreements: Iterable[tuple[Tree, Tree]]) -> Tree:
    """Put the verb of each (verb, noun) pair into the present tense, in the number of its noun."""
    changes = []
    for verb, noun in agreements:
        if verb.text not in PLAIN_FORM:
            raise LookupError(f'the present tense of "{verb.text}" is not known')
        ending = "" if "pl" in noun.tags else "s"
        changes.append((verb, PLAIN_FORM[verb.text] + ending))
    return substitute(tree, *changes)


def verbs_and_subjects(phrase: Tree, subject: Tree) -> Iterator[tuple[Tree, Tree]]:
    """Yield each verb in the phrase, with the head noun of its subject.

    A verb's subject is the nearest noun or noun phrase that precedes it and c-commands it.
    `subject` is the nearest that lies outside the phrase.
    """
    for child in phrase:
        if isinstance(child, str):
            continue
        if child.category == "V":
            yield child, subject
        elif child.category == "N":
            subject = child
        elif len(child.words) > 1 or child.category == "VP":  # a phrase, not a function word
            yield from verbs_and_subjects(child, subject)
            if child.category == "NP":
                subject = path(child, "N")


def agree_subject(tree: Tree) -> Tree:
    """Make each verb agree with its subject."""
    return in_the_present(tree, verbs_and_subjects(tree, subject=tree))


def agree_recent(tree: Tree) -> Tree:
    """Make each verb agree with the last noun before it."""
    agreements = []
    for word in find_all(tree, "N", "V"):
        if word.category == "N":
            recent = word
        else:
            agreements.append((word, recent))
    return in_the_present(tree, agreements)


def agree_first(tree: Tree) -> Tree:
    """Make every verb agree with the first noun of the sentence."""
    first, *rest = find_all(tree, "N", "V")
    return in_the_present(tree, [(word, first) for word in rest if word.category == "V"])


def main_verb(tree: Tree) -> Tree:
    """Return the verb of the main clause."""
    return path(tree, "S", "VP", "V")


def main_verb_agrees_with(tree: Tree, noun: Tree) -> Tree:
    """Make the main verb agree with this noun, and every other verb with its subject."""
    main = main_verb(tree)
    others = [pair for pair in verbs_and_subjects(tree, subject=tree) if pair[0] is not main]
    return in_the_present(tree, [(main, noun), *others])


def main_verb_in_other_number(tree: Tree) -> Tree:
    """A foil: put the main verb into the number that its subject lacks."""
    is_plural = "pl" in path(tree, "S", "NP", "N").tags
    return main_verb_agrees_with(tree, Tree("N_sg" if is_plural else "N_pl", []))


def subject_is_modified(tree: Tree) -> bool:
    """The subject is more than a determiner and a noun."""
    return len(path(tree, "S", "NP").words) > 2


def main_verb_form(source: Tree, output: Tokens) -> str | None:
    """Return the output's counterpart of the main verb, or None if the output leaves it out."""
    sentence = path(source, "S")
    counterparts = align(sentence.words, output, lemmas=PAST)
    index = counterparts[position(sentence, main_verb(source))]
    return output[index] if index >= 0 else None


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
    foil=main_verb_in_other_number,
    probe=main_verb_form,
    choice=Choice(
        "N", output=main_verb_agrees_with, anchor=main_verb, action="makes the verb agree with"
    ),
    subsets=[subject_rc, object_rc, subject_pp, subject_gap, object_gap],
    instruction="Put the sentence into the present tense.",
    variants={
        "mccoy": {},  # the default, in which a distractor of the subject's number stays in training
        "bare-subjects": {"holdout": subject_is_modified},
        "fronted": {"grammar": FRONTED, "holdout": subject_is_modified},
        "strict": {
            "grammar": ("reinflection.cfg", "reinflection-strict.cfg"),
            "controlled_grammar": None,
        },
    },
    max_depth=1,
    repeats=False,
)
