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
from hiergen.fairseq_plugins.architectures.padding import move_padding_last
from hiergen.fairseq_plugins.architectures.positions import Positions
from hiergen.fairseq_plugins.kernels.recurrence import Recurrence, run_plainly

# Nearly half of a random batch is padding, so on a CPU it is split into groups of like length.
MAX_GROUPS = 4
MIN_GROUP_TOKENS = 1500  # in smaller groups the calls cost more than the padding
DENSE = 0.8  # a batch with a greater share of real tokens is not worth splitting


class EncoderOnly(Model):
    """A model that labels a whole string, or each prefix of it. A subclass writes `states`."""

    def __init__(self, config: Any, task: Any) -> None:
        if not hasattr(task, "per_prefix"):
            raise InputError(
                "an encoder-only model needs --task hg_classify or --task hg_next_symbol"
            )
        super().__init__(config, task)
        self.per_prefix = task.per_prefix
        self.pad = int(task.source_dictionary.pad())
        self.add_layers(len(task.source_dictionary), task.outputs)

    def add_layers(self, vocabulary_size: int, outputs: int) -> None:
        """Create the embedding and the output layer."""
        self.embedding = nn.Embedding(vocabulary_size, self.config.width, padding_idx=self.pad)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        self.output: nn.Module = nn.Linear(self.config.width, outputs)

    def states(self, tokens: Tensor) -> Tensor:
        """Return the last layer's states (batch, time, width) for `tokens` (batch, time)."""
        raise NotImplementedError

    def forward(self, src_tokens: Tensor, **_: Any) -> Tensor:
        """Return logits: (batch, outputs) for strings, or (batch, time, outputs) for prefixes."""
        with self.precision():
            states = self.states(src_tokens)
            if not self.per_prefix:
                states = self._pool(states, src_tokens)
            return self.output(states).float()

    def _pool(self, states: Tensor, tokens: Tensor) -> Tensor:
        """Return one state for each string (batch, width): the mean of its states, or the last."""
        is_pooled = tokens != self.pad  # (batch, time)
        if getattr(self.config, "pooling", "mean") == "last":
            lengths = is_pooled.sum(1, keepdim=True)
            is_pooled &= is_pooled.cumsum(1) == lengths
        return (states * is_pooled.unsqueeze(2)).sum(1) / is_pooled.sum(1, keepdim=True)


@register_model("hg_encoder_transformer_model")
class EncoderTransformer(EncoderOnly):
    """A Transformer encoder. It is causal when it labels each prefix."""

    Config = StackConfig

    def __init__(self, config: StackConfig, task: Any) -> None:
        super().__init__(config, task)
        positions = Positions(config.positions, config.width, config.heads)
        self.stack = Stack(config, self.embedding, positions, config.dropout)
        if config.torch_defaults:
            self.stack.initialise_as_torch()

    def states(self, tokens: Tensor) -> Tensor:
        """Return the last layer's states (batch, time, width) for `tokens` (batch, time)."""
        groups = self._count_groups(tokens)
        if groups > 1:
            return self._states_in_groups(tokens, groups)
        states, _ = self.stack(tokens, causal=self.per_prefix)
        return states

    def _count_groups(self, tokens: Tensor) -> int:
        """Return the number of groups of like length in which this batch is fastest."""
        groups = min(MAX_GROUPS, tokens.numel() // MIN_GROUP_TOKENS)
        if groups <= 1 or not tokens.is_cpu or self.config.plain:
            return 1
        real_share = (tokens != self.pad).float().mean()
        return 1 if real_share > DENSE else groups

    def _states_in_groups(self, tokens: Tensor, groups: int) -> Tensor:
        """Run strings of like length together, each group cut after its last real token."""
        ends = (tokens != self.pad).cumsum(1).argmax(1) + 1  # (batch)
        by_length = ends.argsort()
        padded_groups = []
        for rows in by_length.chunk(groups):
            end = int(ends[rows].max())
            states, _ = self.stack(tokens[rows, :end], causal=self.per_prefix)
            padded_groups.append(nn.functional.pad(states, (0, 0, 0, tokens.size(1) - end)))
        return torch.cat(padded_groups).index_select(0, by_length.argsort())

    def max_positions(self) -> tuple[int, int]:
        """Return the most tokens in a source and in a target."""
        limit = self.stack.positions.limit + 1  # fairseq counts a </s>, which is not read
        return limit, limit

    def attention_maps(self, src_tokens: Tensor) -> Maps:
        """Return each layer's attention weights."""
        maps: Maps = []
        self.stack(src_tokens, causal=self.per_prefix, maps=maps)
        return [("source", weights) for _, weights in maps]


@dataclass(frozen=True)
class EncoderLSTMConfig(ModelConfig):
    """The flags of the LSTM encoder."""

    layers: int = flag(1, "layers")
    width: int = flag(32, "size of the embeddings and the hidden state")
    pooling: str = flag("last", "which states a string is classified by", ("mean", "last"))


@register_model("hg_encoder_lstm_model")
class EncoderLSTM(EncoderOnly):
    """An LSTM. On strings this long and states this narrow, torch's fused one is the tuned path."""

    Config = EncoderLSTMConfig

    def __init__(self, config: EncoderLSTMConfig, task: Any) -> None:
        super().__init__(config, task)
        self.lstm = nn.LSTM(config.width, config.width, config.layers, batch_first=True)

    def states(self, tokens: Tensor) -> Tensor:
        """Return the last layer's states (batch, time, width) for `tokens` (batch, time)."""
        if (tokens[:, 0] == self.pad).any():  # padding must come last, where it changes nothing
            tokens, _, columns = move_padding_last(tokens, self.pad)
            states = self.states(tokens)
            return states.gather(1, columns.argsort(1).unsqueeze(2).expand_as(states))
        embedded = self.embedding(tokens) * self.config.width**0.5  # as the Transformer scales them
        if self.config.plain:
            return self._run_plainly(embedded)
        with torch.autocast("cpu", enabled=False):  # oneDNN has no bf16 LSTM on most CPUs
            states, _ = self.lstm(embedded)
        return states

    def _run_plainly(self, states: Tensor) -> Tensor:
        """Compute what `self.lstm` does, step by step, from embeddings (batch, time, width)."""
        batch, time, _ = states.shape
        table_rows = torch.arange(batch * time, device=states.device).view(batch, time).T
        for input_weight, recurrent_weight, *biases in self.lstm.all_weights:
            table = states.flatten(0, 1) @ input_weight.T + sum(biases)  # (batch · time, gates)
            recurrence = Recurrence("lstm", table, table_rows, recurrent_weight, None)
            hidden, _, _ = run_plainly(recurrence)  # (time, batch, width)
            states = hidden.transpose(0, 1)
        return states


_WANG = {"width": 32, "dropout": 0.0}
preset(EncoderTransformer, BUILT_IN["hg_encoder_transformer"], layers=1, heads=1, **_WANG)
preset(EncoderTransformer, BUILT_IN["hg_encoder_transformer_2x4"], layers=2, heads=4, **_WANG)
preset(EncoderLSTM, BUILT_IN["hg_encoder_lstm"])
