"""A Transformer language model with stack attention (DuSell and Cotterell 2025).

Its layers are pre-norm, and the middle one has a stack in the place of self-attention. The stack
is a superposition: at each word it pushes, pops and keeps all at once, each with some probability.
It is given no trees.
"""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.models import register_model
from torch import Tensor, nn
from torch.nn import functional

from hiergen.activations import DECODER, MultiHead
from hiergen.architectures import BUILT_IN
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_decoder import EncoderDecoderConfig, Maps, State
from hiergen.fairseq_plugins.architectures.language_model import (
    LanguageModel,
    Reader,
    with_start_token,
)
from hiergen.fairseq_plugins.architectures.model import flag, preset
from hiergen.fairseq_plugins.architectures.positions import Positions
from hiergen.fairseq_plugins.architectures.taps import Tap
from hiergen.fairseq_plugins.kernels.attention import Mask, attention_weights, dropout


@dataclass(frozen=True)
class StackAttentionConfig(EncoderDecoderConfig):
    """The flags of the model. Their defaults give about the paper's 200,000 parameters."""

    layers: int = flag(5, "layers, of which the middle one has the stack")
    heads: int = flag(4, "attention heads in each of the other layers")
    width: int = flag(72, "size of the embeddings and the hidden states")
    ffn_width: int = flag(0, "size of the feed-forward layer; 0 for twice the width")
    stack_width: int = flag(50, "size of each vector on the stack")
    dropout: float = flag(0.1, "dropout on the embeddings and on each sublayer's output")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.layers < 1 or self.stack_width < 1:
            raise InputError("--layers and --stack-width must be at least 1")


def run_stack(
    actions: Tensor,  # (batch, time, 3): the probabilities of push, pop and keep
    values: Tensor,  # (batch, time, size)
    stack: Tensor,  # (batch, depth, size), with the top first, and zeros understood below it
) -> tuple[Tensor, Tensor]:
    """Return the stack's top after each step (batch, time, size), and the stack after the last."""
    tops = []
    for action, value in zip(actions.unbind(1), values.unbind(1), strict=True):
        push, pop, keep = action[:, :, None, None].unbind(1)  # each (batch, 1, 1)
        pushed = torch.cat([value.unsqueeze(1), stack], 1)
        kept = functional.pad(stack, (0, 0, 0, 1))
        popped = functional.pad(kept[:, 1:], (0, 0, 0, 1))
        stack = push * pushed + keep * kept + pop * popped
        tops.append(stack[:, 0])
    return torch.stack(tops, 1), stack


class StackAttention(nn.Module):
    """Gives each word the top of the stack. Its memory is the stack."""

    heads = 1

    def __init__(self, config: StackAttentionConfig) -> None:
        super().__init__()
        self.actions = nn.Linear(config.width, 3, bias=False)
        self.values = nn.Linear(config.width, config.stack_width, bias=False)
        self.output = nn.Linear(config.stack_width, config.width, bias=False)

    def forward(
        self, x: Tensor, stack: Tensor | None, is_padding: Tensor, maps: Maps | None
    ) -> tuple[Tensor, Tensor]:
        """Return the output for `x` (batch, time, width), and the stack after it."""
        batch, time, _ = x.shape
        actions = self.actions(x).float().softmax(2)
        # Padding comes first and pushes zeros, so the first word finds the stack empty.
        values = self.values(x).float().masked_fill(is_padding[:, -time:, None], 0)
        if stack is None:
            stack = values[:, :0]
        tops, stack = run_stack(actions, values, stack)
        if maps is not None:
            # The top is a weighted sum of the values so far. One-hot values give the weights.
            one_hot = torch.eye(time, device=x.device).expand(batch, -1, -1)
            weights, _ = run_stack(actions, one_hot, one_hot[:, :0])
            maps.append(("self", weights.unsqueeze(1)))
        return self.output(tops.to(x.dtype)), stack


class SelfAttention(nn.Module):
    """Causal attention with several heads. Its memory is the keys and values so far."""

    def __init__(self, config: StackAttentionConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.queries = nn.Linear(config.width, config.width)
        self.keys_and_values = nn.Linear(config.width, 2 * config.width)
        self.output = nn.Linear(config.width, config.width)

    def forward(
        self, x: Tensor, past: Tensor | None, is_padding: Tensor, maps: Maps | None
    ) -> tuple[Tensor, Tensor]:
        """Return the output for `x` (batch, time, width), and the keys and values with its own."""
        memory = self.keys_and_values(x)
        if past is not None:
            memory = torch.cat([past, memory], 1)
        queries = self._by_head(self.queries(x))
        keys, values = map(self._by_head, memory.chunk(2, 2))
        weights = attention_weights(queries, keys, _causal_mask(is_padding, queries))
        if maps is not None:
            maps.append(("self", weights))
        return self.output((weights @ values).transpose(1, 2).flatten(2)), memory

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)  # (batch, heads, time, head width)


def _causal_mask(is_padding: Tensor, queries: Tensor) -> Mask:
    """Hide the future and the padding. Padding sees itself, so that no query is blind."""
    of_keys = torch.arange(is_padding.size(1), device=is_padding.device)
    of_queries = of_keys[-queries.size(2) :, None]
    is_hidden = (of_keys > of_queries) | (is_padding[:, None, None] & (of_keys != of_queries))
    return Mask(queries.new_zeros(is_hidden.shape).masked_fill(is_hidden, -torch.inf))


class Layer(nn.Module):
    """An attention of either kind and a feed-forward network, each after its norm."""

    def __init__(self, config: StackAttentionConfig, has_stack: bool) -> None:
        super().__init__()
        width = config.width
        ffn_width = config.ffn_width or 2 * width
        self.dropout_rate = config.dropout
        self.norm = nn.LayerNorm(width)
        self.attention = StackAttention(config) if has_stack else SelfAttention(config)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, ffn_width), nn.ReLU(), nn.Linear(ffn_width, width)
        )

    def forward(
        self, x: Tensor, memory: Tensor | None, is_padding: Tensor, maps: Maps | None
    ) -> tuple[Tensor, Tensor]:
        """Return the output for `x` (batch, time, width), and the attention's new memory."""
        rate = self.dropout_rate if self.training else 0.0
        attended, new_memory = self.attention(self.norm(x), memory, is_padding, maps)
        x = x + dropout(attended, rate)
        return x + dropout(self.feed_forward(x), rate), new_memory


class StackAttentionReader(Reader):
    """Embeddings with sinusoidal positions, the layers, and a last norm."""

    def __init__(self, config: StackAttentionConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.dropout_rate = config.dropout
        self.embedding = nn.Embedding(vocabulary_size, config.width)
        nn.init.normal_(self.embedding.weight, std=config.width**-0.5)
        self.positions = Positions("sinusoidal", config.width, config.heads)
        self.embedding_tap = Tap()
        self.layers: Any = nn.ModuleList(
            Layer(config, has_stack=depth == config.layers // 2) for depth in range(config.layers)
        )
        self.norm = nn.LayerNorm(config.width)

    def forward(
        self,
        tokens: Tensor,
        state: State | None,
        is_padding: Tensor | None = None,
        maps: Maps | None = None,
    ) -> tuple[Tensor, State]:
        """Return the outputs (batch, time, width), and each layer's memory after the last token."""
        previous = state or {}
        if is_padding is None:
            is_padding = torch.zeros_like(tokens, dtype=torch.bool)
        if previous:
            is_padding = torch.cat([previous["padding"], is_padding], 1)
        new_state = {"padding": is_padding}
        x = self.embedding_tap(self._embed(tokens, is_padding))
        for depth, layer in enumerate(self.layers):
            name = f"memory{depth}"
            x, new_state[name] = layer(x, previous.get(name), is_padding, maps)
        return self.norm(x), new_state

    def _embed(self, tokens: Tensor, is_padding: Tensor) -> Tensor:
        """Embed the tokens, which are the last of the line that `is_padding` covers."""
        positions = ((~is_padding).cumsum(1) - 1).clamp(min=0)[:, -tokens.size(1) :]
        x = self.embedding(tokens) * self.embedding.embedding_dim**0.5
        x = self.positions.embed(x, positions, is_padding.size(1))
        return dropout(x, self.dropout_rate if self.training else 0.0)

    def taps(self) -> list[nn.Module]:
        """Return the tap of the embeddings, and the layers, which are plain modules."""
        return [self.embedding_tap, *self.layers]


@register_model("hg_stack_attention_model")
class StackAttentionLM(LanguageModel):
    """A language model of pre-norm Transformer layers, one of which has a stack."""

    Config = StackAttentionConfig
    Reader = StackAttentionReader

    def attention_maps(self, src_tokens: Tensor, prev_output_tokens: Tensor) -> Maps:
        """Return each layer's weights within the source, and then while the target is written."""
        source = with_start_token(src_tokens, self.encoder.dictionary)
        target = self.decoder.input_tokens(prev_output_tokens)
        if not self.config.marker_first:
            target = target[:, 1:]  # fairseq's start token is no part of the line
        of_line: Maps = []
        self.encoder.reader(torch.cat([source, target], 1), None, maps=of_line)
        length = source.size(1)
        of_source = [("source", weights[:, :, :length, :length]) for _, weights in of_line]
        of_target = [("self", self._target_rows(weights, length)) for _, weights in of_line]
        return of_source + of_target

    def _target_rows(self, weights: Tensor, source_length: int) -> Tensor:
        """Keep the queries that predict the target, and give fairseq's start token an empty column."""
        rows = weights[:, :, self.position_of_step(0, source_length) :]
        if self.config.marker_first:
            return rows
        to_source = functional.pad(rows[..., :source_length], (0, 1))
        return torch.cat([to_source, rows[..., source_length:]], 3)

    def multi_heads(self) -> list[MultiHead]:
        """Return each layer's attention. The stack counts as one head."""
        return [
            MultiHead(DECODER, "self", number, layer.attention.heads, layer.attention.output.weight)
            for number, layer in enumerate(self.encoder.reader.layers, 1)
        ]


preset(StackAttentionLM, BUILT_IN["hg_stack_attention_lm"])
