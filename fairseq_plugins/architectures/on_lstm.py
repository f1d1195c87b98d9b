"""An encoder-decoder of ordered neurons (Shen et al. 2019), as McCoy, Frank and Linzen (2020) have it.

There is no attention, and the master gates have the full width.
"""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import register_model
from torch import Tensor, nn

from hiergen.architectures import BUILT_IN
from hiergen.fairseq_plugins.architectures.encoder_decoder import (
    Decoder,
    Encoder,
    EncoderDecoder,
    EncoderDecoderConfig,
    Maps,
    State,
)
from hiergen.fairseq_plugins.architectures.model import flag, preset


@dataclass(frozen=True)
class OrderedConfig(EncoderDecoderConfig):
    width: int = flag(256, "size of the embeddings and the hidden state")
    memory_bias: float = flag(0.0, "added at the start to the bias of the forget gate")


class OrderedCell(nn.Module):
    """Its gates are the master forget and input gates, and then f, i, o and the candidate."""

    def __init__(self, config: OrderedConfig, words: int, rectified: bool) -> None:
        super().__init__()
        self.width, self.rectified = config.width, rectified
        self.embedding = nn.Embedding(words, self.width)
        self.input = nn.Linear(self.width, 6 * self.width)
        self.recurrent = nn.Linear(self.width, 6 * self.width, bias=False)
        self.input.bias.data[2 * self.width : 3 * self.width] += config.memory_bias

    def forward(self, tokens: Tensor, state: State | None) -> tuple[Tensor, Tensor]:
        """Hidden states and cell states, each (batch, time, width)."""
        # A batch has few distinct words, so each is multiplied by the input weights only once.
        distinct, words = tokens.T.unique(return_inverse=True)
        embedded, width = self.embedding(distinct), self.width
        table = self.input(embedded.relu() if self.rectified else embedded)
        zeros = embedded.new_zeros(len(tokens), width)
        h, c = (state["hidden"], state["memory"]) if state else (zeros, zeros)
        hidden, memory = [], []
        for given in nn.functional.embedding(words, table):
            gates = torch.addmm(given, h, self.recurrent.weight.T).to(c.dtype)
            masters, plain, candidate = gates.split([2 * width, 3 * width, width], 1)
            forget, closed = masters.unflatten(1, (2, width)).softmax(2).cumsum(2).unbind(1)
            f, i, o = plain.sigmoid().chunk(3, 1)
            # With I = 1 - closed and ω = F·I, f·ω + F - ω is F·lerp(f, 1, closed), and likewise for i.
            one = c.new_ones(())
            kept, written = forget * f.lerp(one, closed), (1 - closed) * one.lerp(i, forget)
            c = torch.addcmul(kept * c, written, candidate.tanh())
            h = o * c.tanh()
            hidden.append(h)
            memory.append(c)
        return torch.stack(hidden, 1), torch.stack(memory, 1)


class OrderedEncoder(Encoder):
    def __init__(self, config: OrderedConfig, dictionary: Dictionary) -> None:
        super().__init__(dictionary)
        self.cell = OrderedCell(config, len(dictionary), rectified=False)

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None, **_: Any) -> State:
        padding, order = (src_tokens == self.dictionary.pad()).sort(dim=1, stable=True)
        hidden, memory = self.cell(src_tokens.gather(1, order), None)
        last = torch.arange(len(order), device=order.device), (~padding).sum(1) - 1
        return {"hidden": hidden[last], "memory": memory[last]}


class OrderedDecoder(Decoder):
    def __init__(self, config: OrderedConfig, dictionary: Dictionary) -> None:
        super().__init__(dictionary)
        self.cell = OrderedCell(config, len(dictionary), rectified=True)
        self.output = nn.Linear(config.width, len(dictionary))

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        hidden, memory = self.cell(tokens, state or source)
        return self.output(hidden), {"hidden": hidden[:, -1], "memory": memory[:, -1]}


@register_model("hg_on_lstm_model")
class OrderedNeurons(EncoderDecoder):
    Config = OrderedConfig

    def __init__(self, config: OrderedConfig, task: Any) -> None:
        super().__init__(config, task)
        source, target = task.source_dictionary, task.target_dictionary
        self.join(OrderedEncoder(config, source), OrderedDecoder(config, target))


preset(OrderedNeurons, BUILT_IN["hg_on_lstm"])
