"""All that differs between asking a model about sentences and asking it about a formal language.

`prompting_for` is the one place in this folder that tells the two kinds of task apart.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from hiergen.errors import InputError
from hiergen.eval.prompting.foils import foil_of
from hiergen.eval.prompting.prose import prose
from hiergen.grammars.language import ALONE, CLASSIFY, END, NEXT_SYMBOL, SENTENCES, TRANSDUCE
from hiergen.grammars.reading import Reading
from hiergen.grammars.shortcuts.decisions import decision_of
from hiergen.grammars.syntax.parser import Parser
from hiergen.grammars.syntax.sampler import Sampler
from hiergen.grammars.task import EACH_WORD, FOIL, Rule, name_of
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.rows import Row
from hiergen.preprocess.sentences.corpus import SentenceCorpus
from hiergen.preprocess.strings.splits import MEMBER, NON_MEMBER

LANGUAGE_INSTRUCTIONS = {
    CLASSIFY: "Answer 1 if the string is in the language, and 0 if it is not.",
    NEXT_SYMBOL: f"For each symbol, list those that may follow it; {END} is the end.",
    TRANSDUCE: "Complete the string.",
}
DRAWS_FOR_LENGTHS = 500  # sentences on which the lengths of the rules' outputs are compared

OutputsAndRival = tuple[dict[str, Tokens], str | None]  # the fields of a row's `Candidates`


@dataclass(frozen=True)
class Prompting(ABC):
    """How a task's rows in one setup are put to a model."""

    task: ConfiguredTask[Any]
    setup: str

    @abstractmethod
    def instruction(self, transformed: bool) -> str:
        """Return what a prompt asks the model to do with a transformed row, or an identity row."""

    @abstractmethod
    def text(self, words: Tokens) -> str:
        """Return a source or a target as a prompt writes it."""

    @abstractmethod
    def candidates(self, corpus: Any, further: str | None) -> list[OutputsAndRival]:
        """Return the candidates of each row of the corpus. `candidates_of` explains `further`."""

    @abstractmethod
    def lengths_differ(self, further: str | None) -> bool:
        """Whether some of a row's candidates may have more words than others."""

    @abstractmethod
    def require_rules_apply(self, corpus: Any, index: int) -> None:
        """Refuse the row at this index if its candidates cannot be worked out."""

    @abstractmethod
    def is_ambiguous(self, corpus: Any, row: Row) -> bool:
        """Whether a training row, read like the corpus, leaves the choice of rule open."""

    @abstractmethod
    def draw_exemplars(
        self, corpora: Sequence[Corpus], transformed: bool, draws: int, rng: Random
    ) -> Iterator[Row]:
        """Yield rows such as training would hold, for corpora that come without a train split."""


class SentencePrompting(Prompting):
    """Sentences are written as prose, and their candidates are the outputs of the task's rules."""

    def instruction(self, transformed: bool) -> str:
        """Return the task's instruction, or for an identity row the one to repeat the sentence."""
        return self.task.task.instruction_for(transformed)

    def text(self, words: Tokens) -> str:
        """Return the words as people write them."""
        return prose(words)

    def candidates(self, corpus: SentenceCorpus, further: str | None) -> list[OutputsAndRival]:
        """Return each rule's output for each row."""
        rules = corpus.parser.task.candidate_rules(further)
        each_word = further == EACH_WORD or (further is None and self.task.is_alone)
        return [_candidates_of_sentence(corpus, row, rules, each_word) for row in corpus.rows]

    def lengths_differ(self, further: str | None) -> bool:
        """Compare the rules' outputs on the held-out sentences of a fixed sample."""
        task = self.task.task
        rules = task.candidate_rules(further)
        sampler = Sampler(self.task.grammar, task.max_depth)
        rng = Random(1)
        for _ in range(DRAWS_FOR_LENGTHS):
            reading = Reading(task, sampler.sample(rng))
            if reading.held_out and len({len(reading.output(rule)) for rule in rules}) > 1:
                return True
        return False

    def require_rules_apply(self, corpus: SentenceCorpus, index: int) -> None:
        """Refuse a transformed row that does not parse, or whose parses give different outputs."""
        row = corpus.rows[index]
        if not row.transformed:
            return
        readings = corpus.parser.readings(row)
        if len(readings) == 1:
            return
        grammar = corpus.grammar
        sentence = " ".join(row.source)
        unknown = [word for word in without_punctuation(row.source) if word not in grammar.words]
        if readings:
            cause = f'{grammar.name} gives "{sentence}" parses on which the rules differ'
        elif unknown:
            cause = f'{grammar.name} lacks the word "{unknown[0]}"'
        else:
            cause = f'{grammar.name} cannot parse "{sentence}"'
        raise InputError(
            f"{cause}, so the outputs to choose from are not known; "
            "pass a --grammar that gives the row one parse",
            corpus.place(index),
        )

    def is_ambiguous(self, corpus: SentenceCorpus, row: Row) -> bool:
        """Whether the row is a copy, or else parses and neither is held out nor refutes a rival."""
        if not row.transformed:
            return True
        readings = corpus.parser.readings(row)
        return bool(readings) and not any(map(_may_show_the_rule, readings))

    def draw_exemplars(
        self, corpora: Sequence[Corpus], transformed: bool, draws: int, rng: Random
    ) -> Iterator[Row]:
        """Draw so many sentences, and yield the rows of those that are ambiguous and not asked about.

        They keep their final punctuation unless the corpora go without it.
        """
        task = self.task.task
        asked = [row for corpus in corpora for row in corpus.rows]
        asked_sources = {without_punctuation(row.source) for row in asked}
        keep_punctuation = not asked or any(_is_punctuated(row.target) for row in asked)
        grammar = corpora[0].grammar if corpora else self.task.grammar
        sampler = Sampler(grammar, task.max_depth)
        for _ in range(draws):
            reading = Reading(task, sampler.sample(rng))
            source = reading.tree.words
            if transformed and _may_show_the_rule(reading):
                continue
            if without_punctuation(source) in asked_sources:
                continue
            target = reading.gold if transformed else source
            if keep_punctuation:
                yield Row(source, target, transformed)
            else:
                yield Row(without_punctuation(source), without_punctuation(target), transformed)


def _may_show_the_rule(reading: Reading) -> bool:
    return reading.held_out or reading.disagreeing_rival is not None


def _is_punctuated(words: Tokens) -> bool:
    return words != without_punctuation(words)


def _candidates_of_sentence(
    corpus: SentenceCorpus, row: Row, rules: Sequence[Rule], each_word: bool
) -> OutputsAndRival:
    """An identity row, and a row without one clear reading, has its target as its only candidate."""
    task = corpus.parser.task
    readings = corpus.parser.readings(row) if row.transformed else []
    if len(readings) != 1:
        return {name_of(task.target): row.target}, None
    reading = readings[0]

    named = [(name_of(rule), reading.output(rule)) for rule in rules]
    if each_word and task.choice:
        of_words = enumerate(decision_of(reading).outputs, 1)
        named += [(f"candidate-{number}", output) for number, output in of_words]
    if corpus.task.is_alone:
        named = _to_judge_alone(named, reading, corpus.parser.parser)
    rule_of_output: dict[Tokens, str] = {}
    for name, output in named:
        if not _is_punctuated(row.target):
            output = without_punctuation(output)
        rule_of_output.setdefault(output, name)
    outputs = {name: output for output, name in rule_of_output.items()}

    if task.rivals and reading.decisive and name_of(task.rivals[0]) in outputs:
        return outputs, name_of(task.rivals[0])
    return outputs, None


def _to_judge_alone(
    named: list[tuple[str, Tokens]], reading: Reading, parser: Parser
) -> list[tuple[str, Tokens]]:
    """Drop the wrong outputs that the grammar has, and add a foil if no rival gives a wrong output."""
    right, *wrong = named
    wrong = [(name, output) for name, output in wrong if not parser.count(output)]
    foil = None if reading.disagreeing_rival else foil_of(reading, parser)
    return [right, (FOIL, foil), *wrong] if foil else [right, *wrong]


class StringPrompting(Prompting):
    """Strings are written symbol by symbol, and only the labels of classify are candidates."""

    def instruction(self, transformed: bool) -> str:
        """Return the instruction of the setup, which is the same for every language."""
        return LANGUAGE_INSTRUCTIONS[self.setup]

    def text(self, words: Tokens) -> str:
        """Return the symbols with spaces between them."""
        return " ".join(words)

    def candidates(self, corpus: Corpus, further: str | None) -> list[OutputsAndRival]:
        """Return the right label and the wrong one for each row. Other setups are refused."""
        if self.setup != CLASSIFY or further:
            raise InputError(
                f"{self.task.name} has no rival rules, so its only candidates are the labels of "
                "--setup classify"
            )
        candidates: list[OutputsAndRival] = []
        for row in corpus.rows:
            wrong_label = MEMBER if row.target == NON_MEMBER else NON_MEMBER
            candidates.append(({"right": row.target, "wrong": wrong_label}, "wrong"))
        return candidates

    def lengths_differ(self, further: str | None) -> bool:
        """They never do, since each label is one symbol."""
        return False

    def require_rules_apply(self, corpus: Corpus, index: int) -> None:
        """Refuse nothing, since every string has both labels as its candidates."""

    def is_ambiguous(self, corpus: Corpus, row: Row) -> bool:
        """Every row is, since a formal language has no rival rules to refute."""
        return True

    def draw_exemplars(
        self, corpora: Sequence[Corpus], transformed: bool, draws: int, rng: Random
    ) -> Iterator[Row]:
        """Refuse: the exemplars of a formal language can only come from a train split."""
        raise InputError("--shots needs a dataset folder with a train split")


def prompting_for(task: ConfiguredTask[Any], setup: str) -> Prompting:
    """Return how this task's rows in this setup are put to a model."""
    if setup in (SENTENCES, ALONE):
        return SentencePrompting(task, setup)
    return StringPrompting(task, setup)
