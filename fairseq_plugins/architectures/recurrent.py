"""The recurrent encoder-decoder of Petty and Frank (2021): one cell, one attention, six presets.

A `State` here has "hiddenN" and "memoryN" for layer N, each (batch, width). The memory is an LSTM's
cell state, and a GRU ignores it.
"""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import register_model
from torch import Tensor, nn

from hiergen.activations import DECODER, ENCODER
from hiergen.architectures import BUILT_IN
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_decoder import (
    Decoder,
    Encoder,
    EncoderDecoder,
    EncoderDecoderConfig,
    Maps,
    State,
)
from hiergen.fairseq_plugins.architectures.model import flag, preset
from hiergen.fairseq_plugins.architectures.padding import move_padding_first
from hiergen.fairseq_plugins.architectures.taps import LayersByStack, Tap
from hiergen.fairseq_plugins.kernels import recurrence_native
from hiergen.fairseq_plugins.kernels.linear import linear
from hiergen.fairseq_plugins.kernels.recurrence import Recurrence, run_plainly
from hiergen.fairseq_plugins.kernels.recurrence_tuned import run_tuned

CELLS = ("gru", "lstm")
ATTENTIONS = ("none", "additive", "multiplicative")
# Up to so many words of vocabulary for each token of a batch, a table of every word costs less
# than a call for each step.
TABLE_WORDS_PER_TOKEN = 8


@dataclass(frozen=True)
class RecurrentConfig(EncoderDecoderConfig):
    """The flags of a GRU or LSTM encoder-decoder."""

    cell: str = flag("gru", "the recurrent unit", CELLS)
    attention: str = flag("none", "how the decoder attends to the source", ATTENTIONS)
    width: int = flag(256, "size of the embeddings and the hidden state")
    memory_bias: float = flag(0.0, "added at the start to the bias of the forget or update gate")
    layers: int = flag(1, "layers in the encoder, and in the decoder")
    dropout: float = flag(0.0, "dropout on each layer's input, and on the decoder's output")
    torch_defaults: bool = flag(False, "two biases for each gate, and biases in additive attention")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.layers < 1 or not 0 <= self.dropout < 1:
            raise InputError("--layers must be at least 1, and --dropout from 0 to below 1")


class Cell(nn.Module):
    """The weights of a layer of torch's GRU or LSTM, initialised as torch does.

    The first layer is given a `vocabulary_size`, and has the embedding too. Its methods return a
    `Recurrence`, which `run_recurrence` then runs.
    """

    def __init__(
        self, config: RecurrentConfig, vocabulary_size: int = 0, attends: bool = False
    ) -> None:
        super().__init__()
        self.kind = config.cell
        self.dropout_rate = config.dropout
        self.plain = config.plain
        width = config.width
        is_gru = config.cell == "gru"
        gate_units = 3 * width if is_gru else 4 * width

        def uniform(*shape: int) -> nn.Parameter:
            bound = width**-0.5
            return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))

        if vocabulary_size:
            self.embedding = nn.Embedding(vocabulary_size, width)
            self.embedding_tap = Tap()
        self.tap = Tap()
        self.input = uniform(gate_units, width)
        self.bias = uniform(gate_units)
        self.recurrent = uniform(gate_units, width)
        self.bias.data[width : 2 * width] += config.memory_bias  # the forget or update gate's
        self.candidate_bias = uniform(width) if is_gru else None
        self.context = uniform(gate_units, width) if attends else None
        self.second_bias = None
        if config.torch_defaults:
            # Only the sum of the two counts, but under SGD it moves twice as fast as one bias
            # would. A GRU's candidate has its second bias already.
            self.second_bias = uniform(2 * width if is_gru else gate_units)

    def over_words(self, tokens: Tensor, rectified: bool) -> Recurrence:
        """Set the layer to read `tokens` (batch, time), through a ReLU if they are `rectified`."""
        if self.embedding_tap.is_hooked:
            embedded = self.embedding_tap(self.embedding(tokens)).transpose(0, 1)
            return self.over_vectors(embedded.relu() if rectified else embedded)
        # A batch has few distinct words, so each is multiplied by the input weights only once.
        distinct_words, table_rows = tokens.T.unique(return_inverse=True)
        embedded = self.embedding(distinct_words)  # (distinct words, width)
        if rectified:
            embedded = embedded.relu()
        if self.training and self.dropout_rate:  # each occurrence needs a mask of its own
            return self.over_vectors(nn.functional.embedding(table_rows, embedded))
        return self.over_table(embedded, table_rows)

    def over_vectors(self, inputs: Tensor) -> Recurrence:
        """Set the layer to read `inputs` (time, batch, width), after dropout."""
        time, batch, _ = inputs.shape
        vectors = nn.functional.dropout(inputs, self.dropout_rate, self.training).flatten(0, 1)
        table_rows = torch.arange(time * batch, device=inputs.device).view(time, batch)
        return self.over_table(vectors, table_rows)

    def over_table(self, vectors: Tensor, table_rows: Tensor) -> Recurrence:
        """Set the layer to read these rows (time, batch) of a table of `vectors` (rows, width)."""
        bias: Tensor = self.bias
        if self.second_bias is not None:
            shortfall = len(bias) - len(self.second_bias)
            bias = bias + nn.functional.pad(self.second_bias, (0, shortfall))
        return Recurrence(
            cell=self.kind,
            table=linear(vectors, self.input, bias, self.plain),
            words=table_rows,
            recurrent=self.recurrent,
            candidate_bias=self.candidate_bias,
            context=self.context,
        )


def taps_of(first: Cell, *upper: Cell) -> list[nn.Module]:
    """Return the taps of a stack of cells: that of the embeddings, and then each layer's."""
    return [first.embedding_tap, first.tap, *(cell.tap for cell in upper)]


def run_recurrence(recurrence: Recurrence, plain: bool, tap: Tap) -> tuple[Tensor, Tensor]:
    """Return the hidden states (time, batch, width) and the last memory, by the fastest kernel.

    Only the plain kernel can pass each step's state through the layer's `tap`.
    """
    if plain or tap.is_hooked:
        states, memory, _ = run_plainly(recurrence, tap if tap.is_hooked else None)
        return states, memory
    if recurrence_native.fits(recurrence):
        return recurrence_native.run_natively(recurrence)
    return run_tuned(recurrence)


def starting_from(recurrence: Recurrence, state: State, depth: int) -> Recurrence:
    """Return the recurrence, set to go on from where that layer of `state` stopped."""
    return recurrence._replace(hidden=state[f"hidden{depth}"], memory=state[f"memory{depth}"])


def layer_state(depth: int, states: Tensor, memory: Tensor) -> State:
    """Return one layer's part of a `State`, from the results of `run_recurrence`."""
    return {f"hidden{depth}": states[-1], f"memory{depth}": memory}


def real_steps(is_padding: Tensor, dtype: torch.dtype) -> Tensor:
    """Turn `is_padding` (batch, time) into the `real` of a `Recurrence` (time, batch, 1)."""
    return (~is_padding).T.unsqueeze(2).to(dtype)


class Attention(nn.Module):
    """Additive: v·tanh(Wh + Us). Multiplicative: (W₁h + b₁)·(W₂s + b₂), unscaled.

    h is an encoder state and s the decoder's previous one.
    """

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__()
        width = config.width
        is_additive = config.attention == "additive"
        has_biases = config.torch_defaults or not is_additive
        self.key = nn.Linear(width, width, bias=has_biases)
        self.query = nn.Linear(width, width, bias=has_biases)
        self.vector = nn.Linear(width, 1, bias=False) if is_additive else None
        if self.vector is not None and config.torch_defaults:
            nn.init.uniform_(self.vector.weight)  # Petty and Frank's is torch.rand

    def forward(self, states: Tensor, is_padding: Tensor) -> State:
        """Compute all that does not depend on s, from the encoder's states (batch, time, width)."""
        if self.vector is None:
            keys, score_bias = self._multiplicative_keys(states)
        else:
            keys = self.key(states)
            if self.query.bias is not None:
                keys = keys + self.query.bias
            score_bias = states.new_zeros(is_padding.shape)
        score_bias = score_bias.masked_fill(is_padding, torch.finfo(score_bias.dtype).min)
        return {"values": states, "keys": keys, "score_bias": score_bias}

    def _multiplicative_keys(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Return kW₂ (batch, time, width) and k·b₂ (batch, time), where k = W₁h + b₁.

        The score k·(W₂s + b₂) is (kW₂)·s + k·b₂, which leaves one dot product for each step.
        """
        batch, time, width = states.shape
        if batch * time < width:
            keys = self.key(states)
            return keys @ self.query.weight, keys @ self.query.bias
        # With more words than units, the two weights are better multiplied first.
        query = torch.cat([self.query.weight, self.query.bias.unsqueeze(1)], dim=1)
        weight = query.T @ self.key.weight  # (width + 1, width)
        keys_and_bias = nn.functional.linear(states, weight, self.key.bias @ query)
        return keys_and_bias[:, :, :-1].contiguous(), keys_and_bias[:, :, -1]


class RecurrentEncoder(Encoder):
    """Reads the source from left to right. It owns the weights of the attention."""

    def __init__(self, config: RecurrentConfig, dictionary: Dictionary) -> None:
        super().__init__(dictionary)
        self.plain = config.plain
        self.cell = Cell(config, len(dictionary))
        self.attention = None if config.attention == "none" else Attention(config)
        self.upper: Any = nn.ModuleList(Cell(config) for _ in range(config.layers - 1))

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None, **_: Any) -> State:
        """Return each layer's last state, and what the attention needs.

        If padding had to be moved, "columns" says where each token stood before.
        """
        source: State = {}
        pad = self.dictionary.pad()
        is_padding = src_tokens == pad
        real = None
        if is_padding.any():  # padding goes first, where it leaves the state at zero
            src_tokens, is_padding, source["columns"] = move_padding_first(src_tokens, pad)
            real = real_steps(is_padding, self.cell.bias.dtype)
        recurrence = self.cell.over_words(src_tokens, rectified=False)._replace(real=real)
        # The states are (time, batch, width).
        states, memory = run_recurrence(recurrence, self.plain, self.cell.tap)
        source |= layer_state(0, states, memory)
        for depth, cell in enumerate(self.upper, 1):
            recurrence = cell.over_vectors(states)._replace(real=real)
            states, memory = run_recurrence(recurrence, self.plain, cell.tap)
            source |= layer_state(depth, states, memory)
        if self.attention is not None:
            source |= self.attention(states.transpose(0, 1).contiguous(), is_padding)
        return source


class RecurrentDecoder(Decoder):
    """Its input is ReLU(embedding) joined with the context; it starts from the encoder's last state.

    Of several layers the first attends, and to the encoder's last.
    """

    def __init__(
        self, config: RecurrentConfig, dictionary: Dictionary, attention: Attention | None
    ) -> None:
        super().__init__(dictionary)
        self.plain = config.plain
        self.attends = attention is not None
        self.has_dropout = config.dropout > 0
        self.cell = Cell(config, len(dictionary), attends=self.attends)
        self.output = nn.Linear(config.width, len(dictionary))
        self.upper: Any = nn.ModuleList(Cell(config) for _ in range(config.layers - 1))
        self.shared_attention = [attention]  # in a list, so that the encoder alone owns the weights

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        """Return the logits after each token, and each layer's state after the last."""
        previous = state or source
        recurrence = starting_from(self.cell.over_words(tokens, rectified=True), previous, 0)
        recurrence = self._with_attention(recurrence, source)
        if maps is not None and self.attends:
            states, memory = self._run_with_map(recurrence, source, maps)
        else:
            states, memory = run_recurrence(recurrence, self.plain, self.cell.tap)
        new_state = layer_state(0, states, memory)  # the states are (time, batch, width)
        for depth, cell in enumerate(self.upper, 1):
            recurrence = starting_from(cell.over_vectors(states), previous, depth)
            states, memory = run_recurrence(recurrence, self.plain, cell.tap)
            new_state |= layer_state(depth, states, memory)
        states = nn.functional.dropout(states, self.cell.dropout_rate, self.training)
        return self.output(states.transpose(0, 1)), new_state

    def _with_attention(self, recurrence: Recurrence, source: State) -> Recurrence:
        """Return the first layer's recurrence, set to attend to the source if the model does."""
        (attention,) = self.shared_attention
        if attention is None:
            return recurrence
        recurrence = recurrence._replace(
            values=source["values"], keys=source["keys"], score_bias=source["score_bias"]
        )
        if attention.vector is None:
            return recurrence
        return recurrence._replace(query=attention.query.weight, vector=attention.vector.weight[0])

    @staticmethod
    def _run_with_map(recurrence: Recurrence, source: State, maps: Maps) -> tuple[Tensor, Tensor]:
        """Run the plain kernel, which alone gives the attention weights, and add them to `maps`."""
        states, memory, weights = run_plainly(recurrence)
        assert weights is not None  # (time, batch, source)
        if "columns" in source:  # back to where the words stood before the padding was moved
            weights = weights.gather(2, source["columns"].argsort(1).expand_as(weights))
        maps.append(("cross", weights.transpose(0, 1).unsqueeze(1)))
        return states, memory

    def greedy_tokens(self, gold: Tensor, source: State, prefix_length: int) -> Tensor:
        """Return `gold` with the likeliest tokens after the prefix, in one compiled call if it can."""
        uses_dropout = self.training and self.has_dropout
        table_is_large = len(self.dictionary) > TABLE_WORDS_PER_TOKEN * gold.numel()
        if self.plain or len(self.upper) > 0 or uses_dropout or table_is_large:
            return super().greedy_tokens(gold, source, prefix_length)
        recurrence = self.cell.over_table(self.cell.embedding.weight.relu(), gold.T)
        recurrence = self._with_attention(starting_from(recurrence, source, 0), source)
        if not recurrence_native.fits(recurrence):
            return super().greedy_tokens(gold, source, prefix_length)
        pad = self.dictionary.pad()
        return recurrence_native.greedy_words(recurrence, self.output, prefix_length, pad).T


@register_model("hg_recurrent")
class Recurrent(EncoderDecoder):
    """A GRU or LSTM encoder-decoder, with additive, multiplicative or no attention."""

    Config = RecurrentConfig

    def __init__(self, config: RecurrentConfig, task: Any) -> None:
        super().__init__(config, task)
        encoder = RecurrentEncoder(config, task.source_dictionary)
        decoder = RecurrentDecoder(config, task.target_dictionary, encoder.attention)
        self.attach(encoder, decoder)

    def layers_by_stack(self) -> LayersByStack:
        """Return the taps of the encoder's cells, and of the decoder's."""
        return {
            ENCODER: taps_of(self.encoder.cell, *self.encoder.upper),
            DECODER: taps_of(self.decoder.cell, *self.decoder.upper),
        }


preset(Recurrent, BUILT_IN["hg_gru"], cell="gru", attention="none")
preset(Recurrent, BUILT_IN["hg_gru_additive"], cell="gru", attention="additive")
preset(Recurrent, BUILT_IN["hg_gru_multiplicative"], cell="gru", attention="multiplicative")
preset(Recurrent, BUILT_IN["hg_lstm"], cell="lstm", attention="none")
preset(Recurrent, BUILT_IN["hg_lstm_additive"], cell="lstm", attention="additive")
preset(Recurrent, BUILT_IN["hg_lstm_multiplicative"], cell="lstm", attention="multiplicative")
