"""The outputs among which a model is to choose for a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from statistics import fmean

from hiergen.errors import InputError
from hiergen.grammars.language import CLASSIFY
from hiergen.grammars.task import name_of
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.readers.symbols import LABELS
from hiergen.preprocess.rows import Row
from hiergen.preprocess.sentences.corpus import SentenceCorpus


@dataclass(frozen=True)
class Candidates:
    """Each distinct output, under the first rule that gives it. The target's comes first."""

    outputs: dict[str, Tokens]
    rival: str | None = None  # the first rival, if the row is decidable

    @property
    def offer_a_choice(self) -> bool:
        return len(self.outputs) > 1

    @property
    def target_last(self) -> list[str]:
        """The order in which ties are broken, so that none counts as right."""
        target, *others = self.outputs
        return [*others, target]

    def best(self, figures: dict[str, float], per_word: bool = False) -> str:
        """The rule whose output has the highest log probability."""
        words = {rule: len(output) if per_word else 1 for rule, output in self.outputs.items()}
        return max(self.target_last, key=lambda rule: figures[rule] / max(words[rule], 1))


def candidates_of(corpus: Corpus, further: str | None = None) -> list[Candidates]:
    """For each row. `further` names a set of the task's, to stand in place of its diagnostics."""
    if isinstance(corpus, SentenceCorpus):
        return [_of_sentence(corpus, row, further) for row in corpus.rows]
    if corpus.setup != CLASSIFY or further:
        cause = "has no rival rules, so its only candidates are the labels of --setup classify"
        raise InputError(f"{corpus.task.name} {cause}")
    return [
        Candidates({"right": row.target, "wrong": LABELS[row.target == LABELS[0]]}, "wrong")
        for row in corpus.rows
    ]


def _of_sentence(corpus: SentenceCorpus, row: Row, further: str | None) -> Candidates:
    task = corpus.parser.task
    rules = task.candidate_rules(further)
    if not row.transformed or len(readings := corpus.parser.readings(row)) != 1:
        return Candidates({name_of(task.target): row.target})
    names, bare = dict[Tokens, str](), row.target == without_punctuation(row.target)
    for rule in rules:
        output = readings[0].output(rule)
        names.setdefault(without_punctuation(output) if bare else output, name_of(rule))
    outputs = {name: output for output, name in names.items()}
    first = name_of(task.rivals[0]) if task.rivals and readings[0].decisive else None
    return Candidates(outputs, first if first in outputs else None)


def log_odds(offered: Sequence[Candidates], figures: Sequence[dict[str, float]]) -> float | None:
    """The mean, over decidable rows, of log P(target) − log P(first rival).

    `figures` has each row's log probabilities, under the names of its candidates.
    """
    odds = [
        figure[next(iter(row.outputs))] - figure[row.rival]
        for row, figure in zip(offered, figures, strict=True)
        if row.rival
    ]
    return fmean(odds) if odds and all(map(isfinite, odds)) else None
