"""A Hugging Face model on the hub or in a folder."""

import re
from collections.abc import Sequence
from typing import Any

from hiergen.eval.prompting.prompts import Prompts, wording
from hiergen.grammars.catalog import TaskLike
from hiergen.huggingface.loading import Release
from hiergen.models.hugging_face import HuggingFaceModel
from hiergen.models.saved import SavedModel
from hiergen.options.data import DataOptions
from hiergen.options.evaluation import ACCEPTABILITY, DECODING, HUB, EvaluationOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.kinds import configure
from hiergen.provenance import PRETRAINED, ModelStage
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
        return self.release.causal

    @property
    def needs_sentences_alone(self) -> bool:
        return False

    def stage(self, options: EvaluationOptions) -> ModelStage:
        """A folder's model is known by its weights and the folder's name, wherever that lies."""
        folder = self.release.folder
        return ModelStage(
            arch=HUB + folder.resolve().name if folder.is_dir() else self.name,
            recipe=PRETRAINED,
            seed=options.seed,
            options={},
            settings={"weights": self.release.revision},
        )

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
        return HuggingFaceModel(self.name, self.release, options, prompts)

    def load_for(self, corpora: Sequence[Corpus], options: EvaluationOptions) -> HuggingFaceModel:
        prompts = Prompts(corpora[0].task, corpora[0].setup, options, corpora)
        prompts.exemplars(True)  # if there are too few, refuse now, and blame no row for it
        return HuggingFaceModel(self.name, self.release, options, prompts)
