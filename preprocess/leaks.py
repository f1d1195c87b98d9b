"""Find GEN rows among training rows, however they are marked and spelled.

Only transformed rows count as leaks. Training may copy a GEN sentence unchanged, which does not
show the rule. But a GEN sentence that stands alone is shown by any row that has it as its target.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from hiergen.errors import InputError
from hiergen.grammars.language import ALONE, TRANSDUCE
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.kinds import kind_of_setup
from hiergen.preprocess.readers.contractions import respell_contractions
from hiergen.preprocess.readers.spelling import folded
from hiergen.preprocess.rows import Part, Row, Splits, is_gen, marker_of, quoted

BETWEEN_WORDS = re.compile(r"[_.,?!;:\"-]")


class TrainingRows(NamedTuple):
    """The rows of one training, task by task, and the file that a message should name for them."""

    file: Path
    parts: list[Part]

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Read all of a dataset's train."""
        return cls(dataset.file_of("train"), dataset.training_parts())


def _normalised(words: Tokens) -> Tokens:
    """Return the words in lower case, without punctuation, and with contractions spelled one way."""
    text = BETWEEN_WORDS.sub(" ", folded(" ".join(words)))
    return respell_contractions(tuple(text.split()), _first_spelling)


def _first_spelling(_written: Tokens, spellings: Sequence[Tokens], _default: Tokens) -> Tokens:
    return spellings[0]


class GenRows:
    """Rows that training must not show, kept in a form in which they can be sought among others."""

    def __init__(self, rows: Sequence[Row], markers: Tokens, setup: str) -> None:
        self.ignores_spelling = kind_of_setup(setup).is_natural_language
        self.marker = _normalised(marker_of(markers, transformed=True))
        self.words = {word for row in rows for word in _normalised(row.source + row.target)}
        # For each key, the indices of the rows that have it.
        self.by_source: dict[str, list[int]] = {}
        self.by_pair: dict[tuple[str, str], list[int]] = {}
        self.by_sentence: dict[str, list[int]] = {}  # only of sentences that stand alone
        self.sides: set[str] = set()
        for index, row in enumerate(rows):
            if not row.transformed:
                continue
            source, target = self._key(row.source), self._key(row.target)
            sources = [source]
            if setup == TRANSDUCE:  # it cuts in two the string that the other setups show whole
                sources.append(self._key(row.source + row.target))
            for key in sources:
                self.by_source.setdefault(key, []).append(index)
            self.by_pair.setdefault((source, target), []).append(index)
            self.sides.update(sources, [target])
            if setup == ALONE:
                self.by_sentence.setdefault(target, []).append(index)

    def _key(self, words: Tokens) -> str:
        """Return a text that is the same for all spellings of one sentence or string."""
        if not self.ignores_spelling:
            return " ".join(words)
        words = _normalised(words)
        # An unknown word at either end may be a marker that its dataset takes for a word.
        if words and words[0] not in self.words:
            words = words[1:]
        if words and words[-1] not in self.words:
            words = words[:-1]
        return "".join(words)

    def _given_away_by(self, row: Row, markers: Tokens) -> list[int]:
        """Return the indices of those of these rows that a row of a task with these markers shows.

        It shows one if it has its source and marker, whatever its target. Under any other
        marker, it does if it has its source and target, in either order.
        """
        if self.by_sentence:
            return self.by_sentence.get(self._key(row.target), [])
        source = self._key(row.source)
        if source not in self.sides:
            return []
        marker = marker_of(markers, row.transformed)
        if source in self.by_source and _normalised(marker) == self.marker:
            return self.by_source[source]
        target = self._key(row.target)
        if source == target:
            return []
        return self.by_pair.get((source, target), []) + self.by_pair.get((target, source), [])

    def _leaks_in(self, training: TrainingRows) -> Iterator[tuple[int, Row, list[int]]]:
        """Yield each training row that shows some of these, with its line and their indices."""
        marked_rows = ((row, part.markers) for part in training.parts for row in part.rows)
        for line, (row, markers) in enumerate(marked_rows, 1):
            shown = self._given_away_by(row, markers)
            if shown:
                yield line, row, shown

    def shown_by(self, training: TrainingRows) -> set[int]:
        """Return the indices of those of these rows that the training gives away."""
        return {index for _, _, shown in self._leaks_in(training) for index in shown}

    def refuse_in(self, training: TrainingRows) -> None:
        """Raise an `InputError` if the training gives away any of these rows."""
        leaks = list(self._leaks_in(training))
        if not leaks:
            return
        first_line, first_row, _ = leaks[0]
        raise InputError(
            f"would let GEN into training: {len(leaks):,} of its rows are GEN rows, "
            f"such as {quoted(first_row)}",
            training.file,
            first_line if training.file.suffix in (".src", ".tgt") else None,
        )


def gen_rows_of(dataset: Dataset) -> GenRows:
    """Read the rows of all the dataset's GEN splits."""
    rows = [row for split in filter(is_gen, dataset.splits) for row in dataset.rows(split)]
    return GenRows(rows, tuple(dataset.manifest.markers), dataset.manifest.setup)


def refuse_leak_in_splits(splits: Splits, markers: Tokens, setup: str, folder: Path) -> None:
    """Refuse the splits of a folder if GEN has rows of train, or of valid, which picks the weights."""
    gen_rows = [row for name in filter(is_gen, splits) for row in splits[name]]
    gen = GenRows(gen_rows, markers, setup)
    for name in ("train", "valid"):
        if gen_rows and name in splits:
            file = folder / f"{name}.{'tgt' if setup == ALONE else 'src'}"
            gen.refuse_in(TrainingRows(file, [Part("", markers, splits[name])]))


def require_sound(dataset: Dataset) -> None:
    """Refuse to train on a dataset that shows its own GEN rows. Only an imported one can."""
    if dataset.manifest.imported:
        _require_sound(dataset.folder, dataset.signature)


@cache
def _require_sound(folder: Path, _signature: str) -> None:
    """A sweep asks this once for each run, so the answer is kept for as long as the rows stay."""
    dataset = Dataset.open(folder, verify=False)
    splits = {split: dataset.rows(split) for split in dataset.splits}
    refuse_leak_in_splits(splits, tuple(dataset.manifest.markers), dataset.manifest.setup, folder)
