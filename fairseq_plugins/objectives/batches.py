"""Sentence pairs held in two flat arrays, and an epoch iterator with next to no overhead."""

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

Sample = dict[str, Any]


@dataclass(frozen=True)
class TokenLines:
    tokens: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, lines: Sequence[Sequence[int]]) -> "TokenLines":
        sizes = np.array([len(line) for line in lines])
        return cls(
            np.fromiter(chain.from_iterable(lines), np.int32), np.cumsum(sizes) - sizes, sizes
        )

    @classmethod
    def load(cls, prefix: str) -> "TokenLines":
        if not MMapIndexedDataset.exists(prefix):
            raise InputError(
                "is not among the binaries; is the split's name right?", f"{prefix}.bin"
            )
        index = MMapIndexedDataset.Index(f"{prefix}.idx")
        sizes = np.array(index.sizes, np.int64)
        return cls(np.fromfile(f"{prefix}.bin", index.dtype), np.cumsum(sizes) - sizes, sizes)

    def without_eos(self) -> "TokenLines":
        """The empty string keeps its </s>, so that a model has something to read."""
        return TokenLines(self.tokens, self.starts, np.maximum(self.sizes - 1, 1))

    def line(self, index: int) -> list[int]:
        return self.tokens[self.starts[index] : self.starts[index] + self.sizes[index]].tolist()

    def padded(self, indices: np.ndarray, pad: int, left: bool = False) -> Tensor:
        sizes = self.sizes[indices, None]
        offsets = np.arange(sizes.max()) - (sizes.max() - sizes if left else 0)
        tokens = self.tokens.take(self.starts[indices, None] + offsets, mode="clip").astype(
            np.int64
        )
        return torch.from_numpy(np.where((offsets >= 0) & (offsets < sizes), tokens, pad))


class Pairs(FairseqDataset):
    """Makes the batches that fairseq's LanguagePairDataset makes, without a loop over sentences."""

    longest_first = False  # fairseq's own LSTM relies on that order within a batch
    constraints: Tensor | None = None  # of fairseq-interactive --constraints, a row for each source

    def __init__(
        self, source: TokenLines, target: TokenLines | None, pad: int, start: int, left_pad: bool
    ) -> None:
        self.source, self.target, self.pad, self.start, self.left_pad = (
            source,
            target,
            pad,
            start,
            left_pad,
        )
        self.sizes = source.sizes if target is None else np.maximum(source.sizes, target.sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> int:
        return index

    def collater(self, samples: Sequence[int] | np.ndarray) -> Sample:
        if not len(samples):
            return {}
        indices = np.asarray(samples)
        if self.longest_first:
            indices = indices[np.argsort(-self.source.sizes[indices], kind="stable")]
        net_input = {
            "src_tokens": self.source.padded(indices, self.pad, self.left_pad),
            "src_lengths": torch.from_numpy(self.source.sizes[indices]),
        }
        sample: dict[str, Any] = {
            "id": torch.tensor(indices),
            "nsentences": len(indices),
            "net_input": net_input,
            "target": None,
        }
        if self.constraints is not None:
            sample["constraints"] = self.constraints[sample["id"]]
        if self.target is not None:
            sample["target"] = target = self.target.padded(indices, self.pad)
            sample["ntokens"] = int(self.target.sizes[indices].sum())
            shifted = torch.cat([torch.full_like(target[:, :1], self.start), target[:, :-1]], 1)
            shifted[:, 1:].masked_fill_(target[:, 1:] == self.pad, self.pad)
            net_input["prev_output_tokens"] = shifted
        return sample

    def batches(
        self, order: np.ndarray, most_rows: int | None, most_tokens: int | None
    ) -> list[np.ndarray]:
        if not most_tokens:
            rows = most_rows or len(order)
            return [order[at : at + rows] for at in range(0, len(order), rows)]
        sizes = np.minimum(self.sizes[order], most_tokens).astype(np.int64)
        return batch_by_size(order, None, sizes, most_tokens, most_rows)


class Epochs(iterators.EpochBatchIterator):
    """New batches each epoch, made in this process, that depend on the seed and the epoch alone."""

    def __init__(
        self,
        pairs: Pairs,
        most_rows: int | None,
        most_tokens: int | None,
        by_length: bool,
        **position: int,
    ) -> None:
        self.limits, self.by_length = (most_rows, most_tokens), by_length
        in_order = pairs.batches(np.argsort(pairs.source.sizes, kind="stable"), *self.limits)
        super().__init__(pairs, pairs.collater, in_order, **position)
        self._first_batch = pairs.collater(in_order[0])

    @property
    def first_batch(self) -> Sample:
        return self._first_batch

    def _get_iterator_for_epoch(
        self, epoch: int, shuffle: bool, fix_batches_to_gpus: bool = False, offset: int = 0
    ) -> iterators.CountingIterator | None:
        batches = list(self.frozen_batches)
        if shuffle:
            rng = np.random.default_rng([self.seed, epoch])
            order = rng.permutation(len(self.dataset))
            if self.by_length:
                order = order[np.argsort(self.dataset.source.sizes[order], kind="stable")]
            batches = self.dataset.batches(order, *self.limits)
            batches = [batches[at] for at in rng.permutation(len(batches))]
        batches += [[]] * (-len(batches) % self.num_shards)  # every worker takes as many steps
        own = batches[self.shard_id :: self.num_shards]
        if self.skip_remainder_batch:
            own = own[:-1] or own
        if offset >= len(own):
            return None
        samples: Iterator[Sample] = map(self.collate_fn, own[offset:])
        return iterators.CountingIterator(samples, start=offset, total=len(own))
