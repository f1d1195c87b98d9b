"""The recurrent encoder-decoder of Petty and Frank (2021): one cell, one attention, six presets."""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import register_model
from torch import Tensor, nn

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
from hiergen.fairseq_plugins.kernels import recurrence_native
from hiergen.fairseq_plugins.kernels.linear import linear
from hiergen.fairseq_plugins.kernels.recurrence import Recurrence, run_plainly
from hiergen.fairseq_plugins.kernels.recurrence_tuned import run_tuned

CELLS = ("gru", "lstm")
ATTENTIONS = ("none", "additive", "multiplicative")


@dataclass(frozen=True)
class RecurrentConfig(EncoderDecoderConfig):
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

    The first layer, which is given a number of `words`, has their embedding too.
    """

    def __init__(self, config: RecurrentConfig, words: int = 0, attends: bool = False) -> None:
        def uniform(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(shape).uniform_(-(width**-0.5), width**-0.5))

        super().__init__()
        self.kind, width, is_gru = config.cell, config.width, config.cell == "gru"
        gates, self.rate, self.plain = (3 if is_gru else 4) * width, config.dropout, config.plain
        if words:
            self.embedding = nn.Embedding(words, width)
        self.input, self.bias, self.recurrent = (
            uniform(gates, width),
            uniform(gates),
            uniform(gates, width),
        )
        self.bias.data[width : 2 * width] += config.memory_bias
        self.candidate_bias = uniform(width) if is_gru else None
        self.context = uniform(gates, width) if attends else None
        # Only the sum of the two counts, but under SGD it moves twice as fast as one bias would.
        self.second_bias = uniform(gates - width * is_gru) if config.torch_defaults else None

    def over_words(self, tokens: Tensor, rectified: bool) -> Recurrence:
        # A batch has few distinct words, so each is multiplied by the input weights only once.
        distinct, words = tokens.T.unique(return_inverse=True)
        embedded = self.embedding(distinct).relu() if rectified else self.embedding(distinct)
        if self.training and self.rate:  # but each occurrence has a mask of its own
            return self.over_vectors(nn.functional.embedding(words, embedded))
        return self.reading(embedded, words)

    def over_vectors(self, inputs: Tensor) -> Recurrence:
        """`inputs` is (time, batch, width)."""
        flat = nn.functional.dropout(inputs, self.rate, self.training).flatten(0, 1)
        return self.reading(
            flat, torch.arange(len(flat), device=flat.device).view(inputs.shape[:2])
        )

    def reading(self, vectors: Tensor, rows: Tensor) -> Recurrence:
        bias: Tensor = self.bias
        if (second := self.second_bias) is not None:
            bias = bias + nn.functional.pad(second, (0, len(bias) - len(second)))
        table = linear(vectors, self.input, bias, self.plain)
        return Recurrence(
            self.kind, table, rows, self.recurrent, self.candidate_bias, context=self.context
        )


def continued(recurrence: Recurrence, before: State, layer: int) -> Recurrence:
    return recurrence._replace(hidden=before[f"hidden{layer}"], memory=before[f"memory{layer}"])


def run(recurrence: Recurrence, plain: bool) -> tuple[Tensor, Tensor]:
    if plain:
        return run_plainly(recurrence)[:2]
    native = recurrence_native.fits(recurrence)
    return recurrence_native.run_natively(recurrence) if native else run_tuned(recurrence)


class Attention(nn.Module):
    """Additive: v·tanh(Wh + Us). Multiplicative: (W₁h + b₁)·(W₂s + b₂), unscaled.

    h is an encoder state and s the decoder's previous one.
    """

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__()
        width, additive = config.width, config.attention == "additive"
        biased = config.torch_defaults or not additive
        self.key, self.query = (nn.Linear(width, width, bias=biased) for _ in range(2))
        self.vector = nn.Linear(width, 1, bias=False) if additive else None
        if self.vector and config.torch_defaults:
            nn.init.uniform_(self.vector.weight)  # Petty and Frank's is torch.rand

    def forward(self, states: Tensor, padding: Tensor) -> State:
        """All that does not depend on s, once for the sentence."""
        if self.vector:
            keys, bias = self.key(states), states.new_zeros(padding.shape)
            keys = keys if self.query.bias is None else keys + self.query.bias
        elif padding.numel() < states.size(2):  # k·(W₂s + b₂) = (kW₂)·s + k·b₂
            keys = self.key(states)
            keys, bias = keys @ self.query.weight, keys @ self.query.bias
        else:  # with more words than units, the two weights are better multiplied first
            query = torch.cat([self.query.weight, self.query.bias.unsqueeze(1)], dim=1)
            both = nn.functional.linear(states, query.T @ self.key.weight, self.key.bias @ query)
            keys, bias = both[:, :, :-1].contiguous(), both[:, :, -1]
        bias = bias.masked_fill(padding, torch.finfo(bias.dtype).min)
        return {"values": states, "keys": keys, "score_bias": bias}


class RecurrentEncoder(Encoder):
    def __init__(self, config: RecurrentConfig, dictionary: Dictionary) -> None:
        super().__init__(dictionary)
        self.plain, self.cell = config.plain, Cell(config, len(dictionary))
        self.attention = None if config.attention == "none" else Attention(config)
        self.upper: Any = nn.ModuleList(Cell(config) for _ in range(config.layers - 1))

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None, **_: Any) -> State:
        padding, real, source = src_tokens == self.dictionary.pad(), None, {}
        if padding.any():  # padding goes first and leaves the state at zero
            padding, source["order"] = padding.sort(dim=1, descending=True, stable=True)
            src_tokens = src_tokens.gather(1, source["order"])
            real = (~padding).T.unsqueeze(2).to(self.cell.bias.dtype)
        recurrence = self.cell.over_words(src_tokens, rectified=False)
        states, memory = run(recurrence._replace(real=real), self.plain)
        source |= {"hidden0": states[-1], "memory0": memory}
        for n, cell in enumerate(self.upper, 1):
            states, memory = run(cell.over_vectors(states)._replace(real=real), self.plain)
            source |= {f"hidden{n}": states[-1], f"memory{n}": memory}
        if self.attention:
            source |= self.attention(states.transpose(0, 1).contiguous(), padding)
        return source


class RecurrentDecoder(Decoder):
    """Its input is ReLU(embedding) joined with the context; it starts from the encoder's last state.

    Of several layers the first attends, and to the encoder's last.
    """

    def __init__(
        self, config: RecurrentConfig, dictionary: Dictionary, attention: Attention | None
    ) -> None:
        super().__init__(dictionary)
        self.plain, self.cell = config.plain, Cell(config, len(dictionary), attends=bool(attention))
        self.output = nn.Linear(config.width, len(dictionary))
        self.upper: Any = nn.ModuleList(Cell(config) for _ in range(config.layers - 1))
        self.shared = [attention]  # in a list, so that the encoder alone owns the weights
        self.attends, self.drops = bool(attention), config.dropout > 0

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        before = state or source
        first = self._first(self.cell.over_words(tokens, rectified=True), source, before)
        if maps is not None and self.attends:
            states, memory, weights = run_plainly(first)
            assert weights is not None
            if "order" in source:  # back to where the words stood before the padding was moved
                weights = weights.gather(2, source["order"].argsort(1).expand_as(weights))
            maps.append(("cross", weights.transpose(0, 1).unsqueeze(1)))
        else:
            states, memory = run(first, self.plain)
        after = {"hidden0": states[-1], "memory0": memory}
        for n, cell in enumerate(self.upper, 1):
            states, memory = run(continued(cell.over_vectors(states), before, n), self.plain)
            after |= {f"hidden{n}": states[-1], f"memory{n}": memory}
        states = nn.functional.dropout(states, self.cell.rate, self.training)
        return self.output(states.transpose(0, 1)), after

    def _first(self, recurrence: Recurrence, source: State, before: State) -> Recurrence:
        first = continued(recurrence, before, 0)
        if attention := self.shared[0]:
            first = first._replace(
                values=source["values"], keys=source["keys"], score_bias=source["score_bias"]
            )
            if attention.vector:
                return first._replace(
                    query=attention.query.weight, vector=attention.vector.weight[0]
                )
        return first

    def own_output(self, gold: Tensor, source: State, given: int) -> Tensor:
        """In one call, where a table of every word costs less than a call for each step."""
        simple = not (self.plain or self.upper or (self.training and self.cell.rate))
        if simple and len(self.dictionary) <= 8 * gold.numel():
            every_word = self.cell.reading(self.cell.embedding.weight.relu(), gold.T)
            if recurrence_native.fits(first := self._first(every_word, source, source)):
                pad = self.dictionary.pad()
                return recurrence_native.greedy_words(first, self.output, given, pad).T
        return super().own_output(gold, source, given)


@register_model("hg_recurrent")
class Recurrent(EncoderDecoder):
    Config = RecurrentConfig

    def __init__(self, config: RecurrentConfig, task: Any) -> None:
        super().__init__(config, task)
        encoder = RecurrentEncoder(config, task.source_dictionary)
        self.join(encoder, RecurrentDecoder(config, task.target_dictionary, encoder.attention))


preset(Recurrent, BUILT_IN["hg_gru"], cell="gru", attention="none")
preset(Recurrent, BUILT_IN["hg_gru_additive"], cell="gru", attention="additive")
preset(Recurrent, BUILT_IN["hg_gru_multiplicative"], cell="gru", attention="multiplicative")
preset(Recurrent, BUILT_IN["hg_lstm"], cell="lstm", attention="none")
preset(Recurrent, BUILT_IN["hg_lstm_additive"], cell="lstm", attention="additive")
preset(Recurrent, BUILT_IN["hg_lstm_multiplicative"], cell="lstm", attention="multiplicative")
