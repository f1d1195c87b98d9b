"""A stack of post-norm Transformer layers, which serves as encoder, decoder or both."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hiergen.fairseq_plugins.architectures.encoder_decoder import Maps, State
from hiergen.fairseq_plugins.architectures.model import ModelConfig, flag
from hiergen.fairseq_plugins.architectures.positions import ENCODINGS, Positions
from hiergen.fairseq_plugins.kernels.attention import (
    InPlaceReLU,
    Mask,
    attend,
    attention_weights,
    dropout,
)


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


def linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def split_heads(x: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
    """(batch, time, parts · width) as that many tensors (batch, heads, time, width / heads)."""
    return x.unflatten(2, (parts, heads, -1)).permute(2, 0, 3, 1, 4).contiguous().unbind(0)


def padding_bias(padding: Tensor, like: Tensor) -> Tensor:
    # Finite, so that a padding token that may see nothing at all does not make a NaN.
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

    def forward(
        self,
        tokens: Tensor,
        causal: bool,
        past: State | None = None,
        source: State | None = None,
        maps: Maps | None = None,
    ) -> tuple[Tensor, State]:
        """States (batch, time, width), and the keys and values of `past` and `tokens` together."""
        padding = tokens == self.pad
        seen = torch.cat([past["padding"], padding], 1) if past else padding
        # Padding at the end of a causal sequence is hidden by causality itself.
        hidden = bool((seen[:, :-1] & ~seen[:, 1:]).any() if causal else seen.any())
        every = (
            (~seen).cumsum(1).sub_(1).clamp_(min=0)
            if hidden
            else torch.arange(seen.size(1), device=seen.device)[None]
        )
        positions = every[:, -tokens.size(1) :]
        x = self.positions.embed(self.embedding(tokens) * self.scale, positions)
        x = x if self.config.torch_defaults else self._dropped(x)
        bias = self.positions.bias(positions, every)
        bias = None if bias is None else bias.to(x.dtype)
        if hidden:
            bias = padding_bias(seen, x) if bias is None else bias + padding_bias(seen, x)
        mask = self._causal(bias, x, seen.size(1)) if causal else Mask(bias)
        cross = Mask(
            padding_bias(source["padding"], x) if source and source["padding"].any() else None
        )
        state = {"padding": seen}
        for n, layer in enumerate(self.layers):
            qkv = (
                self._first_qkv(tokens, positions)
                if n == 0 and self._folds(tokens, positions)
                else layer.qkv(x)
            )
            q, k, v = split_heads(qkv, 3, self.config.heads)
            q, k = self.positions.rotate(q, positions), self.positions.rotate(k, positions)
            if past:
                k, v = torch.cat([past[f"k{n}"], k], 2), torch.cat([past[f"v{n}"], v], 2)
            state[f"k{n}"], state[f"v{n}"] = k, v
            x = self._added(
                layer.norms[0], x, layer.self_out(self._attended(q, k, v, mask, "self", maps))
            )
            if source:
                q = layer.cross_query(x).unflatten(2, (self.config.heads, -1)).transpose(1, 2)
                attended = self._attended(q, source[f"k{n}"], source[f"v{n}"], cross, "cross", maps)
                x = self._added(layer.norms[1], x, layer.cross_out(attended))
            x = self._added(layer.norms[-1], x, self._fed_forward(layer, x))
        return x, state

    def start_as_torch(self, keys_and_values: Any = None) -> None:
        nn.init.normal_(self.embedding.weight)
        self.layers[0].start_as_torch(keys_and_values and keys_and_values[0])
        for first, *others in filter(None, (self.layers, keys_and_values)):
            for other in others:
                other.load_state_dict(first.state_dict())

    @property
    def _drops_inside(self) -> bool:
        return self.config.torch_defaults and self.training and self.rate > 0

    def _folds(self, tokens: Tensor, positions: Tensor) -> bool:
        linear_so_far = not (self.training and self.rate) and len(positions) == 1
        return (
            linear_so_far
            and tokens.numel() > 2 * self.embedding.num_embeddings
            and not self.config.plain
        )

    def _first_qkv(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """(word + position)·W is word·W + position·W, and there are few words and few positions."""
        qkv, width = self.layers[0].qkv, self.config.width
        every_word = self.embedding(
            torch.arange(self.embedding.num_embeddings, device=tokens.device)
        )
        by_word = nn.functional.linear(every_word * self.scale, qkv.weight)
        by_position = qkv(
            self.positions.embed(every_word.new_zeros(*positions.shape, width), positions)
        )
        return by_word.index_select(0, tokens.flatten()).view(*tokens.shape, -1) + by_position

    def _fed_forward(self, layer: Layer, x: Tensor) -> Tensor:
        if self._drops_inside:
            return layer.contract(self._dropped(layer.expand(x).relu()))
        if self.config.plain:
            return layer.contract(layer.expand(x).relu())
        # Flat, because changing a view in place would make autograd copy the whole tensor.
        return layer.contract(InPlaceReLU.apply(layer.expand(x.flatten(0, 1)))).view(x.shape)

    @staticmethod
    def _causal(bias: Tensor | None, x: Tensor, keys: int) -> Mask:
        queries = x.size(1)
        if queries == 1 or (bias is None and queries == keys):
            return Mask(bias, causal=queries > 1)
        future = x.new_full((queries, keys), -torch.inf).triu(1 + keys - queries)
        return Mask(future if bias is None else bias + future)

    def _attended(
        self, q: Tensor, k: Tensor, v: Tensor, mask: Mask, kind: str, maps: Maps | None
    ) -> Tensor:
        if maps is not None:
            maps.append((kind, attention_weights(q, k, mask)))
        if self._drops_inside:
            heads = self._dropped(attention_weights(q, k, mask)) @ v
        else:
            heads = (
                attention_weights(q, k, mask) @ v if self.config.plain else attend(q, k, v, mask)
            )
        return heads.transpose(1, 2).flatten(2)

    def _added(self, norm: nn.Module, x: Tensor, change: Tensor) -> Tensor:
        return norm(x + self._dropped(change))

    def _dropped(self, x: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return x
        return nn.functional.dropout(x, self.rate) if self.config.plain else dropout(x, self.rate)
