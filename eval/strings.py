"""Score predictions for a formal language: a string is right only if all of it is."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from hiergen.eval.predictions.checks import capped
from hiergen.eval.predictions.reading import Predictions
from hiergen.eval.statistics import wilson
from hiergen.grammars.language import CLASSIFY, TRANSDUCE
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.readers.symbols import LABELS
from hiergen.preprocess.strings.corpus import StringCorpus
from hiergen.records import Json
from hiergen.results.summary import Summary
from hiergen.shares import counted


def score_strings(
    corpus: StringCorpus, predictions: Predictions, with_verdict: bool
) -> tuple[Summary, list[Json], None]:
    """Return the score of the predictions, and for each row the position of its first error.

    A formal language has no rules to tell apart, so it never has a verdict, or evidence for one.
    """
    first_errors = [
        first_error(output, row.target)
        for output, row in zip(predictions.outputs, corpus.rows, strict=True)
    ]
    right = first_errors.count(None)
    errors_by_position = Counter(position for position in first_errors if position is not None)
    unparsed = corpus.unparsed
    summary = Summary(
        task=corpus.task.name,
        signature=corpus.signature,
        n=len(corpus.rows),
        setup=corpus.setup,
        unparsed=len(unparsed),
        accuracy=right / len(corpus.rows),
        counting_baseline=corpus.counting_baseline(),
        agreement=None,
        verdict=None,
        intervals={"accuracy": wilson(right, len(corpus.rows))},
        by_length=_accuracy_by_length(corpus, predictions.outputs),
        first_error={str(position): rows for position, rows in sorted(errors_by_position.items())},
        warnings=_warnings(corpus, predictions, unparsed),
    )
    return summary, [{"first_error": position} for position in first_errors], None


def first_error(prediction: Tokens, gold: Tokens) -> int | None:
    """Return the first position, from 1, at which the prediction is wrong, or None if it is right."""
    if prediction == gold:
        return None
    pairs = enumerate(zip_longest(prediction, gold), 1)
    return next(position for position, (given, expected) in pairs if given != expected)


def _accuracy_by_length(corpus: StringCorpus, outputs: Sequence[Tokens]) -> dict[str, Json]:
    """Return the number of rows and the accuracy for each length of the whole string."""
    hits_by_length = defaultdict(list)
    for row, output in zip(corpus.rows, outputs, strict=True):
        length = len(row.source)
        if corpus.setup == TRANSDUCE:  # the target is the rest of the string
            length += len(row.target)
        hits_by_length[length].append(output == row.target)
    return {
        str(length): {"n": len(hits), "accuracy": sum(hits) / len(hits)}
        for length, hits in sorted(hits_by_length.items())
    }


def _warnings(corpus: StringCorpus, predictions: Predictions, unparsed: list[int]) -> list[str]:
    """Return what a reader of the score should know. `unparsed` has the indices of such rows."""
    warnings = list(predictions.warnings)
    if corpus.setup == TRANSDUCE:
        warnings.extend(capped(corpus, predictions))
    if corpus.setup == CLASSIFY:
        not_labels = sum(output not in LABELS for output in predictions.outputs)
        if not_labels:
            subject = counted(not_labels, "prediction is", "predictions are")
            warnings.append(f"{subject} neither 1 nor 0, and so wrong")
    if unparsed:
        subject = counted(len(unparsed), "source has", "sources have")
        warnings.append(
            f"{subject} symbols outside the alphabet of {corpus.task.name}. "
            "Such rows are scored against their targets all the same. "
            f"The first is {corpus.place(unparsed[0])}"
        )
    return warnings
