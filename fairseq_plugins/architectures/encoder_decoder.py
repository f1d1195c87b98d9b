"""The frame of our encoder-decoders: fairseq's incremental decoding, and teacher forcing.

An encoder's output and a decoder's memory are both a `State`: tensors with the batch first.
Reordering under beam search is then the same for every model.
"""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.models import FairseqEncoder, FairseqIncrementalDecoder
from torch import Tensor

from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.model import Model, ModelConfig, flag

State = dict[str, Tensor]
Maps = list[
    tuple[str, Tensor]
]  # for each attention: its kind, and weights (batch, head, query, key)


def reordered(state: State, order: Tensor) -> State:
    return {name: tensor.index_select(0, order) for name, tensor in state.items()}


@dataclass(frozen=True)
class EncoderDecoderConfig(ModelConfig):
    teacher_forcing: float = flag(1.0, "share of batches fed the gold output, not the model's own")
    forced_prefix: int = flag(0, "target tokens that are given, not predicted: 1 for a marker")
    marker_first: bool = flag(False, "with --forced-prefix 1, feed the marker and then <s>")

    def __post_init__(self) -> None:
        if self.marker_first and self.forced_prefix != 1:
            raise InputError("--marker-first needs --forced-prefix 1")


class Encoder(FairseqEncoder):
    def reorder_encoder_out(self, encoder_out: State, new_order: Tensor) -> State:
        return reordered(encoder_out, new_order)


class Decoder(FairseqIncrementalDecoder):
    attends = False  # whether `advance` puts its attention to the source into `maps`
    aligning = False  # under --print-alignment
    marker_first = False

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        """Logits (batch, time, vocabulary) after each of `tokens`, and the state after the last."""
        raise NotImplementedError

    def fed(self, previous: Tensor) -> Tensor:
        """fairseq has start, marker, words. With the marker first, the state holds it a step sooner."""
        if not self.marker_first or previous.size(1) < 2:
            return previous
        start = torch.full_like(previous[:, :1], self.dictionary.bos())
        return torch.cat([previous[:, 1:2], start, previous[:, 2:]], 1)

    def forward(
        self,
        prev_output_tokens: Tensor,
        encoder_out: State,
        incremental_state: dict[str, Any] | None = None,
        **_: Any,
    ) -> tuple[Tensor, Tensor | None]:
        state = self.get_incremental_state(incremental_state, "state")
        tokens = self.fed(prev_output_tokens) if state is None else prev_output_tokens[:, -1:]
        maps: Maps | None = [] if self.aligning else None
        logits, state = self.advance(tokens, encoder_out, state, maps)
        if (
            prev_output_tokens.size(1) > self.marker_first
        ):  # until the marker is known, start afresh
            self.set_incremental_state(incremental_state, "state", state)
        return logits, self.alignment(maps, encoder_out) if maps else None

    def alignment(self, maps: Maps, source: State) -> Tensor:
        """(batch, time, source): the last layer's attention, averaged over its heads, as in fairseq."""
        return maps[-1][1].mean(1)

    def reorder_incremental_state(
        self, incremental_state: dict[str, Any], new_order: Tensor
    ) -> None:
        if state := self.get_incremental_state(incremental_state, "state"):
            self.set_incremental_state(incremental_state, "state", reordered(state, new_order))


class EncoderDecoder(Model):
    encoder: Encoder
    decoder: Decoder

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor,
        prev_output_tokens: Tensor,
        free_running: bool = False,
        **given: Any,
    ) -> tuple[Tensor, Tensor | None]:
        with self.precision():
            source = self.encoder(src_tokens, src_lengths, **given)
            if self.decoder.aligning:
                return self.decoder(prev_output_tokens, source)
            tokens, forcing = self.decoder.fed(prev_output_tokens), self.config.teacher_forcing
            if free_running or (self.training and forcing < 1 and torch.rand(()) >= forcing):
                tokens = self._own_output(tokens, source)
            return self._logits(tokens, source).float(), None

    def get_targets(self, sample: dict[str, Any], net_output: Any) -> Tensor:
        """Criteria pass over padding, and so over the forced prefix; after the marker comes <s>."""
        target, words = sample["target"].clone(), self.decoder.dictionary
        target[:, : self.config.forced_prefix] = (
            words.bos() if self.config.marker_first else words.pad()
        )
        return target

    def start_aligning(self) -> bool:
        self.decoder.aligning = self.decoder.attends
        return self.decoder.attends

    def _logits(self, tokens: Tensor, source: State) -> Tensor:
        return self.decoder.advance(tokens, source, None)[0]

    def _own_output(self, gold: Tensor, source: State) -> Tensor:
        """The model's greedy output in place of the gold one.

        No gradient passes through an argmax, so decoding first and then running the whole
        sequence gives the gradient of feeding each word back as it comes.
        """
        tokens, state, pad = gold.clone(), None, self.decoder.dictionary.pad()
        with torch.no_grad():
            for step in range(1, tokens.size(1)):
                logits, state = self.decoder.advance(tokens[:, step - 1 : step], source, state)
                if step > self.config.forced_prefix or self.config.marker_first:
                    logits[:, 0, pad] = -torch.inf
                    tokens[:, step] = logits[:, 0].argmax(-1)
        torch.clear_autocast_cache()  # weights cast under no_grad would get no gradient
        return tokens.masked_fill(gold == pad, pad)

    def attention_maps(self, src_tokens: Tensor, prev_output_tokens: Tensor) -> Maps:
        maps: Maps = []
        tokens = self.decoder.fed(prev_output_tokens)
        self.decoder.advance(tokens, self.encoder(src_tokens, maps=maps), None, maps)
        return maps

    def join(self, encoder: Encoder, decoder: Decoder) -> None:
        self.encoder, self.decoder = encoder, decoder
        decoder.marker_first = self.config.marker_first

    def max_positions(self) -> tuple[int, int]:
        return self.encoder.max_positions(), self.decoder.max_positions()

    def max_decoder_positions(self) -> int:
        return self.decoder.max_positions()
