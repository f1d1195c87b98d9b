"""A GRU or LSTM, with or without attention, run over a sequence: the plain statement.

recurrence_native.py and recurrence_tuned.py compute the same with hand-written backward passes.
Shapes: T steps, B sentences, S source words, H units, G gates (3 or 4).
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Recurrence(NamedTuple):
    """The operands of one layer over one batch.

    Gates are in torch's order: reset, update, candidate for a GRU; and input, forget, candidate,
    output for an LSTM.
    """

    cell: str  # "gru" or "lstm"
    table: Tensor  # (words, G·H): each word's share of the gates, bias included
    words: Tensor  # (T, B): rows of the table
    recurrent: Tensor  # (G·H, H): the weights on the previous hidden state
    candidate_bias: Tensor | None  # (H): a GRU's, which its reset gate scales
    hidden: Tensor | None = None  # (B, H): the state to start from; None for zeros
    memory: Tensor | None = None  # (B, H): likewise, an LSTM's cell state
    real: Tensor | None = None  # (T, B, 1): 1 at words and 0 at padding, which comes first

    values: Tensor | None = None  # (B, S, H); None for no attention
    keys: Tensor | None = None  # (B, S, H)
    score_bias: Tensor | None = None  # (B, S); very negative at padding
    context: Tensor | None = None  # (G·H, H): the weights on the weighted sum of the values
    query: Tensor | None = None  # (H, H); None for multiplicative attention
    vector: Tensor | None = None  # (H); None for multiplicative attention


def run_plainly(recurrence: Recurrence, tap: Any = None) -> tuple[Tensor, Tensor, Tensor | None]:
    """Return the hidden states (T, B, H), the last cell state, and any attention weights (T, B, S).

    If there is a `tap`, the state passes through it after each step.
    """
    batch = recurrence.words.size(1)
    width = recurrence.recurrent.size(1)
    zeros = recurrence.recurrent.new_zeros(batch, width)
    hidden = zeros if recurrence.hidden is None else recurrence.hidden
    memory = zeros if recurrence.memory is None else recurrence.memory
    states = []
    all_weights = []
    for step, words in enumerate(recurrence.words):
        from_input = recurrence.table[words]  # (B, G·H)
        from_hidden = hidden @ recurrence.recurrent.T  # (B, G·H)
        if recurrence.values is not None:
            assert recurrence.context is not None
            weights = _attention_weights(recurrence, hidden)
            context = (weights.unsqueeze(2) * recurrence.values).sum(1)  # (B, H)
            from_input = from_input + context @ recurrence.context.T
            all_weights.append(weights)
        if recurrence.cell == "lstm":
            hidden, memory = _lstm_step(from_input + from_hidden, memory)
        else:
            assert recurrence.candidate_bias is not None
            hidden = _gru_step(from_input, from_hidden, hidden, recurrence.candidate_bias)
        if recurrence.real is not None:
            hidden = hidden * recurrence.real[step]
            memory = memory * recurrence.real[step]
        if tap is not None and recurrence.cell == "lstm":
            hidden, memory = tap.step_with_memory(hidden, memory)
        elif tap is not None:
            hidden = tap.step(hidden)
        states.append(hidden)
    stacked_weights = torch.stack(all_weights) if all_weights else None
    return torch.stack(states), memory, stacked_weights


def _lstm_step(gates: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """Return the next hidden state and cell state, each (B, H)."""
    input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=1)
    memory = forget_gate.sigmoid() * memory + input_gate.sigmoid() * candidate.tanh()
    return output_gate.sigmoid() * memory.tanh(), memory


def _gru_step(
    from_input: Tensor, from_hidden: Tensor, hidden: Tensor, candidate_bias: Tensor
) -> Tensor:
    """Return the next hidden state (B, H)."""
    reset, update, _ = (from_input + from_hidden).sigmoid().chunk(3, dim=1)
    _, _, candidate_from_hidden = from_hidden.chunk(3, dim=1)
    _, _, candidate_from_input = from_input.chunk(3, dim=1)
    recalled = reset * (candidate_from_hidden + candidate_bias)
    candidate = (candidate_from_input + recalled).tanh()
    return (1 - update) * candidate + update * hidden


def _attention_weights(recurrence: Recurrence, hidden: Tensor) -> Tensor:
    """Return the weight of each source word (B, S), given the previous hidden state (B, H)."""
    assert recurrence.keys is not None and recurrence.score_bias is not None
    if recurrence.query is None or recurrence.vector is None:  # multiplicative
        scores = (recurrence.keys * hidden.unsqueeze(1)).sum(2)
    else:  # additive
        query = (hidden @ recurrence.query.T).unsqueeze(1)  # (B, 1, H)
        scores = (recurrence.keys + query).tanh() @ recurrence.vector
    return (scores + recurrence.score_bias).softmax(1)
