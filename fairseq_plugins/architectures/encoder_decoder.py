"""The frame of our encoder-decoders: fairseq's incremental decoding, and teacher forcing.

An encoder's output and a decoder's memory are both a `State`: tensors with the batch first.
Reordering under beam search is then the same for every model.
"""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.models import FairseqEncoder, FairseqIncrementalDecoder
from torch import Tensor

from hiergen.activations import MultiHead
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.model import Model, ModelConfig, flag
from hiergen.fairseq_plugins.architectures.taps import LayersByStack

State = dict[str, Tensor]
# For each attention, its kind ("source", "self" or "cross") and weights (batch, head, query, key).
Maps = list[tuple[str, Tensor]]


def reorder_state(state: State, order: Tensor) -> State:
    """Return the state of these rows of the batch, in this order."""
    return {name: tensor.index_select(0, order) for name, tensor in state.items()}


@dataclass(frozen=True)
class EncoderDecoderConfig(ModelConfig):
    """The flags that say what a decoder is fed."""

    teacher_forcing: float = flag(1.0, "share of batches fed the gold output, not the model's own")
    forced_prefix: int = flag(0, "target tokens that are given, not predicted: 1 for a marker")
    marker_first: bool = flag(False, "with --forced-prefix 1, feed the marker and then <s>")

    def __post_init__(self) -> None:
        if self.marker_first and self.forced_prefix != 1:
            raise InputError("--marker-first needs --forced-prefix 1")


class Encoder(FairseqEncoder):
    """An encoder whose output is a `State`."""

    def reorder_encoder_out(self, encoder_out: State, new_order: Tensor) -> State:
        """Keep these rows of the output, as beam search asks."""
        return reorder_state(encoder_out, new_order)


class Decoder(FairseqIncrementalDecoder):
    """A decoder whose memory is a `State`. A subclass need only write `advance`."""

    attends = False  # whether `advance` puts its attention to the source into `maps`
    aligning = False  # set under --print-alignment
    marker_first = False
    has_dropout = True  # False only if, in training too, it is sure to give the same logits twice

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        """Read `tokens` (batch, time), going on from `state`, or from the start if that is None.

        Return the logits after each token (batch, time, vocabulary), and the state after the last.
        If `maps` is a list, the attention weights are added to it.
        """
        raise NotImplementedError

    def greedy_tokens(self, gold: Tensor, source: State, prefix_length: int) -> Tensor:
        """Return `gold` (batch, time), with the decoder's likeliest tokens after the prefix."""
        tokens = gold.clone()
        state = None
        for step in range(1, tokens.size(1)):
            logits, state = self.advance(tokens[:, step - 1 : step], source, state)
            if step >= prefix_length:
                tokens[:, step] = self.likeliest_tokens(logits[:, 0])
        return tokens

    def likeliest_tokens(self, logits: Tensor) -> Tensor:
        """Return the argmax over the vocabulary, never choosing padding."""
        logits = logits.detach().clone()
        logits[..., self.dictionary.pad()] = -torch.inf
        return logits.argmax(-1)

    def input_tokens(self, previous: Tensor) -> Tensor:
        """Return what the decoder reads, given fairseq's `</s> marker words`.

        Under --marker-first that is `marker <s> words`, so the state holds the marker a step sooner.
        """
        if not self.marker_first or previous.size(1) < 2:
            return previous
        marker = previous[:, 1:2]
        start = torch.full_like(marker, self.dictionary.bos())
        return torch.cat([marker, start, previous[:, 2:]], 1)

    def forward(
        self,
        prev_output_tokens: Tensor,
        encoder_out: State,
        incremental_state: dict[str, Any] | None = None,
        **_: Any,
    ) -> tuple[Tensor, Tensor | None]:
        """Return the logits after the tokens not yet read, and the alignment if it is asked for."""
        state = self.get_incremental_state(incremental_state, "state")
        tokens = prev_output_tokens[:, -1:]  # the state holds all the others
        if state is None:
            tokens = self.input_tokens(prev_output_tokens)
        maps: Maps | None = [] if self.aligning else None
        logits, state = self.advance(tokens, encoder_out, state, maps)
        # A marker that is to be read first arrives only with the second call, which starts afresh.
        awaits_marker = self.marker_first and prev_output_tokens.size(1) < 2
        if not awaits_marker:
            self.set_incremental_state(incremental_state, "state", state)
        if not maps:
            return logits, None
        return logits, self.alignment(maps, encoder_out)

    def alignment(self, maps: Maps, source: State) -> Tensor:
        """Return the last layer's attention, averaged over its heads as in fairseq."""
        _, weights = maps[-1]
        return weights.mean(1)  # (batch, time, source)

    def reorder_incremental_state(
        self, incremental_state: dict[str, Any], new_order: Tensor
    ) -> None:
        """Keep these rows of the decoder's memory, as beam search asks."""
        state = self.get_incremental_state(incremental_state, "state")
        if state:
            self.set_incremental_state(incremental_state, "state", reorder_state(state, new_order))


class EncoderDecoder(Model):
    """A model that writes an output for a source. A subclass calls `attach` with its two halves."""

    encoder: Encoder
    decoder: Decoder
    last_output_was_gold = False  # on the last batch that was fed the model's own output

    def attach(self, encoder: Encoder, decoder: Decoder) -> None:
        """Make these the model's encoder and decoder."""
        self.encoder = encoder
        self.decoder = decoder
        decoder.marker_first = self.config.marker_first

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor,
        prev_output_tokens: Tensor,
        free_running: bool = False,
        **encoder_inputs: Any,
    ) -> tuple[Tensor, Tensor | None]:
        """Return the logits (batch, time, vocabulary), and the alignment if it is asked for.

        A `free_running` decoder is fed its own output in place of the gold one.
        """
        with self.precision():
            source = self.encoder(src_tokens, src_lengths, **encoder_inputs)
            if self.decoder.aligning:
                return self.decoder(prev_output_tokens, source)
            tokens = self.decoder.input_tokens(prev_output_tokens)
            if free_running or self._draw_free_running():
                logits = self._free_running_logits(tokens, source)
            else:
                logits = self._logits(tokens, source)
            return logits.float(), None

    def _draw_free_running(self) -> bool:
        """Decide at random whether this training batch goes without teacher forcing."""
        if not self.training or self.config.teacher_forcing >= 1:
            return False
        return bool(torch.rand(()) >= self.config.teacher_forcing)

    def _logits(self, tokens: Tensor, source: State) -> Tensor:
        logits, _ = self.decoder.advance(tokens, source, None)
        return logits

    def _free_running_logits(self, gold: Tensor, source: State) -> Tensor:
        """Return the logits when the model is fed its greedy output in place of the gold one.

        No gradient passes through an argmax, so decoding first and then running the whole
        sequence gives the gradient of feeding each word back as it comes. And once a model has
        learned, its output is mostly the gold one, which a single pass can confirm.
        """
        prefix_length = 1 if self.config.marker_first else 1 + self.config.forced_prefix
        is_random = self.training and self.decoder.has_dropout
        if self.last_output_was_gold and not is_random and not self.config.plain:
            logits = self._logits(gold, source)
            if self._predicts_gold(logits, gold, prefix_length):
                return logits
        with torch.no_grad():
            greedy = self.decoder.greedy_tokens(gold, source, prefix_length)
            tokens = torch.where(gold == self.decoder.dictionary.pad(), gold, greedy)
        torch.clear_autocast_cache()  # weights cast under no_grad would get no gradient
        self.last_output_was_gold = torch.equal(tokens, gold)
        return self._logits(tokens, source)

    def _predicts_gold(self, logits: Tensor, gold: Tensor, prefix_length: int) -> bool:
        """Whether every gold token after the prefix is the likeliest, given those before it."""
        target_logits = logits[:, -gold.size(1) :]  # a language model's begin with the source's
        predicted = self.decoder.likeliest_tokens(target_logits[:, prefix_length - 1 : -1])
        expected = gold[:, prefix_length:]
        is_padding = expected == self.decoder.dictionary.pad()
        return bool(((predicted == expected) | is_padding).all())

    def get_targets(self, sample: dict[str, Any], net_output: Any) -> Tensor:
        """Return the tokens to predict, with the forced prefix as padding, which criteria skip.

        Under --marker-first the marker's place holds <s>, since that is what follows the marker.
        """
        dictionary = self.decoder.dictionary
        filler = dictionary.bos() if self.config.marker_first else dictionary.pad()
        target = sample["target"].clone()
        target[:, : self.config.forced_prefix] = filler
        return target

    def start_aligning(self) -> bool:
        """From now on, give fairseq the attention to the source. Return False if there is none."""
        self.decoder.aligning = self.decoder.attends
        return self.decoder.attends

    def attention_maps(self, src_tokens: Tensor, prev_output_tokens: Tensor) -> Maps:
        """Return the weights of every attention: the encoder's, and then the decoder's."""
        maps: Maps = []
        source = self.encoder(src_tokens, maps=maps)
        self.decoder.advance(self.decoder.input_tokens(prev_output_tokens), source, None, maps)
        return maps

    def layers_by_stack(self) -> LayersByStack:
        """Return the modules at which `hiergen inspect` reads and patches. By default there are none."""
        return {}

    def multi_heads(self) -> list[MultiHead]:
        """Return each attention that has heads."""
        return []

    def position_of_step(self, step: int, source_length: int) -> int:
        """Return the position in the decoder's stack whose vector predicts this token of the target.

        Both count from 0. In a language model, the source's tokens come first.
        """
        return step

    def max_positions(self) -> tuple[int, int]:
        """Return the most tokens in a source and in an output."""
        return self.encoder.max_positions(), self.decoder.max_positions()

    def max_decoder_positions(self) -> int:
        """Return the most tokens in an output."""
        return self.decoder.max_positions()
