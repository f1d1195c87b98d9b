"""Passives: front the object, or the second noun phrase?

"my yak near the newts amused her quail ." -> "her quail was amused by my yak near the newts ."
"""

from hiergen.grammars import Choice, Task, Tokens, Tree, children, find_all, path, substitute
from hiergen.grammars.constructions import object_pp, subject_pp

DETERMINERS = {"the", "some", "my", "your", "our", "her"}


def passive(tree: Tree, patient: Tree, agent: Tree) -> Tree:
    """Rebuild the sentence as "PATIENT was VERB by AGENT"."""
    be = "were" if "pl" in path(patient, "N").tags else "was"
    verb_phrase = Tree("VP", [be, path(tree, "S", "VP", "V"), Tree("PP", ["by", agent])])
    return substitute(tree, (path(tree, "S"), Tree("S", [patient, verb_phrase])))


def move_object(tree: Tree) -> Tree:
    """Front the object, and make the whole subject the agent."""
    return passive(tree, patient=path(tree, "S", "VP", "NP"), agent=path(tree, "S", "NP"))


def move_second(tree: Tree) -> Tree:
    """Front the second noun phrase, and make the first determiner and noun the agent."""
    first, second, *_ = find_all(tree, "NP")
    return passive(tree, patient=second, agent=Tree("NP", children(first, "Det", "N")))


def move_phrase_of(tree: Tree, noun: Tree) -> Tree:
    """Front the smallest noun phrase that has this noun, with the noun's modifiers."""
    patient = [phrase for phrase in find_all(tree, "NP") if has_noun(phrase, noun)][-1]
    subject = path(tree, "S", "NP")
    if has_noun(subject, noun):
        return passive(tree, patient, agent=Tree("NP", children(subject, "Det", "N")))
    return passive(tree, patient, agent=subject)


def has_noun(phrase: Tree, noun: Tree) -> bool:
    """Return whether this very noun is within the phrase."""
    return any(other is noun for other in find_all(phrase, "N"))


def subject_is_modified(tree: Tree) -> bool:
    """The subject has a modifier, so the second noun phrase is not the object."""
    return bool(children(path(tree, "S", "NP"), "PP", "RC"))


def first_noun(source: Tree, output: Tokens) -> str | None:
    """Return the word that stands where the output's first noun belongs, if there is one."""
    determiners = DETERMINERS | {node.text for node in find_all(source, "Det")}
    nouns = {node.text for node in find_all(source, "N")}
    # A first word that is no noun of the source stands where the determiner belongs.
    words = output if output and output[0] in nouns else output[1:]
    for word in words:
        if word not in determiners:
            return word
    return None


TASK = Task(
    grammar="passive.cfg",
    marker="PASSIVE",
    identity_marker="DECL",
    target=move_object,
    rivals=[move_second],
    holdout=subject_is_modified,
    probe=first_noun,
    choice=Choice("N", output=move_phrase_of, action="fronts"),
    subsets=[subject_pp, object_pp],
    instruction="Put the sentence into the passive voice.",
    variants={"strict": {"grammar": ("passive.cfg", "passive-strict.cfg"), "max_depth": 2}},
    max_depth=1,
    repeats=False,
)
