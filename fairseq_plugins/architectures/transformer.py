"""The Transformer, as an encoder-decoder or as one stack that reads the source and goes on.

Decoder-only, the source's keys and values are simply the target's past, so fairseq's generators
see an encoder and a decoder in every case.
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
from hiergen.fairseq_plugins.architectures.language_model import following, opened
from hiergen.fairseq_plugins.architectures.layers import Stack, StackConfig, linear, start_as_murty
from hiergen.fairseq_plugins.architectures.model import flag, preset
from hiergen.fairseq_plugins.architectures.positions import Positions
from hiergen.fairseq_plugins.kernels import linear as kernels

SEQ2SEQ, LM, PREFIX_LM = OBJECTIVES = ("seq2seq", "lm", "prefix-lm")


@dataclass(frozen=True)
class TransformerConfig(StackConfig, EncoderDecoderConfig):
    objective: str = flag(
        SEQ2SEQ,
        "lm: decoder-only, and learns to predict the source too; "
        "prefix-lm: decoder-only, and sees the source in both directions",
        OBJECTIVES,
    )
    decoder_dropout: float = flag(-1.0, "the decoder's dropout, if it is not --dropout")
    start_token: bool = flag(
        False, "read <s> before the source; decoder-only, nothing stands between it and the target"
    )


class TransformerEncoder(Encoder):
    def __init__(self, config: TransformerConfig, dictionary: Dictionary, stack: Stack) -> None:
        super().__init__(dictionary)
        self.config, self.stack = config, stack
        if config.objective == SEQ2SEQ:  # for each layer of the decoder
            each = [linear(config.width, 2 * config.width) for _ in range(config.layers)]
            self.keys_and_values: Any = nn.ModuleList(each)
            for projections in each if config.murty_defaults else ():
                start_as_murty(projections)

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor | None = None,
        maps: Maps | None = None,
        **_: Any,
    ) -> State:
        if self.config.start_token:
            src_tokens = opened(src_tokens, self.dictionary)
        own: Maps | None = None if maps is None else []
        states, seen = self.stack(src_tokens, causal=self.config.objective == LM, maps=own)
        if maps is not None and own:
            maps += [("source", weights) for _, weights in own]
        if self.config.objective != SEQ2SEQ:
            seen = seen | ({"last": states[:, -1:]} if self.config.start_token else {})
            return seen | (
                {"states": states} if self.config.objective == LM and self.training else {}
            )
        source = {"padding": seen["padding"]}
        for n, keys in enumerate(self.keys_and_values):
            source[f"kv{n}"] = kernels.linear(states, keys.weight, keys.bias, self.config.plain)
        return source

    def max_positions(self) -> int:
        return self.stack.positions.limit // (1 if self.config.objective == SEQ2SEQ else 2)


class TransformerDecoder(Decoder):
    def __init__(self, config: TransformerConfig, dictionary: Dictionary, stack: Stack) -> None:
        super().__init__(dictionary)
        self.stack, self.decoder_only = stack, config.objective != SEQ2SEQ
        self.attends = not config.start_token  # under which the source's positions are one off
        self.output, self.drops = nn.Linear(config.width, len(dictionary)), stack.rate > 0

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        past, attended = (state or source, None) if self.decoder_only else (state, source)
        # In an unbroken line the source's last word, not fairseq's start, predicts the first.
        if unbroken := state is None and "last" in source and not self.marker_first:
            tokens = nn.functional.pad(tokens[:, 1:], (1, 0), value=self.dictionary.pad())
        states, state = self.stack(tokens, causal=True, past=past, source=attended, maps=maps)
        if unbroken:
            states = torch.cat([source["last"], states[:, 1:]], 1)
        return self.output(states), state

    def alignment(self, maps: Maps, source: State) -> Tensor:
        """Decoder-only, the source is the first part of what is attended to."""
        return super().alignment(maps, source)[:, :, : source["padding"].size(1)]

    def max_positions(self) -> int:
        return self.stack.positions.limit // (1 + self.decoder_only)


@register_model("hg_transformer_model")
class Transformer(EncoderDecoder):
    Config = TransformerConfig

    def __init__(self, config: TransformerConfig, task: Any) -> None:
        def stack(words: Dictionary, rate: float, attends_to_source: bool) -> Stack:
            embedding = nn.Embedding(len(words), config.width, padding_idx=words.pad())
            nn.init.normal_(embedding.weight, std=config.width**-0.5)
            # Encoder and decoder share learned positions, but each has its own relative biases.
            own = (
                Positions(config.positions, config.width, config.heads)
                if attends_to_source and config.positions == "relative"
                else positions
            )
            return Stack(config, embedding, own, rate, attends_to_source)

        super().__init__(config, task)
        self.reads_start = config.start_token
        source, target = task.source_dictionary, task.target_dictionary
        positions = Positions(config.positions, config.width, config.heads)
        first = second = stack(source, config.dropout, attends_to_source=False)
        if config.objective == SEQ2SEQ:
            rate = config.dropout if config.decoder_dropout < 0 else config.decoder_dropout
            second = stack(target, rate, attends_to_source=True)
        elif source.symbols != target.symbols:
            raise InputError(
                "a decoder-only model needs one dictionary for both sides (--joined-dictionary)"
            )
        encoder = TransformerEncoder(config, source, first)
        self.join(encoder, TransformerDecoder(config, target, second))
        if config.torch_defaults:
            first.start_as_torch()
            if second is not first:
                second.start_as_torch(encoder.keys_and_values)

    def attention_maps(self, src_tokens: Tensor, prev_output_tokens: Tensor) -> Maps:
        maps, layers = super().attention_maps(src_tokens, prev_output_tokens), self.config.layers
        if self.reads_start and self.config.objective != SEQ2SEQ and not self.config.marker_first:
            for (_, read), (_, written) in zip(maps[:layers], maps[layers:], strict=True):
                written[:, :, 0, : read.size(3)] = read[:, :, -1]
        return maps

    def _logits(self, tokens: Tensor, source: State) -> Tensor:
        logits = super()._logits(tokens, source)
        if "states" not in source:
            return logits
        return torch.cat([self.decoder.output(source["states"][:, :-1]), logits], 1)

    def get_targets(self, sample: dict[str, Any], net_output: Any) -> Tensor:
        """A language model is trained on each source word after the first, and then the target."""
        target = super().get_targets(sample, net_output)
        if self.config.objective != LM or not self.training:
            return target
        source, pad = sample["net_input"]["src_tokens"], self.decoder.dictionary.pad()
        line = opened(source, self.encoder.dictionary) if self.reads_start else source
        return torch.cat([following(line, pad), target], 1)


preset(Transformer, BUILT_IN["hg_transformer"], objective=SEQ2SEQ)
preset(Transformer, BUILT_IN["hg_transformer_lm"], objective=LM)
preset(Transformer, BUILT_IN["hg_transformer_prefix_lm"], objective=PREFIX_LM)
