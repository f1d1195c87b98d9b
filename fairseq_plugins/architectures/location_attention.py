"""A GRU encoder-decoder with location attention, as McCoy, Frank and Linzen (2020) have it.

The decoder weighs the source's positions without looking at what they hold.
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
from hiergen.fairseq_plugins.architectures.padding import last_states, move_padding_last
from hiergen.fairseq_plugins.architectures.recurrent import (
    Cell,
    RecurrentConfig,
    run_recurrence,
    taps_of,
)
from hiergen.fairseq_plugins.architectures.taps import LayersByStack, Tap


@dataclass(frozen=True)
class LocationConfig(EncoderDecoderConfig):
    """The flags of the GRU with location attention."""

    width: int = flag(256, "size of the embeddings and the hidden state")
    dropout: float = flag(0.1, "dropout on the embedding of the previous output")
    locations: int = flag(64, "positions to attend to: at least the longest source's, with </s>")


class LocationEncoder(Encoder):
    """A GRU. The padding goes last, so that a word's position does not depend on its batch."""

    def __init__(self, config: LocationConfig, dictionary: Dictionary) -> None:
        super().__init__(dictionary)
        self.plain = config.plain
        self.locations = config.locations
        self.cell = Cell(RecurrentConfig(width=config.width), len(dictionary))

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None, **_: Any) -> State:
        """Return the last state, every word's state, and the columns where the words stood."""
        if src_tokens.size(1) > self.locations:
            raise InputError(
                f"a source has {src_tokens.size(1)} tokens with </s>, and the model attends to "
                f"only {self.locations} (--locations)"
            )
        tokens, is_padding, columns = move_padding_last(src_tokens, self.dictionary.pad())
        recurrence = self.cell.over_words(tokens, rectified=False)
        states, _memory = run_recurrence(recurrence, self.plain, self.cell.tap)
        states = states.transpose(0, 1)  # (batch, time, width)
        values = states.masked_fill(is_padding.unsqueeze(2), 0)
        return {"hidden": last_states(states, is_padding), "values": values, "columns": columns}

    def max_positions(self) -> int:
        """Return the most tokens in a source."""
        return self.locations


class LocationDecoder(Decoder):
    """A GRU whose input is ReLU(W′[x; Σ αⱼeⱼ] + b′), where α = softmax(W[x; h] + b), unmasked.

    x is the previous word's embedding, h the previous state, and eⱼ the encoder's state at word j.
    """

    attends = True

    def __init__(self, config: LocationConfig, dictionary: Dictionary) -> None:
        super().__init__(dictionary)
        width = config.width
        self.width = width
        self.embedding = nn.Embedding(len(dictionary), width)
        self.dropout = nn.Dropout(config.dropout)
        self.locate = nn.Linear(2 * width, config.locations)  # W and b
        self.combine = nn.Linear(2 * width, width)  # W′ and b′
        self.cell = nn.GRUCell(width, width)
        self.output = nn.Linear(width, len(dictionary))
        self.embedding_tap = Tap()
        self.tap = Tap()

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        """Return the logits after each token, and the state after the last."""
        embedded = self.embedding_tap(self.embedding(tokens.T).transpose(0, 1))
        x = self.dropout(embedded.transpose(0, 1))  # (time, batch, width)
        hidden = (state or source)["hidden"]  # (batch, width)
        locate_by_word, locate_by_state = self.locate.weight.split(self.width, 1)
        combine_word, combine_context = self.combine.weight.split(self.width, 1)

        # All that does not depend on h is done for every step, or every position, at once.
        word_scores = nn.functional.linear(x, locate_by_word, self.locate.bias)
        word_inputs = nn.functional.linear(x, combine_word, self.combine.bias).unsqueeze(2)
        values = source["values"] @ combine_context.T  # (batch, source, width)

        states = []
        weights = []
        for word_score, word_input in zip(word_scores, word_inputs, strict=True):
            scores = torch.addmm(word_score, hidden, locate_by_state.T)  # (batch, locations)
            # The positions beyond the source hold zeros, so their weights can be left out.
            alpha = scores.softmax(1)[:, None, : values.size(1)]  # (batch, 1, source)
            cell_input = torch.baddbmm(word_input, alpha, values).squeeze(1).relu()
            hidden = self.cell(cell_input, hidden)
            if self.tap.is_hooked:
                hidden = self.tap.step(hidden)
            states.append(hidden)
            weights.append(alpha)
        if maps is not None:
            maps.append(("cross", _attention_map(weights, source["columns"])))
        return self.output(torch.stack(states, 1)), {"hidden": hidden}


def _attention_map(step_weights: list[Tensor], columns: Tensor) -> Tensor:
    """Return the weights (batch, 1, time, source), with each word where fairseq had put it."""
    weights = torch.cat(step_weights, 1)  # (batch, time, source)
    moved_to = columns.argsort(1).unsqueeze(1).expand_as(weights)
    return weights.gather(2, moved_to).unsqueeze(1)


@register_model("hg_location_model")
class LocationAttention(EncoderDecoder):
    """A GRU encoder-decoder whose attention goes by position alone."""

    Config = LocationConfig

    def __init__(self, config: LocationConfig, task: Any) -> None:
        super().__init__(config, task)
        encoder = LocationEncoder(config, task.source_dictionary)
        decoder = LocationDecoder(config, task.target_dictionary)
        self.attach(encoder, decoder)

    def layers_by_stack(self) -> LayersByStack:
        """Return the taps of the encoder, and of the decoder."""
        return {
            ENCODER: taps_of(self.encoder.cell),
            DECODER: [self.decoder.embedding_tap, self.decoder.tap],
        }


preset(LocationAttention, BUILT_IN["hg_gru_location"])
