"""`--task hg_pretrained --arch hg_pretrained`: fine-tune a Hugging Face encoder-decoder.

`transformers` is an optional extra, imported only here and only when needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from fairseq.data import Dictionary
from fairseq.models import register_model
from fairseq.tasks import register_task
from torch import Tensor

from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.catalog import TRANSLATING, Architecture
from hiergen.fairseq_plugins.architectures.model import Model, ModelConfig, preset
from hiergen.fairseq_plugins.objectives.batches import Pairs, Sample, TokenLines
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
            labels = self.task.subwords(sample["target"], self.task.tgt_dict)
            sample["net_input"]["labels"] = labels["input_ids"].masked_fill(
                labels["attention_mask"] == 0, IGNORED
            )
        return sample


@register_task("hg_pretrained", dataclass=PretrainedConfig)
class PretrainedTranslation(Supervised):
    cfg: PretrainedConfig
    ignored = IGNORED

    def __init__(self, cfg: PretrainedConfig, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        if cfg.forced_prefix:
            raise InputError(
                "a pre-trained model reads the marker in its source: use --marker end or start"
            )
        super().__init__(cfg, src_dict, tgt_dict)

    @cached_property
    def tokenizer(self) -> Any:
        return load("AutoTokenizer", self.cfg.pretrained)

    def subwords(self, tokens: Tensor, words: Dictionary) -> Any:
        special = (words.pad(), words.eos())
        texts = [
            " ".join(unescaped(words[i]) for i in line if i not in special)
            for line in tokens.tolist()
        ]
        return self.tokenizer(texts, padding=True, return_tensors="pt").to(tokens.device)

    def pairs(
        self, source: TokenLines, target: TokenLines | None, split: str | None = None
    ) -> Pairs:
        return SubwordPairs(source, target, self)

    def build_criterion(self, cfg: Any) -> Any:
        return super().build_criterion(self.criterion_name)

    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        source = self.subwords(sample["net_input"]["src_tokens"], self.src_dict)
        cap = self.cfg.output_ratio * source["input_ids"].size(1) + self.cfg.output_margin
        outputs = model.network.generate(**source, max_new_tokens=cap, num_beams=1, do_sample=False)
        texts = self.tokenizer.batch_decode(
            outputs, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        return [tuple(text.split()) for text in texts]


@register_model("hg_pretrained_model")
class Pretrained(Model):
    Config = ModelConfig

    def __init__(self, config: ModelConfig, task: Any) -> None:
        if not isinstance(task, PretrainedTranslation):
            raise InputError("hg_pretrained needs --task hg_pretrained")
        super().__init__(config, task)
        self.network = load("AutoModelForSeq2SeqLM", task.cfg.pretrained).float().train()
        self.subwords = lambda tokens: task.subwords(tokens, task.src_dict)

    def forward(self, src_tokens: Tensor, labels: Tensor, **_: Any) -> tuple[Tensor, None]:
        with self.precision():
            return self.network(**self.subwords(src_tokens), labels=labels).logits, None

    def get_targets(self, sample: Sample, net_output: Any) -> Tensor:
        return sample["net_input"]["labels"]


_FAST = {
    "batch_size": 16,
    "warmup_updates": 10,
    "validate_interval_updates": 50,
    "average_weights": None,
}
preset(
    Pretrained, Architecture("hg_pretrained", dict.fromkeys(TRANSLATING, "hg_pretrained"), _FAST)
)
