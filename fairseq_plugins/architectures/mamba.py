"""A selective state-space language model: Mamba (Gu and Dao 2023).

A layer has twice as many channels as the model's width, and each channel has a state of `size`
numbers. The letters in the comments are the paper's.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from fairseq.models import register_model
from torch import Tensor, nn
from torch.nn import functional

from hiergen.architectures import BUILT_IN
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_decoder import EncoderDecoderConfig, State
from hiergen.fairseq_plugins.architectures.language_model import LanguageModel, Reader
from hiergen.fairseq_plugins.architectures.model import flag, preset

FILTER_LENGTH = 4  # of the convolution, in tokens
NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class MambaConfig(EncoderDecoderConfig):
    """The flags of Mamba."""

    layers: int = flag(2, "layers")
    width: int = flag(128, "size of the embeddings; a layer has twice as many channels")
    state_size: int = flag(16, "size of each channel's state")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.layers < 1 or self.state_size < 1:
            raise InputError("--layers and --state-size must be at least 1")


def selective_scan(
    a: Tensor,  # (size, channels)
    delta: Tensor,  # (batch, time, channels)
    u: Tensor,  # (batch, time, channels)
    b: Tensor,  # (batch, time, size)
    c: Tensor,  # (batch, time, size)
    h: Tensor,  # (batch, size, channels)
) -> tuple[Tensor, Tensor]:
    """Run h ← exp(ΔA) h + Δ B u and y = C h. Return y (batch, time, channels), and the last h.

    It goes step by step, since the decays of all steps at once would not fit in a CPU's cache.
    """
    deltas = delta.unsqueeze(2).unbind(1)  # each (batch, 1, channels)
    inputs = (delta * u).unsqueeze(2).unbind(1)  # each (batch, 1, channels)
    bs = b.unsqueeze(3).unbind(1)  # each (batch, size, 1)
    cs = c.unsqueeze(2).unbind(1)  # each (batch, 1, size)
    outputs = []
    for delta_t, input_t, b_t, c_t in zip(deltas, inputs, bs, cs, strict=True):
        decayed = (delta_t * a).exp_() * h
        h = torch.baddbmm(decayed, b_t, input_t)
        outputs.append(c_t @ h)
    return torch.cat(outputs, 1), h


def _zero_at_padding(x: Tensor, is_padding: Tensor | None) -> Tensor:
    if is_padding is None:
        return x
    return x.masked_fill(is_padding.unsqueeze(2), 0)


class Block(nn.Module):
    """One residual layer: a causal convolution, a selective scan, and a gate."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        channels = 2 * width
        delta_rank = math.ceil(width / 16)
        self.selection_sizes = [delta_rank, size, size]  # of Δ, B and C
        self.norm = nn.RMSNorm(width, NORM_EPSILON)
        self.expand = nn.Linear(width, 2 * channels, bias=False)
        bound = FILTER_LENGTH**-0.5  # as for torch's Conv1d
        self.filter = nn.Parameter(torch.empty(FILTER_LENGTH, channels).uniform_(-1, 1) * bound)
        self.filter_bias = nn.Parameter(torch.empty(channels).uniform_(-1, 1) * bound)
        self.select = nn.Linear(channels, sum(self.selection_sizes), bias=False)
        self.step = nn.Linear(delta_rank, channels)  # torch draws its weights from ±1/√rank
        first_deltas = torch.empty(channels).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.step.bias.data = first_deltas.expm1().log()  # the inverse of softplus
        decay_rates = torch.arange(1.0, size + 1)  # -A, the same in every channel at first
        self.log_decay = nn.Parameter(decay_rates.log()[:, None].repeat(1, channels))
        self.skip = nn.Parameter(torch.ones(channels))  # D
        self.contract = nn.Linear(channels, width, bias=False)

    def forward(
        self, x: Tensor, window: Tensor | None, h: Tensor | None, is_padding: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the output for `x` (batch, time, width), and the new `window` and `h`.

        `window` holds the convolution's last inputs (batch, FILTER_LENGTH - 1, channels), and `h`
        is the scan's state. Both are None at the start of a line.
        """
        inputs, gate = self.expand(self.norm(x)).chunk(2, 2)  # each (batch, time, channels)
        if window is None or h is None:
            batch, _, channels = inputs.shape
            window = inputs.new_zeros(batch, FILTER_LENGTH - 1, channels)
            h = inputs.new_zeros(batch, *self.log_decay.shape, dtype=torch.float32)
        history = torch.cat([window, _zero_at_padding(inputs, is_padding)], 1)
        u = _zero_at_padding(functional.silu(self._convolve(history)), is_padding)
        y, h = self._scan(u, h)
        y = (y.to(u.dtype) + self.skip * u) * functional.silu(gate)
        return x + self.contract(y), history[:, 1 - FILTER_LENGTH :], h

    def _convolve(self, history: Tensor) -> Tensor:
        """Filter each channel over time. The result lacks the first FILTER_LENGTH - 1 steps."""
        time = history.size(1) - (FILTER_LENGTH - 1)
        total: Tensor = self.filter_bias
        for offset, weight in enumerate(self.filter):
            total = total + history[:, offset : offset + time] * weight
        return total

    def _scan(self, u: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        """Compute Δ, B and C from the input `u`, and run the scan from the state `h`."""
        low_rank_delta, b, c = self.select(u).split(self.selection_sizes, 2)
        a = -self.log_decay.exp()
        delta = functional.softplus(self.step(low_rank_delta))
        with torch.autocast(u.device.type, enabled=False):  # in 16 bits, slow decays round to 1
            return selective_scan(*(operand.float() for operand in (a, delta, u, b, c, h)))


class MambaReader(Reader):
    """An embedding, a stack of blocks, and a last norm."""

    def __init__(self, config: MambaConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, config.width)
        nn.init.normal_(self.embedding.weight, std=0.02)
        self.blocks: Any = nn.ModuleList(
            Block(config.width, config.state_size) for _ in range(config.layers)
        )
        self.norm = nn.RMSNorm(config.width, NORM_EPSILON)

    def forward(
        self, tokens: Tensor, state: State | None, is_padding: Tensor | None = None
    ) -> tuple[Tensor, State]:
        """Return the outputs (batch, time, width), and each block's state after the last token."""
        previous = state or {}
        new_state = {}
        x = self.embedding(tokens)
        for depth, block in enumerate(self.blocks):
            window = previous.get(f"window{depth}")
            h = previous.get(f"state{depth}")
            x, window, h = block(x, window, h, is_padding)
            new_state[f"window{depth}"] = window
            new_state[f"state{depth}"] = h
        return self.norm(x), new_state

    def taps(self) -> list[nn.Module]:
        """Return the embedding and the blocks, which are plain modules and so need no `Tap`."""
        return [self.embedding, *self.blocks]


@register_model("hg_mamba_model")
class Mamba(LanguageModel):
    """A language model of Mamba blocks."""

    Config = MambaConfig
    Reader = MambaReader


preset(Mamba, BUILT_IN["hg_mamba_lm"])
