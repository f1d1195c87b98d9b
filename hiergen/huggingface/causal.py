"""Probabilities and greedy continuations from a causal language model.

What all prompts open with is computed once, and each row's prompt once for all of its candidates.
No padding ever stands before a real token, so no model needs masks or positions of ours.
"""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from hiergen.grammars.alignment import common_prefix
from hiergen.huggingface.batches import IGNORED, Ids, batches, label_log_probabilities, padded
from hiergen.huggingface.generation import end_tokens
from hiergen.huggingface.loading import Release

COPYABLE_CACHE_LAYERS = {"DynamicLayer", "DynamicSlidingWindowLayer"}


@dataclass
class Past:
    """What a batch has read. Without a cache, as for a recurrent model, all of it is read again."""

    tokens: Tensor  # (batch, time)
    cache: Any = None

    @property
    def length(self) -> int:
        """How many tokens each row has read."""
        return self.tokens.size(1)

    def keep_rows(self, rows: Sequence[int]) -> None:
        """Make the batch consist of these rows. A row that is named twice is copied."""
        order = torch.tensor(rows, device=self.tokens.device)
        self.tokens = self.tokens[order]
        if self.cache is not None:
            self.cache.reorder_cache(order)


def _can_copy_rows(cache: Any) -> bool:
    """Whether this is a cache of plain keys and values, whose rows `Past.keep_rows` can copy."""
    if not hasattr(cache, "layers"):
        return False
    return all(type(layer).__name__ in COPYABLE_CACHE_LAYERS for layer in cache.layers)


class Causal:
    """Asks a causal language model about contexts, which are prompts in token ids.

    Each method takes an `opening`: the tokens with which all contexts are expected to start.
    It serves only to save work.
    """

    def __init__(self, network: Any, release: Release, batch_size: int | None) -> None:
        self.network = network
        self.batch_size = batch_size
        self.device = network.device
        self.end_tokens = end_tokens(network, release.tokenizer)
        self._past_of_opening: dict[tuple[int, ...], Past] = {}
        # These keywords vary with the model and with the version of transformers.
        keywords = inspect.signature(network.forward).parameters
        self._takes_logits_to_keep = "logits_to_keep" in keywords
        self._cache_keyword = "cache" if "cache" in keywords else "past_key_values"

    @torch.no_grad()
    def log_probabilities(
        self, contexts: Sequence[Ids], outputs: Sequence[Sequence[Ids]], opening: Ids
    ) -> list[list[float]]:
        """Return, for each context, the log probability of each of its outputs."""
        lengths = []
        for context, candidates in zip(contexts, outputs, strict=True):
            lengths.append(len(context) + max(map(len, candidates)))
        counts = [len(candidates) for candidates in outputs]
        results: list[list[float]] = [[] for _ in contexts]
        for batch in batches(lengths, counts, self.batch_size, self.device):
            past = self._read_contexts([contexts[row] for row in batch], opening)
            places = []  # for each output, the place of its context in the batch
            inputs = []
            labels = []
            for place, row in enumerate(batch):
                unread = contexts[row][past.length :]
                for output in outputs[row]:
                    places.append(place)
                    inputs.append((unread + output)[:-1])
                    labels.append([IGNORED] * (len(unread) - 1) + output)
            past.keep_rows(places)
            logits = self._read(past, inputs, logits_to_keep=max(map(len, inputs)))
            scores = label_log_probabilities(logits, padded(labels, IGNORED, self.device))
            for place, score in zip(places, scores, strict=True):
                results[batch[place]].append(score)
        return results

    @torch.no_grad()
    def continuations(
        self,
        contexts: Sequence[Ids],
        caps: Sequence[int],
        opening: Ids,
        ended: Callable[[Ids], bool],
    ) -> list[Ids]:
        """Return each context's greedy continuation, without the end token.

        It stops at an end token, at the context's cap of tokens, or once it has `ended`.
        """
        outputs: list[Ids] = [[] for _ in contexts]

        def extend(row: int, token: int, tokens_read: int) -> bool:
            """Give a row the model's likeliest next token. Return whether the row goes on."""
            if tokens_read < len(contexts[row]):  # a long context is read while others are answered
                return True
            if token in self.end_tokens:
                return False
            outputs[row].append(token)
            return len(outputs[row]) < caps[row] and not ended(outputs[row])

        lengths = [len(context) + cap for context, cap in zip(contexts, caps, strict=True)]
        for rows in batches(lengths, [1] * len(contexts), self.batch_size, self.device):
            past = self._read_contexts([contexts[row] for row in rows], opening)
            while rows:
                lines = [contexts[row] + outputs[row] for row in rows]
                logits = self._read(past, [[line[past.length]] for line in lines])
                unfinished = []
                for place, token in enumerate(logits[:, 0].argmax(1).tolist()):
                    if extend(rows[place], token, past.length):
                        unfinished.append(place)
                if 0 < len(unfinished) < len(rows):
                    past.keep_rows(unfinished)
                rows = [rows[place] for place in unfinished]
        return outputs

    @torch.no_grad()
    def keeps(self, opening: Ids) -> bool:
        """Read an opening. Return whether the model keeps a cache of it, and so need not read it again."""
        return self._read_opening(opening).cache is not None

    @torch.no_grad()
    def last_logits(self, opening: Ids, rows: Sequence[Ids]) -> Tensor:
        """Return the logits (batch, vocabulary) after each row, which follows the opening."""
        past = self._read_opening(opening)
        past.keep_rows([0] * len(rows))
        longest = max(map(len, rows))
        from_the_end = [len(row) - 1 - longest for row in rows]
        return self._read(past, rows, -min(from_the_end))[range(len(rows)), from_the_end]

    def forget_openings(self) -> None:
        """Drop what was computed once and kept, because the weights have changed."""
        self._past_of_opening.clear()

    def _read_contexts(self, contexts: Sequence[Ids], opening: Ids) -> Past:
        """Read as many tokens of each context as the shortest has, less one."""
        length = min(map(len, contexts)) - 1
        shared = common_prefix([opening[:length], *contexts])
        past = self._read_opening(shared)
        past.keep_rows([0] * len(contexts))
        if length > len(shared):
            self._read(past, [context[len(shared) : length] for context in contexts])
        return past

    def _read_opening(self, opening: Ids) -> Past:
        """Return a batch of one row that has read the opening, which is computed only once."""
        key = tuple(opening)
        if key not in self._past_of_opening:
            past = Past(torch.empty(1, 0, dtype=torch.long, device=self.device))
            if opening:
                self._read(past, [opening])
            self._past_of_opening[key] = past
        return copy.deepcopy(self._past_of_opening[key])

    def _read(self, past: Past, rows: Sequence[Ids], logits_to_keep: int = 1) -> Tensor:
        """Add a row of tokens to each row of `past`. Return the logits at the last positions.

        They are (batch, logits_to_keep, vocabulary).
        """
        tokens = padded(rows, 0, self.device)
        past.tokens = torch.cat([past.tokens, tokens], 1)
        inputs: dict[str, Any] = {"attention_mask": torch.ones_like(past.tokens), "use_cache": True}
        if past.cache is None:
            inputs["input_ids"] = past.tokens
        else:
            inputs["input_ids"] = tokens
            inputs[self._cache_keyword] = past.cache
        if self._takes_logits_to_keep:
            inputs["logits_to_keep"] = logits_to_keep
        output = self.network(**inputs)
        cache = output.get(self._cache_keyword)
        past.cache = cache if _can_copy_rows(cache) else None
        return output.logits[:, -logits_to_keep:]
