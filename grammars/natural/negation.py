"""Negation: does "not" go before the main verb, or before the first?

"because the cat will swim the bird will sing ." -> "because the cat will swim the bird will not sing ."
"""

from collections.abc import Container

from hiergen.grammars import (
    Task,
    Tokens,
    Tree,
    align,
    children,
    construction,
    find_all,
    path,
    position,
    substitute,
)


def main_clause(tree: Tree) -> Tree:
    while inner := children(tree, "S"):
        tree = inner[0]
    return tree


def negate(tree: Tree, verb: Tree) -> Tree:
    return substitute(tree, (verb, ["not", verb]))


def neg_main(tree: Tree) -> Tree:
    return negate(tree, path(main_clause(tree), "VP", "V"))


def neg_first(tree: Tree) -> Tree:
    return negate(tree, find_all(tree, "V")[0])


def neg_last(tree: Tree) -> Tree:
    return negate(tree, find_all(tree, "V")[-1])


def starts_with_adverbial_clause(tree: Tree) -> bool:
    return position(tree, path(main_clause(tree), "NP")) > 0


def clause_parts(tree: Tree) -> list[str]:
    """The categories of the phrases beside and in the main clause, in order."""
    parts = children(tree, "S", "AdvP", "NP", "VP")
    return [c for p in parts for c in (clause_parts(p) if p.category == "S" else [p.category])]


@construction
def adverbial_first(tree: Tree) -> bool:
    return clause_parts(tree)[:1] == ["AdvP"]


@construction
def adverbial_last(tree: Tree) -> bool:
    return clause_parts(tree)[-1:] == ["AdvP"]


@construction
def object_rc(tree: Tree) -> bool:
    """In the main clause."""
    return any(find_all(phrase, "RC") for phrase in children(main_clause(tree), "VP"))


def joins_two_clauses(source: Tree, kept: Container[int], verb: int) -> bool:
    """Whether the output jumps to this verb from an earlier clause, whose own verb it has lost.

    "because the cat will not sing" has the main verb of "because the cat will swim the bird will
    sing", but no main clause.
    """
    sentence = path(source, "S")
    earlier = [at for v in find_all(sentence, "V") if (at := position(sentence, v)) < verb]
    return bool(earlier) and not any(at in kept for at in range(earlier[-1], verb - 1))


def negated_verbs(source: Tree, output: Tokens) -> tuple[int | None, ...]:
    """For each "not", the place in the source of the word that it stands before."""
    affirmative = tuple(word for word in output if word != "not")
    words = path(source, "S").words
    places = {at: place for place, at in enumerate(align(words, affirmative)) if at >= 0}

    def negated(at: int) -> int | None:
        if (place := places.get(at)) is None or words[place - at : place] == affirmative[:at]:
            return place
        return None if joins_two_clauses(source, places.values(), place) else place

    nots = [at for at, word in enumerate(output) if word == "not"]
    return tuple(negated(at - earlier) for earlier, at in enumerate(nots))


TASK = Task(
    grammar="negation.cfg",
    marker="NEG",
    identity_marker="POS",
    target=neg_main,
    rivals=[neg_first],
    diagnostics=[neg_last],
    holdout=starts_with_adverbial_clause,
    probe=negated_verbs,
    subsets=[adverbial_first, adverbial_last, object_rc],
    instruction='Negate the sentence by adding the word "not".',
    max_depth=2,
)
