"""Find the GEN rows that a model has been trained on. They test no generalisation, and are not asked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from hiergen.errors import InputError
from hiergen.models.saved import SavedModel
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.leaks import GenRows
from hiergen.preprocess.rows import is_gen
from hiergen.results.result import Result


@dataclass(frozen=True)
class SeenRows:
    """The indices of those rows in each split, and what a result is to say of them."""

    by_split: Mapping[str, set[int]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def among(cls, corpora: Mapping[str, Corpus], model: SavedModel) -> Self:
        """Compare the GEN splits with all that the model, and any that it started from, has seen."""
        places = [
            (split, index)
            for split in filter(is_gen, corpora)
            for index in range(len(corpora[split].rows))
        ]
        if not places:
            return cls()
        first = next(iter(corpora.values()))
        trainings, gaps = model.training_rows(first.dataset.folder if first.dataset else None)
        by_split: dict[str, set[int]] = {}
        if trainings:
            rows = [corpora[split].rows[index] for split, index in places]
            gen = GenRows(rows, first.task.markers, first.setup)
            for shown in sorted(set().union(*map(gen.shown_by, trainings))):
                split, index = places[shown]
                by_split.setdefault(split, set()).add(index)

        warnings = [f"{gap}, so the model may have been trained on rows of GEN" for gap in gaps]
        for split, indices in by_split.items():
            corpus = corpora[split]
            warnings.append(
                f"{split}: {len(indices):,} of {len(corpus.rows):,} rows are left out of its score, "
                f"since the model was trained on them. The first is {corpus.place(min(indices))}"
            )
        return cls(by_split, warnings)

    def require_others(self, corpora: Mapping[str, Corpus]) -> None:
        """Refuse a split that has no other rows."""
        for split, indices in self.by_split.items():
            if len(indices) == len(corpora[split].rows):
                cause = f"is no GEN for this model, which was trained on all {len(indices):,} rows"
                raise InputError(cause, corpora[split].file)

    def are_scored_in(self, stored: Result | None) -> bool:
        """Whether a stored result counts some of these rows in its scores."""
        summaries = stored.splits if stored else {}
        return any(
            summary.trained_on < len(self.by_split.get(split, ()))
            for split, summary in summaries.items()
        )
