"""A post-norm Transformer layer in torch's operations. layer_native.py computes the same on a CPU.

Keys and values are held side by side in one tensor, `kv`, which is (batch, time, 2 · width).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from hiergen.fairseq_plugins.kernels.attention import Mask, attention_weights, dropout


class LayerSettings(NamedTuple):
    """What all the layers of a stack share in one forward pass."""

    heads: int
    self_mask: Mask
    cross_mask: Mask
    dropout_rate: float  # on each sublayer's output
    inner_dropout_rate: float  # on attention weights, and after the ReLU
    plain: bool
    rotate: Callable[[Tensor], Tensor] | None  # applies rotary positions to queries or keys
    maps: list[tuple[str, Tensor]] | None  # if a list, it gets each attention's kind and weights


def run_layer(
    layer: Any, x: Tensor, past_kv: Tensor | None, source_kv: Tensor | None, settings: LayerSettings
) -> tuple[Tensor, Tensor]:
    """Return the layer's output for `x` (batch, time, width), and the `kv` of the past and `x`."""
    width = x.size(2)
    queries, kv = layer.qkv(x).split([width, 2 * width], 2)
    if settings.rotate is not None:
        keys, values = kv.chunk(2, 2)
        queries = _join_heads(settings.rotate(_split_heads(queries, settings.heads)))
        keys = _join_heads(settings.rotate(_split_heads(keys, settings.heads)))
        kv = torch.cat([keys, values], 2)
    if past_kv is not None:
        kv = torch.cat([past_kv, kv], 1)

    attended = _attend("self", queries, kv, settings.self_mask, settings)
    x = layer.norms[0](x + dropout(layer.self_out(attended), settings.dropout_rate))

    if source_kv is not None:
        attended = _attend("cross", layer.cross_query(x), source_kv, settings.cross_mask, settings)
        x = layer.norms[1](x + dropout(layer.cross_out(attended), settings.dropout_rate))

    hidden = dropout(layer.expand(x).relu(), settings.inner_dropout_rate)
    x = layer.norms[-1](x + dropout(layer.contract(hidden), settings.dropout_rate))
    return x, kv


def _attend(kind: str, queries: Tensor, kv: Tensor, mask: Mask, settings: LayerSettings) -> Tensor:
    """Return what each of the `queries` (batch, time, width) reads from `kv`, in the same shape."""
    keys, values = kv.chunk(2, 2)
    queries = _split_heads(queries, settings.heads)
    keys = _split_heads(keys, settings.heads)
    values = _split_heads(values, settings.heads)
    if settings.maps is not None:
        settings.maps.append((kind, attention_weights(queries, keys, mask)))
    if settings.plain or settings.inner_dropout_rate:
        weights = dropout(attention_weights(queries, keys, mask), settings.inner_dropout_rate)
        return _join_heads(weights @ values)
    bias = mask.bias
    if bias is not None:
        bias = bias.to(queries.dtype).clamp(min=torch.finfo(queries.dtype).min)
    attended = nn.functional.scaled_dot_product_attention(
        queries, keys, values, bias, is_causal=mask.causal
    )
    return _join_heads(attended)


def _split_heads(x: Tensor, heads: int) -> Tensor:
    """Turn (batch, time, width) into (batch, heads, time, width / heads)."""
    return x.unflatten(2, (heads, -1)).transpose(1, 2)


def _join_heads(x: Tensor) -> Tensor:
    """Turn (batch, heads, time, width / heads) into (batch, time, width)."""
    return x.transpose(1, 2).flatten(2)
