"""Score predictions for a formal language: a string is right only if all of it is."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.corpus import Corpus


def first_error(prediction: Tokens, gold: Tokens) -> int | None:
    """The first position, from 1, at which the prediction goes wrong."""
    if prediction == gold:
        return None
    return next(at for at, (p, g) in enumerate(zip_longest(prediction, gold), 1) if p != g)


def score_strings(
    corpus: Corpus, outputs: Sequence[Tokens], warnings: list[str]
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    errors = [
        first_error(output, row.target) for output, row in zip(outputs, corpus.rows, strict=True)
    ]
    by_length = defaultdict(list)
    for row, error in zip(corpus.rows, errors, strict=True):
        whole = corpus.setup in (CLASSIFY, NEXT_SYMBOL)
        by_length[len(row.source) + (0 if whole else len(row.target))].append(error is None)
    if corpus.setup == CLASSIFY and (odd := sum(o not in (("0",), ("1",)) for o in outputs)):
        warnings.append(f"{odd:,} predictions are neither 1 nor 0, and count as wrong")
    positions = Counter(error for error in errors if error)
    summary = {
        "n": len(errors),
        "setup": corpus.setup,
        "accuracy": errors.count(None) / len(errors),
        "by_length": {
            str(n): {"n": len(hits), "accuracy": sum(hits) / len(hits)}
            for n, hits in sorted(by_length.items())
        },
        "first_error": {str(position): count for position, count in sorted(positions.items())},
    }
    return summary, [{"first_error": error} for error in errors]
