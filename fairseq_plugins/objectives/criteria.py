"""Losses that also log `accuracy`: the share of rows that are right as a whole.

Losses are in nats and unrounded, since the papers stop on differences of 0.0001.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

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
    """The one flag of our criteria, which is fairseq's --sentence-avg."""

    sentence_avg: bool = II("optimization.sentence_avg")


class BatchLoss(NamedTuple):
    """How a model did on one batch."""

    loss: Tensor  # summed
    terms: int  # how many terms it is to be averaged over
    is_right: Tensor  # (batch): whether each row is right as a whole


def log_ratio(
    name: str, logging_outputs: list[dict[str, Any]], numerator: str, denominator: str
) -> None:
    """Log as `name` the ratio of two keys, each summed over the batches' logging outputs."""
    total = float(sum(logged[numerator] for logged in logging_outputs))
    count = float(sum(logged[denominator] for logged in logging_outputs))
    metrics.log_scalar(name, total / (count or 1), weight=count, round=8)


class WholeRowCriterion(FairseqCriterion):
    """A criterion that logs `loss` and `accuracy`. A subclass need only write `batch_loss`."""

    def __init__(self, task: Any, sentence_avg: bool = False) -> None:
        super().__init__(task)
        self.sentence_avg = sentence_avg

    def batch_loss(self, model: Any, sample: Sample) -> BatchLoss:
        """Run the model on the batch, and return its loss and which rows it has right."""
        raise NotImplementedError

    def forward(
        self, model: Any, sample: Sample, reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, float]]:
        """Return the summed loss, what fairseq is to divide it by, and the figures to log."""
        loss, terms, is_right = self.batch_loss(model, sample)
        sample_size = len(is_right) if self.sentence_avg else terms
        logged = {
            "loss": loss.item(),
            "sample_size": sample_size,
            "right": is_right.sum().item(),
            "ntokens": sample["ntokens"],
            "nsentences": len(is_right),
        }
        return loss, sample_size, logged

    @staticmethod
    def reduce_metrics(logging_outputs: list[dict[str, float]]) -> None:
        """Log the mean loss and the accuracy over these batches."""
        log_ratio("loss", logging_outputs, "loss", "sample_size")
        log_ratio("accuracy", logging_outputs, "right", "nsentences")

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        """Tell fairseq that workers may add up their figures before `reduce_metrics`."""
        return True


@register_criterion("hg_cross_entropy", dataclass=WholeRowConfig)
class WholeRowCrossEntropy(WholeRowCriterion):
    """Cross-entropy over the words of the output. It also serves fairseq's own translation task."""

    def batch_loss(self, model: Any, sample: Sample) -> BatchLoss:
        """Return the loss over the words that are not forced, and which rows are right.

        A row whose every word is the likeliest after the gold ones is right under greedy decoding.
        """
        pad: int = getattr(self.task, "ignored_label", int(self.padding_idx))
        target = sample["target"].clone()
        target[:, : getattr(self.task.cfg, "forced_prefix", 0)] = pad
        if not model.training and getattr(self.task.cfg, "free_running_valid", False):
            output = model(**sample["net_input"], free_running=True)
        else:
            output = model(**sample["net_input"])
        logits = output[0].float()  # (batch, time, vocabulary)
        labels = model.get_targets(sample | {"target": target}, output)  # (batch, time)
        loss = functional.cross_entropy(
            logits.flatten(0, 1), labels.flatten(), ignore_index=pad, reduction="sum"
        )
        is_padding = labels == pad
        is_right = ((logits.argmax(2) == labels) | is_padding).all(1)
        return BatchLoss(loss, int((~is_padding).sum()), is_right)


@register_criterion("hg_classify", dataclass=WholeRowConfig)
class MembershipLoss(WholeRowCriterion):
    """Binary cross-entropy on whether each string is in the language."""

    def batch_loss(self, model: Any, sample: Sample) -> BatchLoss:
        """Return the loss over the strings, and which are classified rightly."""
        logits = model(**sample["net_input"])[:, 0]  # (batch)
        is_member = sample["target"][:, 0] == self.task.target_dictionary.index("1")
        loss = functional.binary_cross_entropy_with_logits(
            logits, is_member.float(), reduction="sum"
        )
        return BatchLoss(loss, len(is_member), (logits > 0) == is_member)


@register_criterion("hg_next_symbol", dataclass=WholeRowConfig)
class NextSymbolLoss(WholeRowCriterion):
    """Binary cross-entropy, summed over the symbols and averaged over the positions."""

    def batch_loss(self, model: Any, sample: Sample) -> BatchLoss:
        """Return the loss over the prefixes, and which strings have the right set after each."""
        logits = model(**sample["net_input"])  # (batch, time, symbols)
        is_allowed = self.task.k_hot.to(logits.device)[sample["target"]]  # likewise
        is_real = sample["target"] != self.padding_idx  # (batch, time)
        losses = functional.binary_cross_entropy_with_logits(
            logits, is_allowed.float(), reduction="none"
        )
        loss = (losses.sum(2) * is_real).sum()
        is_wrong = torch.any((logits > 0) != is_allowed, dim=2) & is_real
        return BatchLoss(loss, sample["ntokens"], ~is_wrong.any(1))
