"""A GRU or LSTM, with or without attention, run over a sequence: the plain statement.

recurrence_native.py and recurrence_tuned.py compute the same with hand-written backward passes.
Shapes: T steps, B sentences, S source words, H units, G gates (3 or 4).
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Recurrence(NamedTuple):
    """The operands. Gates are in torch's order: r, z, n for a GRU; i, f, g, o for an LSTM."""

    cell: str  # "gru" or "lstm"
    table: Tensor  # (words, G·H): each word's share of the gates, bias included
    words: Tensor  # (T, B): rows of the table
    recurrent: Tensor  # (G·H, H)
    candidate_bias: Tensor | None  # (H): a GRU's, which its reset gate scales
    hidden: Tensor | None = None  # (B, H); None for zeros
    memory: Tensor | None = None  # (B, H), an LSTM's cell
    real: Tensor | None = None  # (T, B, 1): 0 at padding, which comes first

    values: Tensor | None = None  # (B, S, H); None for no attention
    keys: Tensor | None = None  # (B, S, H)
    score_bias: Tensor | None = None  # (B, S); very negative at padding
    context: Tensor | None = None  # (G·H, H)
    query: Tensor | None = None  # (H, H); None for multiplicative attention
    vector: Tensor | None = None  # (H)


def run_plainly(r: Recurrence) -> tuple[Tensor, Tensor, Tensor | None]:
    """Hidden states (T, B, H), the last cell state, and attention weights (T, B, S)."""
    zeros = r.recurrent.new_zeros(r.words.size(1), r.recurrent.size(1))
    hidden = zeros if r.hidden is None else r.hidden
    memory = zeros if r.memory is None else r.memory
    states, weights = [], []
    for step, words in enumerate(r.words):
        given, recurred = r.table[words], hidden @ r.recurrent.T
        if r.values is not None:
            weights.append(_attend(r, hidden))
            assert r.context is not None
            given = given + (weights[-1].unsqueeze(2) * r.values).sum(1) @ r.context.T
        if r.cell == "lstm":
            i, f, g, o = (given + recurred).chunk(4, dim=1)
            memory = f.sigmoid() * memory + i.sigmoid() * g.tanh()
            hidden = o.sigmoid() * memory.tanh()
        else:
            assert r.candidate_bias is not None
            reset, update, _ = (given + recurred).sigmoid().chunk(3, dim=1)
            remembered = reset * (recurred.chunk(3, dim=1)[2] + r.candidate_bias)
            hidden = (1 - update) * (given.chunk(3, dim=1)[2] + remembered).tanh() + update * hidden
        if r.real is not None:
            hidden, memory = hidden * r.real[step], memory * r.real[step]
        states.append(hidden)
    return torch.stack(states), memory, torch.stack(weights) if weights else None


def _attend(r: Recurrence, previous: Tensor) -> Tensor:
    assert r.keys is not None and r.score_bias is not None
    if r.query is None or r.vector is None:
        scores = (r.keys * previous.unsqueeze(1)).sum(2)
    else:
        scores = (r.keys + (previous @ r.query.T).unsqueeze(1)).tanh() @ r.vector
    return (scores + r.score_bias).softmax(1)
