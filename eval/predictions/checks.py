"""Warn of signs that a score, though computed rightly, does not mean what it seems to."""

from collections.abc import Iterable, Iterator, Sequence

from hiergen.eval.predictions.reading import Predictions
from hiergen.eval.predictions.slips import Cap
from hiergen.grammars.trees import FINAL_PUNCTUATION, Tokens
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.readers.markers import marker_meaning
from hiergen.preprocess.rows import Row
from hiergen.shares import counted

FAIRSEQ_CAP = Cap().margin
SAMPLE = 200  # predictions that tell whether they include the marker
LEAST_SHARED = 0.5  # of a prediction's words, with its source or gold output
NEARLY_ALL = 0.9
FEW_ROWS = 20  # with no more than these, a comparison with chance says nothing


def signs_of_mismatch(corpus: Corpus, predictions: Predictions) -> Iterator[str]:
    """Yield a warning for each sign that the predictions are not outputs for these rows."""
    outputs = predictions.outputs
    empty = outputs.count(()) - predictions.unclear - predictions.unanswered
    if empty > 0:
        yield f"{counted(empty, 'prediction is', 'predictions are')} empty, and so wrong"
    if not any(outputs):
        return

    if not predictions.matched and _seem_unrelated(outputs, corpus.rows):
        shared = _share_of_words_in_rows(outputs, corpus.rows)
        yield (
            f"the predictions share only {shared:.0%} of their words with their sources: "
            "they may belong to another split, or be in another order"
        )
    targets_are_punctuated = _any_ends_in_punctuation(row.target for row in corpus.rows)
    outputs_are_punctuated = _any_ends_in_punctuation(outputs)
    if targets_are_punctuated and not outputs_are_punctuated:
        yield "only the gold outputs end in punctuation, so none can match exactly"
    if outputs_are_punctuated and not targets_are_punctuated:
        yield "only the predictions end in punctuation, so none can match exactly"
    if _mostly_have_markers(outputs[:SAMPLE], corpus):
        yield "the predictions seem to include the marker, which they should not"


def _seem_unrelated(outputs: Sequence[Tokens], rows: list[Row]) -> bool:
    """Whether the outputs share few words with their rows, or hardly more than with other rows."""
    shared = _share_of_words_in_rows(outputs, rows)
    if shared < LEAST_SHARED:
        return True
    if shared >= NEARLY_ALL or len(rows) <= FEW_ROWS:
        return False
    previous_rows = rows[-1:] + rows[:-1]
    return _share_of_words_in_rows(outputs, previous_rows) > NEARLY_ALL * shared


def _share_of_words_in_rows(outputs: Sequence[Tokens], rows: Sequence[Row]) -> float:
    """Return the share of the outputs' words that are in their row's source or target."""
    shared = 0
    total = 0
    for output, row in zip(outputs, rows, strict=True):
        row_words = {*row.source, *row.target}
        words = [word for word in output if any(map(str.isalnum, word))]
        shared += sum(word in row_words for word in words)
        total += len(words)
    return shared / max(total, 1)


def _any_ends_in_punctuation(sentences: Iterable[Tokens]) -> bool:
    return any(words[-1] in FINAL_PUNCTUATION for words in sentences if words)


def _mostly_have_markers(outputs: Sequence[Tokens], corpus: Corpus) -> bool:
    def is_marker(word: str) -> bool:
        return marker_meaning(word, corpus.task.markers, corpus.output_words) is not None

    marked = sum(is_marker(output[0]) or is_marker(output[-1]) for output in outputs if output)
    return 2 * marked > len(outputs)


def capped(corpus: Corpus, predictions: Predictions) -> Iterator[str]:
    """Yield a warning if wrong predictions seem to have been stopped by a cap on their length."""
    pairs = zip(predictions.outputs, corpus.rows, strict=True)
    wrong = [(output, row) for output, row in pairs if output != row.target]
    longest = max(len(output) for output in predictions.outputs)
    stopped = _count_stopped_at(longest, wrong)
    if stopped:
        subject = counted(stopped, "prediction stops", "predictions stop")
        yield (
            f"{subject} at {longest} tokens, which looks like a cap "
            "on their length; raise --max-len-a or --max-len-b of fairseq-generate"
        )
        return
    if not corpus.dataset:
        return
    factor = corpus.dataset.manifest.max_len_a
    margin = corpus.dataset.manifest.max_len_b
    # fairseq counts the end symbol in the length of the source, and in that of the output.
    endless = sum(
        len(output) + 1 >= factor * (len(row.source) + 1) + margin for output, row in wrong
    )
    if endless:
        subject = counted(endless, "prediction", "predictions")
        yield (f"{subject} ran on to the cap of {factor} × the source's length + {margin} tokens")


def _count_stopped_at(length: int, wrong: list[tuple[Tokens, Row]]) -> int:
    """Return how many wrong outputs a cap of this length has stopped, or 0 if nothing shows one."""
    at_length = [(output, row) for output, row in wrong if len(output) == length]
    if length in (FAIRSEQ_CAP - 1, FAIRSEQ_CAP):
        return len(at_length)
    cut_short = sum(output == row.target[:length] for output, row in at_length if output)
    return cut_short if cut_short > 1 else 0  # a single one may have stopped by itself
