"""Pseudo-log-likelihoods from a masked language model, which reads in both directions.

Each token is masked in turn, and scored given all the rest. By default the later tokens of its word
are masked too, or a rare word's pieces would give each other away (Kauf and Ivanova 2023).
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from hiergen.huggingface.batches import GPU_FACTOR, Ids
from hiergen.huggingface.loading import Release

CPU_BATCH_TOKENS = 1_000  # larger batches are no faster there


class MaskedInput(NamedTuple):
    """A text's tokens with one or more masked, and the first of those, which is to be scored."""

    ids: tuple[int, ...]
    position: int
    label: int


def masked_inputs(release: Release, text: str, within_word: bool) -> list[MaskedInput]:
    """Return an input for each token of the text. The tokeniser's own special tokens get none."""
    ids = release.encode(text, framed=True)
    encoding = release.tokenizer(text, return_special_tokens_mask=True, verbose=False)
    positions = [
        n for n, is_special in enumerate(encoding["special_tokens_mask"]) if not is_special
    ]
    if within_word and not encoding.is_fast:
        raise release.refusal(
            "has a tokeniser that does not tell its words apart; pass --masking token"
        )
    word_of: Sequence[int | None] = encoding.word_ids() if within_word else range(len(ids))

    inputs = []
    for position in positions:
        masked = list(ids)
        for later in positions:
            if later >= position and word_of[later] == word_of[position]:
                masked[later] = release.tokenizer.mask_token_id
        inputs.append(MaskedInput(tuple(masked), position, ids[position]))
    return inputs


class Masked:
    """Asks a masked language model. Only inputs of one length share a batch, so none is padded."""

    def __init__(self, network: Any, batch_size: int | None) -> None:
        self.network = network
        self.batch_size = batch_size
        self.device = network.device

    @torch.no_grad()
    def log_probabilities(self, inputs: Sequence[MaskedInput]) -> list[float]:
        """Return the log probability of each input's label at its position."""
        # The two sentences of a pair are one input where the word in which they differ is masked.
        wanted: dict[tuple[tuple[int, ...], int], list[int]] = defaultdict(list)
        for number, (ids, position, _) in enumerate(inputs):
            wanted[ids, position].append(number)
        by_length = defaultdict(list)
        for ids, position in wanted:
            by_length[len(ids)].append((ids, position))

        figures = [0.0] * len(inputs)
        for length, keys in by_length.items():
            size = self._inputs_per_batch(length)
            for start in range(0, len(keys), size):
                batch = keys[start : start + size]
                distributions = self._distributions(*zip(*batch, strict=True))
                rows = [row for row, key in enumerate(batch) for _ in wanted[key]]
                numbers = [number for key in batch for number in wanted[key]]
                found = distributions[rows, [inputs[number].label for number in numbers]]
                for number, figure in zip(numbers, found.tolist(), strict=True):
                    figures[number] = figure
        return figures

    def _inputs_per_batch(self, length: int) -> int:
        factor = 1 if self.device.type == "cpu" else GPU_FACTOR**2
        return self.batch_size or max(1, factor * CPU_BATCH_TOKENS // length)

    def _distributions(self, lines: Sequence[Ids], positions: Sequence[int]) -> Tensor:
        """Return the log probabilities (batch, vocabulary) at one position of each line.

        The layer over the vocabulary is a third of the work, so it is given those positions alone.
        """
        tokens = torch.tensor(lines, device=self.device)  # (batch, time)
        rows = torch.arange(len(lines), device=self.device)
        columns = torch.tensor(positions, device=self.device)

        def keep_positions(_layer: Any, arguments: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            return (arguments[0][rows, columns].unsqueeze(1), *arguments[1:])

        # Some models have no such layer, or use its weights without calling it.
        layer = self.network.get_output_embeddings() or torch.nn.Identity()
        with layer.register_forward_pre_hook(keep_positions):
            logits = self.network(input_ids=tokens, attention_mask=torch.ones_like(tokens)).logits
        kept = logits[:, 0] if logits.size(1) == 1 else logits[rows, columns]
        return kept.float().log_softmax(1)
