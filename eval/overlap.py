"""BLEU and chrF through sacreBLEU, counted once a row and summed for any subset of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from hiergen.grammars.trees import Tokens
from hiergen.records import Json


class Overlap:
    def __init__(self, outputs: Sequence[Tokens], golds: Sequence[Tokens]) -> None:
        self.metrics: dict[str, Any] = {"bleu": BLEU(tokenize="none", force=True), "chrf": CHRF()}
        # All the n-grams of a right answer match, so its counts depend on its lengths alone.
        keys = [
            (len(gold), sum(map(len, gold))) if output == gold else (output, gold)
            for output, gold in zip(outputs, golds, strict=True)
        ]
        examples = {key: row for row, key in enumerate(keys)}
        numbers = {key: number for number, key in enumerate(examples)}
        self.counts = {}
        for name, metric in self.metrics.items():
            # The per-sentence counts that sacreBLEU's own significance tests are built on.
            counts = [
                metric._extract_corpus_statistics(
                    [" ".join(outputs[row])], [[" ".join(golds[row])]]
                )[0]
                for row in examples.values()
            ]
            self.counts[name] = np.array(counts)[[numbers[key] for key in keys]]

    def scores(self, rows: Sequence[int]) -> Json:
        return {
            name: min(
                100.0,
                metric._compute_score_from_stats(self.counts[name][rows].sum(0).tolist()).score,
            )
            if rows
            else None
            for name, metric in self.metrics.items()
        }
