"""Score predictions for a formal language: a string is right only if all of it is."""

from collections import Counter, defaultdict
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


def first_error(prediction: Tokens, gold: Tokens) -> int | None:
    """The first position, from 1, at which the prediction goes wrong."""
    if prediction == gold:
        return None
    return next(at for at, (p, g) in enumerate(zip_longest(prediction, gold), 1) if p != g)


def score_strings(corpus: StringCorpus, predictions: Predictions) -> tuple[Summary, list[Json]]:
    outputs, cut, by_length = predictions.outputs, corpus.setup == TRANSDUCE, defaultdict(list)
    warnings = [*predictions.warnings, *(capped(corpus, predictions) if cut else ())]
    errors = [first_error(o, row.target) for o, row in zip(outputs, corpus.rows, strict=True)]
    for row, error in zip(corpus.rows, errors, strict=True):
        by_length[len(row.source) + cut * len(row.target)].append(error is None)
    if corpus.setup == CLASSIFY and (odd := sum(o not in LABELS for o in outputs)):
        warnings.append(f"{odd:,} predictions are neither 1 nor 0, and count as wrong")
    if unparsed := corpus.unparsed:
        warnings.append(
            f"{len(unparsed):,} sources have symbols outside the alphabet of {corpus.task.name}, "
            f"and are scored against their targets all the same. The first is {corpus.place(unparsed[0])}"
        )
    summary = Summary(
        task=corpus.task.name,
        signature=corpus.signature,
        n=len(errors),
        setup=corpus.setup,
        unparsed=len(unparsed),
        accuracy=errors.count(None) / len(errors),
        intervals={"accuracy": wilson(errors.count(None), len(errors))},
        by_length={
            str(n): {"n": len(hits), "accuracy": sum(hits) / len(hits)}
            for n, hits in sorted(by_length.items())
        },
        first_error={str(at): n for at, n in sorted(Counter(filter(None, errors)).items())},
        warnings=warnings,
    )
    return summary, [{"first_error": error} for error in errors]
