"""BLEU and chrF through sacreBLEU, counted once a row and summed for any subset of rows."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from hiergen.grammars.trees import Tokens
from hiergen.records import Json


class Overlap:
    """The n-gram counts of each output against its gold, from which BLEU and chrF follow."""

    def __init__(self, outputs: Sequence[Tokens], golds: Sequence[Tokens]) -> None:
        self.metrics: dict[str, Any] = {"bleu": BLEU(tokenize="none", force=True), "chrf": CHRF()}
        self.counts = {  # each is (rows, the metric's statistics)
            name: _count_ngrams(metric, outputs, golds) for name, metric in self.metrics.items()
        }

    def scores(self, rows: Sequence[int]) -> Json:
        """Return "bleu" and "chrf" over the rows of these indices. Without rows, both are None."""
        if not rows:
            return dict.fromkeys(self.metrics)
        scores = {}
        for name, metric in self.metrics.items():
            totals = self.counts[name][rows].sum(axis=0).tolist()
            score = metric._compute_score_from_stats(totals).score
            scores[name] = min(100.0, score)  # rounding can put a perfect BLEU just above
        return scores


def _count_ngrams(metric: Any, outputs: Sequence[Tokens], golds: Sequence[Tokens]) -> np.ndarray:
    """Return the counts for each row on which sacreBLEU's own significance tests are built."""
    counts_by_key = {}
    counts = []
    for output, gold in zip(outputs, golds, strict=True):
        key = _counts_key(output, gold)
        if key not in counts_by_key:
            statistics = metric._extract_corpus_statistics([" ".join(output)], [[" ".join(gold)]])
            counts_by_key[key] = statistics[0]
        counts.append(counts_by_key[key])
    return np.array(counts)


def _counts_key(output: Tokens, gold: Tokens) -> Hashable:
    """Return a key that rows share only if they have the same counts.

    All the n-grams of a right answer match, so its counts depend only on how many words and
    characters it has.
    """
    if output == gold:
        return len(gold), len("".join(gold))
    return output, gold
