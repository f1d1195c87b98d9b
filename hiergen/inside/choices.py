"""Which word each rule chooses in a sentence, and the sentences that differ from it in that word."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from random import Random

from hiergen.grammars.reading import Reading
from hiergen.grammars.shortcuts.decisions import NO_CHOICE, Decision, decision_of
from hiergen.grammars.task import Rule, name_of
from hiergen.grammars.trees import Tokens, Tree, category_of, without_punctuation
from hiergen.preprocess.rows import Row
from hiergen.preprocess.sentences.parsing import RowParser

WORDS_TRIED = 3  # of each symbol, in the place of one word


@dataclass(frozen=True)
class Sentence:
    """A row with its parse, and the choice that it poses. A candidate is known by its number."""

    row: Row
    reading: Reading
    decision: Decision

    @property
    def positions(self) -> Sequence[int]:
        """Where each candidate stands among the words. There are none if it poses no choice."""
        pattern = self.decision.pattern
        return () if pattern is NO_CHOICE else pattern.candidates

    def output(self, candidate: int) -> Tokens:
        """Return the output if this candidate is chosen, punctuated as the row is."""
        output = self.decision.outputs[candidate]
        is_punctuated = without_punctuation(self.row.target) != self.row.target
        return output if is_punctuated else without_punctuation(output)

    def fits(self, candidate: int, rule: Rule) -> bool:
        """Whether choosing this candidate counts as following the rule."""
        return self.reading.follows(self.decision.outputs[candidate], rule)


class Chooser:
    """Reads rows as choices. A word is swapped only for one that is `known`, unless that is None."""

    def __init__(self, parser: RowParser, known: Set[str] | None = None) -> None:
        self.parser = parser
        self._words: dict[str, list[str]] = defaultdict(list)  # of each lexical symbol
        for production in parser.grammar.productions:
            is_lexical = len(production.right) == len(production.words) == 1
            if is_lexical and (known is None or production.words[0] in known):
                self._words[production.left] += production.words

    def read(self, row: Row) -> Sentence | None:
        """Return the row as a sentence, or None if it has no parse, or parses that disagree."""
        readings = self.parser.readings(row)
        if len(readings) != 1:
            return None
        return Sentence(row, readings[0], decision_of(readings[0]))

    def chosen_by(self, rule: Rule, sentence: Sentence) -> int | None:
        """Return the candidate that the rule chooses, or None if that is no one word.

        Several may give the rule's output, as two singular nouns give one verb. The rule's own word
        is then the one that goes on giving its output when it is swapped.
        """
        candidates = range(len(sentence.positions))
        output = sentence.reading.output(rule)
        fitting = [each for each in candidates if sentence.decision.outputs[each] == output]
        fitting = fitting or [each for each in candidates if sentence.fits(each, rule)]
        if len(fitting) > 1:
            fitting = [each for each in fitting if self._always_fits(sentence, each, rule)]
        return fitting[0] if len(fitting) == 1 else None

    def _always_fits(self, sentence: Sentence, candidate: int, rule: Rule) -> bool:
        return all(swapped.fits(candidate, rule) for swapped in self.swaps(sentence, candidate))

    def swaps(self, sentence: Sentence, candidate: int) -> Iterator[Sentence]:
        """Yield sentences of the grammar that have another word in the candidate's place."""
        row, position = sentence.row, sentence.positions[candidate]
        for word in self._replacements(sentence, position):
            source = (*row.source[:position], word, *row.source[position + 1 :])
            swapped = self.read(row._replace(source=source))
            if swapped and swapped.positions == sentence.positions:
                yield swapped

    def _replacements(self, sentence: Sentence, position: int) -> Iterator[str]:
        """Yield a few words of this word's symbol, and then of each other symbol of its category."""
        source = sentence.row.source
        own = ancestors(sentence.reading.tree)[position][-1].label()
        others = [symbol for symbol in self._words if category_of(symbol) == category_of(own)]
        rng = Random(" ".join(source))
        for symbol in dict.fromkeys([own, *others]):
            words = [word for word in self._words.get(symbol, ()) if word != source[position]]
            rng.shuffle(words)
            words.sort(key=lambda word: word in source)  # one that is new to the sentence is best
            yield from words[:WORDS_TRIED]


def ancestors(tree: Tree) -> list[list[Tree]]:
    """Return, for each word, the nodes above it from the root down."""
    found = []
    for child in tree:
        if isinstance(child, str):
            found.append([tree])
        else:
            found += [[tree, *nodes] for nodes in ancestors(child)]
    return found


def hidden_rule_warnings(readings: Sequence[Reading]) -> list[str]:
    """Name each diagnostic rule that most of these rows cannot tell from the target."""
    task = readings[0].task
    hidden = [rule for reading in readings for rule in reading.hidden_diagnostics]
    return [
        f"{hidden.count(rule):,} of these {len(readings):,} rows cannot tell {name_of(rule)} from "
        f"{name_of(task.target)}, so what is found of one may hold of the other"
        for rule in dict.fromkeys(hidden)
        if 2 * hidden.count(rule) > len(readings)
    ]
