"""Find the base of a sentence: the sentence of the grammar from which a task's rules derive it.

Rules cannot be run backwards. So likely bases are guessed, and the rules are run on those that parse.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from hiergen.grammars.reading import Reading
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.task import Task
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.rows import Row
from hiergen.preprocess.sentences.parsing import RowParser
from hiergen.preprocess.sentences.rule_counts import same_output

MOST_INSERTED = 2  # words, as "was" and "by" in a passive


class BaseFinder:
    """Undoes a change of word forms, the insertion of words, fronting, and an exchange of phrases.

    The `examples` show which words the target rule inserts.
    """

    def __init__(
        self, task: Task, grammars: Sequence[Grammar], examples: Iterable[Reading]
    ) -> None:
        self.task = task
        self.parsers = [RowParser(task, grammar) for grammar in grammars]
        self.grammar_words = {word for grammar in grammars for word in grammar.words}
        self.output_words = self.grammar_words.union(task.respell)
        self.inserted: set[str] = set()
        for reading in examples:
            self.output_words.update(reading.gold)
            self.inserted.update(Counter(self._base_forms(reading.gold)) - Counter(reading.words))

    def row_of(self, sentence: Tokens) -> Row:
        """Return the row that has this sentence as its target.

        If only a wrong rule gives the sentence, its base is that rule's, so that the audit reports
        it. If no base is found, the sentence stands in for it, and will not parse.
        """
        if self.task.identity_marker:
            for reading in self._readings(sentence):
                return Row(reading.words, sentence, transformed=False)
        in_base_forms = self._base_forms(sentence)
        of_wrong_rule = None
        for guess in self._guesses(in_base_forms):
            for reading in self._readings(guess):
                if same_output(sentence, reading.gold):
                    return Row(reading.words, sentence)
                if guess == in_base_forms or self._some_rule_gives(sentence, reading):
                    of_wrong_rule = of_wrong_rule or reading.words
        return Row(of_wrong_rule or sentence, sentence)

    def _base_forms(self, sentence: Tokens) -> Tokens:
        return tuple(self.task.respell.get(word, word) for word in without_punctuation(sentence))

    def _some_rule_gives(self, sentence: Tokens, reading: Reading) -> bool:
        rules = [*self.task.rules, *self.task.further_rules]
        return any(same_output(sentence, reading.output(rule)) for rule in rules)

    def _readings(self, words: Tokens) -> list[Reading]:
        """Return the readings of the words under the first grammar that has any."""
        for parser in self.parsers:
            readings = parser.readings(Row(words, ()))
            if readings:
                return readings
        return []

    def _guesses(self, words: Tokens) -> Iterator[Tokens]:
        """Yield possible bases, from the least changed to the most."""
        shortened = [each for each in self._without_inserted(words) if self._has_words(each)]
        yield from shortened
        for each in shortened:
            yield from _with_first_word_put_back(each)
        for each in shortened:
            yield from _with_ends_exchanged(each)

    def _has_words(self, words: Tokens) -> bool:
        return bool(words) and self.grammar_words.issuperset(words)

    def _without_inserted(self, words: Tokens) -> Iterator[Tokens]:
        """Yield the words as they are, and without each few of those that a rule may have inserted."""
        places = [place for place, word in enumerate(words) if word in self.inserted]
        for count in range(MOST_INSERTED + 1):
            for removed in combinations(places, count):
                yield tuple(word for place, word in enumerate(words) if place not in removed)


def _with_first_word_put_back(words: Tokens) -> Iterator[Tokens]:
    first, rest = words[:1], words[1:]
    for place in range(1, len(rest) + 1):
        yield rest[:place] + first + rest[place:]


def _with_ends_exchanged(words: Tokens) -> Iterator[Tokens]:
    """Exchange what stands before one word, such as a verb, with what stands after it."""
    for place in range(1, len(words) - 1):
        yield (*words[place + 1 :], words[place], *words[:place])
