"""Score anybody's predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hiergen.environment import without_cycle_collection
from hiergen.errors import InputError
from hiergen.eval.predictions.common_errors import common_errors
from hiergen.eval.predictions.reading import Predictions, predictions_from, read_predictions
from hiergen.eval.sentences import score_sentences
from hiergen.eval.strings import score_strings
from hiergen.preprocess.corpus import Corpus
from hiergen.records import Json
from hiergen.results.summary import Summary

if TYPE_CHECKING:
    import pandas as pd

SCORERS: dict[str, Callable[[Any, Predictions], tuple[Summary, list[Json]]]] = {
    "sentences": score_sentences,
    "language": score_strings,
}


@dataclass(frozen=True)
class Score:
    record: Summary
    verdicts: list[Json]
    cautions: Sequence[str] = ()  # its warnings, less those on what wrong predictions share

    @cached_property
    def summary(self) -> Json:
        """The object of `hiergen score --json`."""
        return self.record.plain()

    @property
    def rows(self) -> "pd.DataFrame":
        """A verdict on each row."""
        import pandas as pd

        return pd.DataFrame(self.verdicts).convert_dtypes()


def predictions_for(corpus: Corpus, pred: str | Path | None) -> Predictions:
    """Those in the file `pred`, or else in a column of the data."""
    if pred is not None:
        return read_predictions(Path(pred), corpus)
    if corpus.predictions is None:
        raise InputError(
            "has no column of predictions; name a file of them with --pred", corpus.file
        )
    return predictions_from(corpus.predictions, corpus, matched=True)


def score_corpus(corpus: Corpus, predictions: Predictions) -> Score:
    with without_cycle_collection():
        summary, details = SCORERS[corpus.task.kind](corpus, predictions)
    cautions = summary.warnings
    normalised = corpus.normalised | {"predictions": predictions.normalised}
    summary = summary.replace(
        extracted=predictions.extracted,
        unclear=predictions.unclear,
        normalised={side: changes for side, changes in normalised.items() if changes},
        warnings=[*cautions, *common_errors(corpus, predictions.outputs)],
    )
    verdicts = [
        {
            "line": line,
            "source": " ".join(row.source),
            "target": " ".join(row.target),
            "prediction": " ".join(output),
            "correct": output == row.target,
            **detail,
        }
        for line, row, output, detail in zip(
            corpus.lines, corpus.rows, predictions.outputs, details, strict=True
        )
    ]
    for verdict, response in zip(verdicts, predictions.responses or (), strict=False):
        verdict["response"] = response
    return Score(summary, verdicts, cautions)
