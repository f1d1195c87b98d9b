"""Greedy decoding of a whole batch, for any fairseq encoder-decoder."""

from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import FairseqIncrementalDecoder
from torch import Tensor


class _Decoding:
    """A model partway through a batch: the encoder's output, and the decoder's memory if it has one."""

    def __init__(self, model: Any, net_input: dict[str, Tensor]) -> None:
        self.encoder = model.encoder
        self.decoder = model.decoder
        self.source = model.encoder.forward_torchscript(net_input)
        self.is_incremental = isinstance(model.decoder, FairseqIncrementalDecoder)
        self.memory: dict[str, Any] = {}

    def next_logits(self, tokens: Tensor) -> Tensor:
        """Return the logits (batch, vocabulary) of the token that follows `tokens` (batch, time)."""
        if self.is_incremental:
            output = self.decoder.forward(
                tokens, encoder_out=self.source, incremental_state=self.memory
            )
        else:
            output = self.decoder.forward(tokens, encoder_out=self.source)
        return output[0][:, -1]

    def keep_rows(self, rows: Tensor) -> None:
        """Drop all but these rows of the batch."""
        self.source = self.encoder.reorder_encoder_out(self.source, rows)
        if self.is_incremental:
            self.decoder.reorder_incremental_state_scripting(self.memory, rows)


@torch.no_grad()
def greedy(
    model: Any,
    net_input: dict[str, Tensor],
    dictionary: Dictionary,
    max_lengths: Tensor,
    prefix: Tensor | None,
) -> list[list[int]]:
    """Return what `fairseq-generate --beam 1` gives for each source, less the </s>.

    `max_lengths` (batch) caps each output, and `prefix` (batch, time) forces its first tokens.
    """
    eos = dictionary.eos()
    max_lengths = max_lengths.clamp(max=int(model.max_decoder_positions()) - 1)
    max_steps = int(max_lengths.max())
    decoding = _Decoding(model, net_input)
    # Each row begins with </s>, as fairseq's decoders expect, and has room to end with one.
    tokens = max_lengths.new_full((len(max_lengths), max_steps + 2), eos)
    rows = torch.arange(len(tokens), device=tokens.device)  # those still in the batch
    is_done = torch.zeros_like(rows, dtype=torch.bool)
    for step in range(max_steps):
        logits = decoding.next_logits(tokens[rows, : step + 1])
        if prefix is not None and step < prefix.size(1):
            chosen = prefix[rows, step]
        else:
            chosen = _likeliest(logits, dictionary, may_end=step > 0)
        tokens[rows, step + 1] = chosen.masked_fill(is_done, eos)
        is_done |= (chosen == eos) | (max_lengths[rows] <= step + 1)
        if is_done.all():
            break
        if 3 * is_done.sum() > len(rows):  # shrinking the batch is a copy, so wait for a third
            unfinished = (~is_done).nonzero()[:, 0]
            rows = rows[unfinished]
            is_done = is_done[unfinished]
            decoding.keep_rows(unfinished)
    return [output[: output.index(eos)] for output in tokens[:, 1:].tolist()]


def _likeliest(logits: Tensor, dictionary: Dictionary, may_end: bool) -> Tensor:
    """Return each row's likeliest token. As in fairseq, it is never padding."""
    logits[:, dictionary.pad()] = -torch.inf
    if not may_end:
        logits[:, dictionary.eos()] = -torch.inf
    return logits.argmax(1)
