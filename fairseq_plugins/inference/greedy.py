"""Greedy decoding of a whole batch, for any fairseq encoder-decoder."""

from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import FairseqIncrementalDecoder
from torch import Tensor


@torch.no_grad()
def greedy(
    model: Any, net_input: dict[str, Tensor], words: Dictionary, caps: Tensor, prefix: Tensor | None
) -> list[list[int]]:
    """What `fairseq-generate --beam 1` gives, less </s>. `caps` holds each output's greatest length."""
    caps = caps.clamp(max=int(model.max_decoder_positions()) - 1)
    source = model.encoder.forward_torchscript(net_input)
    memory: dict[str, Any] = {}
    incremental = (
        {"incremental_state": memory}
        if isinstance(model.decoder, FairseqIncrementalDecoder)
        else {}
    )
    tokens = caps.new_full((len(caps), int(caps.max()) + 2), words.eos())
    rows = torch.arange(len(caps), device=caps.device)  # those still in the batch
    done = torch.zeros_like(rows, dtype=torch.bool)
    for step in range(int(caps.max())):
        logits = model.decoder.forward(tokens[rows, : step + 1], encoder_out=source, **incremental)[
            0
        ][:, -1]
        logits[:, words.pad()] = -torch.inf
        if step == 0:
            logits[:, words.eos()] = -torch.inf
        chosen = (
            prefix[rows, step] if prefix is not None and step < prefix.size(1) else logits.argmax(1)
        )
        tokens[rows, step + 1] = chosen.masked_fill(done, words.eos())
        done |= (chosen == words.eos()) | (caps[rows] <= step + 1)
        if done.all():
            break
        if 3 * done.sum() > len(rows):
            going = (~done).nonzero()[:, 0]
            rows, done = rows[going], done[going]
            source = model.encoder.reorder_encoder_out(source, going)
            if incremental:
                model.decoder.reorder_incremental_state_scripting(memory, going)
    return [line[: line.index(words.eos())] for line in tokens[:, 1:].tolist()]
