"""Probabilities and greedy continuations from a causal language model.

What all prompts open with is computed once, and each row's prompt once for all of its candidates.
No padding ever stands before a real token, so no model needs masks or positions of ours.
"""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor

from hiergen.huggingface.batches import IGNORED, batches, padded, summed
from hiergen.huggingface.loading import Ids, end_tokens

PLAIN_CACHES = {"DynamicLayer", "DynamicSlidingWindowLayer"}  # their rows can be copied


@dataclass
class Past:
    """What a batch has read. Without a cache, as for a recurrent model, all of it is read again."""

    tokens: Tensor
    cache: Any = None

    def keep(self, rows: Sequence[int]) -> None:
        order = torch.tensor(rows, device=self.tokens.device)
        self.tokens = self.tokens[order]
        if self.cache is not None:
            self.cache.reorder_cache(order)


class Causal:
    def __init__(self, network: Any, tokenizer: Any, batch_size: int | None) -> None:
        self.network, self.batch_size, self.device = network, batch_size, network.device
        self.ends, self._openings = end_tokens(network, tokenizer), dict[tuple[int, ...], Past]()
        keywords = inspect.signature(network.forward).parameters
        self._trims = "logits_to_keep" in keywords
        self._cache = "cache" if "cache" in keywords else "past_key_values"  # by the version

    def _read(self, past: Past, tokens: Tensor, kept: int) -> Tensor:
        """The logits after the last `kept` of the tokens."""
        past.tokens = torch.cat([past.tokens, tokens], 1)
        settings: dict[str, Any] = {"logits_to_keep": kept} if self._trims else {}
        if past.cache is None:
            tokens = past.tokens
        else:
            settings[self._cache] = past.cache
        mask = torch.ones_like(past.tokens)
        output = self.network(input_ids=tokens, attention_mask=mask, use_cache=True, **settings)
        cache = output.get(self._cache)
        kinds = {type(layer).__name__ for layer in getattr(cache, "layers", [None])}
        past.cache = cache if kinds <= PLAIN_CACHES else None
        return output.logits[:, -kept:]

    def _past(self, contexts: Sequence[Ids], opening: Ids) -> Past:
        """After as much of each context as the shortest has, less its last token."""
        cut = min(map(len, contexts)) - 1
        alike = takewhile(
            lambda ids: len(set(ids)) == 1, zip(opening[:cut], *contexts, strict=False)
        )
        shared = tuple(ids[0] for ids in alike)
        if shared not in self._openings:
            self._openings[shared] = Past(padded([[]], 0, self.device))
            if shared:
                self._read(self._openings[shared], padded([list(shared)], 0, self.device), 1)
        past = copy.deepcopy(self._openings[shared])
        past.keep([0] * len(contexts))
        if cut > len(shared):
            self._read(
                past, padded([ids[len(shared) : cut] for ids in contexts], 0, self.device), 1
            )
        return past

    @torch.no_grad()
    def log_probabilities(
        self, contexts: Sequence[Ids], outputs: Sequence[Sequence[Ids]], opening: Ids
    ) -> list[list[float]]:
        """Of each context's outputs. `opening` is how all contexts are expected to start."""
        figures: list[list[float]] = [[] for _ in contexts]
        lengths = [len(c) + max(map(len, own)) for c, own in zip(contexts, outputs, strict=True)]
        for batch in batches(lengths, list(map(len, outputs)), self.batch_size, self.device):
            past = self._past([contexts[at] for at in batch], opening)
            past.keep([row for row, at in enumerate(batch) for _ in outputs[at]])
            cut = past.tokens.size(1)
            pairs = [(at, contexts[at][cut:], output) for at in batch for output in outputs[at]]
            fed = padded([(rest + output)[:-1] for _, rest, output in pairs], 0, self.device)
            labels = [[IGNORED] * (len(rest) - 1) + output for _, rest, output in pairs]
            found = summed(self._read(past, fed, fed.size(1)), padded(labels, IGNORED, self.device))
            for (at, _, _), figure in zip(pairs, found, strict=True):
                figures[at].append(figure)
        return figures

    @torch.no_grad()
    def continuations(
        self,
        contexts: Sequence[Ids],
        caps: Sequence[int],
        opening: Ids,
        ended: Callable[[Ids], bool],
    ) -> list[Ids]:
        """Greedy, without the end token. A longer context is fed on while the others are answered."""
        outputs: list[Ids] = [[] for _ in contexts]
        lengths = [len(context) + cap for context, cap in zip(contexts, caps, strict=True)]
        for going in batches(lengths, [1] * len(contexts), self.batch_size, self.device):
            past = self._past([contexts[at] for at in going], opening)
            while going:
                step = past.tokens.size(1)
                fed = [(contexts[at] + outputs[at])[step : step + 1] for at in going]
                best = self._read(past, padded(fed, 0, self.device), 1)[:, 0].argmax(1).tolist()
                kept = []
                for row, (at, token) in enumerate(zip(going, best, strict=True)):
                    if step + 1 < len(contexts[at]):
                        kept.append(row)
                    elif token not in self.ends:
                        outputs[at].append(token)
                        kept += [row] * (len(outputs[at]) < caps[at] and not ended(outputs[at]))
                if 0 < len(kept) < len(going):
                    past.keep(kept)
                going = [going[row] for row in kept]
        return outputs
