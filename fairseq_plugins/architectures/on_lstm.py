"""An encoder-decoder of ordered neurons (Shen et al. 2019), as McCoy, Frank and Linzen (2020) have it.

There is no attention, and the master gates have the full width.
"""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import register_model
from torch import Tensor, nn

from hiergen.activations import DECODER, ENCODER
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
from hiergen.fairseq_plugins.architectures.padding import last_states, move_padding_last
from hiergen.fairseq_plugins.architectures.taps import LayersByStack, Tap


@dataclass(frozen=True)
class OrderedConfig(EncoderDecoderConfig):
    """The flags of the ON-LSTM."""

    width: int = flag(256, "size of the embeddings and the hidden state")
    memory_bias: float = flag(0.0, "added at the start to the bias of the forget gate")


class OrderedCell(nn.Module):
    """An ON-LSTM layer with its embedding, which goes through a ReLU if it is `rectified`.

    Its six gates are the master forget and input gates F and I, then f, i, o and the candidate.
    """

    def __init__(self, config: OrderedConfig, vocabulary_size: int, rectified: bool) -> None:
        super().__init__()
        width = config.width
        self.width = width
        self.rectified = rectified
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.input = nn.Linear(width, 6 * width)
        self.recurrent = nn.Linear(width, 6 * width, bias=False)
        self.input.bias.data[2 * width : 3 * width] += config.memory_bias  # the forget gate's
        self.embedding_tap = Tap()
        self.tap = Tap()

    def forward(self, tokens: Tensor, state: State | None) -> tuple[Tensor, Tensor]:
        """Return the hidden states and the cell states, each (batch, time, width)."""
        inputs = self._inputs(tokens)
        if state:
            hidden = state["hidden"]
            memory = state["memory"]
        else:
            hidden = self.embedding.weight.new_zeros(len(tokens), self.width)
            memory = torch.zeros_like(hidden)
        hidden_states = []
        memories = []
        for step_input in inputs:
            hidden, memory = self._step(step_input, hidden, memory)
            if self.tap.is_hooked:
                hidden, memory = self.tap.step_with_memory(hidden, memory)
            hidden_states.append(hidden)
            memories.append(memory)
        return torch.stack(hidden_states, 1), torch.stack(memories, 1)

    def _inputs(self, tokens: Tensor) -> Tensor:
        """Return each token's share of the gates (time, batch, 6 · width)."""
        if self.embedding_tap.is_hooked:
            embedded = self.embedding_tap(self.embedding(tokens)).transpose(0, 1)
            return self.input(embedded.relu() if self.rectified else embedded)
        # A batch has few distinct words, so each is multiplied by the input weights only once.
        distinct_words, table_rows = tokens.T.unique(return_inverse=True)
        embedded = self.embedding(distinct_words)
        table = self.input(embedded.relu() if self.rectified else embedded)
        return nn.functional.embedding(table_rows, table)

    def _step(self, step_input: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Return the next hidden state and cell state, each (batch, width)."""
        width = self.width
        gates = torch.addmm(step_input, hidden, self.recurrent.weight.T).to(memory.dtype)
        master_gates, lstm_gates, candidate = gates.split([2 * width, 3 * width, width], 1)
        cumax = master_gates.unflatten(1, (2, width)).softmax(2).cumsum(2)
        master_forget, master_closed = cumax.unbind(1)  # F, and 1 - I
        forget_gate, input_gate, output_gate = lstm_gates.sigmoid().chunk(3, 1)
        # With ω = F·I, the paper's f·ω + F - ω is F·lerp(f, 1, 1 - I), and i·ω + I - ω is
        # I·lerp(1, i, F).
        one = memory.new_ones(())
        keep = master_forget * forget_gate.lerp(one, master_closed)
        write = (1 - master_closed) * one.lerp(input_gate, master_forget)
        memory = torch.addcmul(keep * memory, write, candidate.tanh())
        return output_gate * memory.tanh(), memory


class OrderedEncoder(Encoder):
    """Reads the source from left to right."""

    def __init__(self, config: OrderedConfig, dictionary: Dictionary) -> None:
        super().__init__(dictionary)
        self.cell = OrderedCell(config, len(dictionary), rectified=False)

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None, **_: Any) -> State:
        """Return the hidden state and the cell state after the last word."""
        tokens, is_padding, _columns = move_padding_last(src_tokens, self.dictionary.pad())
        hidden, memory = self.cell(tokens, None)
        return {
            "hidden": last_states(hidden, is_padding),
            "memory": last_states(memory, is_padding),
        }


class OrderedDecoder(Decoder):
    """Starts from the encoder's last state."""

    def __init__(self, config: OrderedConfig, dictionary: Dictionary) -> None:
        super().__init__(dictionary)
        self.cell = OrderedCell(config, len(dictionary), rectified=True)
        self.output = nn.Linear(config.width, len(dictionary))

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        """Return the logits after each token, and the state after the last."""
        hidden, memory = self.cell(tokens, state or source)
        return self.output(hidden), {"hidden": hidden[:, -1], "memory": memory[:, -1]}


@register_model("hg_on_lstm_model")
class OrderedNeurons(EncoderDecoder):
    """An ON-LSTM encoder-decoder."""

    Config = OrderedConfig

    def __init__(self, config: OrderedConfig, task: Any) -> None:
        super().__init__(config, task)
        encoder = OrderedEncoder(config, task.source_dictionary)
        decoder = OrderedDecoder(config, task.target_dictionary)
        self.attach(encoder, decoder)

    def layers_by_stack(self) -> LayersByStack:
        """Return the taps of the encoder's cell, and of the decoder's."""
        cells = {ENCODER: self.encoder.cell, DECODER: self.decoder.cell}
        return {stack: [cell.embedding_tap, cell.tap] for stack, cell in cells.items()}


preset(OrderedNeurons, BUILT_IN["hg_on_lstm"])
