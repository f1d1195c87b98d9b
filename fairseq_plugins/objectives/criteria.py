"""Losses that also log `accuracy`: the share of rows that are right as a whole.

Losses are in nats and unrounded, since the papers stop on differences of 0.0001.
"""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq import metrics
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass import FairseqDataclass
from omegaconf import II
from torch import Tensor
from torch.nn import functional

from hiergen.fairseq_plugins.objectives.batches import Sample


@dataclass
class WholeRowConfig(FairseqDataclass):
    sentence_avg: bool = II("optimization.sentence_avg")


def log_ratio(name: str, logging_outputs: list[dict[str, Any]], key: str, per: str) -> None:
    total, count = (float(sum(log[k] for log in logging_outputs)) for k in (key, per))
    metrics.log_scalar(name, total / (count or 1), count, round=8)


class WholeRowCriterion(FairseqCriterion):
    def __init__(self, task: Any, sentence_avg: bool = False) -> None:
        super().__init__(task)
        self.sentence_avg = sentence_avg

    def judge(self, model: Any, sample: Sample) -> tuple[Tensor, int, Tensor]:
        """The summed loss, the number of terms to average it over, and which rows are right."""
        raise NotImplementedError

    def forward(
        self, model: Any, sample: Sample, reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, float]]:
        loss, terms, right = self.judge(model, sample)
        terms = len(right) if self.sentence_avg else terms
        log = {"loss": loss.item(), "sample_size": terms, "right": right.sum().item()}
        return loss, terms, log | {"ntokens": sample["ntokens"], "nsentences": len(right)}

    @staticmethod
    def reduce_metrics(logging_outputs: list[dict[str, float]]) -> None:
        log_ratio("loss", logging_outputs, "loss", "sample_size")
        log_ratio("accuracy", logging_outputs, "right", "nsentences")

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


@register_criterion("hg_cross_entropy", dataclass=WholeRowConfig)
class WholeRowCrossEntropy(WholeRowCriterion):
    """A row whose every word is the likeliest after the gold ones is right under greedy decoding."""

    def judge(self, model: Any, sample: Sample) -> tuple[Tensor, int, Tensor]:
        pad: int = getattr(self.task, "ignored", int(self.padding_idx))
        target = sample["target"].clone()
        target[:, : getattr(self.task.cfg, "forced_prefix", 0)] = pad
        free = not model.training and getattr(self.task.cfg, "free_running_valid", False)
        output = model(**sample["net_input"], **({"free_running": True} if free else {}))
        logits, targets = output[0].float(), model.get_targets(sample | {"target": target}, output)
        loss = functional.cross_entropy(
            logits.flatten(0, 1), targets.flatten(), ignore_index=pad, reduction="sum"
        )
        right = (logits.argmax(2) == targets) | (targets == pad)
        return loss, int((targets != pad).sum()), right.all(1)


@register_criterion("hg_classify", dataclass=WholeRowConfig)
class MembershipLoss(WholeRowCriterion):
    def judge(self, model: Any, sample: Sample) -> tuple[Tensor, int, Tensor]:
        logits = model(**sample["net_input"])[:, 0]
        member = sample["target"][:, 0] == self.task.target_dictionary.index("1")
        loss = functional.binary_cross_entropy_with_logits(logits, member.float(), reduction="sum")
        return loss, len(member), (logits > 0) == member


@register_criterion("hg_next_symbol", dataclass=WholeRowConfig)
class NextSymbolLoss(WholeRowCriterion):
    """Binary cross-entropy, summed over the symbols and averaged over the positions."""

    def judge(self, model: Any, sample: Sample) -> tuple[Tensor, int, Tensor]:
        logits, real = model(**sample["net_input"]), sample["target"] != self.padding_idx
        allowed = self.task.k_hot.to(logits.device)[sample["target"]]
        losses = functional.binary_cross_entropy_with_logits(
            logits, allowed.float(), reduction="none"
        )
        wrong = torch.any((logits > 0) != allowed, dim=2) & real
        return (losses.sum(2) * real).sum(), sample["ntokens"], ~wrong.any(1)
