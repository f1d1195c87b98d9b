"""A Hugging Face model on the hub or in a folder."""

import re
from collections.abc import Sequence
from typing import Any

from hiergen.errors import InputError
from hiergen.eval.prompting.prompts import Prompts, wording
from hiergen.grammars.catalog import TaskLike
from hiergen.huggingface.loading import Release
from hiergen.models.hugging_face import HuggingFaceModel
from hiergen.models.masked import MaskedModel
from hiergen.models.saved import SavedModel
from hiergen.options.data import DataOptions
from hiergen.options.evaluation import ACCEPTABILITY, DECODING, HUB, EvaluationOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.kinds import configure
from hiergen.provenance import PRETRAINED, EvaluationStage, ModelStage
from hiergen.records import Json

# A token with this in it spans the end of the default prompt. Vocabularies spell a space in three ways.
COLON_AND_SPACE = re.compile(r":[ Ġ▁]")


class SavedHuggingFace(SavedModel):
    """A model that is named "hf:NAME". Its weights are not read until it is asked."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.release = Release(name.removeprefix(HUB))

    @property
    def is_language_model(self) -> bool:
        return self.release.causal or self.release.masked

    @property
    def needs_sentences_alone(self) -> bool:
        return self.release.masked

    def stage(self, options: EvaluationOptions) -> ModelStage:
        """A folder's model is known by its weights and the folder's name, wherever that lies."""
        release = self.release
        name = release.folder.resolve().name if release.folder.is_dir() else release.repository
        stage = ModelStage(
            arch=HUB + name,
            recipe=PRETRAINED,
            seed=options.seed,
            options={"revision": release.asked_revision} if release.asked_revision else {},
            settings={"weights": release.revision},
        )
        return stage.replace(commit=release.commit) if release.commit else stage

    def evaluation_stage(
        self, task: ConfiguredTask[Any] | None, setup: str, options: EvaluationOptions
    ) -> EvaluationStage:
        """A masked model's figures depend on the masking, so its signature has even the default."""
        stage = super().evaluation_stage(task, setup, options)
        if self._model_class(options) is MaskedModel:
            return stage.replace(options=stage.options | {"masking": options.masking})
        return stage

    def _model_class(self, options: EvaluationOptions) -> type[HuggingFaceModel]:
        if self.release.masked:
            return MaskedModel
        if "masking" in options.changed():
            raise InputError(f"--masking is for masked language models, unlike {self.name}")
        return HuggingFaceModel

    def evaluation_hashes(
        self, task: ConfiguredTask[Any] | None, setup: str, options: EvaluationOptions
    ) -> Json:
        if task is None or options.by == ACCEPTABILITY:
            return {}
        return {"prompt": wording(task, setup, options)}

    def evaluation_version(self, options: EvaluationOptions) -> int:
        """Version 1 remains only where none of the corrections of version 2 can change a figure.

        They concern a tokeniser's own start and end tokens, the search for an answer in a response,
        chat templates, a decoder's first tokens, and tokens that span the end of a prompt.
        """
        release = self.release
        if release.masked:
            return 1
        if options.by == ACCEPTABILITY:
            return 1 if release.start_tokens == [release.named_start_token] else 2
        if options.by == DECODING or options.prompt:
            return 2
        if options.chat and release.has_chat_template:
            return 2
        if not release.causal or release.target_frame.after:
            return 2
        return 2 if any(map(COLON_AND_SPACE.search, release.tokenizer.get_vocab())) else 1

    def facts(self) -> Json:
        return {"checkpoint_hash": self.release.revision}

    def load(self, options: EvaluationOptions, task: TaskLike | None) -> HuggingFaceModel:
        prompts = None
        if task is not None:
            configured = configure(task, DataOptions())
            prompts = Prompts(configured, configured.setup, options)
        return self._model_class(options)(self.name, self.release, options, prompts)

    def load_for(self, corpora: Sequence[Corpus], options: EvaluationOptions) -> HuggingFaceModel:
        prompts = Prompts(corpora[0].task, corpora[0].setup, options, corpora)
        prompts.exemplars(True)  # if there are too few, refuse now, and blame no row for it
        return self._model_class(options)(self.name, self.release, options, prompts)
