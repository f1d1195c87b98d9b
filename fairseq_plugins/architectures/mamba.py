"""A selective state-space language model: Mamba (Gu and Dao 2023).

Shapes: B sentences, T steps, K channels (twice the width), N state dimensions.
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

KERNEL = 4
EPSILON = 1e-5  # of the RMS norms


@dataclass(frozen=True)
class MambaConfig(EncoderDecoderConfig):
    layers: int = flag(2, "layers")
    width: int = flag(128, "size of the embeddings; a layer has twice as many channels")
    state_size: int = flag(16, "size of each channel's state")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.layers < 1 or self.state_size < 1:
            raise InputError("--layers and --state-size must be at least 1")


def scan(
    a: Tensor, delta: Tensor, u: Tensor, b: Tensor, c: Tensor, h: Tensor
) -> tuple[Tensor, Tensor]:
    """h ← exp(ΔA) h + Δ B u, and y = C h. `a` is (N, K) and `h` (B, N, K).

    Step by step, since the decays of all steps at once would not fit in a CPU's cache.
    """
    outputs = []
    operands = (delta.unsqueeze(2), (delta * u).unsqueeze(2), b.unsqueeze(3), c.unsqueeze(2))
    for step, given, into, out_of in zip(*(x.unbind(1) for x in operands), strict=True):
        h = torch.baddbmm((step * a).exp_() * h, into, given)
        outputs.append(out_of @ h)
    return torch.cat(outputs, 1), h


class Block(nn.Module):
    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        channels, rank = 2 * width, math.ceil(width / 16)
        self.parts, self.norm = [rank, size, size], nn.RMSNorm(width, EPSILON)
        self.expand = nn.Linear(width, 2 * channels, bias=False)
        self.filter = nn.Parameter(torch.empty(KERNEL, channels).uniform_(-1, 1) * KERNEL**-0.5)
        self.filter_bias = nn.Parameter(torch.empty(channels).uniform_(-1, 1) * KERNEL**-0.5)
        self.select = nn.Linear(channels, sum(self.parts), bias=False)
        self.step = nn.Linear(rank, channels)  # torch draws its weights from ±1/√rank
        steps = torch.empty(channels).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.step.bias.data = steps.expm1().log()  # the inverse of softplus
        self.log_decay = nn.Parameter(
            torch.arange(1.0, size + 1).log()[:, None].repeat(1, channels)
        )
        self.skip = nn.Parameter(torch.ones(channels))
        self.contract = nn.Linear(channels, width, bias=False)

    def forward(
        self, x: Tensor, window: Tensor | None, h: Tensor | None, padding: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The output, the convolution's last inputs (B, KERNEL - 1, K), and the last state."""

        def unpadded(channels: Tensor) -> Tensor:
            return channels if padding is None else channels.masked_fill(padding.unsqueeze(2), 0)

        a, z = self.expand(self.norm(x)).chunk(2, 2)
        if window is None or h is None:
            window = a.new_zeros(len(a), KERNEL - 1, a.size(2))
            h = a.new_zeros(len(a), *self.log_decay.shape, dtype=torch.float32)
        seen = torch.cat([window, unpadded(a)], 1)
        taps = (seen[:, k : k + x.size(1)] * weight for k, weight in enumerate(self.filter))
        u = unpadded(functional.silu(sum(taps, self.filter_bias)))
        delta, b, c = self.select(u).split(self.parts, 2)
        operands = (-self.log_decay.exp(), functional.softplus(self.step(delta)), u, b, c, h)
        with torch.autocast(x.device.type, enabled=False):  # in 16 bits, slow decays round to 1
            y, h = scan(*(operand.float() for operand in operands))
        y = (y.to(u.dtype) + self.skip * u) * functional.silu(z)
        return x + self.contract(y), seen[:, 1 - KERNEL :], h


class Blocks(Reader):
    def __init__(self, config: MambaConfig, words: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, config.width)
        nn.init.normal_(self.embedding.weight, std=0.02)
        self.blocks: Any = nn.ModuleList(
            Block(config.width, config.state_size) for _ in range(config.layers)
        )
        self.norm = nn.RMSNorm(config.width, EPSILON)

    def forward(
        self, tokens: Tensor, state: State | None, padding: Tensor | None = None
    ) -> tuple[Tensor, State]:
        x, before, after = self.embedding(tokens), state or {}, {}
        for n, block in enumerate(self.blocks):
            window, h = f"window{n}", f"state{n}"
            x, after[window], after[h] = block(x, before.get(window), before.get(h), padding)
        return self.norm(x), after


@register_model("hg_mamba_model")
class Mamba(LanguageModel):
    Config, Reader = MambaConfig, Blocks


preset(Mamba, BUILT_IN["hg_mamba_lm"])
