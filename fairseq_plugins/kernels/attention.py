"""A Transformer layer's kernels, tuned for short sentences on a CPU: attention, dropout and ReLU.

Shapes: q is (batch, heads, queries, d); k and v are (batch, heads, keys, d).
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

SHORT = 48  # up to this many keys, two batched products beat torch's fused CPU kernel
NAIVE_BELOW = 400  # multiplications: torch takes smaller products in a slow scalar loop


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


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Mask) -> Tensor:
    """`attention_weights(q, k, mask) @ v`."""
    if not q.is_cpu or (k.size(2) > SHORT and q.size(2) > 1):
        bias = (
            None if mask.bias is None else mask.bias.to(q.dtype).clamp(min=torch.finfo(q.dtype).min)
        )
        return torch.nn.functional.scaled_dot_product_attention(
            q, k, v, bias, is_causal=mask.causal
        )
    with torch.autocast("cpu", enabled=False):  # at this size bf16 is slower than fp32
        if q.dtype == torch.bfloat16:
            return attend(q.float(), k.float(), v.float(), mask).to(q.dtype)
        tiny = q.size(2) == 1 and k.size(2) * k.size(3) < NAIVE_BELOW
        scores, bias = (q * k).sum(3).unsqueeze(2) if tiny else q @ k.mT, mask.as_bias(q)
        scores.mul_(q.size(-1) ** -0.5)
        weights = (scores if bias is None else scores.add_(bias)).softmax(-1)
        return (weights.mT * v).sum(2, keepdim=True) if tiny else weights @ v


def dropout(x: Tensor, rate: float) -> Tensor:
    """torch's dropout, but on a CPU it draws four 16-bit numbers at a time, not one double."""
    if not x.is_cpu:
        return torch.nn.functional.dropout(x, rate)
    bits = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    dropped = min(round(rate * 2**16), 2**16 - 1)
    kept = bits.view(torch.int16)[: x.numel()].view(x.shape) >= dropped - 2**15
    return x * kept.to(x.dtype).mul_(2**16 / (2**16 - dropped))


class InPlaceReLU(torch.autograd.Function):
    """In place in both passes, which is safe when one linear layer alone reads the result."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.mark_dirty(x)
        ctx.save_for_backward(x.relu_())
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return torch.ops.aten.threshold_backward.grad_input(
            grad, *ctx.saved_tensors, 0, grad_input=grad
        )
