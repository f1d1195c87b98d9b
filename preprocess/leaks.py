"""Find GEN rows among another dataset's training rows, however they are marked and spelled.

Only transformed rows count as leaks. Training may copy a GEN sentence unchanged, which does not
show the rule.
"""

import re
from collections.abc import Sequence

from hiergen.errors import InputError
from hiergen.grammars.language import TRANSDUCE
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.kinds import kind_of_setup
from hiergen.preprocess.readers.contractions import respell_contractions
from hiergen.preprocess.readers.spelling import folded
from hiergen.preprocess.rows import Row, is_gen, marker_of, quoted

BETWEEN_WORDS = re.compile(r"[_.,?!;:\"-]")


def _normalised(words: Tokens) -> Tokens:
    """Return the words in lower case, without punctuation, and with contractions spelled one way."""
    text = BETWEEN_WORDS.sub(" ", folded(" ".join(words)))
    return respell_contractions(tuple(text.split()), _first_spelling)


def _first_spelling(_written: Tokens, spellings: Sequence[Tokens], _default: Tokens) -> Tokens:
    return spellings[0]


class GenRows:
    """The rows of a task's GEN splits, kept in a form in which another dataset's can be sought."""

    def __init__(self, rows: Sequence[Row], markers: Tokens, setup: str) -> None:
        self.ignores_spelling = kind_of_setup(setup).is_natural_language
        self.marker = _normalised(marker_of(markers, transformed=True))
        self.words = {word for row in rows for word in _normalised(row.source + row.target)}
        self.pairs = {(self._key(row.source), self._key(row.target)) for row in rows}
        self.sources = {source for source, _ in self.pairs}
        if setup == TRANSDUCE:  # it cuts in two the string that the other setups show whole
            self.sources.update(self._key(row.source + row.target) for row in rows)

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

    def _is_leaked_by(self, row: Row, markers: Tokens) -> bool:
        """Whether a row of a task with these markers gives a GEN row away.

        It does if it has a GEN row's source and marker, whatever its target. Under any other
        marker, it does if it has a GEN row's source and target, in either order.
        """
        source = self._key(row.source)
        target = self._key(row.target)
        marker = marker_of(markers, row.transformed)
        if source in self.sources and _normalised(marker) == self.marker:
            return True
        if source == target:
            return False
        return (source, target) in self.pairs or (target, source) in self.pairs

    def refuse_in(self, other: Dataset) -> None:
        """Raise an `InputError` if the other dataset's train gives away any of these rows."""
        marked_rows = [(row, part.markers) for part in other.training_parts() for row in part.rows]
        leaks = []
        for line, (row, markers) in enumerate(marked_rows, 1):
            if self._is_leaked_by(row, markers):
                leaks.append((line, row))
        if not leaks:
            return
        first_line, first_row = leaks[0]
        raise InputError(
            f"would let GEN into training: {len(leaks):,} of its rows are GEN rows, "
            f"such as {quoted(first_row)}",
            other.folder / "train.src",
            first_line,
        )


def refuse_leak(dataset: Dataset, other: Dataset) -> None:
    """Refuse `other` if its train holds a row of one of the GEN splits of `dataset`."""
    rows = [row for split in filter(is_gen, dataset.splits) for row in dataset.rows(split)]
    gen = GenRows(rows, tuple(dataset.manifest.markers), dataset.manifest.setup)
    gen.refuse_in(other)
