"""Negation: does "not" go before the main verb, or before the first?

"because the cat will swim the bird will sing ." -> "because the cat will swim the bird will not sing ."
"""

from hiergen.grammars import (
    Choice,
    Task,
    Tokens,
    Tree,
    align,
    children,
    find_all,
    path,
    position,
    substitute,
)


def main_clause(tree: Tree) -> Tree:
    """Return the main clause, without the adverbial clauses that are attached to it."""
    inner_clauses = children(tree, "S")
    if not inner_clauses:
        return tree
    return main_clause(inner_clauses[0])


def negate(tree: Tree, verb: Tree) -> Tree:
    """Put "not" before this verb."""
    return substitute(tree, (verb, ["not", verb]))


def neg_main(tree: Tree) -> Tree:
    """Negate the verb of the main clause."""
    return negate(tree, path(main_clause(tree), "VP", "V"))


def neg_first(tree: Tree) -> Tree:
    """Negate the first verb."""
    return negate(tree, find_all(tree, "V")[0])


def neg_last(tree: Tree) -> Tree:
    """Negate the last verb."""
    return negate(tree, find_all(tree, "V")[-1])


def starts_with_adverbial_clause(tree: Tree) -> bool:
    """Something precedes the main clause's subject, and only an adverbial clause can."""
    subject = path(main_clause(tree), "NP")
    return position(tree, subject) > 0


def clause_parts(tree: Tree) -> list[str]:
    """Return the categories of the phrases in and beside the main clause: ["AdvP", "NP", "VP"]."""
    categories = []
    for phrase in children(tree, "S", "AdvP", "NP", "VP"):
        if phrase.category == "S":
            categories += clause_parts(phrase)
        else:
            categories.append(phrase.category)
    return categories


def adverbial_first(tree: Tree) -> bool:
    """An adverbial clause precedes the main clause."""
    return clause_parts(tree)[:1] == ["AdvP"]


def adverbial_last(tree: Tree) -> bool:
    """An adverbial clause follows the main clause."""
    return clause_parts(tree)[-1:] == ["AdvP"]


def object_rc(tree: Tree) -> bool:
    """The object of the main clause has a relative clause."""
    return any(find_all(phrase, "RC") for phrase in children(main_clause(tree), "VP"))


def joins_two_clauses(sentence: Tree, counterparts: list[int], verb_position: int) -> bool:
    """Return whether the output jumps to this verb from an earlier clause, whose verb it has lost.

    "because the cat will not sing" has the main verb of "because the cat will swim the bird will
    sing", but no main clause. `counterparts` aligns the sentence with the output.
    """
    verb_positions = [position(sentence, verb) for verb in find_all(sentence, "V")]
    earlier = [other for other in verb_positions if other < verb_position]
    if not earlier:
        return False
    # From the previous verb up to this verb's modal: "swim the bird".
    between = range(earlier[-1], verb_position - 1)
    return all(counterparts[index] == -1 for index in between)


def negated_position(
    sentence: Tree, affirmative: Tokens, counterparts: list[int], index: int
) -> int | None:
    """Return the position in the sentence of the word `affirmative[index]`, which was negated.

    `affirmative` is an output without its "not"s, and `counterparts` aligns the sentence with it.
    The result is None if the sentence lacks the word, or the output has it in another clause.
    """
    if index not in counterparts:
        return None
    source_position = counterparts.index(index)
    # An output that has only lost the start of the sentence has not joined two clauses.
    if sentence.words[source_position - index : source_position] == affirmative[:index]:
        return source_position
    if joins_two_clauses(sentence, counterparts, source_position):
        return None
    return source_position


def negated_verbs(source: Tree, output: Tokens) -> tuple[int | None, ...]:
    """Return, for each "not" in the output, the position in the source of the word it precedes."""
    sentence = path(source, "S")
    affirmative = tuple(word for word in output if word != "not")
    counterparts = align(sentence.words, affirmative)
    positions = []
    index = 0  # in `affirmative`, of the next word
    for word in output:
        if word == "not":
            positions.append(negated_position(sentence, affirmative, counterparts, index))
        else:
            index += 1
    return tuple(positions)


TASK = Task(
    grammar="negation.cfg",
    marker="NEG",
    identity_marker="POS",
    target=neg_main,
    rivals=[neg_first],
    diagnostics=[neg_last],
    holdout=starts_with_adverbial_clause,
    probe=negated_verbs,
    choice=Choice("V", output=negate, action="negates"),
    subsets=[adverbial_first, adverbial_last, object_rc],
    instruction='Negate the sentence by adding the word "not".',
    variants={
        "strict": {
            "grammar": ("negation.cfg", "negation-strict.cfg"),
            "max_depth": 3,
        }
    },
    max_depth=2,
)
