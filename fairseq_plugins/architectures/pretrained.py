"""`--task hg_pretrained --arch hg_pretrained`: fine-tune a Hugging Face encoder-decoder.

`transformers` is an optional extra, imported only here and only when needed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq.data import Dictionary
from fairseq.dataclass.configs import GenerationConfig
from fairseq.models import register_model
from fairseq.tasks import register_task
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from hiergen.architectures import BUILT_IN
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.model import Model, ModelConfig, preset
from hiergen.fairseq_plugins.objectives.batches import Pairs, Sample, TokenLines
from hiergen.fairseq_plugins.objectives.flags import refuse, warn_of_no_effect
from hiergen.fairseq_plugins.objectives.subwords import Subwords
from hiergen.fairseq_plugins.objectives.supervised import Supervised, SupervisedConfig, option
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.escapes import unescaped

IGNORED = -100  # transformers' label for padding


@dataclass
class PretrainedConfig(SupervisedConfig):
    pretrained: str = option(
        "google-t5/t5-small", "the model's name on the Hugging Face hub, or its folder"
    )


def load(kind: str, name: str) -> Any:
    try:
        import transformers
    except ImportError:
        raise InputError('pre-trained models need the extra: pip install ".[pretrained]"') from None
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, kind).from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f'cannot load "{name}" as an encoder-decoder: {str(error).splitlines()[0]}'
        ) from None


def sentences(lines: Iterable[Sequence[int]], words: Dictionary) -> list[Tokens]:
    frame = (words.pad(), words.eos())
    return [tuple(unescaped(words[i]) for i in line if i not in frame) for line in lines]


class SubwordPairs(Pairs):
    """The words stay in the batch, for fairseq-generate to print; the model reads the subwords."""

    def __init__(
        self, source: TokenLines, target: TokenLines | None, task: "PretrainedTranslation"
    ) -> None:
        super().__init__(source, target, task.tgt_dict.pad(), task.tgt_dict.eos(), left_pad=False)
        self.task = task

    def collater(self, samples: Sequence[int] | np.ndarray) -> Sample:
        sample = super().collater(samples)
        if sample and self.target:
            targets = sentences(sample["target"].tolist(), self.task.tgt_dict)
            labels = [torch.tensor(row) for row in self.task.subwords.of_targets(targets)]
            sample["net_input"]["labels"] = pad_sequence(labels, True, IGNORED)
        return sample


@register_task("hg_pretrained", dataclass=PretrainedConfig)
class PretrainedTranslation(Supervised):
    cfg: PretrainedConfig
    ignored, has_one_criterion = IGNORED, True

    def __init__(self, cfg: PretrainedConfig, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        if cfg.forced_prefix:
            raise InputError(
                "a pre-trained model reads the marker in its source: use --marker end or start"
            )
        super().__init__(cfg, src_dict, tgt_dict)

    @cached_property
    def subwords(self) -> Subwords:
        return Subwords(load("AutoTokenizer", self.cfg.pretrained), self.cfg.pretrained)

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        if from_checkpoint and self.cfg.pretrained == PretrainedConfig.pretrained:
            self.cfg.pretrained = getattr(cfg, "pretrained", self.cfg.pretrained)
        if not isinstance(model := super().build_model(cfg, from_checkpoint), Pretrained):
            raise InputError("--task hg_pretrained needs --arch hg_pretrained")
        if not from_checkpoint:
            self._check_words_of_every_split()
        return model

    def _words(self, source: TokenLines) -> tuple[str, ...]:
        return sentences([np.unique(source.tokens).tolist()], self.src_dict)[0]

    def _check_words_of_every_split(self) -> None:
        """Before training, and together: a word of GEN may be read as another word of train."""
        pair, read = f"{self.cfg.source_lang}-{self.cfg.target_lang}", set[str]()
        for file in sorted(Path(self.cfg.data).glob(f"*.{pair}.{self.cfg.source_lang}.idx")):
            split = file.name.rpartition(f".{pair}.")[0]
            source, target = self.sides(split)
            read.update(self._words(source))
            self.subwords.check_readable(read, split)
            written = sentences(np.unique(target.tokens)[:, None], self.tgt_dict)
            self.subwords.check_writable(written, split)

    def pairs(
        self, source: TokenLines, target: TokenLines | None, split: str | None = None
    ) -> Pairs:
        place = split or "the input"
        self.subwords.check_readable(self._words(source), place)
        if target:  # whole rows too: some tokenisers join a word to its neighbour
            rows = map(target.line, range(len(target.sizes)))
            self.subwords.check_writable(sentences(rows, self.tgt_dict), place)
        return SubwordPairs(source, target, self)

    def build_generator(self, models: list[Any], args: Any, **settings: Any) -> Any:
        if (beam := getattr(args, "beam", 1)) == GenerationConfig.beam:
            warn_of_no_effect(["beam"], "this task decodes greedily")
        elif beam > 1:
            refuse(["beam"], "this task decodes greedily")
        return super().build_generator(models, args, **settings)

    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        source = model.read(sample["net_input"]["src_tokens"])
        cap = self.cfg.output_ratio * source["input_ids"].size(1) + self.cfg.output_margin
        outputs = model.network.generate(**source, max_new_tokens=min(cap, model.limit - 1))
        return [self.subwords.words(output) for output in outputs[:, 1:].tolist()]


@register_model("hg_pretrained_model")
class Pretrained(Model):
    Config = ModelConfig

    def __init__(self, config: ModelConfig, task: Any) -> None:
        if not isinstance(task, PretrainedTranslation):
            raise InputError("hg_pretrained needs --task hg_pretrained")
        super().__init__(config, task)
        self.network = load("AutoModelForSeq2SeqLM", task.cfg.pretrained).float().train()
        self.subwords, self.source_words = task.subwords, task.src_dict
        self.limit = getattr(self.network.config, "max_position_embeddings", None) or 10**6
        # Its own settings go, all of them: `generate` fills in from there whatever it is not told.
        self.network.generation_config = type(self.network.generation_config)(
            decoder_start_token_id=self._start_token(),
            eos_token_id=self.subwords.end,
            pad_token_id=self.subwords.pad,
        )

    def _start_token(self) -> int:
        """The one that training puts before the labels. mBART's is the language's."""
        if shift := getattr(self.network, "prepare_decoder_input_ids_from_labels", None):
            return int(shift(labels=torch.tensor(self.subwords.of_targets([()])))[0, 0])
        return self.network.config.decoder_start_token_id

    def read(self, src_tokens: Tensor) -> Any:
        source = self.subwords.of_sources(sentences(src_tokens.tolist(), self.source_words))
        self._check_length(source["input_ids"])
        return source.to(src_tokens.device)

    def _check_length(self, subwords: Tensor) -> None:
        if subwords.size(1) > self.limit:
            raise InputError(
                f"a row has {subwords.size(1):,} subwords, and the positions of "
                f'"{self.subwords.name}" stop at {self.limit:,}'
            )

    def forward(self, src_tokens: Tensor, labels: Tensor, **_: Any) -> tuple[Tensor, None]:
        self._check_length(labels)
        with self.precision():
            return self.network(**self.read(src_tokens), labels=labels).logits, None

    def get_targets(self, sample: Sample, net_output: Any) -> Tensor:
        return sample["net_input"]["labels"]


preset(Pretrained, BUILT_IN["hg_pretrained"])
