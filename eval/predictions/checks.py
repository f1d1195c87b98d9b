"""Signs that a score, though computed rightly, does not mean what it seems to."""

from collections.abc import Iterator

from hiergen.eval.predictions.reading import Predictions
from hiergen.grammars.trees import FINAL_PUNCTUATION
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.readers.layouts import marker_meaning

FAIRSEQ_CAP = 200  # fairseq-generate's default --max-len-b
LEAST_SHARED = 0.5  # of a prediction's words, with its source or gold output
MOST_RESHUFFLED = 0.9  # unrelated pairs of rows share a template's words; related ones share more


def signs_of_mismatch(corpus: Corpus, predictions: Predictions) -> Iterator[str]:
    outputs, rows = predictions.outputs, corpus.rows
    if (empty := outputs.count(())) > predictions.undecided:
        yield f"{empty - predictions.undecided:,} predictions are empty, and count as wrong"
    if not predictions.matched and empty < len(rows):
        shared, by_chance = _shared(corpus, predictions, 0), _shared(corpus, predictions, 1)
        if shared < LEAST_SHARED or (
            len(rows) > 20 and by_chance > MOST_RESHUFFLED * shared and shared < MOST_RESHUFFLED
        ):
            yield (
                f"the predictions share only {shared:.0%} of their words with their sources: "
                "they may belong to another split, or be in another order"
            )
    gold_ends, ends = (
        any(w[-1] in FINAL_PUNCTUATION for w in side if w)
        for side in ([r.target for r in rows], outputs)
    )
    if gold_ends != ends and empty < len(rows):
        which = "gold outputs end" if gold_ends else "predictions end"
        yield f"only the {which} in punctuation, so none can match exactly"
    marked = sum(
        any(
            marker_meaning(o[end], corpus.task.markers, corpus.output_words) is not None
            for end in (0, -1)
        )
        for o in outputs[:200]
        if o
    )
    if 2 * marked > len(outputs[:200]):
        yield "the predictions seem to include the marker, which they should not"


def _shared(corpus: Corpus, predictions: Predictions, shift: int) -> float:
    shared = total = 0
    for at, output in enumerate(predictions.outputs):
        row = corpus.rows[at - shift]
        own, words = {*row.source, *row.target}, [w for w in output if any(map(str.isalnum, w))]
        shared += sum(word in own for word in words)
        total += len(words)
    return shared / max(total, 1)


def capped(corpus: Corpus, predictions: Predictions) -> Iterator[str]:
    pairs = list(zip(predictions.outputs, corpus.rows, strict=True))
    longest = max(map(len, predictions.outputs))
    cut_short = sum(
        0 < len(o) == longest < len(r.target) and o == r.target[:longest] for o, r in pairs
    )
    at_default = sum(
        FAIRSEQ_CAP - 1 <= len(o) == longest <= FAIRSEQ_CAP and o != r.target for o, r in pairs
    )
    if at_default or cut_short > 1:
        yield (
            f"{max(at_default, cut_short):,} predictions stop at {longest} tokens, which looks like a cap "
            "on their length; raise --max-len-a or --max-len-b of fairseq-generate"
        )
    elif corpus.dataset:
        a, b = corpus.dataset.manifest.max_len_a, corpus.dataset.manifest.max_len_b
        if endless := sum(
            len(o) >= a * (len(r.source) + 1) + b - 1 and o != r.target for o, r in pairs
        ):
            yield f"{endless:,} predictions ran on to the cap of {a} × the source's length + {b} tokens"
