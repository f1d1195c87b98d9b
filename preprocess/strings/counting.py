"""The counting baseline: a classifier of strings that ignores the order of their symbols."""

from collections import Counter
from collections.abc import Sequence

from hiergen.grammars.language import CLASSIFY, Language
from hiergen.grammars.reading import call
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.rows import Row
from hiergen.preprocess.strings.flare import Respelling
from hiergen.preprocess.strings.splits import MEMBER


def counting_baseline(
    language: Language, setup: str, rows: Sequence[Row], respell: Respelling
) -> float | None:
    """Return the accuracy of calling a string a member if some member has the same symbol counts.

    It is None unless the rows are to be classified, and the language says which counts fit.
    """
    fits = language.counts_fit
    if setup != CLASSIFY or fits is None or not rows:
        return None

    def counts_fit(string: Tokens) -> bool:
        return bool(fits(Counter(string)))

    right = sum(call(counts_fit, respell(row.source)) == (row.target == MEMBER) for row in rows)
    return right / len(rows)
