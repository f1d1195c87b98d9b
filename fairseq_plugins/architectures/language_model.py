"""The frame of our recurrent language models, whose line is `<s> source target </s>`.

The state after the source is the encoder's output, so fairseq's generators work unchanged.
"""

from typing import Any

import torch
from fairseq.data import Dictionary
from torch import Tensor, nn

from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_decoder import (
    Decoder,
    Encoder,
    EncoderDecoder,
    Maps,
    State,
)


class Reader(nn.Module):
    def forward(
        self, tokens: Tensor, state: State | None, padding: Tensor | None = None
    ) -> tuple[Tensor, State]:
        """Outputs (batch, time, width), and the state after the last. Padding comes first."""
        raise NotImplementedError


def opened(src_tokens: Tensor, words: Dictionary) -> Tensor:
    """Each source with its padding first, and with <s> before it in place of </s> after it."""
    real, order = (src_tokens != words.pad()).sort(dim=1, stable=True)
    shifted = src_tokens.gather(1, order).roll(1, 1).masked_fill(~real, words.pad())
    return shifted.masked_fill(real & (real.cumsum(1) == 1), words.bos())


def following(line: Tensor, pad: int) -> Tensor:
    """What is to be predicted after each token of an opened source but its last."""
    return line[:, 1:].masked_fill(line[:, :-1] == pad, pad)


class SourceReading(Encoder):
    def __init__(self, dictionary: Dictionary, reader: Reader) -> None:
        super().__init__(dictionary)
        self.reader = reader

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None, **_: Any) -> State:
        line = opened(src_tokens, self.dictionary)
        padding = line == self.dictionary.pad()
        states, state = self.reader(line, None, padding if padding.any() else None)
        return state | {"states": states if self.training else states[:, -1:]}


class Continuation(Decoder):
    def __init__(self, dictionary: Dictionary, reader: Reader, width: int) -> None:
        super().__init__(dictionary)
        self.shared = [reader]  # in a list, so that the encoder alone owns the weights
        self.output = nn.Linear(width, len(dictionary))

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        parts = []
        if state is None:
            state = {name: tensor for name, tensor in source.items() if name != "states"}
            if not self.marker_first:  # the first token is fairseq's start, and no part of the line
                parts, tokens = [source["states"][:, -1:]], tokens[:, 1:]
        if tokens.size(1):
            states, state = self.shared[0](tokens, state)
            parts.append(states)
        return self.output(torch.cat(parts, 1)), state


class LanguageModel(EncoderDecoder):
    """Trained on every word of the line, and validated on the target. A subclass names its `Reader`."""

    Reader: Any  # built from the config and the number of words
    is_language_model = reads_start = True

    def __init__(self, config: Any, task: Any) -> None:
        super().__init__(config, task)
        words = task.source_dictionary
        if words.symbols != task.target_dictionary.symbols:
            raise InputError(
                "a language model needs one dictionary for both sides (--joined-dictionary)"
            )
        reader = self.Reader(config, len(words))
        self.join(
            SourceReading(words, reader), Continuation(task.target_dictionary, reader, config.width)
        )

    def _logits(self, tokens: Tensor, source: State) -> Tensor:
        logits = super()._logits(tokens, source)
        if not self.training:
            return logits
        return torch.cat([self.decoder.output(source["states"][:, :-1]), logits], 1)

    def get_targets(self, sample: dict[str, Any], net_output: Any) -> Tensor:
        target, words = super().get_targets(sample, net_output), self.encoder.dictionary
        if not self.training:
            return target
        line = opened(sample["net_input"]["src_tokens"], words)
        return torch.cat([following(line, words.pad()), target], 1)
