"""`--task hg_classify` and `--task hg_next_symbol`: the two setups of Wang (2021)."""

from itertools import chain, compress
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import FairseqDecoder
from fairseq.tasks import register_task

from hiergen.errors import InputError
from hiergen.fairseq_plugins.objectives.batches import Pairs, Sample, TokenLines
from hiergen.fairseq_plugins.objectives.config import SupervisedConfig
from hiergen.fairseq_plugins.objectives.flags import refuse
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.grammars.language import symbol_set
from hiergen.grammars.trees import Tokens

EMPTY_SET = "∅"


class Recognition(Supervised):
    """A task for an encoder-only model. A string is read without </s>, and padded at its end."""

    per_prefix: bool  # whether each prefix gets a label, or only the whole string
    outputs: int  # how many logits make a label
    needs_own_criterion = True

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        """Build the model, and refuse one that has a decoder."""
        if self.cfg.forced_prefix:
            refuse(["forced_prefix"], "this task has no decoder")
        model = super().build_model(cfg, from_checkpoint)
        if isinstance(getattr(model, "decoder", None), FairseqDecoder):
            raise InputError("this task needs an encoder-only model, such as hg_encoder_lstm")
        return model

    def pairs(
        self, source: TokenLines, target: TokenLines | None, split: str | None = None
    ) -> Pairs:
        """Return the dataset of these strings and their labels."""
        if target is not None:
            target = target.without_eos()
        return Pairs(source.without_eos(), target, self.pad, start=self.pad, left_pad=False)

    def labels(self) -> list[str]:
        """Return the words of the target dictionary, without those that fairseq adds."""
        words = self.tgt_dict.symbols[self.tgt_dict.nspecial :]
        return [word for word in words if not word.startswith("madeupword")]


@register_task("hg_classify", dataclass=SupervisedConfig)
class Classify(Recognition):
    """Say whether a string is in the language: 1 or 0."""

    criterion_name = "hg_classify"
    per_prefix = False
    outputs = 1

    def __init__(self, cfg: SupervisedConfig, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        if not set(self.labels()) <= {"0", "1"}:
            raise InputError(
                "has targets other than 1 and 0: generate it with --setup classify", cfg.data
            )

    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        """Return the label of each string."""
        logits = model(**sample["net_input"])[:, 0]
        return [("1",) if logit > 0 else ("0",) for logit in logits.tolist()]


@register_task("hg_next_symbol", dataclass=SupervisedConfig)
class NextSymbol(Recognition):
    """Say after each prefix which symbols may come next. A label is a set, such as `a/b`."""

    criterion_name = "hg_next_symbol"
    per_prefix = True

    def __init__(self, cfg: SupervisedConfig, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        members = chain.from_iterable(label.split("/") for label in self.labels())
        self.symbols = symbol_set(members).split("/")  # in the order in which labels list them
        self.outputs = len(self.symbols)
        # (target dictionary, symbols): which symbols each label allows
        self.k_hot = torch.tensor([self._encode_label(label) for label in tgt_dict.symbols])

    def _encode_label(self, label: str) -> list[bool]:
        members = label.split("/")
        return [symbol in members for symbol in self.symbols]

    def _decode_label(self, is_allowed: list[bool]) -> str:
        return "/".join(compress(self.symbols, is_allowed)) or EMPTY_SET

    def pairs(
        self, source: TokenLines, target: TokenLines | None, split: str | None = None
    ) -> Pairs:
        """Return the dataset of these strings and their labels, which must be one to a symbol."""
        if target is not None and (source.sizes != target.sizes).any():
            raise InputError(
                "needs a set for each symbol: generate it with --setup next-symbol", self.cfg.data
            )
        return super().pairs(source, target)

    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        """Return, for each string, the set of symbols that the model allows after each prefix."""
        is_allowed = model(**sample["net_input"]) > 0  # (batch, time, symbols)
        # A set mostly repeats the one before it, so each run of equal sets is spelled only once.
        runs, run_of_position = is_allowed.flatten(0, 1).unique_consecutive(
            dim=0, return_inverse=True
        )
        labels = [self._decode_label(run) for run in runs.tolist()]
        lengths = sample["net_input"]["src_lengths"].tolist()
        lines = run_of_position.view(len(lengths), -1).tolist()
        predictions = []
        for line, length in zip(lines, lengths, strict=True):
            predictions.append(tuple([labels[run] for run in line[:length]]))
        return predictions
