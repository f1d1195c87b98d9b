"""The probability of each word of a sentence, from a model that reads it in smaller tokens.

If tokens begin with a space, a word is known to have ended only when the next token begins. With
B the probability that the next token begins with a space or ends the text, Pimentel and Meister
(2024) give: log p(word) = log p(its tokens) + log B(after it) − log B(before it).
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from hiergen.errors import InputError
from hiergen.huggingface.batches import Ids, batches, padded
from hiergen.huggingface.loading import Release


def word_ends(release: Release, words: Sequence[str]) -> list[int]:
    """Return, for each word, how many tokens the sentence has up to that word's end."""
    whole = release.encode(" ".join(words), framed=False)
    ends = [0]
    for count, word in enumerate(words, 1):
        so_far = release.encode(" ".join(words[:count]), framed=False)
        if so_far != whole[: len(so_far)] or len(so_far) == ends[-1]:
            raise InputError(
                f'the tokeniser of hf:{release.name} gives "{word}" no tokens of its own, '
                "so that word has no surprisal"
            )
        ends.append(len(so_far))
    return ends[1:]


class CausalWords:
    """Gives the log probability of each word, after the start token and the words before it."""

    def __init__(self, network: Any, release: Release, batch_size: int | None) -> None:
        self.network = network
        self.release = release
        self.batch_size = batch_size

    @cached_property
    def _begins_with_space(self) -> list[bool]:
        """Whether each token does. Vocabularies spell a space in many ways, so each is decoded."""
        tokenizer = self.release.tokenizer
        anchor = self.release.encode("a", framed=False)
        lines = [anchor, *([*anchor, token] for token in range(len(tokenizer)))]
        alone, *joined = tokenizer.batch_decode(lines, clean_up_tokenization_spaces=False)
        return [text.startswith(f"{alone} ") for text in joined]

    def _boundaries(self, size: int, spaced: bool) -> Tensor:
        """Mark, among so many tokens, end-of-text and those that begin with a space, or else do not."""
        is_spaced = torch.zeros(size, dtype=torch.bool)
        is_spaced[: len(self._begins_with_space)] = torch.tensor(self._begins_with_space[:size])
        marked = is_spaced if spaced else ~is_spaced
        end = self.release.tokenizer.eos_token_id
        if end is not None and end < size:
            marked[end] = True
        return marked.to(self.network.device)

    @torch.no_grad()
    def log_probabilities(self, sentences: Sequence[Sequence[str]]) -> list[list[float]]:
        """Return the log probability of each word of each sentence, in nats."""
        start = self.release.start_tokens
        texts = [self.release.encode(" ".join(words), framed=False) for words in sentences]
        lengths = [len(start) + len(text) for text in texts]
        device = self.network.device
        results: list[list[float]] = [[] for _ in sentences]
        for batch in batches(lengths, [1] * len(texts), self.batch_size, device):
            tokens = padded([start + texts[row] for row in batch], 0, device)
            logits = self.network(
                input_ids=tokens, attention_mask=torch.ones_like(tokens), use_cache=False
            ).logits  # (batch, time, vocabulary)
            spaced, unspaced = (self._boundaries(logits.size(2), each) for each in (True, False))
            for row, of_row in zip(batch, logits, strict=True):
                text = texts[row]
                distributions = of_row[len(start) - 1 : lengths[row]].float().log_softmax(1)
                at_start = spaced if self._begins_with_space[text[0]] else unspaced
                ends = word_ends(self.release, sentences[row])
                results[row] = _of_words(distributions, text, ends, at_start, spaced)
        return results


def _of_words(
    distributions: Tensor, text: Ids, ends: list[int], at_start: Tensor, spaced: Tensor
) -> list[float]:
    """Apply the formula. `distributions` (token + 1, vocabulary) ends with that after the last token."""
    of_tokens = distributions[range(len(text)), text].tolist()
    of_boundaries = {0: distributions[0, at_start].logsumexp(0).item()}
    of_boundaries.update(
        zip(ends, distributions[ends][:, spaced].logsumexp(1).tolist(), strict=True)
    )
    return [
        sum(of_tokens[start:end]) + of_boundaries[end] - of_boundaries[start]
        for start, end in pairwise([0, *ends])
    ]
