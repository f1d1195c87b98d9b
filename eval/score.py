"""Score anybody's predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hiergen.environment import without_cycle_collection
from hiergen.errors import InputError
from hiergen.eval.oddities import oddities
from hiergen.eval.sentences import score_sentences
from hiergen.eval.strings import score_strings
from hiergen.eval.summary import Summary
from hiergen.grammars.catalog import TaskLike
from hiergen.options.data import READING, DataOptions
from hiergen.preprocess.corpus import Corpus, corpus_of_file
from hiergen.preprocess.dataset import MANIFEST, Dataset
from hiergen.preprocess.kinds import configure
from hiergen.preprocess.readers.predictions import Predictions, predictions_from, read_predictions
from hiergen.records import Json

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

    @cached_property
    def summary(self) -> Json:
        """The object of `hiergen score --json`."""
        return self.record.plain()

    @property
    def rows(self) -> "pd.DataFrame":
        """A verdict on each row."""
        import pandas as pd

        return pd.DataFrame(self.verdicts).convert_dtypes()


def score(
    task: TaskLike,
    data: str | Path,
    pred: str | Path | None = None,
    *,
    split: str | None = None,
    **options: Any,
) -> Score:
    """Score the predictions in `pred`, or in a column of `data`: a file, or a dataset folder.

    A folder's `split` is "gen" by default. For a file, the options `grammar`, `ignore_undefined`,
    `variant` and `setup` say how to read it.
    """
    corpus = _corpus(task, Path(data), split, DataOptions.of(options))
    if pred is not None:
        return score_corpus(corpus, read_predictions(Path(pred), corpus))
    if corpus.predictions is None:
        raise InputError(
            "has no column of predictions; name a file of them with --pred", corpus.file
        )
    return score_corpus(corpus, predictions_from(corpus.predictions, corpus, matched=True))


def _corpus(task: TaskLike, data: Path, split: str | None, options: DataOptions) -> Corpus:
    in_dataset = data.suffix in (".src", ".tgt") and (data.parent / MANIFEST).is_file()
    if (
        in_dataset
        and split in (None, data.stem)
        and data.stem in Dataset.open(data.parent, verify=False).splits
    ):
        data, split = data.parent, data.stem
    if not data.is_dir():
        if split:
            raise InputError("is a file; --split is for a dataset folder", data)
        return corpus_of_file(
            data, configure(task, options.within([READING], "is for making data"))
        )
    options.within([], "is for files: a dataset folder records its own", refused=True)
    dataset = Dataset.open(data)
    if not split and "gen" not in dataset.splits:
        raise InputError(
            f"has the splits {', '.join(dataset.splits)}; choose one with --split", data
        )
    return dataset.corpus(dataset.task(task), split or "gen")


def score_corpus(corpus: Corpus, predictions: Predictions) -> Score:
    with without_cycle_collection():
        summary, details = SCORERS[corpus.task.kind](corpus, predictions)
    normalised = corpus.normalised | {"predictions": predictions.normalised}
    summary = summary.but(
        normalised={side: changes for side, changes in normalised.items() if changes},
        warnings=[*summary.warnings, *oddities(corpus, predictions.outputs)],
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
    return Score(summary, verdicts)
