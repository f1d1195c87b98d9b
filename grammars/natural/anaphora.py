"""Reflexive anaphora: is the antecedent the subject, or the most recent noun?

"the boy by the king sees himself" -> "see ( boy , boy ) & by ( boy , king )"
"""

from collections.abc import Iterator, Sequence

from hiergen.grammars import Choice, Diagnostic, Task, Tokens, Tree, children, find_all, path
from hiergen.grammars.constructions import subject_pp


def head(phrase: Tree) -> Tree:
    """Return the noun that heads a phrase: its first that is not in a possessor or a modifier."""
    if phrase.category == "N":
        return phrase
    for part in phrase:
        if isinstance(part, str) or part.category in ("Possessor", "PP"):
            continue
        if part.category == "N":
            return part
        if not part.holds_only_words and find_all(part, "N"):
            return head(part)
    raise LookupError(f'"{phrase.text}" has no head noun')


def subject_head(tree: Tree) -> Tree:
    """Return the noun that heads the subject."""
    return head(path(tree, "S", "NP"))


def recent_noun(tree: Tree) -> Tree:
    """Return the last noun before the verb."""
    return find_all(path(tree, "S", "NP"), "N")[-1]


def reflexive_object(tree: Tree) -> Tree | None:
    """Return "himself" or "herself", if that is the object."""
    reflexives = children(path(tree, "S", "VP"), "Refl")
    return reflexives[0] if reflexives else None


def predicate(name: str, nouns: Sequence[Tree]) -> Tree:
    """Write a predicate with its arguments in lower case: "see ( boy , alice )"."""
    arguments = " , ".join([noun.text.lower() for noun in nouns])
    return Tree("Predicate", [name, "(", *arguments.split(), ")"])


def verb_stem(tree: Tree) -> str:
    """Return the name of the main predicate: "see" for "sees"."""
    return path(tree, "S", "VP", "V").text.removesuffix("s")


def relations(phrase: Tree, noun: Tree) -> Iterator[Tree]:
    """Yield a predicate for each preposition and possessor within a phrase that is about `noun`."""
    for part in phrase:
        if isinstance(part, str) or len(part.words) == 1:
            continue
        if part.category == "PP":
            yield predicate(path(part, "Prep").text, [noun, head(part)])
            yield from relations(part, head(part))
        elif part.category == "Possessor":
            yield predicate("of", [noun, head(part)])
            yield from relations(part, head(part))
        elif part.category == "VP":
            for complement in part:
                if not isinstance(complement, str) and len(complement.words) > 1:
                    yield from relations(complement, head(complement))
        else:
            yield from relations(part, head(part))


def meaning(tree: Tree, subject: Tree, antecedent: Tree) -> Tree:
    """Write the verb's predicate, with these nouns in these roles, and then the other predicates."""
    verb_phrase = path(tree, "S", "VP")
    arguments = [subject]
    if reflexive(tree):
        arguments.append(antecedent)
    elif find_all(verb_phrase, "N"):
        arguments.append(head(verb_phrase))

    conjuncts: list[Tree | str] = [predicate(verb_stem(tree), arguments)]
    for relation in relations(path(tree, "S"), subject_head(tree)):
        conjuncts += ["&", relation]
    return Tree("Meaning", conjuncts)


def with_antecedent(tree: Tree, noun: Tree) -> Tree:
    """Take the subject's head as the verb's subject, and this noun as the reflexive's antecedent."""
    return meaning(tree, subject_head(tree), antecedent=noun)


def hierarchical(tree: Tree) -> Tree:
    """Take the subject's head as the reflexive's antecedent."""
    return with_antecedent(tree, subject_head(tree))


def reflexive_linear(tree: Tree) -> Tree:
    """Take the most recent noun as the reflexive's antecedent."""
    return with_antecedent(tree, recent_noun(tree))


def subject_linear(tree: Tree) -> Tree:
    """Take the most recent noun as the verb's subject, and as the reflexive's antecedent."""
    return meaning(tree, subject=recent_noun(tree), antecedent=recent_noun(tree))


def reflexive(tree: Tree) -> bool:
    """The object is "himself" or "herself"."""
    return reflexive_object(tree) is not None


def reflexive_with_modified_subject(tree: Tree) -> bool:
    """The object is a reflexive, and another noun stands between it and the subject's head."""
    return reflexive(tree) and recent_noun(tree) is not subject_head(tree)


def same_gender(tree: Tree) -> bool:
    """The reflexive's gender fits the distractor too, so only structure gives the answer."""
    if not reflexive_with_modified_subject(tree):
        return False
    return ("f" in subject_head(tree).tags) == ("f" in recent_noun(tree).tags)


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

    The predicates of prepositions and of possessors do not count.
    """
    prepositions = {node.text for node in find_all(source, "Prep")} | {"of"}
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
    choice=Choice(
        "N", output=with_antecedent, anchor=reflexive_object, action="binds the reflexive to"
    ),
    subsets=[reflexive, same_gender, different_gender, subject_pp],
    instruction="Write the meaning of the sentence as predicates with their arguments.",
    variants={
        "names": {"grammar": "anaphora-names.pcfg", "marker": "SEM"},
        "strict": {
            "grammar": ("anaphora.cfg", "anaphora-strict.cfg"),
            "max_depth": 2,
        },
    },
    max_depth=1,
)
