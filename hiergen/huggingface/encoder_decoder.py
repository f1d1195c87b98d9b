"""Probabilities and greedy outputs from an encoder-decoder.

Its encoder reads in both directions, so a prompt is shared only among the candidates of its row.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from hiergen.huggingface.batches import IGNORED, Ids, batches, label_log_probabilities, padded
from hiergen.huggingface.generation import end_tokens, reset_generation_config
from hiergen.huggingface.loading import Release


def _start_token(network: Any, release: Release) -> int:
    """Return the token that the decoder is fed first."""
    after_target = release.target_frame.after
    if len(after_target) > 1:  # mBART's labels end with the language's code, which it is fed first
        return after_target[-1]
    generation = network.generation_config
    if generation.decoder_start_token_id is not None:
        return generation.decoder_start_token_id
    return getattr(network.config, "decoder_start_token_id", generation.bos_token_id)


class EncoderDecoder:
    """Asks an encoder-decoder about contexts, which are prompts in token ids.

    Its methods are those of `Causal`, but it has no use for their `opening` and `ended`.
    """

    def __init__(self, network: Any, release: Release, batch_size: int | None) -> None:
        self.network = network
        self.batch_size = batch_size
        self.device = network.device
        self.start = _start_token(network, release)
        # Every output opens with these, as BART's do with <s>.
        self.decoder_prefix = [self.start, *release.target_frame.before]
        self.end_tokens = end_tokens(network, release.tokenizer)
        self.pad = release.tokenizer.pad_token_id or 0
        reset_generation_config(network, self.start, sorted(self.end_tokens), self.pad)

    @torch.no_grad()
    def log_probabilities(
        self, contexts: Sequence[Ids], outputs: Sequence[Sequence[Ids]], opening: Ids
    ) -> list[list[float]]:
        """Return, for each context, the log probability of each of its outputs."""
        lengths = [len(context) for context in contexts]
        counts = [len(candidates) for candidates in outputs]
        results: list[list[float]] = [[] for _ in contexts]
        for batch in batches(lengths, counts, self.batch_size, self.device):
            places = []  # for each output, the place of its context in the batch
            batch_outputs = []
            for place, row in enumerate(batch):
                for output in outputs[row]:
                    places.append(place)
                    batch_outputs.append(output)
            scores = self._score_outputs([contexts[row] for row in batch], places, batch_outputs)
            for place, score in zip(places, scores, strict=True):
                results[batch[place]].append(score)
        return results

    def _score_outputs(
        self, contexts: list[Ids], places: list[int], outputs: list[Ids]
    ) -> list[float]:
        """Return the log probability of each output, given the context at its place."""
        source = self._encoder_inputs(contexts)
        states = self.network.get_encoder()(**source).last_hidden_state  # (contexts, time, width)
        decoder_inputs = [[self.start, *output[:-1]] for output in outputs]
        logits = self.network(
            encoder_outputs=BaseModelOutput(last_hidden_state=states[places]),
            attention_mask=source["attention_mask"][places],
            decoder_input_ids=padded(decoder_inputs, self.pad, self.device),
            use_cache=False,
        ).logits
        return label_log_probabilities(logits, padded(outputs, IGNORED, self.device))

    @torch.no_grad()
    def continuations(
        self,
        contexts: Sequence[Ids],
        caps: Sequence[int],
        opening: Ids,
        ended: Callable[[Ids], bool],
    ) -> list[Ids]:
        """Return each context's greedy output, up to an end token or the context's cap of tokens."""
        outputs: list[Ids] = [[] for _ in contexts]
        lengths = [len(context) for context in contexts]
        for batch in batches(lengths, [1] * len(contexts), self.batch_size, self.device):
            source = self._encoder_inputs([contexts[row] for row in batch])
            largest_cap = max(caps[row] for row in batch)
            prefixes = padded([self.decoder_prefix] * len(batch), self.pad, self.device)
            generated = self.network.generate(
                **source, decoder_input_ids=prefixes, max_new_tokens=largest_cap
            )
            without_prefix = generated[:, len(self.decoder_prefix) :].tolist()
            for row, ids in zip(batch, without_prefix, strict=True):
                outputs[row] = self._before_end(ids[: caps[row]])
        return outputs

    def _before_end(self, ids: Ids) -> Ids:
        for position, token in enumerate(ids):
            if token in self.end_tokens:
                return ids[:position]
        return ids

    def _encoder_inputs(self, contexts: Sequence[Ids]) -> dict[str, Tensor]:
        ones = [[1] * len(context) for context in contexts]
        return {
            "input_ids": padded(contexts, self.pad, self.device),
            "attention_mask": padded(ones, 0, self.device),
        }
