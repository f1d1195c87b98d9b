"""layer.py on a CPU, by cpp/layer.cpp. A test holds the two equal."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from hiergen.fairseq_plugins.kernels import native
from hiergen.fairseq_plugins.kernels.attention import dropout_threshold, random_int16
from hiergen.fairseq_plugins.kernels.layer import LayerSettings

MAX_KEYS = 64  # with more, torch's fused attention is faster, and does not keep the weights
SPARE_WORDS = 16  # that a cache has room for, when it grows one word at a time
# In the order of `struct Weights` in cpp/layer.cpp, where the three norms follow.
LINEARS = ("qkv", "self_out", "cross_query", "cross_out", "expand", "contract")
EXPAND_WEIGHT = 2 * LINEARS.index("expand")  # its place in the list that `_weights` returns


class _Call(NamedTuple):
    """A forward call, as the backward pass needs it."""

    struct: bytes  # a `struct Layer`
    referents: list[Any]  # all that the struct points to, which must outlive it


def fits(x: Tensor, keys: int, ffn_width: int, settings: LayerSettings) -> bool:
    """Whether the compiled layer can run on `x` with so many keys, and is the faster there."""
    if settings.plain or settings.rotate is not None or settings.maps is not None:
        return False
    bias = settings.self_mask.bias
    if bias is not None and bias.requires_grad:  # the kernel gives a bias no gradient
        return False
    if keys > MAX_KEYS and x.size(1) > 1:
        return False
    return native.takes(x, x.size(2), ffn_width) and native.supports_precision()


def run_layer(
    layer: Any, x: Tensor, past_kv: Tensor | None, source_kv: Tensor | None, settings: LayerSettings
) -> tuple[Tensor, Tensor]:
    """Return the layer's output for `x` (batch, time, width), and the `kv` of the past and `x`."""
    weights = _weights(layer)
    if native.wants_bf16():  # torch's own operations may have made these, in bf16
        past_kv = None if past_kv is None else past_kv.float()
        source_kv = None if source_kv is None else source_kv.float()
    if torch.is_grad_enabled():
        return _Layer.apply(settings, x, past_kv, source_kv, *weights)
    is_decoding = x.size(1) == 1
    spare_words = SPARE_WORDS if is_decoding else 0
    output, kv, _ = _forward(settings, x, past_kv, source_kv, weights, spare_words)
    return output, kv


def _weights(layer: Any) -> list[Tensor | None]:
    """Return the fields of `struct Weights`: each part's weight and bias, or None if it has none."""
    # Read from torch's own tables, since its attribute lookup would cost as much as a small layer.
    modules = layer._modules
    norms = list(modules["norms"])
    if len(norms) == 2:  # there is no attention to a source
        norms.insert(1, None)
    weights: list[Tensor | None] = []
    for part in (*map(modules.get, LINEARS), *norms):
        if part is None:
            weights += (None, None)
        else:
            weights += (part._parameters["weight"], part._parameters["bias"])
    return weights


def _sentences_fields(kv: Tensor | None) -> tuple[Any, ...]:
    """Return the fields of a `struct Sentences`: the data, and the strides of sentence and word."""
    if kv is None:
        return None, 0, 0
    return kv, *kv.stride()[:2]


def _bias_fields(bias: Tensor | None, *shape: int) -> tuple[Any, ...]:
    """Return the fields of a `struct Bias`: the data, and its strides when expanded to `shape`."""
    if bias is None:
        return None, 0, 0, 0, 0
    bias = bias.expand(shape)  # (batch, heads, queries, keys)
    return bias, *bias.stride()


def _extended_cache(past_kv: Any, x: Tensor, spare_words: int) -> Tensor:
    """Return a `kv` that holds `past_kv`, followed by unfilled places for the words of `x`.

    A cache notes in `spare_words` how many more words its storage has room for, so that decoding
    need not copy it at every step. Only the first to extend a cache may use that room.
    """
    batch, time, width = x.shape
    past_length = 0 if past_kv is None else past_kv.size(1)
    kv: Any
    if spare_words and getattr(past_kv, "spare_words", 0):
        kv = past_kv.as_strided((batch, past_length + 1, 2 * width), past_kv.stride())
        kv.spare_words = past_kv.spare_words - 1
        past_kv.spare_words = 0
        return kv
    kv = torch.empty(batch, past_length + time + spare_words, 2 * width)
    if spare_words:
        kv = kv[:, : past_length + time]
    if past_kv is not None:
        kv[:, :past_length] = past_kv
    kv.spare_words = spare_words
    return kv


def _layer_fields(
    settings: LayerSettings, x: Tensor, kv: Tensor, source_kv: Tensor | None, weights: Any
) -> list[Any]:
    """Return the fields of `struct Layer` in cpp/layer.cpp, but for the last two."""
    batch, time, width = x.shape
    keys = kv.size(1)
    source_length = 0 if source_kv is None else source_kv.size(1)
    return [
        batch,
        time,
        keys - time,  # the length of the past
        source_length,
        width,
        weights[EXPAND_WEIGHT].size(0),  # the feed-forward width
        settings.heads,
        settings.self_mask.causal,
        dropout_threshold(settings.dropout_rate),
        dropout_threshold(settings.inner_dropout_rate),
        *_bias_fields(settings.self_mask.bias, batch, settings.heads, time, keys),
        *_bias_fields(settings.cross_mask.bias, batch, settings.heads, time, source_length),
        *_sentences_fields(kv),
        *_sentences_fields(source_kv),
        *weights,
        x,
    ]


def _forward(
    settings: LayerSettings,
    x: Tensor,
    past_kv: Tensor | None,
    source_kv: Tensor | None,
    weights: Any,
    spare_words: int,
) -> tuple[Tensor, Tensor, _Call]:
    """Run the kernel. Return the output, the extended `kv`, and the record of the call."""
    x = x.contiguous()
    kv = _extended_cache(past_kv, x, spare_words)
    if source_kv is not None:
        source_kv = source_kv.contiguous()
    fields = _layer_fields(settings, x, kv, source_kv, weights)
    packed_fields = native.pack(fields)

    # The last two fields are buffers, and the kernel says how large they must be.
    without_buffers = packed_fields + native.pack([None, None])
    dropout_bits = None
    if settings.dropout_rate:
        dropout_bits = random_int16(native.call("layer_bits", without_buffers))
    activations = torch.empty(native.call("layer_room", without_buffers))
    struct = packed_fields + native.pack([dropout_bits, activations])

    output = torch.empty_like(x)
    native.call("layer_forward", struct + native.pack([output]), native.wants_bf16())
    return output, kv, _Call(struct, [fields, dropout_bits, activations])


def _writable_gradient(gradient: Tensor | None, shape: torch.Size) -> Tensor:
    """Return a copy of an output's gradient for the kernel to write into. None stands for zeros."""
    if gradient is None:
        return torch.zeros(shape)
    return gradient.clone(memory_format=torch.contiguous_format)


class _Layer(torch.autograd.Function):
    """The compiled layer, for autograd. `d_name` is the gradient with respect to `name`."""

    @staticmethod
    def forward(
        ctx: Any, settings: LayerSettings, x: Tensor, past_kv: Any, source_kv: Any, *weights: Any
    ) -> tuple[Tensor, Tensor]:
        output, kv, call = _forward(settings, x, past_kv, source_kv, weights, spare_words=0)
        ctx.save_for_backward(kv, source_kv, *weights)
        ctx.set_materialize_grads(False)
        ctx.call = call
        ctx.x_shape = x.shape
        ctx.bf16 = native.wants_bf16()
        return output, kv.detach()  # an alias: an output that ctx held would never be freed

    @staticmethod
    def backward(
        ctx: Any, d_output: Tensor | None, d_kv: Tensor | None
    ) -> tuple[Tensor | None, ...]:
        kv, source_kv, *weights = ctx.saved_tensors
        d_x = _writable_gradient(d_output, ctx.x_shape)  # the kernel turns the one into the other
        d_kv = _writable_gradient(d_kv, kv.shape)
        d_source_kv = None if source_kv is None else torch.zeros(source_kv.shape)
        d_weights = [None if weight is None else torch.empty(weight.shape) for weight in weights]
        # The fields that `struct LayerBackward` adds to a `Layer`.
        fields = [d_x, *_sentences_fields(d_kv), *_sentences_fields(d_source_kv), *d_weights]
        native.call("layer_backward", ctx.call.struct + native.pack(fields), ctx.bf16)
        past_length = kv.size(1) - d_x.size(1)
        d_past_kv = d_kv[:, :past_length] if past_length else None
        return None, d_x, d_past_kv, d_source_kv, *d_weights
