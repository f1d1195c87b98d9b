"""layer.py on a CPU, by cpp/layer.cpp. A test holds the two equal."""

from typing import Any

import torch
from torch import Tensor

from hiergen.fairseq_plugins.kernels import native
from hiergen.fairseq_plugins.kernels.attention import dropout_bits, threshold
from hiergen.fairseq_plugins.kernels.layer import Pass

SHORT = 64  # keys. Beyond, torch's fused attention is faster, and does not keep the weights
SPARE = 16  # words that a cache has room for, when it grows one at a time
LINEARS = ("qkv", "self_out", "cross_query", "cross_out", "expand", "contract")


def fits(x: Tensor, keys: int, ffn_width: int, shared: Pass) -> bool:
    learned = shared.own.bias is not None and shared.own.bias.requires_grad
    unusual = shared.plain or shared.rotate or shared.maps is not None or learned
    long = keys > SHORT and x.size(1) > 1
    return not (unusual or long) and native.takes(x, x.size(2), ffn_width) and native.can_mix()


def run_layer(
    layer: Any, x: Tensor, past: Tensor | None, source: Tensor | None, shared: Pass
) -> tuple[Tensor, Tensor]:
    # Read from torch's own tables, since its attribute lookup would cost as much as a small layer.
    first, *middle, last = layer._modules["norms"]
    parts = *map(layer._modules.get, LINEARS), first, middle[0] if middle else None, last
    weights = [part and part._parameters[name] for part in parts for name in ("weight", "bias")]
    if native.mixed():  # torch's own operations may have made these, in bf16
        past, source = (None if given is None else given.float() for given in (past, source))
    if torch.is_grad_enabled():
        return _Layer.apply(shared, x, past, source, *weights)
    return _forward(shared, x, past, source, weights, spare=SPARE * (x.size(1) == 1))[:2]


def _sentences(tensor: Tensor | None) -> tuple[Any, ...]:
    return (None, 0, 0) if tensor is None else (tensor, *tensor.stride()[:2])


def _with_room(past: Tensor | None, x: Tensor, spare: int) -> Tensor:
    """Keys and values for `past` and x, the former filled in."""
    (batch, time, width), before = x.shape, 0 if past is None else past.size(1)
    if spare and past is not None and getattr(past, "room", 0):
        kv, spare = past.as_strided((batch, before + 1, 2 * width), past.stride()), past.room - 1  # type: ignore[attr-defined]
        past.room = 0  # type: ignore[attr-defined]
    else:
        kv = torch.empty(batch, before + time + spare, 2 * width)
        kv = kv[:, : before + time] if spare else kv
        if past is not None:
            kv[:, :before] = past
    kv.room = spare  # type: ignore[attr-defined]
    return kv


def _forward(
    shared: Pass, x: Tensor, past: Tensor | None, source: Tensor | None, weights: Any, spare: int
) -> tuple[Tensor, Tensor, list[Any]]:
    (batch, time, width), x, kv = x.shape, x.contiguous(), _with_room(past, x, spare)
    source = None if source is None else source.contiguous()
    lengths = kv.size(1), 0 if source is None else source.size(1)
    fields = [batch, time, lengths[0] - time, lengths[1], width, weights[8].size(0), shared.heads]
    fields += [shared.own.causal, threshold(shared.rate), threshold(shared.inner_rate)]
    for bias, keys in zip((shared.own.bias, shared.cross.bias), lengths, strict=True):
        bias = None if bias is None else bias.expand(batch, shared.heads, time, keys)
        fields += [0] * 5 if bias is None else [bias, *bias.stride()]
    fields += [*_sentences(kv), *_sentences(source), *weights, x]
    struct = native.packed(fields)
    sized = struct + native.packed([None, None])
    bits = dropout_bits(native.call("layer_bits", sized)) if shared.rate else None
    out, kept = torch.empty_like(x), torch.empty(native.call("layer_room", sized))
    struct += native.packed([bits, kept])
    native.call("layer_forward", struct + native.packed([out]), native.mixed())
    return out, kv, [struct, fields, bits, kept]


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, shared: Pass, x: Tensor, past: Any, source: Any, *weights: Any
    ) -> tuple[Tensor, Tensor]:
        out, kv, ctx.call = _forward(shared, x, past, source, weights, spare=0)
        ctx.save_for_backward(kv, source, *weights)
        ctx.set_materialize_grads(False)
        ctx.bf16 = native.mixed()
        return out, kv.detach()  # an alias: an output that ctx held would never be freed

    @staticmethod
    def backward(ctx: Any, d_out: Tensor | None, d_kv: Tensor | None) -> tuple[Tensor | None, ...]:
        def own(d: Tensor | None, *shape: int) -> Tensor:
            contiguous = torch.contiguous_format
            return torch.zeros(shape) if d is None else d.clone(memory_format=contiguous)

        (kv, source, *weights), (struct, fields, *_) = ctx.saved_tensors, ctx.call
        batch, time, before, _, width = fields[:5]
        d, d_kv = own(d_out, batch, time, width), own(d_kv, *kv.shape)
        d_source = None if source is None else torch.zeros(source.shape)
        found = [None if weight is None else torch.empty(weight.shape) for weight in weights]
        outputs = [d, *_sentences(d_kv), *_sentences(d_source), *found]
        native.call("layer_backward", struct + native.packed(outputs), ctx.bf16)
        return None, d, d_kv[:, :before] if before else None, d_source, *found
