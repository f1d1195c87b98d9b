"""What a model's outputs show about each rule that might explain them.

An `Observation` compares one prediction with every output that a rule could give for its row.
`Evidence` turns the observations of many rows into contenders: rules, with how they fare row by row.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hiergen.grammars.reading import Reading
from hiergen.grammars.shortcuts.constants import describe_constant
from hiergen.grammars.shortcuts.decisions import Decision, decision_of
from hiergen.grammars.shortcuts.rules import SurfaceRule, picks_of
from hiergen.grammars.shortcuts.search import CandidateTable, Decisions, Shortcuts
from hiergen.grammars.task import Probe, Rule, name_of
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.sentences.rule_counts import same_output
from hiergen.preprocess.sentences.task import SentenceTask

CONSTANTS_TRIED = 2  # the commonest right answers, and as many of the model's commonest answers
SCREENING_ROWS = 300  # on which the whole search is tried first
SCREENING_FIT = 0.8  # a rule that fits 90% of all rows is all but sure to fit this share of those


class Comparison(NamedTuple):
    """How one rule's output for a row compares with the target's, and with the prediction."""

    output: Tokens
    parts: bool  # whether this row can tell the rule from the target
    followed: bool
    was_offered: bool = True  # false if the model chose among outputs, and this was none of them


@dataclass(frozen=True, slots=True)
class Observation:
    """One transformed row that parses, and what the model made of it."""

    source: Tokens
    prediction: Tokens
    decidable: bool  # whether it can tell the target from every rival
    held_out: bool  # and decidable
    listed: tuple[Comparison, ...]  # for each of the task's rules, of which the target is first
    decision: Decision | None  # if the task has a choice
    candidates: tuple[Comparison, ...]  # for each of that decision's words
    right_answer: Hashable  # what the probe finds in the target's output
    answer: Hashable  # and in the prediction

    @property
    def gold(self) -> Tokens:
        """The target rule's output."""
        return self.listed[0].output


def _compare_with_listed(
    reading: Reading, prediction: Tokens, offered: Collection[Tokens] | None
) -> tuple[Comparison, ...]:
    """Compare a prediction with each of the task's rules, whatever the others make of it."""
    task = reading.task
    probed: list[tuple[Rule, Probe]] = [(rule, task.probe) for rule in (task.target, *task.rivals)]
    probed += [(diagnostic.rule, diagnostic.probe) for diagnostic in task.probed_diagnostics]
    return tuple(
        _compare(reading, reading.output(rule), probe, prediction, offered)
        for rule, probe in probed
    )


def observe(
    reading: Reading, prediction: Tokens, offered: Collection[Tokens] | None = None
) -> Observation:
    """Observe one row. `offered` has the outputs that the model chose among, if it did not write."""
    task = reading.task
    decision = decision_of(reading) if task.choice else None
    outputs = decision.outputs if decision else ()
    decidable = reading.decisive
    return Observation(
        source=reading.words,
        prediction=prediction,
        decidable=decidable,
        held_out=decidable and reading.held_out,
        listed=_compare_with_listed(reading, prediction, offered),
        decision=decision,
        candidates=tuple(
            _compare(reading, each, task.probe, prediction, offered) for each in outputs
        ),
        right_answer=reading.answer_in(reading.gold),
        answer=reading.answer_in(prediction) if prediction else None,
    )


def _compare(
    reading: Reading,
    output: Tokens,
    probe: Probe,
    prediction: Tokens,
    offered: Collection[Tokens] | None,
) -> Comparison:
    if offered is None:
        parts = not reading.alike(output, reading.gold, probe)
        return Comparison(
            output, parts, bool(prediction) and reading.alike(prediction, output, probe)
        )
    # A chosen output is judged whole, or an ungrammatical one with the right first word would pass.
    # A row says nothing against a rule whose output the model could not have chosen.
    was_offered = any(same_output(output, each) for each in offered)
    parts = was_offered and output != reading.gold
    return Comparison(output, parts, same_output(output, prediction), was_offered)


@dataclass(frozen=True, eq=False)
class Contender:
    """A rule that might explain the model. Its arrays have an entry for each observation."""

    name: str
    family: str  # "listed" for one of the task's own rules
    followed: np.ndarray
    parts: np.ndarray
    picks: np.ndarray | None = None  # of a rule that takes a word: its index among the candidates
    number: int | None = None  # of a listed rule: its index among the task's rules

    def output_for(self, index: int, observation: Observation) -> Tokens | None:
        """Return its output for the observation with this index, or None if it gives none."""
        if self.number is not None:
            return observation.listed[self.number].output
        if self.picks is not None:
            pick = self.picks[index]
            return observation.candidates[pick].output if pick >= 0 else None
        return None


@dataclass(frozen=True)
class Evidence:
    """The observations of some rows of one task."""

    task: SentenceTask
    observations: Sequence[Observation]

    @classmethod
    def joined(cls, parts: Sequence["Evidence"]) -> "Evidence":
        """Put together the evidence of several splits."""
        return cls(parts[0].task, [each for part in parts for each in part.observations])

    def agreement(self) -> dict[str, float] | None:
        """Return the share of decidable rows on which the model follows each of the task's rules."""
        decidable = np.array([each.decidable for each in self.observations], bool)
        if not decidable.any():
            return None
        return {rule.name: float(rule.followed[decidable].mean()) for rule in self.listed}

    @cached_property
    def held_out(self) -> np.ndarray:
        """Whether each row is one on which a rule's fit is measured."""
        return np.array([each.held_out for each in self.observations], bool)

    @cached_property
    def listed(self) -> list[Contender]:
        """The target, the rivals and the diagnostics."""
        contenders = []
        for number, rule in enumerate(self.task.task.rules):
            followed = np.array([each.listed[number].followed for each in self.observations])
            parts = np.array([each.listed[number].parts for each in self.observations])
            contenders.append(Contender(name_of(rule), "listed", followed, parts, number=number))
        return contenders

    @cached_property
    def constants(self) -> list[Contender]:
        """The rules that give one answer for every row, of which only the commonest can matter."""
        right_answers = [each.right_answer for each in self.observations]
        answers = [each.answer for each in self.observations]
        contenders = []
        for answer in dict.fromkeys([*_commonest(right_answers), *_commonest(answers)]):
            followed = np.array([each == answer for each in answers])
            parts = np.array([each != answer for each in right_answers])
            name = describe_constant(answer, self.task.task.probe)
            contenders.append(Contender(name, "constant", followed, parts))
        return contenders

    @cached_property
    def shortcuts(self) -> Shortcuts | None:
        """The surface rules that fit training, or None if the task has no choice to search by."""
        training = self.task.training_sample
        return training.shortcuts(self._decisions.patterns) if training else None

    @cached_property
    def fitting_training(self) -> list[Contender]:
        """The simplest rule of each behaviour, among those that fit training."""
        return list(self._contenders(self.shortcuts.rules)) if self.shortcuts else []

    @cached_property
    def near_the_model(self) -> list[Contender]:
        """The surface rules that the model may follow, whether or not they fit training."""
        assert self.shortcuts
        rules = self.shortcuts.search.rules
        held_out = np.flatnonzero(self.held_out)
        rows = held_out[
            np.linspace(0, len(held_out) - 1, min(SCREENING_ROWS, len(held_out)), dtype=int)
        ]
        patterns, pattern_of_row = np.unique(
            self._decisions.pattern_of_row[rows], return_inverse=True
        )
        # For each pattern and candidate, the rows on which the model follows that candidate.
        following = np.zeros((len(patterns), self._followed.values.shape[1]), np.int16)
        np.add.at(following, pattern_of_row, self._followed.values[rows])
        picks = picks_of(rules, [self._decisions.patterns[number] for number in patterns])
        fits = following[np.arange(len(patterns)), picks].sum(1) / len(rows)
        near = [rule for rule, fit in zip(rules, fits, strict=True) if fit >= SCREENING_FIT]
        return list(self._contenders(near))

    @cached_property
    def follows_some_word(self) -> np.ndarray:
        """Whether each prediction is what one of its row's candidates gives."""
        return np.asarray(self._followed.values.any(1))

    def surface_rule(self, name: str) -> Contender:
        """Find the rule that a verdict names."""
        for contender in (*self.constants, *self.fitting_training):
            if contender.name == name:
                return contender
        return next(contender for contender in self.near_the_model if contender.name == name)

    def was_not_offered(self, contender: Contender) -> bool:
        """Whether on some row the model chose among outputs, and this surface rule's was not one."""
        if contender.picks is None:
            return False
        picked = zip(self.observations, contender.picks, strict=True)
        return any(pick >= 0 and not row.candidates[pick].was_offered for row, pick in picked)

    def whole_share(self, contender: Contender) -> float:
        """Return the share of held-out rows whose prediction is the rule's whole output.

        A constant is no more than an answer, so an output is wholly its own if some rule gives it.
        """
        hits = 0
        for index in np.flatnonzero(self.held_out & contender.followed).tolist():
            observation = self.observations[index]
            if contender.family == "constant":
                outputs = [each.output for each in (*observation.listed, *observation.candidates)]
            else:
                outputs = [contender.output_for(index, observation) or ()]
            hits += without_punctuation(observation.prediction) in map(without_punctuation, outputs)
        return hits / int(self.held_out.sum())

    def _contenders(self, rules: Sequence[SurfaceRule]) -> Iterator[Contender]:
        choice = self.task.task.choice
        assert choice
        for rule, picks in self._decisions.behaviours(rules):
            followed, parts = self._followed.at(picks), ~self._like_the_target.at(picks)
            yield Contender(rule.describe(choice), rule.test.family, followed, parts, picks)

    @cached_property
    def _decisions(self) -> Decisions:
        return Decisions([each.decision for each in self.observations if each.decision])

    @cached_property
    def _followed(self) -> CandidateTable:
        return CandidateTable([[c.followed for c in each.candidates] for each in self.observations])

    @cached_property
    def _like_the_target(self) -> CandidateTable:
        return CandidateTable(
            [[not c.parts for c in each.candidates] for each in self.observations]
        )


def _commonest(answers: Sequence[Hashable]) -> list[Hashable]:
    """Return the commonest answers. That the probe finds nothing is no answer."""
    counts = Counter(answer for answer in answers if answer is not None and answer != ())
    return [answer for answer, _ in counts.most_common(CONSTANTS_TRIED)]
