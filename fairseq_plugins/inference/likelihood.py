"""How likely a fairseq model finds given outputs."""

from typing import Any

import numpy as np
import torch
from fairseq import utils
from fairseq.models import FairseqDecoder
from torch import Tensor

from hiergen.errors import InputError
from hiergen.fairseq_plugins.objectives.batches import Pairs, Sample
from hiergen.fairseq_plugins.objectives.recognition import Classify, NextSymbol
from hiergen.fairseq_plugins.objectives.supervised import DECODING_TOKENS, Supervised


@torch.no_grad()
def log_probabilities(
    task: Supervised, model: Any, pairs: Pairs, batch_size: int | None = None
) -> list[float]:
    """Of each target given its source, in nats: summed over its words and </s>, past a forced prefix."""
    if isinstance(task, NextSymbol):
        raise InputError("a next-symbol model gives sets of symbols, and no probability of them")
    model.eval()
    device, figures = next(model.parameters()).device, np.zeros(len(pairs))
    tokens = DECODING_TOKENS * (1 if device.type == "cpu" else 8)
    order = np.argsort(pairs.source.sizes, kind="stable")
    for batch in pairs.batches(order, batch_size, None if batch_size else tokens):
        sample = utils.apply_to_sample(lambda tensor: tensor.to(device), pairs.collater(batch))
        figures[sample["id"].tolist()] = _of_batch(task, model, sample).tolist()
    return figures.tolist()


def _of_batch(task: Supervised, model: Any, sample: Sample) -> Tensor:
    output = model(**sample["net_input"])
    if isinstance(task, Classify):
        member = sample["target"][:, 0] == task.tgt_dict.index("1")
        return torch.nn.functional.logsigmoid(torch.where(member, output[:, 0], -output[:, 0]))
    if isinstance(getattr(model, "decoder", None), FairseqDecoder):  # its softmax may be adaptive
        every = model.get_normalized_probs(output, log_probs=True)
    else:
        every = output[0].float().log_softmax(2)
    targets = model.get_targets(sample, output)
    counted = targets != getattr(task, "ignored", task.pad)
    counted[:, : task.cfg.forced_prefix] = False  # also the <s> that follows a marker fed first
    own = every.gather(2, targets.clamp(min=0).unsqueeze(2))[:, :, 0]
    return own.masked_fill(~counted, 0).double().sum(1)
