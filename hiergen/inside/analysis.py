"""What the three analyses of `hiergen inspect` are given, what they return, and how they judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from hiergen.eval.statistics import bootstrap_mean
from hiergen.models.internals import Internals
from hiergen.models.model import Model
from hiergen.preprocess.rows import Row, stable_share
from hiergen.preprocess.sentences.corpus import SentenceCorpus
from hiergen.progress import Progress
from hiergen.results.inspection import Inspection

LEAST_ROWS = 20  # on which anything is claimed


@dataclass(frozen=True)
class Subject:
    """A model, and the rows on which it is inspected."""

    model: Model
    internals: Internals
    split: str
    corpora: Mapping[str, SentenceCorpus]  # that split, and any others that the analysis needs
    seed: int
    progress: Progress

    @property
    def corpus(self) -> SentenceCorpus:
        """The rows of the split that is inspected."""
        return self.corpora[self.split]


@dataclass(frozen=True)
class Analysis:
    """The outcome of one analysis."""

    record: Inspection
    figure: Figure
    warnings: Sequence[str] = ()


def choosing_half(rows: Sequence[Row]) -> np.ndarray:
    """Say which rows may serve to choose a head or a layer. The others then test that choice.

    A row's half depends on its sentence alone, so no sentence is in both.
    """
    # Salted, because the hash of the bare sentence has already decided which split it is in.
    return np.array([stable_share(("half", *row.source)) < 0.5 for row in rows], bool)


def has_rows_for_a_claim(is_choosing: np.ndarray) -> bool:
    """Whether both halves are large enough."""
    return min(is_choosing.sum(), (~is_choosing).sum()) >= LEAST_ROWS


def interval(values: np.ndarray) -> tuple[float, float]:
    """Return the 95% bootstrap interval of the mean of some rows, of which there are at least two."""
    return bootstrap_mean(values.tolist())


def nats(value: float) -> str:
    """Write a log odds or an effect with its sign, and with no sign before a zero."""
    rounded = round(float(value), 1)
    return f"{rounded:+.1f}" if rounded else "0.0"
