"""Rows of token ids, in batches of like length."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from hiergen.huggingface.loading import Ids

IGNORED = -100  # transformers' label for padding
# In a batch on a CPU. GPT-2 keeps 74 kB of keys and values a token, and 200 kB of logits.
TOKENS, SEQUENCES = 6_000, 64


def batches(
    lengths: Sequence[int], widths: Sequence[int], rows: int | None, device: torch.device
) -> Iterator[list[int]]:
    """A row makes `widths` sequences of up to `lengths` tokens."""
    scale, batch, sequences = 1 if device.type == "cpu" else 4, list[int](), 0
    for at in sorted(range(len(lengths)), key=lengths.__getitem__):
        sequences += widths[at]
        too_many = sequences > scale * min(SEQUENCES, TOKENS / lengths[at])
        if batch and (len(batch) == rows if rows else too_many):
            yield batch
            batch, sequences = [], widths[at]
        batch.append(at)
    if batch:
        yield batch


def padded(rows: Sequence[Ids], filler: int, device: torch.device) -> Tensor:
    return pad_sequence([torch.tensor(row, dtype=torch.long) for row in rows], True, filler).to(
        device
    )


def summed(logits: Tensor, labels: Tensor) -> list[float]:
    """Each row's log probability. Row by row, since a second copy of all the logits is large."""
    losses = [
        functional.cross_entropy(own.float(), wanted, ignore_index=IGNORED, reduction="sum")
        for own, wanted in zip(logits, labels, strict=True)
    ]
    return torch.stack(losses).neg().tolist()
