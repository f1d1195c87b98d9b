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
    drops = True  # False if, in training too, it is sure to give the same logits twice

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        """Logits (batch, time, vocabulary) after each of `tokens`, and the state after the last."""
        raise NotImplementedError

    def own_output(self, gold: Tensor, source: State, given: int) -> Tensor:
        """What it is fed if, after the `given` tokens, each is its own likeliest."""
        tokens, state = gold.clone(), None
        for step in range(1, tokens.size(1)):
            logits, state = self.advance(tokens[:, step - 1 : step], source, state)
            if step >= given:
                tokens[:, step] = self.likeliest(logits[:, 0])
        return tokens

    def likeliest(self, logits: Tensor) -> Tensor:
        logits = logits.detach().clone()
        logits[..., self.dictionary.pad()] = -torch.inf
        return logits.argmax(-1)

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
    was_right = False  # on the last batch that was fed its own output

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
                return self._free_running(tokens, source).float(), None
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

    def _free_running(self, gold: Tensor, source: State) -> Tensor:
        """The logits when the model is fed its greedy output in place of the gold one.

        No gradient passes through an argmax, so decoding first and then running the whole
        sequence gives the gradient of feeding each word back as it comes. And once a model has
        learned, its output is mostly the gold one, which a single pass can confirm.
        """
        given = 1 if self.config.marker_first else 1 + self.config.forced_prefix
        padding = gold == self.decoder.dictionary.pad()
        if self.was_right and not (self.config.plain or (self.training and self.decoder.drops)):
            logits = self._logits(gold, source)
            own = self.decoder.likeliest(logits[:, -gold.size(1) :][:, given - 1 : -1])
            if ((own == gold[:, given:]) | padding[:, given:]).all():
                return logits
        with torch.no_grad():
            tokens = torch.where(padding, gold, self.decoder.own_output(gold, source, given))
        torch.clear_autocast_cache()  # weights cast under no_grad would get no gradient
        self.was_right = torch.equal(tokens, gold)
        return self._logits(tokens, source)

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
