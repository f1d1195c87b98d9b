"""Probabilities and greedy outputs from an encoder-decoder.

Its encoder reads in both directions, so a prompt is shared only among the candidates of its row.
"""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from hiergen.huggingface.batches import IGNORED, batches, padded, summed
from hiergen.huggingface.loading import Ids, end_tokens


class EncoderDecoder:
    def __init__(self, network: Any, tokenizer: Any, batch_size: int | None) -> None:
        self.network, self.batch_size, self.device = network, batch_size, network.device
        self.ends, self.pad = end_tokens(network, tokenizer), tokenizer.pad_token_id or 0
        own = network.generation_config
        self.start = own.decoder_start_token_id
        if self.start is None:
            self.start = getattr(network.config, "decoder_start_token_id", own.bos_token_id)
        # Its own settings go, all of them: `generate` fills in from there whatever it is not told.
        network.generation_config = type(own)(
            decoder_start_token_id=self.start, eos_token_id=sorted(self.ends), pad_token_id=self.pad
        )

    def _source(self, contexts: Sequence[Ids]) -> dict[str, Tensor]:
        mask = padded([[1] * len(ids) for ids in contexts], 0, self.device)
        return {"input_ids": padded(contexts, self.pad, self.device), "attention_mask": mask}

    @torch.no_grad()
    def log_probabilities(
        self, contexts: Sequence[Ids], outputs: Sequence[Sequence[Ids]], opening: Ids
    ) -> list[list[float]]:
        figures: list[list[float]] = [[] for _ in contexts]
        lengths, widths = list(map(len, contexts)), list(map(len, outputs))
        for batch in batches(lengths, widths, self.batch_size, self.device):
            source = self._source([contexts[at] for at in batch])
            states = self.network.get_encoder()(**source).last_hidden_state
            rows = [row for row, at in enumerate(batch) for _ in outputs[at]]
            own = [ids for at in batch for ids in outputs[at]]
            logits = self.network(
                encoder_outputs=BaseModelOutput(last_hidden_state=states[rows]),
                attention_mask=source["attention_mask"][rows],
                decoder_input_ids=padded(
                    [[self.start, *o[:-1]] for o in own], self.pad, self.device
                ),
                use_cache=False,
            ).logits
            for row, figure in zip(
                rows, summed(logits, padded(own, IGNORED, self.device)), strict=True
            ):
                figures[batch[row]].append(figure)
        return figures

    @torch.no_grad()
    def continuations(
        self,
        contexts: Sequence[Ids],
        caps: Sequence[int],
        opening: Ids,
        ended: Callable[[Ids], bool],
    ) -> list[Ids]:
        outputs: list[Ids] = [[] for _ in contexts]
        lengths = list(map(len, contexts))
        for batch in batches(lengths, [1] * len(contexts), self.batch_size, self.device):
            source, most = (
                self._source([contexts[at] for at in batch]),
                max(caps[at] for at in batch),
            )
            written = self.network.generate(**source, max_new_tokens=most)[:, 1:].tolist()
            for at, ids in zip(batch, written, strict=True):
                outputs[at] = list(takewhile(lambda i: i not in self.ends, ids[: caps[at]]))
        return outputs
