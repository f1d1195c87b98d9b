"""Pairs of sentences for patching, which differ in the word that one rule chooses."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hiergen.grammars.alignment import common_prefix
from hiergen.grammars.constructions import first_in_subject_rc, subject_noun
from hiergen.grammars.task import Rule, name_of
from hiergen.grammars.trees import Tokens, position
from hiergen.inside.choices import Chooser, Sentence
from hiergen.preprocess.rows import Row


@dataclass(frozen=True)
class Swap:
    """A base row and a swapped one, each with the output that the rule gives as its target."""

    base: Row
    swapped: Row
    step: int  # the word of the output that the model is to decide, and which the swap changes
    # Whether the rules part at that very word. If they part sooner, the output so far has already
    # made the choice for the model.
    is_at_the_choice: bool
    roles: Mapping[str, int]  # the position of each word that has a name

    def outputs_after(self, row: Row) -> tuple[Tokens, Tokens]:
        """Return one row's output so far, continued as the base's and as the swapped row's."""
        so_far = row.target[: self.step]
        return so_far + self.base.target[self.step :], so_far + self.swapped.target[self.step :]


def swaps_by_rule(
    chooser: Chooser, sentences: Sequence[Sentence], is_usable: Callable[[Swap], bool]
) -> dict[str, list[Swap]]:
    """Return usable swaps of the target's word and of each rival's, at most one for each sentence.

    If any of a rule's swaps are at the choice, only those are kept.
    """
    task = chooser.parser.task
    rules = [task.target, *task.rivals]
    found: dict[str, list[Swap]] = {name_of(rule): [] for rule in rules}
    for sentence in sentences:
        candidates = {rule: chooser.chosen_by(rule, sentence) for rule in rules}
        chosen = {rule: each for rule, each in candidates.items() if each is not None}
        for rule in chosen:
            swap = _best(filter(is_usable, _swaps(chooser, sentence, rule, chosen)))
            if swap:
                found[name_of(rule)].append(swap)
    return {
        name: [swap for swap in swaps if swap.is_at_the_choice] or swaps
        for name, swaps in found.items()
    }


def _best(swaps: Iterable[Swap]) -> Swap | None:
    """Return the first swap that is at the choice, or failing that, the first of any."""
    first = None
    for swap in swaps:
        if swap.is_at_the_choice:
            return swap
        first = first or swap
    return first


def _swaps(
    chooser: Chooser, sentence: Sentence, rule: Rule, chosen: Mapping[Rule, int]
) -> Iterator[Swap]:
    """Yield the swaps of the rule's word that change its output where the rules part, or later."""
    candidate = chosen[rule]
    output = sentence.output(candidate)
    parting = _where_rules_part(sentence, candidate, chosen)
    for swapped in chooser.swaps(sentence, candidate):
        changed = swapped.output(candidate)
        step = parting + len(common_prefix([output[parting:], changed[parting:]]))
        if step >= min(len(output), len(changed)) or not swapped.fits(candidate, rule):
            continue
        yield Swap(
            base=sentence.row._replace(target=output),
            swapped=swapped.row._replace(target=changed),
            step=step,
            is_at_the_choice=step == parting,
            roles=_roles(sentence, chosen),
        )


def _where_rules_part(sentence: Sentence, candidate: int, chosen: Mapping[Rule, int]) -> int:
    """Return how many words this candidate's output opens with that those of the other rules do too.

    If no rule chooses another word, all the candidates are compared.
    """
    compared = set(chosen.values())
    if compared == {candidate}:
        compared = set(range(len(sentence.positions)))
    outputs = {sentence.output(each) for each in compared}
    return len(common_prefix(outputs)) if len(outputs) > 1 else 0


def _roles(sentence: Sentence, chosen: Mapping[Rule, int]) -> dict[str, int]:
    """Name each rule's word, and then those other words that have a role which a linguist knows."""
    roles = {f"{name_of(rule)}'s word": sentence.positions[each] for rule, each in chosen.items()}
    tree, pattern = sentence.reading.tree, sentence.decision.pattern
    nodes = {"subject's noun": subject_noun(tree), "relativiser": first_in_subject_rc(tree, "Rel")}
    others = {name: position(tree, node) for name, node in nodes.items() if node and node.words}
    if pattern.anchor is not None:
        anchor = pattern.classes[pattern.anchor]
        others[anchor._replace(tags=()).name] = pattern.anchor
    return roles | {name: index for name, index in others.items() if index not in roles.values()}
