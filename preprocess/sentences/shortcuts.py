"""The audit's search: which surface rules fit a dataset's training rows, and how each split takes them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hiergen.grammars.reading import Reading
from hiergen.grammars.shortcuts.constants import describe_constant
from hiergen.grammars.shortcuts.decisions import Decision, decision_of
from hiergen.grammars.shortcuts.search import Decisions, TrainingSample
from hiergen.grammars.task import Task
from hiergen.grammars.trees import Tokens
from hiergen.records import Json


class ChoicesInSplit:
    """What the search needs to know of one split's transformed rows."""

    def __init__(self, task: Task) -> None:
        self.task = task
        # Of the rows that a shortcut must fit:
        self.training = TrainingSample(task.choice) if task.choice else None
        self.training_answers: set[Hashable] = set()  # two are enough to refute every constant
        # Of the rows on which shortcuts are scored:
        self.answers: Counter[Hashable] = Counter()
        self.sources: list[Tokens] = []
        self.decisions: list[Decision] = []

    def add_training(self, reading: Reading) -> None:
        """Add a row that a shortcut must fit."""
        if self.training:
            self.training.add(reading)
        if len(self.training_answers) < 2:
            self.training_answers.add(reading.answer_in(reading.gold))

    def add_scored(self, reading: Reading) -> None:
        """Add a row on which the shortcuts are to be scored."""
        self.answers[reading.answer_in(reading.gold)] += 1
        if self.task.choice:
            self.sources.append(reading.words)
            self.decisions.append(decision_of(reading))


@dataclass(frozen=True)
class Shortcut:
    """A surface rule that fits training, with the share of each split's rows that it gets right."""

    rule: str
    family: str
    scores: dict[str, float]
    example: Json | None = None

    def plain(self) -> Json:
        """Return its entry in `hiergen audit --json`."""
        return {
            "rule": self.rule,
            "family": self.family,
            "scores": self.scores,
            "example": self.example,
        }


@dataclass(frozen=True)
class FoundShortcuts:
    """The simplest shortcut of each behaviour, simplest first, and what the search left out."""

    shortcuts: list[Shortcut]
    left_out: str = ""


def find_shortcuts(
    task: Task,
    splits: Mapping[str, ChoicesInSplit],
    of_grammar: TrainingSample | None,
    further: Iterable[Reading],
) -> FoundShortcuts:
    """Search for the rules that fit the splits' training rows, or else those `of_grammar`.

    The `further` sentences are in no split. They only tell rules apart, and serve as examples.
    """
    trained = next((split for split in splits.values() if split.training_answers), None)
    scored = {name: split for name, split in splits.items() if split.answers}
    perfect = {"train": 1.0} if trained and "train" in splits else {}

    found = []
    if trained and len(trained.training_answers) == 1:
        (answer,) = trained.training_answers
        scores = {
            name: each.answers[answer] / each.answers.total() for name, each in scored.items()
        }
        found.append(Shortcut(describe_constant(answer, task.probe), "constant", perfect | scores))

    training = trained.training if trained else of_grammar
    if training is None:
        return FoundShortcuts(found)
    unscored = ChoicesInSplit(task)
    for reading in further:
        if reading.words and reading.held_out:
            unscored.add_scored(reading)
    blocks = [*scored.values(), unscored]
    decisions = Decisions([each for block in blocks for each in block.decisions])
    sources = [source for block in blocks for source in block.sources]
    shortcuts = training.shortcuts(decisions.patterns)
    for rule, picks in decisions.behaviours(shortcuts.rules):
        right = decisions.right.at(picks)
        found.append(
            Shortcut(
                rule.describe(training.choice),
                rule.test.family,
                perfect | dict(_shares_by_split(right, scored)),
                _example(decisions.decisions, sources, picks, right),
            )
        )
    return FoundShortcuts(found, shortcuts.search.left_out)


def _shares_by_split(
    right: np.ndarray, splits: Mapping[str, ChoicesInSplit]
) -> Iterator[tuple[str, float]]:
    """`right` has the rows of all the splits, one split after another."""
    start = 0
    for name, split in splits.items():
        end = start + len(split.decisions)
        yield name, float(right[start:end].mean())
        start = end


def _example(
    decisions: Sequence[Decision], sources: Sequence[Tokens], picks: np.ndarray, right: np.ndarray
) -> Json | None:
    """Show a rule at work: on the first row that it gets wrong, or else on the last row."""
    rows = np.flatnonzero((picks >= 0) & ~right)
    if not len(rows):
        rows = np.flatnonzero(picks >= 0)[-1:]
    if not len(rows):
        return None
    row = rows[0]
    return {
        "source": " ".join(sources[row]),
        "output": " ".join(decisions[row].outputs[picks[row]]),
        "right": bool(right[row]),
    }
