"""Rows of token ids, in batches of like length. This module does not import transformers."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

Ids = list[int]
IGNORED = -100  # transformers' label for padding
# The limits of a batch on a CPU. GPT-2 keeps 74 kB of keys and values a token, and 200 kB of logits.
MAX_TOKENS = 6_000
MAX_SEQUENCES = 64
GPU_FACTOR = 4  # a GPU takes so many times as much


def batches(
    lengths: Sequence[int],
    sequence_counts: Sequence[int],
    batch_size: int | None,
    device: torch.device,
) -> Iterator[list[int]]:
    """Yield the numbers of the rows in each batch, from the shortest rows to the longest.

    Row n makes `sequence_counts[n]` sequences of up to `lengths[n]` tokens. A batch has
    `batch_size` rows, or if that is None, as many as suit the device.
    """
    factor = 1 if device.type == "cpu" else GPU_FACTOR
    batch: list[int] = []
    sequences = 0
    for row in sorted(range(len(lengths)), key=lambda row: lengths[row]):
        if batch_size:
            is_full = len(batch) == batch_size
        else:
            max_sequences = factor * min(MAX_SEQUENCES, MAX_TOKENS / lengths[row])
            is_full = sequences + sequence_counts[row] > max_sequences
        if batch and is_full:
            yield batch
            batch = []
            sequences = 0
        batch.append(row)
        sequences += sequence_counts[row]
    if batch:
        yield batch


def padded(rows: Sequence[Ids], filler: int, device: torch.device | str = "cpu") -> Tensor:
    """Return the rows as one tensor (rows, longest), padded on the right with `filler`."""
    tensors = [torch.tensor(row, dtype=torch.long) for row in rows]
    return pad_sequence(tensors, batch_first=True, padding_value=filler).to(device)


def label_log_probabilities(logits: Tensor, labels: Tensor) -> list[float]:
    """Return the log probability of each row's labels (batch, time), but for those that are IGNORED.

    It goes row by row, since a second copy of all the logits (batch, time, vocabulary) is large.
    """
    losses = []
    for row_logits, row_labels in zip(logits, labels, strict=True):
        loss = functional.cross_entropy(
            row_logits.float(), row_labels, ignore_index=IGNORED, reduction="sum"
        )
        losses.append(loss)
    return torch.stack(losses).neg().tolist()
