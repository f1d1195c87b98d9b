"""Choose the rows of gen-controlled, so that they defeat the shortcuts that fit training."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import islice
from random import Random

import numpy as np

from hiergen.grammars.frames import Parse
from hiergen.grammars.reading import Reading
from hiergen.grammars.shortcuts.decisions import Decision, decision_of
from hiergen.grammars.shortcuts.search import Decisions, TrainingSample
from hiergen.grammars.task import Task
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.sentences.drawing import SentencePool, shuffled

SENTENCES_PER_ROW = 20  # that are gathered to choose from, up to MOST_SENTENCES
MOST_SENTENCES = 2_000
DRAWS_PER_SENTENCE = 10  # after so many, a grammar is taken to have no more suitable ones
ENOUGH = 0.25  # the share of the split's rows that should be able to defeat each shortcut
ROUNDS_OF_VARYING = 6
VARIATIONS_PER_ROW = 2  # of the split, in each round
CONSTANTS = 2  # the commonest answers, each of which is a shortcut too


class ControlledRows:
    """Gathers held-out sentences, and then chooses `size` of them.

    `is_suitable` says whether a sentence of a pool may be in the split at all.
    """

    def __init__(
        self,
        task: Task,
        training: TrainingSample,
        size: int,
        is_suitable: Callable[[Reading, SentencePool], bool],
        rng: Random,
    ) -> None:
        self.task = task
        self.training = training
        self.size = size
        self.is_suitable = is_suitable
        self.rng = rng
        self.seen: set[Tokens] = set()
        # These have an entry for each sentence that has been gathered.
        self.readings: list[Reading] = []
        self.pools: list[SentencePool] = []
        self.decisions: list[Decision] = []

    def choose(self, pool: SentencePool, deeper: SentencePool | None) -> list[Reading]:
        """Return the rows. They nest `deeper` than training only where nothing less will do."""
        self._gather(pool)
        defeats = self._gather_more_against_rare_shortcuts()
        if deeper and not defeats.any(1).all():
            shallow = len(self.readings)
            self._gather(deeper)
            self._keep_only_needed_after(shallow)
            defeats = self._gather_more_against_rare_shortcuts()
        if not self.readings:
            return []
        answers = [reading.answer_in(reading.gold) for reading in self.readings]
        chosen = hardest_rows(defeats, answers, self.size)
        return shuffled([self.readings[index] for index in chosen], self.rng)

    def _gather(self, pool: SentencePool) -> None:
        wanted = max(min(SENTENCES_PER_ROW * self.size, MOST_SENTENCES), 2 * self.size)
        parses: Iterable[Parse]
        if pool.listed:
            parses = shuffled(pool.listed, self.rng)
        else:
            draws = max(DRAWS_PER_SENTENCE * wanted, MOST_SENTENCES)
            parses = (pool.sampler.draw(self.rng) for _ in range(draws))
        accepted = (parse for parse in parses if self._offer(parse, pool))
        for _ in islice(accepted, wanted):
            pass

    def _offer(self, parse: Parse, pool: SentencePool) -> bool:
        """Gather the sentence if it is new and suitable, and return whether it was."""
        if parse.words in self.seen:
            return False
        self.seen.add(parse.words)
        reading = Reading(self.task, parse)
        if not self.is_suitable(reading, pool):
            return False
        self.readings.append(reading)
        self.pools.append(pool)
        self.decisions.append(decision_of(reading))
        return True

    def _defeats(self) -> np.ndarray:
        """Return, as (shortcut, sentence), whether the shortcut is wrong on the sentence."""
        if not self.decisions:
            return np.zeros((1, 0), bool)
        decisions = Decisions(self.decisions)
        rules = self.training.shortcuts(decisions.patterns).rules
        wrong = [~decisions.right.at(picks) for _, picks in decisions.behaviours(rules)]
        return np.array(wrong, bool).reshape(len(wrong), len(self.decisions))

    def _keep_only_needed_after(self, shallow: int) -> None:
        """Of the sentences after the first so many, keep those that defeat what the first cannot."""
        defeats = self._defeats()
        needed = np.asarray(defeats[~defeats[:, :shallow].any(1)].any(0))
        needed[:shallow] = True
        kept = np.flatnonzero(needed)
        self.readings = [self.readings[index] for index in kept]
        self.pools = [self.pools[index] for index in kept]
        self.decisions = [self.decisions[index] for index in kept]

    def _gather_more_against_rare_shortcuts(self) -> np.ndarray:
        """Vary the sentences that defeat a seldom defeated shortcut, and return `_defeats`.

        A sentence with one part drawn afresh is far likelier than a new one to defeat it too.
        """
        defeats = self._defeats()
        for _ in range(ROUNDS_OF_VARYING):
            rare = [np.flatnonzero(row) for row in defeats if 0 < row.sum() < ENOUGH * self.size]
            if not rare:
                break
            for number in range(VARIATIONS_PER_ROW * self.size):
                parents = rare[number % len(rare)]
                parent = parents[int(self.rng.random() * len(parents))]
                pool = self.pools[parent]
                self._offer(pool.sampler.redraw_part(self.readings[parent].tree, self.rng), pool)
            defeats = self._defeats()
        return defeats


def hardest_rows(defeats: np.ndarray, answers: Sequence[Hashable], size: int) -> list[int]:
    """Choose so many sentences, each against the shortcut that those before it defeat least often.

    Of the sentences that defeat that shortcut, the first with the least used answer is taken.
    """
    by_frequency = [answer for answer, _ in Counter(answers).most_common()]
    number_of = {answer: number for number, answer in enumerate(by_frequency)}
    answer_of = np.array([number_of[answer] for answer in answers])
    constants = [answer_of != number for number in range(CONSTANTS)]
    defeats = np.vstack([defeats, *constants])

    is_free = np.ones(len(answers), bool)
    uses_of_answer = np.zeros(len(by_frequency), int)
    chosen_against = np.zeros(len(defeats), int)
    left_against = defeats.sum(1)
    chosen = []
    for _ in range(min(size, len(answers))):
        shortcuts = np.flatnonzero(left_against)
        eligible = is_free
        if len(shortcuts):
            eligible = is_free & defeats[shortcuts[chosen_against[shortcuts].argmin()]]
        indices = np.flatnonzero(eligible)
        index = int(indices[uses_of_answer[answer_of[indices]].argmin()])
        chosen.append(index)
        is_free[index] = False
        uses_of_answer[answer_of[index]] += 1
        chosen_against += defeats[:, index]
        left_against -= defeats[:, index]
    return chosen
