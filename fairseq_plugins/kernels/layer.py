"""A post-norm Transformer layer in torch's operations. layer_native.py computes the same on a CPU."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from hiergen.fairseq_plugins.kernels.attention import Mask, attention_weights, dropout


class Pass(NamedTuple):
    """What all the layers of a stack share."""

    heads: int
    own: Mask
    cross: Mask
    rate: float  # of dropout on each sublayer's output
    inner_rate: float  # on attention weights, and after the ReLU
    plain: bool
    rotate: Callable[[Tensor], Tensor] | None
    maps: list[tuple[str, Tensor]] | None


def run_layer(
    layer: Any, x: Tensor, past: Tensor | None, source: Tensor | None, shared: Pass
) -> tuple[Tensor, Tensor]:
    """The new states (batch, time, width), and the keys and values of `past` and x together.

    Keys and values are (batch, time, 2 · width).
    """

    def split(states: Tensor) -> Tensor:
        return states.unflatten(2, (shared.heads, -1)).transpose(1, 2)

    def joined(heads: Tensor) -> Tensor:
        return heads.transpose(1, 2).flatten(2)

    def attended(q: Tensor, kv: Tensor, mask: Mask, kind: str) -> Tensor:
        q, k, v = map(split, (q, *kv.chunk(2, 2)))
        if shared.maps is not None:
            shared.maps.append((kind, attention_weights(q, k, mask)))
        if shared.plain or shared.inner_rate:
            return joined(dropout(attention_weights(q, k, mask), shared.inner_rate) @ v)
        bias = mask.bias
        bias = None if bias is None else bias.to(q.dtype).clamp(min=torch.finfo(q.dtype).min)
        fused = nn.functional.scaled_dot_product_attention
        return joined(fused(q, k, v, bias, is_causal=mask.causal))

    def added(norm: nn.Module, change: Tensor) -> Tensor:
        return norm(x + dropout(change, shared.rate))

    q, kv = layer.qkv(x).split([x.size(2), 2 * x.size(2)], 2)
    if shared.rotate:
        k, v = kv.chunk(2, 2)
        q, k = (joined(shared.rotate(split(part))) for part in (q, k))
        kv = torch.cat([k, v], 2)
    kv = kv if past is None else torch.cat([past, kv], 1)
    x = added(layer.norms[0], layer.self_out(attended(q, kv, shared.own, "self")))
    if source is not None:
        read = attended(layer.cross_query(x), source, shared.cross, "cross")
        x = added(layer.norms[1], layer.cross_out(read))
    hidden = dropout(layer.expand(x).relu(), shared.inner_rate)
    return added(layer.norms[-1], layer.contract(hidden)), kv
