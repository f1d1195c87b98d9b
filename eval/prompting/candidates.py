"""The outputs among which a model is to choose for a row, and the log odds of its choice."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from statistics import fmean
from typing import Any

from hiergen.eval.prompting.kinds import prompting_for
from hiergen.grammars.trees import Tokens
from hiergen.options.evaluation import DECODING, EvaluationOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus


@dataclass(frozen=True)
class Candidates:
    """A row's distinct outputs, each under the name of the first rule that gives it.

    The target rule's output comes first. `rival` names the first rival, if the row is decidable.
    """

    outputs: dict[str, Tokens]
    rival: str | None = None

    @property
    def target(self) -> str:
        """The name under which the right output stands."""
        return next(iter(self.outputs))

    @property
    def offers_a_choice(self) -> bool:
        """Whether there is more than one output to choose from."""
        return len(self.outputs) > 1

    @property
    def target_last(self) -> list[str]:
        """The names in the order in which ties are broken, so that no tie counts as right."""
        target, *others = self.outputs
        return [*others, target]

    def length(self, name: str) -> int:
        """Return the count of words by which this output's log probability is divided."""
        return max(len(self.outputs[name]), 1)

    def best(self, figures: dict[str, float], per_word: bool = False) -> str:
        """Return the name of the output whose log probability, in `figures`, is highest.

        With `per_word`, each log probability is first divided by the length of its output.
        """

        def score(name: str) -> float:
            if per_word:
                return figures[name] / self.length(name)
            return figures[name]

        return max(self.target_last, key=score)


def candidates_of(corpus: Corpus, further: str | None = None) -> list[Candidates]:
    """Return the candidates of each row: the outputs of the target, rivals and diagnostics.

    `further` names one of the task's sets of candidates, to stand in place of its diagnostics.
    """
    prompting = prompting_for(corpus.task, corpus.setup)
    return [Candidates(outputs, rival) for outputs, rival in prompting.candidates(corpus, further)]


def candidates_to_ask(corpus: Corpus, further: str | None = None) -> list[Candidates]:
    """Return the `candidates_of` each row, but refuse a row to which the rules cannot be applied."""
    prompting = prompting_for(corpus.task, corpus.setup)
    offered = candidates_of(corpus, further)
    for index, candidates in enumerate(offered):
        if not candidates.offers_a_choice:
            prompting.require_rules_apply(corpus, index)
    return offered


def chooses_per_word(task: ConfiguredTask[Any], setup: str, options: EvaluationOptions) -> bool:
    """Whether candidates are compared by their log probability per word, and not by its sum.

    By default they are if their lengths differ, since under a sum the longer would hardly ever win.
    """
    if options.by == DECODING:
        return False
    if options.per_word is not None:
        return options.per_word
    return prompting_for(task, setup).lengths_differ(options.candidates)


def log_odds(offered: Sequence[Candidates], figures: Sequence[dict[str, float]]) -> float | None:
    """Return the `mean_log_odds` of the target against the first rival, over the decidable rows.

    `figures` has each row's log probabilities, under the names of its candidates.
    """
    of_targets = []
    of_rivals = []
    for candidates, log_probabilities in zip(offered, figures, strict=True):
        if candidates.rival:
            of_targets.append(log_probabilities[candidates.target])
            of_rivals.append(log_probabilities[candidates.rival])
    return mean_log_odds(of_targets, of_rivals)


def mean_log_odds(of_targets: Sequence[float], of_rivals: Sequence[float]) -> float | None:
    """Return the mean of log P(target) − log P(rival), given both log probabilities for each row.

    It is None if there are no rows, or if some row's difference is not finite.
    """
    differences = [target - rival for target, rival in zip(of_targets, of_rivals, strict=True)]
    if not differences or not all(map(isfinite, differences)):
        return None
    return fmean(differences)
