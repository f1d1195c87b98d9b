"""A GRU encoder-decoder with location attention, as McCoy, Frank and Linzen (2020) have it.

The decoder weighs the source's positions without looking at what they hold.
"""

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
from hiergen.fairseq_plugins.architectures.recurrent import Cell, RecurrentConfig, run


@dataclass(frozen=True)
class LocationConfig(EncoderDecoderConfig):
    width: int = flag(256, "size of the embeddings and the hidden state")
    dropout: float = flag(0.1, "dropout on the embedding of the previous output")
    locations: int = flag(64, "positions to attend to: at least the longest source's, with </s>")


class LocationEncoder(Encoder):
    def __init__(self, config: LocationConfig, dictionary: Dictionary) -> None:
        super().__init__(dictionary)
        self.plain, self.locations = config.plain, config.locations
        self.cell = Cell(RecurrentConfig(width=config.width), len(dictionary))

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None, **_: Any) -> State:
        if src_tokens.size(1) > self.locations:
            raise InputError(
                f"a source has {src_tokens.size(1)} tokens with </s>, and the model attends to "
                f"only {self.locations} (--locations)"
            )
        padding, order = (src_tokens == self.dictionary.pad()).sort(dim=1, stable=True)
        steps = self.cell.over_words(src_tokens.gather(1, order), rectified=False)
        states = run(steps, self.plain)[0].transpose(0, 1)
        last = torch.arange(len(order), device=order.device), (~padding).sum(1) - 1
        values = states.masked_fill(padding.unsqueeze(2), 0)
        return {"hidden": states[last], "values": values, "order": order}

    def max_positions(self) -> int:
        return self.locations


class LocationDecoder(Decoder):
    """α = softmax(W[x; h] + b), without a mask, and the cell's input is ReLU(W′[x; Σ αⱼeⱼ] + b′)."""

    attends = True

    def __init__(self, config: LocationConfig, dictionary: Dictionary) -> None:
        super().__init__(dictionary)
        self.width = width = config.width
        self.embedding, self.dropout = (
            nn.Embedding(len(dictionary), width),
            nn.Dropout(config.dropout),
        )
        self.locate, self.combine = (
            nn.Linear(2 * width, config.locations),
            nn.Linear(2 * width, width),
        )
        self.cell, self.output = nn.GRUCell(width, width), nn.Linear(width, len(dictionary))

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        x, h = self.dropout(self.embedding(tokens.T)), (state or source)["hidden"]
        locate_by_word, locate_by_state = self.locate.weight.split(self.width, 1)
        of_word, of_context = self.combine.weight.split(self.width, 1)
        # All that does not depend on h is done for every step, or every position, at once.
        scores = nn.functional.linear(x, locate_by_word, self.locate.bias)
        inputs = nn.functional.linear(x, of_word, self.combine.bias).unsqueeze(2)
        values, states, weights = source["values"] @ of_context.T, [], []
        for score, given in zip(scores, inputs, strict=True):
            alpha = torch.addmm(score, h, locate_by_state.T).softmax(1)
            weights.append(alpha[:, None, : values.size(1)])  # the surplus positions hold zeros
            h = self.cell(torch.baddbmm(given, weights[-1], values).squeeze(1).relu(), h)
            states.append(h)
        if maps is not None:  # back to where the words stood before the padding was moved
            found = torch.cat(weights, 1)
            place = source["order"].argsort(1).unsqueeze(1).expand_as(found)
            maps.append(("cross", found.gather(2, place).unsqueeze(1)))
        return self.output(torch.stack(states, 1)), {"hidden": h}


@register_model("hg_location_model")
class LocationAttention(EncoderDecoder):
    Config = LocationConfig

    def __init__(self, config: LocationConfig, task: Any) -> None:
        super().__init__(config, task)
        source, target = task.source_dictionary, task.target_dictionary
        self.join(LocationEncoder(config, source), LocationDecoder(config, target))


preset(LocationAttention, BUILT_IN["hg_gru_location"])
