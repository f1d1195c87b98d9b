"""A stack of post-norm Transformer layers, which serves as encoder, decoder or both."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from hiergen.activations import MultiHead
from hiergen.architectures import POSITIONS
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_decoder import Maps, State
from hiergen.fairseq_plugins.architectures.model import ModelConfig, flag
from hiergen.fairseq_plugins.architectures.positions import Positions
from hiergen.fairseq_plugins.architectures.taps import Tap
from hiergen.fairseq_plugins.kernels import layer_native
from hiergen.fairseq_plugins.kernels.attention import Mask, dropout
from hiergen.fairseq_plugins.kernels.layer import LayerSettings, run_layer


@dataclass(frozen=True)
class StackConfig(ModelConfig):
    """The flags of a stack of Transformer layers."""

    layers: int = flag(3, "layers in each stack")
    heads: int = flag(4, "attention heads")
    width: int = flag(128, "size of the embeddings and the hidden states")
    ffn_width: int = flag(0, "size of the feed-forward layer; 0 for four times the width")
    dropout: float = flag(0.1, "dropout on the embeddings and on each sublayer's output")
    positions: str = flag("sinusoidal", "the positional encoding", POSITIONS)
    torch_defaults: bool = flag(
        False,
        "as torch's own layers: their initialisation, each a copy of the first; embeddings N(0, 1), "
        "unscaled; dropout on attention weights and after the ReLU, and not on embeddings",
    )
    murty_defaults: bool = flag(
        False,
        "as Murty et al.'s layers: no biases in attention; Xavier's initialisation for the embeddings "
        "and for each projection; dropout also on attention weights and after the ReLU",
    )


def xavier_linear(inputs: int, outputs: int) -> nn.Linear:
    """Return a linear map with Xavier's initialisation and a bias of zeros."""
    linear = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(linear.weight)
    nn.init.zeros_(linear.bias)
    return linear


def initialise_as_murty(projections: nn.Linear) -> None:
    """Remove the bias, and draw queries, keys and values each as a square matrix of its own."""
    projections.register_parameter("bias", None)
    for matrix in projections.weight.data.split(projections.in_features):
        nn.init.xavier_uniform_(matrix)


def _copy_first_to_all(modules: Any) -> None:
    first, *others = modules
    for other in others:
        other.load_state_dict(first.state_dict())


def _padding_bias(is_padding: Tensor, like: Tensor) -> Tensor:
    """Return the bias (batch, 1, 1, keys) that hides the padding among the keys."""
    # It is finite, so that a row that is all padding does not make a NaN.
    lowest = torch.finfo(like.dtype).min / 2  # in fp16, with room for the score
    bias = like.new_zeros(is_padding.shape).masked_fill(is_padding, lowest)
    return bias[:, None, None]


def _must_hide_padding(is_padding: Tensor, causal: bool) -> bool:
    """Whether any word could see padding. Causality itself hides padding that comes last."""
    if not is_padding.any():
        return False
    if not causal:
        return True
    precedes_word = is_padding[:, :-1] & ~is_padding[:, 1:]
    return bool(precedes_word.any())


def _count_positions(is_padding: Tensor, skip_padding: bool) -> Tensor:
    """Return each token's position: (batch, time) if padding is skipped, and else (1, time)."""
    if skip_padding:
        return (~is_padding).cumsum(1).sub_(1).clamp_(min=0)
    return torch.arange(is_padding.size(1), device=is_padding.device)[None]


def _causal_mask(bias: Tensor | None, x: Tensor, keys: int) -> Mask:
    """Return the mask that adds `bias` and hides the future. `x` holds the last of the keys."""
    queries = x.size(1)
    if queries == 1:  # the last token has no future
        return Mask(bias)
    if bias is None and queries == keys:
        return Mask(causal=True)
    future = x.new_full((queries, keys), -torch.inf).triu(1 + keys - queries)
    return Mask(future if bias is None else bias + future)


def _cross_mask(source: State | None, like: Tensor) -> Mask:
    """Return the mask that hides the source's padding."""
    if source and source["padding"].any():
        return Mask(_padding_bias(source["padding"], like))
    return Mask()


class Layer(nn.Module):
    """The weights of one layer. kernels/layer.py runs it.

    The keys and values with which it attends to a source are the encoder's to compute.
    """

    def __init__(self, config: StackConfig, attends_to_source: bool) -> None:
        super().__init__()
        width = config.width
        ffn_width = config.ffn_width or 4 * width
        self.qkv = xavier_linear(width, 3 * width)
        self.self_out = xavier_linear(width, width)
        attention_projections = [self.qkv, self.self_out]
        if attends_to_source:
            self.cross_query = xavier_linear(width, width)
            self.cross_out = xavier_linear(width, width)
            attention_projections += [self.cross_query, self.cross_out]
        self.expand = xavier_linear(width, ffn_width)
        self.contract = xavier_linear(ffn_width, width)
        sublayers = 3 if attends_to_source else 2
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(sublayers))
        self.tap = Tap()
        if config.murty_defaults:
            for projections in attention_projections:
                initialise_as_murty(projections)

    @torch.no_grad()
    def initialise_as_torch(self, cross_keys_and_values: nn.Linear | None) -> None:
        """Draw the weights again, as torch's Transformer layers do. `qkv` is already drawn so."""
        attention_outputs = [self.self_out]
        if cross_keys_and_values is not None:
            attention_outputs.append(self.cross_out)
        for linear in (*attention_outputs, self.expand, self.contract):
            linear.reset_parameters()
        for linear in attention_outputs:
            linear.bias.zero_()
        if cross_keys_and_values is not None:
            # Xavier's bound for queries, keys and values as one matrix, (3 · width, width).
            bound = (6 / (4 * self.cross_query.in_features)) ** 0.5
            self.cross_query.weight.uniform_(-bound, bound)
            cross_keys_and_values.weight.uniform_(-bound, bound)


class Stack(nn.Module):
    """Embeddings, positions and layers.

    Its `State` has "padding" (batch, time) and, for layer N, "kvN" (batch, time, 2 · width).
    """

    def __init__(
        self,
        config: StackConfig,
        embedding: nn.Embedding,
        positions: Positions,
        dropout_rate: float,
        attends_to_source: bool = False,
    ) -> None:
        super().__init__()
        self.config = config
        self.embedding = embedding
        self.positions = positions
        self.embedding_tap = Tap()
        self.dropout_rate = dropout_rate
        self.pad = int(embedding.padding_idx or 0)
        self.embedding_scale = 1.0 if config.torch_defaults else config.width**0.5
        self.layers: Any = nn.ModuleList(
            Layer(config, attends_to_source) for _ in range(config.layers)
        )
        if config.murty_defaults:
            if config.torch_defaults:
                raise InputError("--murty-defaults and --torch-defaults exclude each other")
            nn.init.xavier_uniform_(embedding.weight)

    def taps(self) -> list[nn.Module]:
        """Return the taps of the embeddings, and then of each layer."""
        return [self.embedding_tap, *(layer.tap for layer in self.layers)]

    def multi_heads(self, stack: str) -> list[MultiHead]:
        """Return each layer's attentions, under this name for the stack."""
        found = []
        heads = self.config.heads
        for number, layer in enumerate(self.layers, 1):
            found.append(MultiHead(stack, "self", number, heads, layer.self_out.weight))
            if hasattr(layer, "cross_out"):
                found.append(MultiHead(stack, "cross", number, heads, layer.cross_out.weight))
        return found

    def initialise_as_torch(self, cross_keys_and_values: Any = None) -> None:
        """Draw the weights again as torch does, with every layer a copy of the first.

        A decoder is given the encoder's projections to keys and values, one for each layer.
        """
        nn.init.normal_(self.embedding.weight)
        if cross_keys_and_values is None:
            self.layers[0].initialise_as_torch(None)
        else:
            self.layers[0].initialise_as_torch(cross_keys_and_values[0])
            _copy_first_to_all(cross_keys_and_values)
        _copy_first_to_all(self.layers)

    def forward(
        self,
        tokens: Tensor,
        causal: bool,
        past: State | None = None,
        source: State | None = None,
        maps: Maps | None = None,
    ) -> tuple[Tensor, State]:
        """Read `tokens` (batch, time) after those of `past`, attending to `source` if there is one.

        Return their states (batch, time, width), and the `State` of `past` and `tokens` together.
        """
        is_padding = tokens == self.pad
        if past:
            is_padding = torch.cat([past["padding"], is_padding], 1)
        keys = is_padding.size(1)
        hide_padding = _must_hide_padding(is_padding, causal)
        key_positions = _count_positions(is_padding, skip_padding=hide_padding)
        positions = key_positions[:, -tokens.size(1) :]

        x = self.embedding_tap(self._embed(tokens, positions, keys))  # (batch, time, width)

        bias = self.positions.bias(positions, key_positions)
        if bias is not None:
            bias = bias.to(x.dtype)
        if hide_padding:
            padding_bias = _padding_bias(is_padding, x)
            if causal and not past:
                # Leading padding sees itself: fused attention's gradient is wrong for a blind row.
                is_leading = (~is_padding).cumsum(1) == 0
                padding_bias = padding_bias.masked_fill(is_leading.diag_embed()[:, None], 0)
            bias = padding_bias if bias is None else bias + padding_bias
        self_mask = _causal_mask(bias, x, keys) if causal else Mask(bias)

        settings = self._layer_settings(self_mask, _cross_mask(source, x), positions, maps)
        x, keys_and_values = self._run_layers(x, keys, past or {}, source or {}, settings)
        return x, {"padding": is_padding, **keys_and_values}

    def _embed(self, tokens: Tensor, positions: Tensor, keys: int) -> Tensor:
        x = self.embedding(tokens) * self.embedding_scale
        x = self.positions.embed(x, positions, keys)
        if self.training and not self.config.torch_defaults:
            return dropout(x, self.dropout_rate)
        return x

    def _layer_settings(
        self, self_mask: Mask, cross_mask: Mask, positions: Tensor, maps: Maps | None
    ) -> LayerSettings:
        config = self.config
        rate = self.dropout_rate if self.training else 0.0
        has_inner_dropout = config.torch_defaults or config.murty_defaults
        rotate = None
        if config.positions == "rotary":
            rotate = partial(self.positions.rotate, positions=positions)
        return LayerSettings(
            heads=config.heads,
            self_mask=self_mask,
            cross_mask=cross_mask,
            dropout_rate=rate,
            inner_dropout_rate=rate if has_inner_dropout else 0.0,
            plain=config.plain,
            rotate=rotate,
            maps=maps,
        )

    def _run_layers(
        self, x: Tensor, keys: int, past: State, source: State, settings: LayerSettings
    ) -> tuple[Tensor, State]:
        """Return the last layer's output, and each layer's keys and values."""
        is_native = layer_native.fits(x, keys, self.config.ffn_width, settings)
        run = layer_native.run_layer if is_native else run_layer
        keys_and_values = {}
        for depth, layer in enumerate(self.layers):
            name = f"kv{depth}"
            x, keys_and_values[name] = run(layer, x, past.get(name), source.get(name), settings)
            x = layer.tap(x)
        return x, keys_and_values
