"""A fairseq checkpoint: a run's last, one that a run kept on the way, or one of plain `fairseq-train`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.user_dir import import_user_dir, outside_code
from hiergen.fairseq_plugins.inference.trained import Trained
from hiergen.fairseq_plugins.training.checkpoints import Checkpoint
from hiergen.fairseq_plugins.training.start import Start
from hiergen.grammars.catalog import TaskLike
from hiergen.grammars.language import ALONE, SENTENCES
from hiergen.models.fairseq import FairseqModel, Layout
from hiergen.models.saved import SavedModel
from hiergen.options.evaluation import EvaluationOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.dataset import Dataset, is_dataset
from hiergen.preprocess.leaks import TrainingRows
from hiergen.preprocess.manifest import MANIFEST
from hiergen.provenance import PLAIN, ModelStage
from hiergen.records import Json
from hiergen.results.folder import ResultFolder

log = logging.getLogger(__name__)


class SavedFairseq(SavedModel):
    """A checkpoint with its dictionaries, and with its run if it has one."""

    def __init__(self, path: Path, options: EvaluationOptions, dataset: Path | None = None) -> None:
        """`dataset` may have the dictionaries of a plain checkpoint whose own are gone."""
        self.name = str(path)
        file = ResultFolder(path).checkpoint if path.is_dir() else path
        if not file.is_file():
            raise InputError("is not a finished run: it has no checkpoint.pt", path)
        if options.user_dir:
            import_user_dir(options.user_dir)
        self.checkpoint = Checkpoint.read(file)

        self.run = self.checkpoint.run()
        if self.run and options.dictionaries:
            raise InputError("--dictionaries is for a plain checkpoint: a run keeps its own")
        named = self.run.vocabulary if self.run else options.dictionaries
        dictionaries = self.checkpoint.find_dictionaries(named, dataset)
        self.weights = Start(self.checkpoint, dictionaries)
        self.training_data = _dataset_beside(dictionaries)
        manifest = self.training_data.manifest if self.training_data else None
        self.trained = Trained.of(self.checkpoint, dictionaries, manifest)
        self.code_hash = outside_code([type(self.trained.model)]) or ""

        self.training = self.run.provenance() if self.run else None
        result = self.run.result() if self.run else None
        self.label = result.label if result else ""

    def _changed_code_warnings(self) -> list[str]:
        """A change may be as harmless as a comment, so it is no reason to refuse the weights."""
        if not (self.training and self.code_hash):
            return []
        model = self.training.model
        if model.settings.get("code", self.code_hash) == self.code_hash:
            return []
        return [f"the code of {model.arch} has changed since {self.name} was trained"]

    @cached_property
    def _file_hash(self) -> str:
        return files.digest(self.checkpoint.file)

    @property
    def is_language_model(self) -> bool:
        return self.trained.is_language_model or self.needs_sentences_alone

    @property
    def needs_sentences_alone(self) -> bool:
        return self.trained.reads_no_source or self._layout().setup == ALONE

    def stage(self, options: EvaluationOptions) -> ModelStage:
        """A run's model is known by its training, so that the evaluations of its seeds are pooled."""
        if self.run is None or self.training is None:
            config = self.checkpoint.config
            return ModelStage(
                arch=config.model._name,
                recipe=PLAIN,
                seed=config.common.seed,
                options={},
                settings={"weights": self._file_hash[:12]},
            )
        unfinished = {}
        if self.checkpoint.file.absolute() != self.run.checkpoint:
            unfinished["updates"] = self.checkpoint.updates
        model = self.training.model
        return model.replace(
            options=self.training.options | unfinished, settings=model.settings | unfinished
        )

    def evaluation_hashes(
        self, task: ConfiguredTask[Any] | None, setup: str, options: EvaluationOptions
    ) -> Json:
        return {"code": self.code_hash, "checkpoint": self._file_hash[:12] if self.run else ""}

    def training_rows(self, also_in: Path | None) -> tuple[list[TrainingRows], list[str]]:
        history = self.weights.history(also_in)
        return history.rows, history.gaps

    def facts(self) -> Json:
        return {"checkpoint_hash": self._file_hash, "updates": self.checkpoint.updates}

    def warnings(self, task: ConfiguredTask[Any] | None) -> list[str]:
        warnings = self._changed_code_warnings()
        if task and task.markers and not self.training_data and not task.is_alone:
            warnings.append(
                f"no {MANIFEST} lies beside the model's dictionaries, so it is given the marker "
                f"where this data has it: at the {task.options.marker}"
            )
        return warnings

    def load(self, options: EvaluationOptions, task: TaskLike | None) -> FairseqModel:
        for warning in self._changed_code_warnings():
            log.warning(warning)
        parser = None
        if self.trained.needs_shapes and self.training_data:
            parser = self.training_data.task(task)
        elif task is not None:
            raise InputError("--task is for a model that needs parses, or takes a prompt")
        return FairseqModel(self.name, self.trained, self._layout(), options, parser)

    def load_for(self, corpora: Sequence[Corpus], options: EvaluationOptions) -> FairseqModel:
        task = corpora[0].task
        layout = self._layout_for(corpora[0])
        parser = None
        if self.trained.needs_shapes:
            parser = type(task)(task.named, replace(task.options, marker=layout.placement))
        return FairseqModel(self.name, self.trained, layout, options, parser)

    def _layout(self) -> Layout:
        """Return the layout of the model's training, or the default one if that is not known."""
        if self.training_data is None:
            return Layout()
        manifest, options = self.training_data.manifest, self.training_data.options
        return Layout(
            setup=manifest.setup,
            markers=tuple(manifest.markers),
            placement=options.marker,
            punctuation=options.punctuation,
            ending=manifest.ending,
            joined=manifest.joined,
        )

    def _layout_for(self, corpus: Corpus) -> Layout:
        """Return the layout of the model's training, with the markers of the corpus's task."""
        task = corpus.task
        if self.training_data is None:
            return Layout(corpus.setup, task.markers, task.options.marker, task.options.punctuation)
        manifest = self.training_data.manifest
        # A language model of sentences can judge them alone, however it was trained.
        if corpus.setup != manifest.setup and {corpus.setup, manifest.setup} != {SENTENCES, ALONE}:
            cause = f"was trained for {manifest.setup}, and the data is for {corpus.setup}"
            raise InputError(cause, self.name)

        layout = self._layout()
        if layout.markers and task.markers:
            layout = replace(layout, markers=task.markers)
        if task.name != manifest.task:
            layout = replace(layout, ending="")
        if corpus.dataset and corpus.dataset.manifest.training_hash == manifest.training_hash:
            # This is the model's own data. If its evaluation splits have changed since training, they
            # may have words that the dictionary lacks. Those are no stranger to the model than the
            # words of the dictionary that train never showed, so they are read as <unk>.
            layout = replace(layout, reads_unknown_words=True, ending="")
        return layout


def _dataset_beside(dictionaries: Path) -> Dataset | None:
    """Open the dataset.json in a run's vocabulary/, or in the folder above a dataset's bin/."""
    for folder in (dictionaries, dictionaries.parent):
        if is_dataset(folder):
            return Dataset.open(folder, verify=False)
    return None
