"""Sentence pairs held in two flat arrays, and an epoch iterator with next to no overhead."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from fairseq.data import FairseqDataset, iterators
from fairseq.data.data_utils import batch_by_size
from fairseq.data.indexed_dataset import MMapIndexedDataset
from torch import Tensor

from hiergen.errors import InputError
from hiergen.fairseq_plugins.objectives.dose import require_room

Sample = dict[str, Any]  # a batch, as fairseq has it


@dataclass(frozen=True)
class TokenLines:
    """One side of a split: the token indices of all its lines, end to end in one array."""

    tokens: np.ndarray
    starts: np.ndarray  # where each line begins in `tokens`
    sizes: np.ndarray  # how many tokens each line has

    @classmethod
    def of(cls, lines: Sequence[Sequence[int]]) -> "TokenLines":
        """Join these lines of token indices."""
        tokens = np.fromiter(chain.from_iterable(lines), np.int32)
        sizes = np.array([len(line) for line in lines])
        return cls(tokens, np.cumsum(sizes) - sizes, sizes)

    @classmethod
    def load(cls, prefix: str) -> "TokenLines":
        """Read fairseq's binaries PREFIX.bin and PREFIX.idx."""
        if not MMapIndexedDataset.exists(prefix):
            raise InputError(
                "is not among the binaries; is the split's name right?", f"{prefix}.bin"
            )
        index = MMapIndexedDataset.Index(f"{prefix}.idx")
        tokens = np.fromfile(f"{prefix}.bin", index.dtype)
        sizes = np.array(index.sizes, np.int64)
        return cls(tokens, np.cumsum(sizes) - sizes, sizes)

    def without_eos(self) -> "TokenLines":
        """Drop each line's </s>. An empty line keeps it, so that a model has something to read."""
        return TokenLines(self.tokens, self.starts, np.maximum(self.sizes - 1, 1))

    def line(self, row: int) -> list[int]:
        """Return the tokens of one line."""
        start = self.starts[row]
        return self.tokens[start : start + self.sizes[row]].tolist()

    def padded(self, rows: np.ndarray, pad: int, left: bool = False) -> Tensor:
        """Return these lines as one tensor (rows, longest), padded on the right or the `left`."""
        sizes = self.sizes[rows, None]  # (rows, 1)
        longest = sizes.max()
        offsets = np.arange(longest)  # of each column, from the start of its line
        if left:
            offsets = offsets - (longest - sizes)
        tokens = self.tokens.take(self.starts[rows, None] + offsets, mode="clip").astype(np.int64)
        is_in_line = (offsets >= 0) & (offsets < sizes)
        return torch.from_numpy(np.where(is_in_line, tokens, pad))


class Pairs(FairseqDataset):
    """Makes the batches that fairseq's LanguagePairDataset makes, without a loop over sentences.

    An item is only its row's number, and `collater` reads all the rows of a batch at once.
    `start` is the token that a decoder is fed first.
    """

    longest_first = False  # fairseq's own LSTM relies on that order within a batch
    constraints: Tensor | None = None  # of fairseq-interactive --constraints, a row for each source

    def __init__(
        self, source: TokenLines, target: TokenLines | None, pad: int, start: int, left_pad: bool
    ) -> None:
        self.source = source
        self.target = target
        self.pad = pad
        self.start = start
        self.left_pad = left_pad
        self.sizes = source.sizes if target is None else np.maximum(source.sizes, target.sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, row: int) -> int:
        return row

    def collater(self, samples: Sequence[int] | np.ndarray) -> Sample:
        """Return the batch of the rows with these numbers."""
        if len(samples) == 0:
            return {}
        rows = np.asarray(samples)
        if self.longest_first:
            rows = rows[np.argsort(-self.source.sizes[rows], kind="stable")]
        sample: Sample = {
            "id": torch.tensor(rows),
            "nsentences": len(rows),
            "net_input": {
                "src_tokens": self.source.padded(rows, self.pad, self.left_pad),
                "src_lengths": torch.from_numpy(self.source.sizes[rows]),
            },
            "target": None,
        }
        if self.constraints is not None:
            sample["constraints"] = self.constraints[sample["id"]]
        if self.target is not None:
            target = self.target.padded(rows, self.pad)
            sample["target"] = target
            sample["ntokens"] = int(self.target.sizes[rows].sum())
            sample["net_input"]["prev_output_tokens"] = self._previous_tokens(target)
        return sample

    def _previous_tokens(self, target: Tensor) -> Tensor:
        """Return what the decoder is fed: the start token, and each target less its last token."""
        start = torch.full_like(target[:, :1], self.start)
        previous = torch.cat([start, target[:, :-1]], 1)
        previous[:, 1:].masked_fill_(target[:, 1:] == self.pad, self.pad)
        return previous

    def sort_by_length(self, rows: np.ndarray) -> np.ndarray:
        """Return the rows from the shortest source to the longest. Ties keep their order."""
        return rows[np.argsort(self.source.sizes[rows], kind="stable")]

    def batches(
        self, rows: np.ndarray, max_rows: int | None, max_tokens: int | None
    ) -> list[np.ndarray]:
        """Cut the rows into batches, in order. A row longer than `max_tokens` gets one to itself."""
        if not max_tokens:
            size = max_rows or len(rows)
            return [rows[start : start + size] for start in range(0, len(rows), size)]
        sizes = np.minimum(self.sizes[rows], max_tokens).astype(np.int64)
        return batch_by_size(rows, None, sizes, max_tokens, max_rows)


class Epochs(iterators.EpochBatchIterator):
    """New batches each epoch, made in this process, that depend on the seed and the epoch alone."""

    def __init__(
        self,
        pairs: Pairs,
        max_rows: int | None,
        max_tokens: int | None,
        by_length: bool,
        **fairseq_settings: int,
    ) -> None:
        self.max_rows = max_rows
        self.max_tokens = max_tokens
        self.by_length = by_length
        unshuffled = pairs.batches(
            pairs.sort_by_length(np.arange(len(pairs))), max_rows, max_tokens
        )
        super().__init__(pairs, pairs.collater, unshuffled, **fairseq_settings)
        self._first_batch = pairs.collater(unshuffled[0])
        self._dose = np.array([], np.int64)
        self._rows_in_budget = 0  # of the first epoch, if training will not see all of them
        self._steps_until_dose = 0  # the batches that each worker takes until it has been given

    def promise_dose(self, dose: Sequence[int], max_update: int, update_freq: int) -> None:
        """Make sure that training gets these rows, however soon in the first epoch it ends."""
        steps = math.ceil(len(self._shuffled_batches(1)) / self.num_shards)
        budget = max_update * update_freq or math.inf
        if self.skip_remainder_batch:  # we drop the last batch, and fairseq an incomplete update
            budget = min(budget, max(1, (steps - 1) // update_freq * update_freq))
        self._steps_until_dose = int(min(steps, budget))
        if budget < steps:
            self._dose = np.array(dose)
            self._rows_in_budget = self._steps_until_dose * self.num_shards * self._least_rows()
            require_room(len(dose), self._rows_in_budget)

    @property
    def has_given_dose(self) -> bool:
        """Whether training has had all the rows of `promise_dose`."""
        return self.epoch > 1 or self.iterations_in_epoch >= self._steps_until_dose

    def _least_rows(self) -> int:
        """Return how many rows a full batch has, at the least."""
        rows = self.max_rows or len(self.dataset)
        if self.max_tokens:
            rows = min(rows, max(1, self.max_tokens // int(self.dataset.sizes.max())))
        return rows

    @property
    def first_batch(self) -> Sample:
        """The batch that fairseq feeds a worker that has none left. It asks at every epoch."""
        return self._first_batch

    def _get_iterator_for_epoch(
        self, epoch: int, shuffle: bool, fix_batches_to_gpus: bool = False, offset: int = 0
    ) -> iterators.CountingIterator | None:
        """Return this worker's batches from the `offset` on, or None if it has none left."""
        if shuffle:
            all_batches = self._shuffled_batches(epoch)
        elif epoch == 1 and self._rows_in_budget:
            raise InputError("--curriculum cannot be used: training would end before its dose")
        else:
            all_batches = list(self.frozen_batches)
        batches = self._share_of_worker(all_batches)
        if offset >= len(batches):
            return None
        samples: Iterator[Sample] = map(self.collate_fn, batches[offset:])
        return iterators.CountingIterator(samples, start=offset, total=len(batches))

    def _shuffled_batches(self, epoch: int) -> list[np.ndarray]:
        rng = np.random.default_rng([self.seed, epoch])
        rows = rng.permutation(len(self.dataset))
        if epoch > 1 or not self._rows_in_budget:
            return self._batches_at_random(rows, rng)
        others = rows[~np.isin(rows, self._dose)]
        room = self._rows_in_budget - len(self._dose)
        in_budget = rng.permutation(np.concatenate([self._dose, others[:room]]))
        return self._batches_at_random(in_budget, rng) + self._batches_at_random(others[room:], rng)

    def _batches_at_random(self, rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        if len(rows) == 0:
            return []
        if self.by_length:
            rows = self.dataset.sort_by_length(rows)
        batches = self.dataset.batches(rows, self.max_rows, self.max_tokens)
        return [batches[index] for index in rng.permutation(len(batches))]

    def _share_of_worker(self, batches: list[Any]) -> list[Any]:
        """Return this worker's batches. Empty ones are added, so that all take as many steps."""
        shortfall = -len(batches) % self.num_shards
        evened = batches + [[] for _ in range(shortfall)]
        share = evened[self.shard_id :: self.num_shards]
        if self.skip_remainder_batch and len(share) > 1:
            return share[:-1]
        return share
