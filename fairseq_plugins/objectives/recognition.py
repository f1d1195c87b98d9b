"""`--task hg_classify` and `--task hg_next_symbol`: the two setups of Wang (2021)."""

from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import FairseqDecoder
from fairseq.tasks import register_task

from hiergen.errors import InputError
from hiergen.fairseq_plugins.objectives.batches import Pairs, Sample, TokenLines
from hiergen.fairseq_plugins.objectives.flags import refuse
from hiergen.fairseq_plugins.objectives.supervised import Supervised, SupervisedConfig
from hiergen.grammars.language import symbol_set
from hiergen.grammars.trees import Tokens

EMPTY_SET = "∅"


class Recognition(Supervised):
    """A string is read without </s>, and padded at its end."""

    per_prefix: bool
    outputs: int
    has_one_criterion = True

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        if self.cfg.forced_prefix:
            refuse(["forced_prefix"], "this task has no decoder")
        model = super().build_model(cfg, from_checkpoint)
        if isinstance(getattr(model, "decoder", None), FairseqDecoder):
            raise InputError("this task needs an encoder-only model, such as hg_encoder_lstm")
        return model

    def pairs(
        self, source: TokenLines, target: TokenLines | None, split: str | None = None
    ) -> Pairs:
        return Pairs(
            source.without_eos(),
            target and target.without_eos(),
            self.pad,
            self.pad,
            left_pad=False,
        )

    def labels(self) -> list[str]:
        words = self.tgt_dict.symbols[self.tgt_dict.nspecial :]
        return [word for word in words if not word.startswith("madeupword")]


@register_task("hg_classify", dataclass=SupervisedConfig)
class Classify(Recognition):
    criterion_name, per_prefix, outputs = "hg_classify", False, 1

    def __init__(self, cfg: SupervisedConfig, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        if not set(self.labels()) <= {"0", "1"}:
            raise InputError(
                "has targets other than 1 and 0: generate it with --setup classify", cfg.data
            )

    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        return [
            ("1",) if logit > 0 else ("0",) for logit in model(**sample["net_input"])[:, 0].tolist()
        ]


@register_task("hg_next_symbol", dataclass=SupervisedConfig)
class NextSymbol(Recognition):
    criterion_name, per_prefix = "hg_next_symbol", True

    def __init__(self, cfg: SupervisedConfig, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        self.symbols = symbol_set(s for label in self.labels() for s in label.split("/")).split("/")
        self.outputs = len(self.symbols)
        self.k_hot = torch.tensor(
            [[s in label.split("/") for s in self.symbols] for label in tgt_dict.symbols]
        )

    def pairs(
        self, source: TokenLines, target: TokenLines | None, split: str | None = None
    ) -> Pairs:
        if target and (source.sizes != target.sizes).any():
            raise InputError(
                "needs a set for each symbol: generate it with --setup next-symbol", self.cfg.data
            )
        return super().pairs(source, target)

    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        allowed = (model(**sample["net_input"]) > 0).flatten(0, 1)
        sets, which = (x.cpu() for x in allowed.unique_consecutive(dim=0, return_inverse=True))
        names = [
            "/".join(s for s, on in zip(self.symbols, row, strict=True) if on) or EMPTY_SET
            for row in sets.tolist()
        ]
        lengths = sample["net_input"]["src_lengths"].tolist()
        lines = which.view(len(lengths), -1).tolist()
        return [
            tuple([names[n] for n in line[:length]])
            for line, length in zip(lines, lengths, strict=True)
        ]
