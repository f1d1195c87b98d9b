"""BLEU and chrF by sacreBLEU, from n-grams that are counted once a row and summed for any subset.

sacreBLEU counts them one sentence at a time, which would take most of the time of scoring. Here all rows
are counted together. A test holds the scores to those of sacreBLEU's own counts.
"""

from collections.abc import Hashable, Sequence
from itertools import chain

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from hiergen.grammars.trees import Tokens
from hiergen.records import Json

BLEU_ORDER = 4
ROWS_AT_ONCE = 250

Symbols = Sequence[Hashable]  # the words of a sentence, or its characters


class Overlap:
    """The n-gram counts of each output against its gold, from which BLEU and chrF follow."""

    def __init__(self, outputs: Sequence[Tokens], golds: Sequence[Tokens]) -> None:
        self.metrics = {"bleu": BLEU(tokenize="none", force=True), "chrf": CHRF()}
        self.counts = {"bleu": _bleu_counts(outputs, golds), "chrf": _chrf_counts(outputs, golds)}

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


def _bleu_counts(outputs: Sequence[Tokens], golds: Sequence[Tokens]) -> np.ndarray:
    """Return for each row the two lengths, the matches of each order, and the output's n-grams."""
    in_output, in_gold, matches = _count_ngrams(outputs, golds, BLEU_ORDER)
    return np.hstack([in_output[:, :1], in_gold[:, :1], matches, in_output])


def _chrf_counts(outputs: Sequence[Tokens], golds: Sequence[Tokens]) -> np.ndarray:
    """Return for each row, order by order, the output's n-grams, the gold's, and the matches."""
    in_output, in_gold, matches = _count_ngrams(
        ["".join(words) for words in outputs], ["".join(words) for words in golds], CHRF.CHAR_ORDER
    )
    in_output[in_gold == 0] = 0  # sacreBLEU leaves out an order for which the gold is too short
    return np.stack([in_output, in_gold, matches], axis=2).reshape(-1, 3 * CHRF.CHAR_ORDER)


def _count_ngrams(
    outputs: Sequence[Symbols], golds: Sequence[Symbols], orders: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, each as (row, order), the n-grams of the outputs, of the golds, and of both."""
    in_output = _ngrams_in(outputs, orders)
    in_gold = _ngrams_in(golds, orders)
    matches = in_gold.copy()  # which stays so for each right output
    wrong = [row for row, gold in enumerate(golds) if outputs[row] != gold]
    for start in range(0, len(wrong), ROWS_AT_ONCE):
        rows = wrong[start : start + ROWS_AT_ONCE]
        matches[rows] = _shared_ngrams([outputs[n] for n in rows], [golds[n] for n in rows], orders)
    return in_output, in_gold, matches


def _ngrams_in(sentences: Sequence[Symbols], orders: int) -> np.ndarray:
    lengths = np.array([len(sentence) for sentence in sentences], int)
    return np.maximum(lengths[:, None] - np.arange(orders), 0)


def _shared_ngrams(outputs: list[Symbols], golds: list[Symbols], orders: int) -> np.ndarray:
    """Return, as (row, order), how many n-grams an output shares with its gold, repeats included."""
    sentences = outputs + golds
    numbers = {symbol: n for n, symbol in enumerate(set(chain.from_iterable(sentences)))}
    # These have an entry for each symbol of all the sentences, one sentence after another.
    symbols = np.array([*map(numbers.get, chain.from_iterable(sentences))], int)
    sentence_of = np.repeat(np.arange(len(sentences)), [len(each) for each in sentences])
    row_of = sentence_of % len(outputs)
    is_gold = sentence_of >= len(outputs)

    shared = np.zeros((len(outputs), orders), int)
    ngrams = row_of  # a number for the n-gram that starts at each place, which no other row uses
    for order in range(orders):
        last_symbols = symbols[order:]
        places = len(last_symbols)
        longer = ngrams[:places] * len(numbers) + last_symbols
        distinct, ngrams = np.unique(longer, return_inverse=True)
        is_whole = sentence_of[:places] == sentence_of[order:]
        in_output = np.bincount(ngrams, is_whole & ~is_gold[:places], len(distinct))
        in_gold = np.bincount(ngrams, is_whole & is_gold[:places], len(distinct))
        row_of_ngram = np.empty(len(distinct), int)
        row_of_ngram[ngrams] = row_of[:places]
        shared[:, order] = np.bincount(row_of_ngram, np.minimum(in_output, in_gold), len(outputs))
    return shared
