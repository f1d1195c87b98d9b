"""The frame of language models that carry a state along the line `<s> source target </s>`.

The state after the source is the encoder's output, so fairseq's generators work unchanged.
"""

from typing import Any

import torch
from fairseq.data import Dictionary
from torch import Tensor, nn

from hiergen.activations import DECODER
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_decoder import (
    Decoder,
    Encoder,
    EncoderDecoder,
    Maps,
    State,
)
from hiergen.fairseq_plugins.architectures.padding import move_padding_first
from hiergen.fairseq_plugins.architectures.taps import LayersByStack


class Reader(nn.Module):
    """The network of a language model, which reads the source and then the target."""

    def forward(
        self, tokens: Tensor, state: State | None, is_padding: Tensor | None = None
    ) -> tuple[Tensor, State]:
        """Return the outputs (batch, time, width), and the state after the last token.

        Any padding comes first.
        """
        raise NotImplementedError

    def taps(self) -> list[nn.Module]:
        """Return the modules that give the embeddings, and then each layer's output."""
        raise NotImplementedError


def with_start_token(src_tokens: Tensor, dictionary: Dictionary) -> Tensor:
    """Turn each `source </s>` into `<s> source`, with its padding first."""
    tokens, is_padding, _ = move_padding_first(src_tokens, dictionary.pad())
    shifted = tokens.roll(1, dims=1).masked_fill(is_padding, dictionary.pad())
    is_first = (~is_padding).cumsum(1) == 1
    return shifted.masked_fill(is_first, dictionary.bos())


def next_tokens(line: Tensor, pad: int) -> Tensor:
    """Return the token after each one but the last. Nothing is predicted after padding."""
    return line[:, 1:].masked_fill(line[:, :-1] == pad, pad)


class LanguageModelEncoder(Encoder):
    """Reads `<s> source`."""

    def __init__(self, dictionary: Dictionary, reader: Reader) -> None:
        super().__init__(dictionary)
        self.reader = reader

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None, **_: Any) -> State:
        """Return the reader's state, with its outputs under "states"."""
        line = with_start_token(src_tokens, self.dictionary)
        is_padding = line == self.dictionary.pad()
        outputs, state = self.reader(line, None, is_padding if is_padding.any() else None)
        if not self.training:  # only training predicts the source's own words
            outputs = outputs[:, -1:]
        return state | {"states": outputs}


class LanguageModelDecoder(Decoder):
    """Goes on from the end of the source, with the encoder's reader."""

    def __init__(self, dictionary: Dictionary, reader: Reader, width: int) -> None:
        super().__init__(dictionary)
        self.shared_reader = [reader]  # in a list, so that the encoder alone owns the weights
        self.output = nn.Linear(width, len(dictionary))

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        """Return the logits after each token, and the reader's state after the last."""
        outputs = []  # each (batch, time, width)
        if state is None:
            state = {name: tensor for name, tensor in source.items() if name != "states"}
            if not self.marker_first:
                # fairseq's start token is no part of the line: the source's last word stands for it.
                outputs.append(source["states"][:, -1:])
                tokens = tokens[:, 1:]
        if tokens.size(1) > 0:
            (reader,) = self.shared_reader
            target_outputs, state = reader(tokens, state)
            outputs.append(target_outputs)
        return self.output(torch.cat(outputs, 1)), state


class LanguageModel(EncoderDecoder):
    """Trained on every word of the line, and validated on the target. A subclass names its `Reader`."""

    Reader: Any  # built from the config and the size of the vocabulary
    is_language_model = True
    reads_start = True

    def __init__(self, config: Any, task: Any) -> None:
        super().__init__(config, task)
        if task.source_dictionary.symbols != task.target_dictionary.symbols:
            raise InputError(
                "a language model needs one dictionary for both sides (--joined-dictionary)"
            )
        reader = self.Reader(config, len(task.source_dictionary))
        encoder = LanguageModelEncoder(task.source_dictionary, reader)
        decoder = LanguageModelDecoder(task.target_dictionary, reader, config.width)
        self.attach(encoder, decoder)

    def layers_by_stack(self) -> LayersByStack:
        """Return the reader's taps."""
        return {DECODER: self.encoder.reader.taps()}

    def position_of_step(self, step: int, source_length: int) -> int:
        """Return the position in the line whose vector predicts this token of the target."""
        if self.config.marker_first:
            return source_length + step
        return source_length - 1 + step

    def _logits(self, tokens: Tensor, source: State) -> Tensor:
        """Return the target's logits, which in training follow those of the source's words."""
        target_logits = super()._logits(tokens, source)
        if not self.training:
            return target_logits
        source_logits = self.decoder.output(source["states"][:, :-1])
        return torch.cat([source_logits, target_logits], 1)

    def get_targets(self, sample: dict[str, Any], net_output: Any) -> Tensor:
        """Return the tokens to predict: the target, which in training follows the source's words."""
        target = super().get_targets(sample, net_output)
        if not self.training:
            return target
        dictionary = self.encoder.dictionary
        line = with_start_token(sample["net_input"]["src_tokens"], dictionary)
        return torch.cat([next_tokens(line, dictionary.pad()), target], 1)
