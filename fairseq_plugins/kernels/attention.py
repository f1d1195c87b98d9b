"""Attention weights, and dropout."""

from typing import NamedTuple

import torch
from torch import Tensor

INT16_VALUES = 2**16
INT16_MIN = -(2**15)
INT64_MIN = -(2**63)


class Mask(NamedTuple):
    """What a query may attend to: a bias to add to the scores, or plain causality, or neither."""

    bias: Tensor | None = None  # broadcasts to (batch, heads, queries, keys)
    causal: bool = False

    def as_bias(self, queries: Tensor) -> Tensor | None:
        """Return what to add to the scores of `queries` (batch, heads, time, head width)."""
        if not self.causal:
            return self.bias
        time = queries.size(2)
        return queries.new_full((time, time), -torch.inf).triu(1)


def attention_weights(queries: Tensor, keys: Tensor, mask: Mask) -> Tensor:
    """Return softmax(QKᵀ / √d) (Vaswani et al. 2017, equation 1).

    Queries and keys are (batch, heads, time, d), and the result is (batch, heads, queries, keys).
    """
    scores = queries @ keys.mT / queries.size(-1) ** 0.5
    bias = mask.as_bias(queries)
    if bias is not None:
        scores = scores + bias
    return scores.softmax(-1)


def dropout_threshold(rate: float) -> int:
    """Return how many of a 16-bit number's values mean "drop"."""
    return min(round(rate * INT16_VALUES), INT16_VALUES - 1)


def random_int16(count: int) -> Tensor:
    """Draw at least `count` 16-bit numbers, four to each draw of 64 bits."""
    draws = torch.empty((count + 3) // 4, dtype=torch.int64).random_(INT64_MIN, None)
    return draws.view(torch.int16)


def dropout(x: Tensor, rate: float) -> Tensor:
    """Apply dropout. On a CPU each mask costs 16 random bits, where torch's costs a double."""
    if not rate:
        return x
    if not x.is_cpu:
        return torch.nn.functional.dropout(x, rate)
    threshold = dropout_threshold(rate)
    draws = random_int16(x.numel())[: x.numel()].view(x.shape)
    is_kept = draws >= INT16_MIN + threshold
    scale = INT16_VALUES / (INT16_VALUES - threshold)
    return x * is_kept.to(x.dtype).mul_(scale)
