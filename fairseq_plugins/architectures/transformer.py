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

from hiergen.activations import DECODER, ENCODER, MultiHead
from hiergen.architectures import BUILT_IN, OBJECTIVES
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_decoder import (
    Decoder,
    Encoder,
    EncoderDecoder,
    EncoderDecoderConfig,
    Maps,
    State,
)
from hiergen.fairseq_plugins.architectures.language_model import next_tokens, with_start_token
from hiergen.fairseq_plugins.architectures.layers import (
    Stack,
    StackConfig,
    initialise_as_murty,
    xavier_linear,
)
from hiergen.fairseq_plugins.architectures.model import flag, preset
from hiergen.fairseq_plugins.architectures.positions import Positions
from hiergen.fairseq_plugins.architectures.taps import LayersByStack
from hiergen.fairseq_plugins.kernels.linear import linear

SEQ2SEQ, LM, PREFIX_LM = OBJECTIVES


@dataclass(frozen=True)
class TransformerConfig(StackConfig, EncoderDecoderConfig):
    """The flags of a Transformer that writes an output."""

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

    @property
    def decoder_only(self) -> bool:
        """Whether one stack reads both the source and the target."""
        return self.objective != SEQ2SEQ


def _max_positions(stack: Stack, decoder_only: bool) -> int:
    """Return the most tokens on one side. Decoder-only, source and target share the positions."""
    limit = stack.positions.limit
    return limit // 2 if decoder_only else limit


class TransformerEncoder(Encoder):
    """Reads the source, and gives the keys and values that each layer of the decoder attends to."""

    def __init__(self, config: TransformerConfig, dictionary: Dictionary, stack: Stack) -> None:
        super().__init__(dictionary)
        self.config = config
        self.stack = stack
        if config.decoder_only:
            return
        projections = [xavier_linear(config.width, 2 * config.width) for _ in range(config.layers)]
        if config.murty_defaults:
            for projection in projections:
                initialise_as_murty(projection)
        self.keys_and_values: Any = nn.ModuleList(projections)

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor | None = None,
        maps: Maps | None = None,
        **_: Any,
    ) -> State:
        """Return the source's padding, and its keys and values for each layer of the decoder.

        Decoder-only, there may also be "last", the state that predicts the target's first word,
        and "states", those that predict the source's own words.
        """
        config = self.config
        if config.start_token:
            src_tokens = with_start_token(src_tokens, self.dictionary)
        states, stack_state = self._read(src_tokens, maps)  # (batch, time, width)
        if not config.decoder_only:
            source = {"padding": stack_state["padding"]}
            for depth, projection in enumerate(self.keys_and_values):
                source[f"kv{depth}"] = linear(
                    states, projection.weight, projection.bias, config.plain
                )
            return source
        if config.start_token:
            stack_state["last"] = states[:, -1:]
        if config.objective == LM and self.training:
            stack_state["states"] = states
        return stack_state

    def _read(self, tokens: Tensor, maps: Maps | None) -> tuple[Tensor, State]:
        """Run the stack. Its attention goes into `maps` under the kind "source"."""
        causal = self.config.objective == LM
        if maps is None:
            return self.stack(tokens, causal=causal)
        stack_maps: Maps = []
        states, stack_state = self.stack(tokens, causal=causal, maps=stack_maps)
        maps.extend(("source", weights) for _, weights in stack_maps)
        return states, stack_state

    def max_positions(self) -> int:
        """Return the most tokens in a source."""
        return _max_positions(self.stack, self.config.decoder_only)


class TransformerDecoder(Decoder):
    """Writes the target. Decoder-only, its stack is the encoder's."""

    def __init__(self, config: TransformerConfig, dictionary: Dictionary, stack: Stack) -> None:
        super().__init__(dictionary)
        self.stack = stack
        self.output = nn.Linear(config.width, len(dictionary))
        self.decoder_only = config.decoder_only
        self.attends = not config.start_token  # under which the source's positions are one off
        self.has_dropout = stack.dropout_rate > 0

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        """Return the logits after each token, and the keys and values of all the tokens so far."""
        # If the target follows the source directly, the source's last word predicts its first.
        # fairseq's start token is then no part of the line, and is read as padding.
        follows_directly = state is None and "last" in source and not self.marker_first
        if follows_directly:
            tokens = nn.functional.pad(tokens[:, 1:], (1, 0), value=self.dictionary.pad())
        if self.decoder_only:
            states, state = self.stack(tokens, causal=True, past=state or source, maps=maps)
        else:
            states, state = self.stack(tokens, causal=True, past=state, source=source, maps=maps)
        if follows_directly:
            states = torch.cat([source["last"], states[:, 1:]], 1)
        return self.output(states), state

    def alignment(self, maps: Maps, source: State) -> Tensor:
        """Return the attention to the source, which decoder-only is the first part of the keys."""
        source_length = source["padding"].size(1)
        return super().alignment(maps, source)[:, :, :source_length]

    def max_positions(self) -> int:
        """Return the most tokens in an output."""
        return _max_positions(self.stack, self.decoder_only)


def _embedding(dictionary: Dictionary, width: int) -> nn.Embedding:
    embedding = nn.Embedding(len(dictionary), width, padding_idx=dictionary.pad())
    nn.init.normal_(embedding.weight, std=width**-0.5)
    return embedding


def _decoder_stack(
    config: TransformerConfig, dictionary: Dictionary, positions: Positions
) -> Stack:
    """Build the second stack of an encoder-decoder, given the `positions` of the first."""
    embedding = _embedding(dictionary, config.width)
    # Encoder and decoder share learned positions, but each has its own relative biases.
    if config.positions == "relative":
        positions = Positions(config.positions, config.width, config.heads)
    dropout_rate = config.dropout if config.decoder_dropout < 0 else config.decoder_dropout
    return Stack(config, embedding, positions, dropout_rate, attends_to_source=True)


@register_model("hg_transformer_model")
class Transformer(EncoderDecoder):
    """The Transformer of Vaswani et al. (2017), or its decoder alone as a language model."""

    Config = TransformerConfig

    def __init__(self, config: TransformerConfig, task: Any) -> None:
        super().__init__(config, task)
        self.reads_start = config.start_token
        source_words = task.source_dictionary
        target_words = task.target_dictionary
        positions = Positions(config.positions, config.width, config.heads)
        embedding = _embedding(source_words, config.width)
        encoder_stack = Stack(config, embedding, positions, config.dropout)
        if not config.decoder_only:
            decoder_stack = _decoder_stack(config, target_words, positions)
        elif source_words.symbols == target_words.symbols:
            decoder_stack = encoder_stack
        else:
            raise InputError(
                "a decoder-only model needs one dictionary for both sides (--joined-dictionary)"
            )
        encoder = TransformerEncoder(config, source_words, encoder_stack)
        decoder = TransformerDecoder(config, target_words, decoder_stack)
        self.attach(encoder, decoder)
        if config.torch_defaults:
            encoder_stack.initialise_as_torch()
            if not config.decoder_only:
                decoder_stack.initialise_as_torch(encoder.keys_and_values)

    def attention_maps(self, src_tokens: Tensor, prev_output_tokens: Tensor) -> Maps:
        """Return the weights of every attention: the encoder's, and then the decoder's."""
        maps = super().attention_maps(src_tokens, prev_output_tokens)
        config = self.config
        if config.decoder_only and config.start_token and not config.marker_first:
            # The source's last word predicts the target's first, so that row is the source's last.
            source_maps = maps[: config.layers]
            target_maps = maps[config.layers :]
            for (_, of_source), (_, of_target) in zip(source_maps, target_maps, strict=True):
                of_target[:, :, 0, : of_source.size(3)] = of_source[:, :, -1]
        return maps

    def _stacks(self) -> dict[str, Any]:
        if self.config.decoder_only:
            return {DECODER: self.decoder.stack}
        return {ENCODER: self.encoder.stack, DECODER: self.decoder.stack}

    def layers_by_stack(self) -> LayersByStack:
        """Return the taps of each stack."""
        return {name: stack.taps() for name, stack in self._stacks().items()}

    def multi_heads(self) -> list[MultiHead]:
        """Return every attention: the encoder's, and then the decoder's."""
        return [each for name, stack in self._stacks().items() for each in stack.multi_heads(name)]

    def position_of_step(self, step: int, source_length: int) -> int:
        """Return the position in the decoder's stack whose vector predicts this token of the target."""
        config = self.config
        if not config.decoder_only:
            return step
        if step == 0 and config.start_token and not config.marker_first:
            return source_length - 1  # the source's last word predicts the target's first
        return source_length + step

    def _logits(self, tokens: Tensor, source: State) -> Tensor:
        """Return the target's logits, after the source's if a language model is being trained."""
        target_logits = super()._logits(tokens, source)
        if "states" not in source:
            return target_logits
        source_logits = self.decoder.output(source["states"][:, :-1])
        return torch.cat([source_logits, target_logits], 1)

    def get_targets(self, sample: dict[str, Any], net_output: Any) -> Tensor:
        """Return the tokens to predict. A language model is trained on the source's words too."""
        target = super().get_targets(sample, net_output)
        if self.config.objective != LM or not self.training:
            return target
        line = sample["net_input"]["src_tokens"]
        if self.reads_start:
            line = with_start_token(line, self.encoder.dictionary)
        return torch.cat([next_tokens(line, self.decoder.dictionary.pad()), target], 1)


preset(Transformer, BUILT_IN["hg_transformer"], objective=SEQ2SEQ)
preset(Transformer, BUILT_IN["hg_transformer_lm"], objective=LM)
preset(Transformer, BUILT_IN["hg_transformer_prefix_lm"], objective=PREFIX_LM)
