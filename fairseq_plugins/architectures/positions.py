"""Positional encodings. Each acts in one place: on embeddings, on queries and keys, or on scores."""

import math
from functools import lru_cache

import torch
from torch import Tensor, nn

from hiergen.errors import InputError

ENCODINGS = ("none", "sinusoidal", "learned", "relative", "alibi", "rotary")
LEARNED_POSITIONS = 1024
FARTHEST = 32  # relative distances beyond this share one bias


def angles(positions: Tensor, width: int) -> Tensor:
    """position / 10000^(2i / width) for each pair i of dimensions (Vaswani et al. 2017, 3.5)."""
    pairs = torch.arange(0, width, 2, device=positions.device, dtype=torch.float32)
    return positions.unsqueeze(-1) * torch.exp(pairs * (-math.log(10_000) / width))


@lru_cache(16)
def sinusoids(count: int, width: int, device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # the table outlives the call
        angle = angles(torch.arange(count, device=device), width)
        return torch.stack([angle.sin(), angle.cos()], -1).flatten(-2)[:, :width]


def alibi_slopes(heads: int) -> list[float]:
    """2^(-8h / heads); past a power of two, every other slope of the next (Press et al. 2022)."""
    whole = 2 ** int(math.log2(heads))
    between = [2 ** (-4 * h / whole) for h in range(1, 2 * whole, 2)]
    return [2 ** (-8 * h / whole) for h in range(1, whole + 1)] + between[: heads - whole]


class Positions(nn.Module):
    """Positions are (batch, time) tensors, or (1, time) if all sentences share them."""

    def __init__(self, encoding: str, width: int, heads: int) -> None:
        super().__init__()
        if width % heads or (encoding == "rotary" and width // heads % 2):
            raise InputError(
                f"a width of {width} does not divide into {heads} heads"
                f"{' of even size' * (encoding == 'rotary')}"
            )
        self.encoding, self.heads = encoding, heads
        self.limit = LEARNED_POSITIONS if encoding == "learned" else 1_000_000
        if encoding == "learned":
            self.table = nn.Embedding(LEARNED_POSITIONS, width)
        if encoding == "relative":  # a learned bias for each head and distance, as in T5
            self.table = nn.Embedding(2 * FARTHEST + 1, heads)

    def embed(self, x: Tensor, positions: Tensor, bound: int = 0) -> Tensor:
        """`bound`, if it is known, exceeds every position."""
        if self.encoding == "sinusoidal":
            count = max(64, 1 << (bound or int(positions.max())).bit_length())
            return x + sinusoids(count, x.size(-1), x.device)[positions].to(x.dtype)
        if self.encoding == "learned":
            if positions.max() >= LEARNED_POSITIONS:
                raise InputError(f"learned positions stop at {LEARNED_POSITIONS} tokens")
            return x + self.table(positions)
        return x

    def rotate(self, x: Tensor, positions: Tensor) -> Tensor:
        """Turn each pair of a head's dimensions by its angle (Su et al. 2021). x: (B, heads, T, d)."""
        angle = angles(positions, x.size(-1)).unsqueeze(1)
        pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
        turned = pairs * torch.polar(torch.ones_like(angle), angle)
        return torch.view_as_real(turned).flatten(-2).to(x.dtype)

    def bias(self, queries: Tensor, keys: Tensor) -> Tensor | None:
        """What is added to the scores: (batch, heads, queries, keys)."""
        if self.encoding not in ("relative", "alibi"):
            return None
        distance = keys.unsqueeze(1) - queries.unsqueeze(2)
        if self.encoding == "relative":
            return self.table(distance.clamp(-FARTHEST, FARTHEST) + FARTHEST).permute(0, 3, 1, 2)
        slopes = torch.tensor(alibi_slopes(self.heads), device=keys.device)
        return -slopes.view(-1, 1, 1) * distance.abs().unsqueeze(1)
