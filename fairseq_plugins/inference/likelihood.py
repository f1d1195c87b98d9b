"""How likely a fairseq model finds given outputs."""

from typing import Any

import numpy as np
import torch
from fairseq.models import FairseqDecoder
from torch import Tensor

from hiergen.errors import InputError
from hiergen.fairseq_plugins.objectives.batches import Pairs, Sample
from hiergen.fairseq_plugins.objectives.predicting import inference_batches
from hiergen.fairseq_plugins.objectives.recognition import Classify, NextSymbol
from hiergen.fairseq_plugins.objectives.supervised import Supervised


@torch.no_grad()
def log_probabilities(
    task: Supervised, model: Any, pairs: Pairs, batch_size: int | None = None
) -> list[float]:
    """Return the log probability of each target given its source, in nats.

    It is summed over the target's words and </s>, leaving out any forced prefix.
    """
    if isinstance(task, NextSymbol):
        raise InputError("a next-symbol model gives sets of symbols, and no probability of them")
    model.eval()
    results = np.zeros(len(pairs))
    for sample in inference_batches(model, pairs, np.arange(len(pairs)), batch_size):
        if isinstance(task, Classify):
            of_batch = _label_log_probabilities(task, model, sample)
        else:
            of_labels, is_counted = _output_log_probabilities(task, model, sample)
            of_batch = of_labels.masked_fill(~is_counted, 0).double().sum(1)
        results[sample["id"].tolist()] = of_batch.tolist()
    return results.tolist()


@torch.no_grad()
def token_log_probabilities(
    task: Supervised, model: Any, pairs: Pairs, batch_size: int | None = None
) -> list[list[float]]:
    """Return the terms of which `log_probabilities` gives the sums."""
    model.eval()
    results: list[list[float]] = [[] for _ in range(len(pairs))]
    for sample in inference_batches(model, pairs, np.arange(len(pairs)), batch_size):
        of_labels, is_counted = _output_log_probabilities(task, model, sample)
        for row, figures, counted in zip(sample["id"].tolist(), of_labels, is_counted, strict=True):
            results[row] = figures[counted].tolist()
    return results


def _label_log_probabilities(task: Classify, model: Any, sample: Sample) -> Tensor:
    """Return the log probability of each string's label, 1 or 0."""
    logits = model(**sample["net_input"])[:, 0]
    is_member = sample["target"][:, 0] == task.tgt_dict.index("1")
    return torch.nn.functional.logsigmoid(torch.where(is_member, logits, -logits))


def _output_log_probabilities(
    task: Supervised, model: Any, sample: Sample
) -> tuple[Tensor, Tensor]:
    """Return the log probability of each target's tokens, and which of them count: each (batch, time)."""
    output = model(**sample["net_input"])
    if isinstance(getattr(model, "decoder", None), FairseqDecoder):  # its softmax may be adaptive
        distributions = model.get_normalized_probs(output, log_probs=True)
    else:
        distributions = output[0].float().log_softmax(2)  # (batch, time, vocabulary)
    labels = model.get_targets(sample, output)  # (batch, time)
    is_counted = labels != getattr(task, "ignored_label", task.pad)
    is_counted[:, : task.cfg.forced_prefix] = False  # also the <s> that follows a marker fed first
    indices = labels.clamp(min=0).unsqueeze(2)  # an ignored label may be negative
    of_labels = distributions.gather(2, indices).squeeze(2)
    return of_labels, is_counted
