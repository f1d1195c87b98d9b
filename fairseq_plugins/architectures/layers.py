"""A stack of post-norm Transformer layers, which serves as encoder, decoder or both."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_decoder import Maps, State
from hiergen.fairseq_plugins.architectures.model import ModelConfig, flag
from hiergen.fairseq_plugins.architectures.positions import ENCODINGS, Positions
from hiergen.fairseq_plugins.kernels import layer_native
from hiergen.fairseq_plugins.kernels.attention import Mask, dropout
from hiergen.fairseq_plugins.kernels.layer import Pass, run_layer


@dataclass(frozen=True)
class StackConfig(ModelConfig):
    layers: int = flag(3, "layers in each stack")
    heads: int = flag(4, "attention heads")
    width: int = flag(128, "size of the embeddings and the hidden states")
    ffn_width: int = flag(0, "size of the feed-forward layer; 0 for four times the width")
    dropout: float = flag(0.1, "dropout on the embeddings and on each sublayer's output")
    positions: str = flag("sinusoidal", "the positional encoding", ENCODINGS)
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


def linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def start_as_murty(projections: nn.Linear) -> None:
    """Queries, keys and values are each a matrix of their own, without a bias."""
    projections.register_parameter("bias", None)
    for matrix in projections.weight.data.split(projections.in_features):
        nn.init.xavier_uniform_(matrix)


def padding_bias(padding: Tensor, like: Tensor) -> Tensor:
    # Finite, so that a row that is all padding does not make a NaN.
    lowest = torch.finfo(like.dtype).min / 2  # in fp16, with room for the score
    return like.new_zeros(padding.shape).masked_fill(padding, lowest)[:, None, None]


class Layer(nn.Module):
    def __init__(self, config: StackConfig, attends_to_source: bool) -> None:
        super().__init__()
        width, ffn_width = config.width, config.ffn_width or 4 * config.width
        self.qkv, self.self_out = linear(width, 3 * width), linear(width, width)
        if attends_to_source:
            self.cross_query, self.cross_out = linear(width, width), linear(width, width)
        self.expand, self.contract = linear(width, ffn_width), linear(ffn_width, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2 + attends_to_source))
        if config.murty_defaults:
            cross = (self.cross_query, self.cross_out) if attends_to_source else ()
            for projections in (self.qkv, self.self_out, *cross):
                start_as_murty(projections)

    @torch.no_grad()
    def start_as_torch(self, keys_and_values: nn.Linear | None) -> None:
        """torch draws queries, keys and values as one matrix, as `qkv` has been."""
        outputs = [self.self_out, self.cross_out] if keys_and_values else [self.self_out]
        for part in (*outputs, self.expand, self.contract):
            part.reset_parameters()
        for part in outputs:
            part.bias.zero_()
        for part in (self.cross_query, keys_and_values) if keys_and_values else ():
            bound = (6 / (4 * part.in_features)) ** 0.5
            part.weight.uniform_(-bound, bound)


class Stack(nn.Module):
    kept: list[Tensor] | None = None  # if a list, it gets the embeddings and each layer's output

    def __init__(
        self,
        config: StackConfig,
        embedding: nn.Embedding,
        positions: Positions,
        rate: float,
        attends_to_source: bool = False,
    ) -> None:
        super().__init__()
        self.config, self.embedding, self.positions, self.rate = config, embedding, positions, rate
        self.pad = int(embedding.padding_idx or 0)
        self.scale = 1.0 if config.torch_defaults else config.width**0.5
        self.layers: Any = nn.ModuleList(
            Layer(config, attends_to_source) for _ in range(config.layers)
        )
        if config.murty_defaults:
            if config.torch_defaults:
                raise InputError("--murty-defaults and --torch-defaults exclude each other")
            nn.init.xavier_uniform_(embedding.weight)

    def forward(
        self,
        tokens: Tensor,
        causal: bool,
        past: State | None = None,
        source: State | None = None,
        maps: Maps | None = None,
    ) -> tuple[Tensor, State]:
        """States (batch, time, width), and the keys and values of `past` and `tokens` together."""
        config, rate, padding = self.config, self.rate * self.training, tokens == self.pad
        seen = torch.cat([past["padding"], padding], 1) if past else padding
        # Padding at the end of a causal sequence is hidden by causality itself.
        hidden = bool(seen.any() and (not causal or (seen[:, :-1] & ~seen[:, 1:]).any()))
        every = (
            (~seen).cumsum(1).sub_(1).clamp_(min=0)
            if hidden
            else torch.arange(seen.size(1), device=seen.device)[None]
        )
        positions = every[:, -tokens.size(1) :]
        x = self.positions.embed(self.embedding(tokens) * self.scale, positions, seen.size(1))
        x = x if config.torch_defaults else dropout(x, rate)
        bias = self.positions.bias(positions, every)
        bias = None if bias is None else bias.to(x.dtype)
        if hidden:
            hiding = padding_bias(seen, x)
            if causal and not past:
                # Leading padding sees itself: fused attention's gradient is wrong for a blind row.
                leading = ((~seen).cumsum(1) == 0).diag_embed()
                hiding = hiding.masked_fill(leading[:, None], 0)
            bias = hiding if bias is None else bias + hiding
        padded = source and source["padding"].any()
        shared = Pass(
            config.heads,
            self._causal(bias, x, seen.size(1)) if causal else Mask(bias),
            Mask(padding_bias(source["padding"], x) if source and padded else None),
            rate,
            rate * (config.torch_defaults or config.murty_defaults),
            config.plain,
            partial(self.positions.rotate, positions=positions)
            if config.positions == "rotary"
            else None,
            maps,
        )
        fits = layer_native.fits(x, seen.size(1), config.ffn_width, shared)
        run, state, states = layer_native.run_layer if fits else run_layer, {"padding": seen}, [x]
        for n, layer in enumerate(self.layers):
            before, read = (past or {}).get(f"kv{n}"), (source or {}).get(f"kv{n}")
            x, state[f"kv{n}"] = run(layer, x, before, read, shared)
            states.append(x)
        if self.kept is not None:
            self.kept += states
        return x, state

    def start_as_torch(self, keys_and_values: Any = None) -> None:
        nn.init.normal_(self.embedding.weight)
        self.layers[0].start_as_torch(keys_and_values and keys_and_values[0])
        for first, *others in filter(None, (self.layers, keys_and_values)):
            for other in others:
                other.load_state_dict(first.state_dict())

    @staticmethod
    def _causal(bias: Tensor | None, x: Tensor, keys: int) -> Mask:
        queries = x.size(1)
        if queries == 1 or (bias is None and queries == keys):
            return Mask(bias, causal=queries > 1)
        future = x.new_full((queries, keys), -torch.inf).triu(1 + keys - queries)
        return Mask(future if bias is None else bias + future)
