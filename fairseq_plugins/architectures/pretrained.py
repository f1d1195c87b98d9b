"""`--task hg_pretrained --arch hg_pretrained`: fine-tune a Hugging Face encoder-decoder.

`transformers` is an optional extra, so it is imported only when a model is needed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from fairseq.data import Dictionary
from fairseq.dataclass.configs import GenerationConfig
from fairseq.models import register_model
from fairseq.tasks import register_task
from torch import Tensor

from hiergen.architectures import BUILT_IN
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.model import Model, ModelConfig, flag, preset
from hiergen.fairseq_plugins.objectives.batches import Pairs, Sample, TokenLines
from hiergen.fairseq_plugins.objectives.config import SupervisedConfig
from hiergen.fairseq_plugins.objectives.flags import refuse, warn_of_no_effect
from hiergen.fairseq_plugins.objectives.subwords import Subwords
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.grammars.trees import Tokens
from hiergen.huggingface.batches import IGNORED, padded
from hiergen.huggingface.generation import reset_generation_config
from hiergen.preprocess.escapes import unescaped

if TYPE_CHECKING:
    from hiergen.huggingface.loading import Release

UNLIMITED_POSITIONS = 10**6


@dataclass
class PretrainedConfig(SupervisedConfig):
    """The flags of fine-tuning."""

    pretrained: str = flag(
        "google-t5/t5-small", "the model's name on the Hugging Face hub, or its folder"
    )


def find_encoder_decoder(name: str) -> "Release":
    """Return the Hugging Face model that `--pretrained` names, if it is an encoder-decoder."""
    if find_spec("transformers") is None:
        raise InputError('pre-trained models need the extra: pip install ".[pretrained]"')
    from hiergen.huggingface.loading import Release

    release = Release(name)
    if release.causal or release.masked:
        kind = "masked" if release.masked else "causal"
        raise release.refusal(
            f"is a {kind} language model, and --pretrained needs an encoder-decoder"
        )
    return release


def _words_of(line: Iterable[int], dictionary: Dictionary) -> Tokens:
    """Return the words at these indices of the dictionary, without padding or </s>."""
    skipped = (dictionary.pad(), dictionary.eos())
    return tuple(unescaped(dictionary[index]) for index in line if index not in skipped)


def _vocabulary_of(lines: TokenLines, dictionary: Dictionary) -> Tokens:
    """Return the distinct words in these lines."""
    return _words_of(np.unique(lines.tokens).tolist(), dictionary)


class SubwordPairs(Pairs):
    """Pairs whose batches also have the targets' subwords, as "labels".

    The words stay in the batch, for fairseq-generate to print.
    """

    def __init__(
        self, source: TokenLines, target: TokenLines | None, task: "PretrainedTranslation"
    ) -> None:
        super().__init__(source, target, task.tgt_dict.pad(), task.tgt_dict.eos(), left_pad=False)
        self.task = task

    def collater(self, samples: Sequence[int] | np.ndarray) -> Sample:
        """Return the batch of the rows with these numbers."""
        sample = super().collater(samples)
        if sample and self.target is not None:
            targets = [_words_of(line, self.task.tgt_dict) for line in sample["target"].tolist()]
            sample["net_input"]["labels"] = padded(self.task.subwords.of_targets(targets), IGNORED)
        return sample


@register_task("hg_pretrained", dataclass=PretrainedConfig)
class PretrainedTranslation(Supervised):
    """Translation, in the subwords of a Hugging Face model."""

    cfg: PretrainedConfig
    ignored_label = IGNORED  # what the loss skips, in place of the dictionary's padding
    needs_own_criterion = True

    def __init__(self, cfg: PretrainedConfig, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        if cfg.forced_prefix:
            raise InputError(
                "a pre-trained model reads the marker in its source: use --marker end or start"
            )
        super().__init__(cfg, src_dict, tgt_dict)

    @cached_property
    def release(self) -> "Release":
        """The published model that is fine-tuned."""
        return find_encoder_decoder(self.cfg.pretrained)

    @cached_property
    def subwords(self) -> Subwords:
        """That model's tokeniser."""
        return Subwords(self.release.tokenizer, self.cfg.pretrained)

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        """Load the model. Before training, check that its tokeniser loses none of the words."""
        if from_checkpoint and self.cfg.pretrained == PretrainedConfig.pretrained:
            # No model was named on the command line, so it is the checkpoint's.
            self.cfg.pretrained = getattr(cfg, "pretrained", self.cfg.pretrained)
        model = super().build_model(cfg, from_checkpoint)
        if not isinstance(model, Pretrained):
            raise InputError("--task hg_pretrained needs --arch hg_pretrained")
        if not from_checkpoint:
            self._check_words_of_every_split()
        return model

    def _check_words_of_every_split(self) -> None:
        """Check the splits together, since a word of GEN may be read as another word of train."""
        languages = f"{self.cfg.source_lang}-{self.cfg.target_lang}"
        suffix = f".{languages}.{self.cfg.source_lang}.idx"
        source_words: set[str] = set()
        for index_file in sorted(Path(self.cfg.data).glob(f"*{suffix}")):
            split = index_file.name.removesuffix(suffix)
            source, target = self.read_split(split)
            source_words.update(_vocabulary_of(source, self.src_dict))
            self.subwords.check_readable(source_words, split)
            one_word_targets = [(word,) for word in _vocabulary_of(target, self.tgt_dict)]
            self.subwords.check_writable(one_word_targets, split)

    def pairs(
        self, source: TokenLines, target: TokenLines | None, split: str | None = None
    ) -> Pairs:
        """Return the dataset of these rows, unless the tokeniser would lose a word of them."""
        place = split or "the input"
        self.subwords.check_readable(_vocabulary_of(source, self.src_dict), place)
        if target is not None:  # whole rows are checked: some tokenisers join a word to the next
            rows = range(len(target.sizes))
            targets = [_words_of(target.line(row), self.tgt_dict) for row in rows]
            self.subwords.check_writable(targets, place)
        return SubwordPairs(source, target, self)

    def build_generator(self, models: list[Any], args: Any, **settings: Any) -> Any:
        """Return the greedy generator. A wider beam is refused, unless it is only fairseq's default."""
        beam = getattr(args, "beam", 1)
        if beam == GenerationConfig.beam:
            warn_of_no_effect(["beam"], "this task decodes greedily")
        elif beam > 1:
            refuse(["beam"], "this task decodes greedily")
        return super().build_generator(models, args, **settings)

    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        """Return each source's greedy output, in words."""
        source = model.encoder_inputs(sample["net_input"]["src_tokens"])
        cap = self.cfg.output_ratio * source["input_ids"].size(1) + self.cfg.output_margin
        outputs = model.network.generate(**source, max_new_tokens=min(cap, model.max_subwords - 1))
        without_start = outputs[:, 1:].tolist()
        return [self.subwords.words(output) for output in without_start]


@register_model("hg_pretrained_model")
class Pretrained(Model):
    """A Hugging Face encoder-decoder, which is given our words and reads them as subwords."""

    Config = ModelConfig

    def __init__(self, config: ModelConfig, task: Any) -> None:
        if not isinstance(task, PretrainedTranslation):
            raise InputError("hg_pretrained needs --task hg_pretrained")
        super().__init__(config, task)
        self.network = task.release.network("cpu", "fp32").train()
        self.subwords = task.subwords
        self.source_dictionary = task.src_dict
        positions = getattr(self.network.config, "max_position_embeddings", None)
        self.max_subwords = positions or UNLIMITED_POSITIONS
        reset_generation_config(
            self.network, self._start_token(), self.subwords.end, self.subwords.pad
        )

    def _start_token(self) -> int:
        """Return the token that training puts before the labels. mBART's is the language's."""
        if not hasattr(self.network, "prepare_decoder_input_ids_from_labels"):
            return self.network.config.decoder_start_token_id
        empty_target = torch.tensor(self.subwords.of_targets([()]))
        decoder_input = self.network.prepare_decoder_input_ids_from_labels(labels=empty_target)
        return int(decoder_input[0, 0])

    def encoder_inputs(self, src_tokens: Tensor) -> Any:
        """Turn a batch of our words into the keyword arguments that the network's encoder takes."""
        sources = [_words_of(line, self.source_dictionary) for line in src_tokens.tolist()]
        inputs = self.subwords.of_sources(sources)
        self._check_length(inputs["input_ids"])
        return inputs.to(src_tokens.device)

    def _check_length(self, subwords: Tensor) -> None:
        if subwords.size(1) > self.max_subwords:
            raise InputError(
                f"a row has {subwords.size(1):,} subwords, and the positions of "
                f'"{self.subwords.name}" stop at {self.max_subwords:,}'
            )

    def forward(self, src_tokens: Tensor, labels: Tensor, **_: Any) -> tuple[Tensor, None]:
        """Return the logits (batch, time, subwords) of the `labels` (batch, time)."""
        self._check_length(labels)
        with self.precision():
            output = self.network(**self.encoder_inputs(src_tokens), labels=labels)
        return output.logits, None

    def get_targets(self, sample: Sample, net_output: Any) -> Tensor:
        """Return the subwords to predict."""
        return sample["net_input"]["labels"]


preset(Pretrained, BUILT_IN["hg_pretrained"])
