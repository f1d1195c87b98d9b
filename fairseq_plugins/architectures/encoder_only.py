"""The encoder-only models of Wang (2021, section 4.1): a Transformer or an LSTM, and one linear layer."""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.models import register_model
from torch import Tensor, nn

from hiergen.architectures import BUILT_IN
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_decoder import Maps
from hiergen.fairseq_plugins.architectures.layers import Stack, StackConfig
from hiergen.fairseq_plugins.architectures.model import Model, ModelConfig, flag, preset
from hiergen.fairseq_plugins.architectures.positions import Positions
from hiergen.fairseq_plugins.kernels.recurrence import Recurrence, run_plainly

MOST_GROUPS, GROUP_TOKENS = 4, 1500  # in smaller groups the calls cost more than the padding


class EncoderOnly(Model):
    """Logits (batch, outputs) for a whole string, or (batch, time, outputs) for each prefix."""

    def __init__(self, config: Any, task: Any) -> None:
        if not hasattr(task, "per_prefix"):
            raise InputError(
                "an encoder-only model needs --task hg_classify or --task hg_next_symbol"
            )
        super().__init__(config, task)
        self.per_prefix, self.pad = task.per_prefix, int(task.source_dictionary.pad())
        self.add_layers(len(task.source_dictionary), task.outputs)

    def add_layers(self, words: int, outputs: int) -> None:
        self.embedding = nn.Embedding(words, self.config.width, padding_idx=self.pad)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        self.output: nn.Module = nn.Linear(self.config.width, outputs)

    def states(self, tokens: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, src_tokens: Tensor, **_: Any) -> Tensor:
        with self.precision():
            states = self.states(src_tokens)
            if not self.per_prefix:
                pooled = src_tokens != self.pad
                if getattr(self.config, "pooling", "mean") == "last":
                    pooled &= pooled.cumsum(1) == pooled.sum(1, keepdim=True)
                states = (states * pooled.unsqueeze(2)).sum(1) / pooled.sum(1, keepdim=True)
            return self.output(states).float()


@register_model("hg_encoder_transformer_model")
class EncoderTransformer(EncoderOnly):
    Config = StackConfig

    def __init__(self, config: StackConfig, task: Any) -> None:
        super().__init__(config, task)
        positions = Positions(config.positions, config.width, config.heads)
        self.stack = Stack(config, self.embedding, positions, config.dropout)
        if config.torch_defaults:
            self.stack.start_as_torch()

    def states(self, tokens: Tensor) -> Tensor:
        groups = min(MOST_GROUPS, tokens.numel() // GROUP_TOKENS)
        may_group = groups > 1 and tokens.is_cpu and not self.config.plain
        if not may_group or (real := tokens != self.pad).float().mean() > 0.8:
            return self.stack(tokens, causal=self.per_prefix)[0]
        # Nearly half of a random batch is padding, so strings of like length go through together.
        ends = real.cumsum(1).argmax(1) + 1
        order, parts = ends.argsort(), []
        for rows in order.chunk(groups):
            end = int(ends[rows].max())
            states = self.stack(tokens[rows, :end], causal=self.per_prefix)[0]
            parts.append(nn.functional.pad(states, (0, 0, 0, tokens.size(1) - end)))
        return torch.cat(parts).index_select(0, order.argsort())

    def max_positions(self) -> tuple[int, int]:
        return (self.stack.positions.limit + 1,) * 2  # fairseq counts a </s>, which is not read

    def attention_maps(self, src_tokens: Tensor) -> Maps:
        maps: Maps = []
        self.stack(src_tokens, causal=self.per_prefix, maps=maps)
        return [("source", weights) for _, weights in maps]


@dataclass(frozen=True)
class EncoderLSTMConfig(ModelConfig):
    layers: int = flag(1, "layers")
    width: int = flag(32, "size of the embeddings and the hidden state")
    pooling: str = flag("last", "which states a string is classified by", ("mean", "last"))


@register_model("hg_encoder_lstm_model")
class EncoderLSTM(EncoderOnly):
    """On strings this long and states this narrow, torch's fused LSTM is the tuned path."""

    Config = EncoderLSTMConfig

    def __init__(self, config: EncoderLSTMConfig, task: Any) -> None:
        super().__init__(config, task)
        self.lstm = nn.LSTM(config.width, config.width, config.layers, batch_first=True)

    def states(self, tokens: Tensor) -> Tensor:
        padding = tokens == self.pad
        if padding[:, 0].any():  # padding must come last, where it changes nothing
            order = padding.sort(dim=1, stable=True).indices
            states = self.states(tokens.gather(1, order))
            return states.gather(1, order.argsort(1).unsqueeze(2).expand_as(states))
        states = self.embedding(tokens) * self.config.width**0.5  # as the Transformer scales them
        if not self.config.plain:
            with torch.autocast("cpu", enabled=False):  # oneDNN has no bf16 LSTM on most CPUs
                return self.lstm(states)[0]
        rows = torch.arange(tokens.numel(), device=tokens.device).view(tokens.shape).T
        for inputs, recurrent, *biases in self.lstm.all_weights:
            table = states.flatten(0, 1) @ inputs.T + sum(biases)
            states = run_plainly(Recurrence("lstm", table, rows, recurrent, None))[0].transpose(
                0, 1
            )
        return states


preset(
    EncoderTransformer, BUILT_IN["hg_encoder_transformer"], layers=1, heads=1, width=32, dropout=0.0
)
preset(
    EncoderTransformer,
    BUILT_IN["hg_encoder_transformer_2x4"],
    layers=2,
    heads=4,
    width=32,
    dropout=0.0,
)
preset(EncoderLSTM, BUILT_IN["hg_encoder_lstm"])
