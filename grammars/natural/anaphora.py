"""Reflexive anaphora: is the antecedent the subject, or the most recent noun?

"the boy by the king sees himself" -> "see ( boy , boy ) & by ( boy , king )"
"""

from collections.abc import Sequence
from itertools import pairwise

from hiergen.grammars import Diagnostic, Task, Tokens, Tree, children, find_all, path
from hiergen.grammars.constructions import subject_pp

FIRST, RECENT = 0, -1


def subject_nouns(tree: Tree) -> list[Tree]:
    """The subject's head, then the noun of each phrase that modifies it."""
    return find_all(path(tree, "S", "NP"), "N")


def predicate(name: str, nouns: Sequence[Tree]) -> Tree:
    arguments = " , ".join([noun.text for noun in nouns]).lower().split()
    return Tree("Predicate", [name, "(", *arguments, ")"])


def verb_stem(tree: Tree) -> str:
    return path(tree, "S", "VP", "V").text.removesuffix("s")


def meaning(tree: Tree, subject: int, antecedent: int) -> Tree:
    """`subject` and `antecedent` pick from the nouns before the verb: FIRST or RECENT."""
    before = find_all(path(tree, "S", "NP"), "N", "Prep")
    nouns, prepositions = before[::2], before[1::2]
    after = find_all(path(tree, "S", "VP"), "N", "Refl")
    objects = [nouns[antecedent] if word.category == "Refl" else word for word in after]
    conjuncts: list[Tree | str] = [predicate(verb_stem(tree), [nouns[subject], *objects])]
    for preposition, related in zip(prepositions, pairwise(nouns), strict=True):
        conjuncts += ["&", predicate(preposition.text, related)]
    return Tree("Meaning", conjuncts)


def hierarchical(tree: Tree) -> Tree:
    return meaning(tree, subject=FIRST, antecedent=FIRST)


def reflexive_linear(tree: Tree) -> Tree:
    return meaning(tree, subject=FIRST, antecedent=RECENT)


def subject_linear(tree: Tree) -> Tree:
    return meaning(tree, subject=RECENT, antecedent=RECENT)


def reflexive(tree: Tree) -> bool:
    return bool(children(path(tree, "S", "VP"), "Refl"))


def reflexive_with_modified_subject(tree: Tree) -> bool:
    return reflexive(tree) and len(subject_nouns(tree)) > 1


def same_gender(tree: Tree) -> bool:
    """The reflexive's gender fits the distractor too, so only structure gives the answer."""
    nouns = subject_nouns(tree)
    return reflexive(tree) and len(nouns) > 1 and ("f" in nouns[0].tags) == ("f" in nouns[-1].tags)


def different_gender(tree: Tree) -> bool:
    return reflexive_with_modified_subject(tree) and not same_gender(tree)


def main_arguments(source: Tree, output: Tokens) -> Tokens:
    """The nouns that follow the verb's stem, or else the first predicate that is no preposition.

    Brackets, commas and "&" may be missing or wrong.
    """
    prepositions = {node.text for node in find_all(source, "Prep")}
    known = {node.text.lower() for node in find_all(source, "N")}
    predicates: list[list[str]] = [[]]
    for word in output:
        if word in prepositions or word in (")", "&"):
            predicates.append([])
        if word[0].isalnum() or word == "(":
            predicates[-1].append(word)
    named = [words for words in predicates if verb_stem(source) in words]
    main = next(
        (words for words in named + predicates if words and words[0] not in prepositions), []
    )
    arguments = main[main.index("(") + 1 :] if "(" in main else main[1:]
    # Of more than two, those that are not in the source stand for mistyped punctuation.
    return tuple(arguments if len(arguments) <= 2 else [a for a in arguments if a in known])


def main_subject(source: Tree, output: Tokens) -> Tokens:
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
