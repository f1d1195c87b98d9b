"""Reflexive anaphora: is the antecedent the subject, or the most recent noun?

"the boy by the king sees himself" -> "see ( boy , boy ) & by ( boy , king )"
"""

from collections.abc import Sequence
from itertools import pairwise

from hiergen.grammars import Diagnostic, Task, Tokens, Tree, children, find_all, path
from hiergen.grammars.constructions import subject_pp

# Indices into the nouns before the verb.
FIRST = 0
RECENT = -1


def subject_nouns(tree: Tree) -> list[Tree]:
    """Return the subject's head, and then the noun of each phrase that modifies it."""
    return find_all(path(tree, "S", "NP"), "N")


def predicate(name: str, nouns: Sequence[Tree]) -> Tree:
    """Write a predicate with its arguments in lower case: "see ( boy , alice )"."""
    arguments = " , ".join([noun.text.lower() for noun in nouns])
    return Tree("Predicate", [name, "(", *arguments.split(), ")"])


def verb_stem(tree: Tree) -> str:
    """Return the name of the main predicate: "see" for "sees"."""
    return path(tree, "S", "VP", "V").text.removesuffix("s")


def meaning(tree: Tree, subject: int, antecedent: int) -> Tree:
    """Write the verb's predicate, and then one for each preposition in the subject.

    `subject` and `antecedent` say which noun before the verb has that role: FIRST or RECENT.
    """
    # In "the boy by the king", nouns and prepositions alternate.
    before_verb = find_all(path(tree, "S", "NP"), "N", "Prep")
    nouns = before_verb[::2]
    prepositions = before_verb[1::2]
    after_verb = find_all(path(tree, "S", "VP"), "N", "Refl")
    objects = [nouns[antecedent] if word.category == "Refl" else word for word in after_verb]

    conjuncts: list[Tree | str] = [predicate(verb_stem(tree), [nouns[subject], *objects])]
    for preposition, related_nouns in zip(prepositions, pairwise(nouns), strict=True):
        conjuncts += ["&", predicate(preposition.text, related_nouns)]
    return Tree("Meaning", conjuncts)


def hierarchical(tree: Tree) -> Tree:
    """Take the subject's head as the verb's subject, and as the reflexive's antecedent."""
    return meaning(tree, subject=FIRST, antecedent=FIRST)


def reflexive_linear(tree: Tree) -> Tree:
    """Take the most recent noun as the reflexive's antecedent."""
    return meaning(tree, subject=FIRST, antecedent=RECENT)


def subject_linear(tree: Tree) -> Tree:
    """Take the most recent noun as the verb's subject, and as the reflexive's antecedent."""
    return meaning(tree, subject=RECENT, antecedent=RECENT)


def reflexive(tree: Tree) -> bool:
    """The object is "himself" or "herself"."""
    return bool(children(path(tree, "S", "VP"), "Refl"))


def reflexive_with_modified_subject(tree: Tree) -> bool:
    """The object is a reflexive, and another noun stands between it and the subject's head."""
    return reflexive(tree) and len(subject_nouns(tree)) > 1


def same_gender(tree: Tree) -> bool:
    """The reflexive's gender fits the distractor too, so only structure gives the answer."""
    nouns = subject_nouns(tree)
    if not reflexive(tree) or len(nouns) < 2:
        return False
    head_is_feminine = "f" in nouns[FIRST].tags
    distractor_is_feminine = "f" in nouns[RECENT].tags
    return head_is_feminine == distractor_is_feminine


def different_gender(tree: Tree) -> bool:
    """The reflexive's gender does not fit the distractor, and so gives the answer away."""
    return reflexive_with_modified_subject(tree) and not same_gender(tree)


def split_into_predicates(output: Tokens, prepositions: set[str]) -> list[list[str]]:
    """Cut an output before each preposition, ")" and "&". Of its punctuation, keep only "("."""
    predicates: list[list[str]] = [[]]
    for word in output:
        if word in prepositions or word in (")", "&"):
            predicates.append([])
        if word[0].isalnum() or word == "(":
            predicates[-1].append(word)
    return predicates


def main_predicate(source: Tree, output: Tokens) -> list[str]:
    """Return the output's predicate that has the verb's stem, or else its first.

    The predicates of prepositions do not count.
    """
    prepositions = {node.text for node in find_all(source, "Prep")}
    predicates = split_into_predicates(output, prepositions)
    candidates = [words for words in predicates if words and words[0] not in prepositions]
    stem = verb_stem(source)
    for words in candidates:
        if stem in words:
            return words
    return candidates[0] if candidates else []


def main_arguments(source: Tree, output: Tokens) -> Tokens:
    """Return the arguments of the output's main predicate, even if its punctuation is wrong."""
    words = main_predicate(source, output)
    first_argument = words.index("(") + 1 if "(" in words else 1
    arguments = words[first_argument:]
    if len(arguments) <= 2:
        return tuple(arguments)
    # No verb takes more than two, so those that are not in the source are mistyped punctuation.
    nouns = {node.text.lower() for node in find_all(source, "N")}
    return tuple(argument for argument in arguments if argument in nouns)


def main_subject(source: Tree, output: Tokens) -> Tokens:
    """Return the first argument of the output's main predicate, if it has any."""
    return main_arguments(source, output)[:1]


TASK = Task(
    grammar="anaphora.cfg",
    target=hierarchical,
    rivals=[reflexive_linear],
    diagnostics=[Diagnostic(subject_linear, probe=main_subject)],
    holdout=reflexive_with_modified_subject,
    controlled=same_gender,
    probe=main_arguments,
    subsets=[reflexive, same_gender, different_gender, subject_pp],
    instruction="Write the meaning of the sentence as predicates with their arguments.",
    variants={"names": {"grammar": "anaphora-names.pcfg", "marker": "SEM"}},
    max_depth=1,
)
