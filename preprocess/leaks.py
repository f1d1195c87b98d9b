"""Whether another dataset's training rows give away GEN rows, however they are marked and spelled."""

import re
from collections.abc import Sequence

from hiergen.errors import InputError
from hiergen.grammars.language import SENTENCES, TRANSDUCE
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.readers.contractions import respell_contractions
from hiergen.preprocess.readers.spelling import folded
from hiergen.preprocess.rows import Row, is_gen, marker_of, quoted

BETWEEN_WORDS = re.compile(r"[_.,?!;:\"-]")


def _plain(words: Tokens) -> Tokens:
    text = BETWEEN_WORDS.sub(" ", folded(" ".join(words)))
    return respell_contractions(tuple(text.split()), lambda _, spellings, __: spellings[0])


class GenRows:
    """The rows of a task's GEN splits. A copy of a GEN sentence is none: train has those too."""

    def __init__(self, rows: Sequence[Row], markers: Tokens, setup: str) -> None:
        self.marker, self.respelled = _plain(markers[:1]), setup == SENTENCES
        self.words = {word for row in rows for word in _plain(row.source + row.target)}
        self.pairs = {(self._key(row.source), self._key(row.target)) for row in rows}
        self.sources = {source for source, _ in self.pairs}
        if setup == TRANSDUCE:  # the other setups show the same string whole
            self.sources.update(self._key(row.source + row.target) for row in rows)

    def _key(self, words: Tokens) -> str:
        """A strange word at either end may be a marker that its dataset takes for a word."""
        if not self.respelled:
            return " ".join(words)
        words = _plain(words)
        words = words[1:] if words and words[0] not in self.words else words
        return "".join(words[:-1] if words and words[-1] not in self.words else words)

    def _holds(self, row: Row, markers: Tokens) -> bool:
        """As the same input, whatever it is to give; or as the same pair, in either direction."""
        source, target = self._key(row.source), self._key(row.target)
        if source in self.sources and _plain(marker_of(markers, row.transformed)) == self.marker:
            return True
        return source != target and not self.pairs.isdisjoint([(source, target), (target, source)])

    def refuse_in(self, other: Dataset) -> None:
        rows = ((row, part.markers) for part in other.training_parts() for row in part.rows)
        if found := [(n, row) for n, (row, marks) in enumerate(rows, 1) if self._holds(row, marks)]:
            line, row = found[0]
            raise InputError(
                f"would let GEN into training: {len(found):,} of its rows are GEN rows, such as "
                + quoted(row),
                other.folder / "train.src",
                line,
            )


def refuse_leak(dataset: Dataset, other: Dataset) -> None:
    """Refuse `other` if its train holds a row of one of the GEN splits of `dataset`."""
    rows = [row for split in filter(is_gen, dataset.splits) for row in dataset.rows(split)]
    GenRows(rows, tuple(dataset.manifest.markers), dataset.manifest.setup).refuse_in(other)
