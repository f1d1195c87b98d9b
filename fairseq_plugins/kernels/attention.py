"""Attention weights, and dropout.

Shapes: q is (batch, heads, queries, d); k and v are (batch, heads, keys, d).
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Mask(NamedTuple):
    """Either a bias to add to the scores, or plain causality, or nothing."""

    bias: Tensor | None = None
    causal: bool = False

    def as_bias(self, q: Tensor) -> Tensor | None:
        if not self.causal:
            return self.bias
        return q.new_full((q.size(2), q.size(2)), -torch.inf).triu(1)


def attention_weights(q: Tensor, k: Tensor, mask: Mask) -> Tensor:
    """softmax(QKᵀ / √d) (Vaswani et al. 2017, equation 1)."""
    scores, bias = q @ k.mT / q.size(-1) ** 0.5, mask.as_bias(q)
    return (scores if bias is None else scores + bias).softmax(-1)


def threshold(rate: float) -> int:
    """How many of a 16-bit number's values mean "drop"."""
    return min(round(rate * 2**16), 2**16 - 1)


def dropout_bits(count: int) -> Tensor:
    bits = torch.empty((count + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    return bits.view(torch.int16)


def dropout(x: Tensor, rate: float) -> Tensor:
    """torch's dropout, but on a CPU it draws four 16-bit numbers at a time, not one double."""
    if not (rate and x.is_cpu):
        return torch.nn.functional.dropout(x, rate) if rate else x
    dropped = threshold(rate)
    kept = dropout_bits(x.numel())[: x.numel()].view(x.shape) >= dropped - 2**15
    return x * kept.to(x.dtype).mul_(2**16 / (2**16 - dropped))
