"""Positional encodings. Each acts in one place: on embeddings, on queries and keys, or on scores."""

import math
from functools import lru_cache

import torch
from torch import Tensor, nn

from hiergen.errors import InputError

LEARNED_POSITIONS = 1024
UNLIMITED_POSITIONS = 1_000_000
MAX_DISTANCE = 32  # relative distances beyond this share one bias


def angles(positions: Tensor, width: int) -> Tensor:
    """Return position / 10000^(2i / width) for each pair i of dimensions (Vaswani et al. 2017, 3.5)."""
    even_dimensions = torch.arange(0, width, 2, device=positions.device, dtype=torch.float32)
    frequencies = torch.exp(even_dimensions * (-math.log(10_000) / width))
    return positions.unsqueeze(-1) * frequencies  # (..., width / 2)


@lru_cache(16)
def sinusoids(count: int, width: int, device: torch.device) -> Tensor:
    """Return the encodings (count, width) of the first positions: sines and cosines in turn."""
    with torch.inference_mode(False):  # the table outlives the call
        angle = angles(torch.arange(count, device=device), width)
        return torch.stack([angle.sin(), angle.cos()], -1).flatten(-2)[:, :width]


def alibi_slopes(heads: int) -> list[float]:
    """Return each head's slope, 2^(-8h / heads) for head h (Press et al. 2022).

    Heads beyond a power of two take every other slope of the next power of two.
    """
    power = 2 ** int(math.log2(heads))
    slopes = [2 ** (-8 * head / power) for head in range(1, power + 1)]
    slopes_between = [2 ** (-4 * head / power) for head in range(1, 2 * power, 2)]
    return slopes + slopes_between[: heads - power]


class Positions(nn.Module):
    """One positional encoding. Positions are (batch, time), or (1, time) if all rows share them."""

    def __init__(self, encoding: str, width: int, heads: int) -> None:
        super().__init__()
        if encoding == "rotary" and width % (2 * heads):
            raise InputError(f"a width of {width} does not divide into {heads} heads of even size")
        if width % heads:
            raise InputError(f"a width of {width} does not divide into {heads} heads")
        self.encoding = encoding
        self.heads = heads
        self.limit = LEARNED_POSITIONS if encoding == "learned" else UNLIMITED_POSITIONS
        if encoding == "learned":
            self.table = nn.Embedding(LEARNED_POSITIONS, width)
        if encoding == "relative":  # a learned bias for each head and distance, as in T5
            self.table = nn.Embedding(2 * MAX_DISTANCE + 1, heads)

    def embed(self, x: Tensor, positions: Tensor, length: int) -> Tensor:
        """Add the encoding to embeddings (batch, time, width). Every position is below `length`."""
        if self.encoding == "sinusoidal":
            count = max(64, 2 ** length.bit_length())  # a power of two, so few tables are cached
            return x + sinusoids(count, x.size(-1), x.device)[positions].to(x.dtype)
        if self.encoding == "learned":
            if positions.max() >= LEARNED_POSITIONS:
                raise InputError(f"learned positions stop at {LEARNED_POSITIONS} tokens")
            return x + self.table(positions)
        return x

    def rotate(self, x: Tensor, positions: Tensor) -> Tensor:
        """Turn each pair of a head's dimensions by its angle (Su et al. 2021).

        `x` is (batch, heads, time, head width).
        """
        angle = angles(positions, x.size(-1)).unsqueeze(1)  # (batch, 1, time, head width / 2)
        pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
        rotated = pairs * torch.polar(torch.ones_like(angle), angle)
        return torch.view_as_real(rotated).flatten(-2).to(x.dtype)

    def bias(self, query_positions: Tensor, key_positions: Tensor) -> Tensor | None:
        """Return what is added to the attention scores (batch, heads, queries, keys), if anything."""
        if self.encoding not in ("relative", "alibi"):
            return None
        # (batch, queries, keys)
        distance = key_positions.unsqueeze(1) - query_positions.unsqueeze(2)
        if self.encoding == "relative":
            table_rows = distance.clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE
            return self.table(table_rows).permute(0, 3, 1, 2)
        slopes = torch.tensor(alibi_slopes(self.heads), device=distance.device)
        return -slopes.view(-1, 1, 1) * distance.abs().unsqueeze(1)
