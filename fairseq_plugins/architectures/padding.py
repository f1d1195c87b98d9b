"""Rearrange the padding of a batch, so that no model depends on which side fairseq pads."""

import torch
from torch import Tensor


def move_padding_last(tokens: Tensor, pad: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the tokens with their padding last, which of them are padding, and their old columns.

    Each is (batch, time).
    """
    is_padding, columns = (tokens == pad).sort(dim=1, stable=True)
    return tokens.gather(1, columns), is_padding, columns


def move_padding_first(tokens: Tensor, pad: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the tokens with their padding first, which of them are padding, and their old columns.

    Each is (batch, time).
    """
    is_padding, columns = (tokens == pad).sort(dim=1, descending=True, stable=True)
    return tokens.gather(1, columns), is_padding, columns


def last_states(states: Tensor, is_padding: Tensor) -> Tensor:
    """Return each row's state at its last word, where the padding comes last.

    `states` is (batch, time, width), and the result is (batch, width).
    """
    rows = torch.arange(len(states), device=states.device)
    lengths = (~is_padding).sum(1)
    return states[rows, lengths - 1]
