"""A model where it lies: what identifies it, and how it is loaded."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hiergen.eval.prompting.candidates import chooses_per_word
from hiergen.grammars.catalog import TaskLike
from hiergen.grammars.language import ALONE
from hiergen.models.model import Model, no_language_model, takes_no_source
from hiergen.options.evaluation import ACCEPTABILITY, EvaluationOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.leaks import TrainingRows
from hiergen.provenance import DataProvenance, EvaluationStage, ModelStage, Provenance
from hiergen.records import Json


class SavedModel(ABC):
    """A run, a checkpoint of plain fairseq, or a Hugging Face model, before it is loaded."""

    name: str
    label = ""  # that of its run
    training_data: Dataset | None = None  # its manifest is known, but its rows may be gone

    def provenance(
        self,
        rows: DataProvenance,
        task: ConfiguredTask[Any] | None,
        setup: str,
        options: EvaluationOptions,
    ) -> Provenance:
        """Say what would make an evaluation of the model on these rows. Minimal pairs have no task."""
        return rows.with_model(self.stage(options), self.evaluation_stage(task, setup, options))

    def evaluation_stage(
        self, task: ConfiguredTask[Any] | None, setup: str, options: EvaluationOptions
    ) -> EvaluationStage:
        """Say how the model would be asked. A way that it has no answer to is refused."""
        if options.by == ACCEPTABILITY and not self.is_language_model:
            raise no_language_model(self.name, has_sources=setup != ALONE)
        if options.by != ACCEPTABILITY and self.needs_sentences_alone:
            raise takes_no_source(self.name)
        asked_for = options.for_provenance()
        asked_for.pop("by", None)
        asked_for.pop("seed", None)  # the model's stage has it
        asked_for.pop("per_word", None)  # what counts is the comparison, be it the default or not
        if chooses_per_word(task, setup, options) if task else options.per_word:
            asked_for["per_word"] = True
        if options.prompt:
            asked_for["prompt"] = options.prompt.name
        hashes = self.evaluation_hashes(task, setup, options)
        version = self.evaluation_version(options)
        return EvaluationStage(by=options.by, options=asked_for, version=version, **hashes)

    def evaluation_version(self, options: EvaluationOptions) -> int:
        """Return the version of this way of asking this model, which a correction raises."""
        return 1

    def warnings(self, task: ConfiguredTask[Any] | None) -> list[str]:
        """Say what had to be assumed in order to ask the model about this task."""
        return []

    def training_rows(self, also_in: Path | None) -> tuple[list[TrainingRows], list[str]]:
        """Return the rows that the model is known to have been trained on, and why others are not.

        Its dataset may have moved to the folder `also_in`.
        """
        return [], []

    @property
    @abstractmethod
    def is_language_model(self) -> bool:
        """Whether the model gives a probability to a sentence with nothing before it."""

    @property
    @abstractmethod
    def needs_sentences_alone(self) -> bool:
        """Whether the model can do nothing with a source, so that it can only judge sentences."""

    @abstractmethod
    def stage(self, options: EvaluationOptions) -> ModelStage:
        """Return the model's part of a provenance."""

    @abstractmethod
    def evaluation_hashes(
        self, task: ConfiguredTask[Any] | None, setup: str, options: EvaluationOptions
    ) -> Json:
        """Return the hashes of an `EvaluationStage`: of the prompt, the checkpoint and the code."""

    @abstractmethod
    def facts(self) -> Json:
        """Return what a result records of the weights, such as their `checkpoint_hash`."""

    @abstractmethod
    def load(self, options: EvaluationOptions, task: TaskLike | None) -> Model:
        """Load the model to take sentences as a user types them."""

    @abstractmethod
    def load_for(self, corpora: Sequence[Corpus], options: EvaluationOptions) -> Model:
        """Load the model to be asked about these rows, which are all of one task."""
