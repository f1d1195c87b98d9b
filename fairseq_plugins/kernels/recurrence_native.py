"""recurrence.py on a CPU, by cpp/recurrence.cpp. A test holds the two equal.

The shapes are as in recurrence.py, and `d_name` is the gradient with respect to `name`.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from hiergen.fairseq_plugins.kernels import native
from hiergen.fairseq_plugins.kernels.linear import product
from hiergen.fairseq_plugins.kernels.recurrence import Recurrence

LSTM_GATES = 4


class Scan(NamedTuple):
    """The arguments of both kernels, in the order of `struct Scan` in cpp/recurrence.cpp."""

    steps: int
    batch: int
    source_length: int  # 0 without attention
    width: int
    gate_count: int
    from_zeros: bool  # whether the first step's product with the hidden state is skipped

    # The operands of the `Recurrence`.
    table: Tensor
    words: Tensor
    recurrent: Tensor
    candidate_bias: Tensor | None
    real: Tensor | None
    values: Tensor | None
    keys: Tensor | None
    score_bias: Tensor | None
    context: Tensor | None
    query: Tensor | None
    vector: Tensor | None

    # What the forward kernel writes.
    hidden: Tensor  # (T + 1, B, H), the starting state first
    memory: Tensor  # (T + 1, B, H)
    gates: Tensor  # (T, B, G·H)
    weights: Tensor  # (T, B, S rounded up to whole vectors): of the attention
    contexts: Tensor  # (T, B, H)
    queries: Tensor  # (T, B, H)


class GreedyChoice(NamedTuple):
    """The fields that `struct Forward` adds to a `Scan`. By default the words are all given."""

    output_weight: Tensor | None = None  # (vocabulary, H)
    output_bias: Tensor | None = None
    vocabulary_size: int = 0
    prefix_length: int = 0
    banned_word: int = 0


class Gradients(NamedTuple):
    """The fields that `struct Backward` adds to a `Scan`. The kernel writes all but the first."""

    states: Tensor  # (T, B, H)
    hidden: Tensor  # (B, H): of the starting state
    memory: Tensor  # (B, H): of the last cell state on entry, and of the starting one on return
    gates: Tensor  # (T, B, G·H): of the input's share of the gates
    from_hidden: Tensor  # (T, B, G·H): of the hidden state's share; for an LSTM, the same tensor
    table: Tensor
    scores: Tensor  # as `Scan.weights`
    contexts: Tensor
    queries: Tensor
    keys: Tensor
    vector: Tensor


def fits(recurrence: Recurrence) -> bool:
    """Whether the compiled kernels can run this recurrence, and are the faster there."""
    width = recurrence.recurrent.size(1)
    return native.takes(recurrence.recurrent, width, batch_numbers=recurrence.words.numel() * width)


def run_natively(recurrence: Recurrence) -> tuple[Tensor, Tensor]:
    """Return the hidden states (T, B, H) and the last cell state."""
    return _NativeScan.apply(*recurrence)


@torch.no_grad()
def greedy_words(
    recurrence: Recurrence, output: torch.nn.Linear, prefix_length: int, banned_word: int
) -> Tensor:
    """Return `recurrence.words` (T, B), with the likeliest word at each step after the prefix.

    The recurrence's table must have a row for every word of the vocabulary.
    """
    choice = GreedyChoice(
        output.weight.contiguous(), output.bias, output.out_features, prefix_length, banned_word
    )
    writable = recurrence._replace(words=recurrence.words.clone())
    return _forward(writable, choice).words


def _fp32(operand: Tensor | None) -> Any:
    """Return the operand as the kernels read it. Under --mixed-bf16, some come in bf16."""
    return None if operand is None else operand.float().contiguous()


def _forward(recurrence: Recurrence, choice: GreedyChoice) -> Scan:
    """Run the forward kernel, and return all that it read and wrote."""
    steps, batch = recurrence.words.shape
    gate_units, width = recurrence.recurrent.shape
    source_length = 0 if recurrence.values is None else recurrence.values.size(1)
    attention_width = width if source_length else 0
    hidden, memory = torch.empty(2, steps + 1, batch, width)
    hidden[0] = 0 if recurrence.hidden is None else recurrence.hidden
    memory[0] = 0 if recurrence.memory is None else recurrence.memory
    scan = Scan(
        steps=steps,
        batch=batch,
        source_length=source_length,
        width=width,
        gate_count=gate_units // width,
        from_zeros=recurrence.hidden is None and steps > 1,
        table=_fp32(recurrence.table),
        words=recurrence.words.long().contiguous(),
        recurrent=_fp32(recurrence.recurrent),
        candidate_bias=_fp32(recurrence.candidate_bias),
        real=_fp32(recurrence.real),
        values=_fp32(recurrence.values),
        keys=_fp32(recurrence.keys),
        score_bias=_fp32(recurrence.score_bias),
        context=_fp32(recurrence.context),
        query=_fp32(recurrence.query),
        vector=_fp32(recurrence.vector),
        hidden=hidden,
        memory=memory,
        gates=torch.empty(steps, batch, gate_units),
        weights=torch.empty(steps, batch, native.whole_vectors(source_length)),
        contexts=torch.zeros(steps, batch, attention_width),
        queries=torch.zeros(steps, batch, attention_width),
    )
    native.call("scan_forward", native.pack([*scan, *choice]), native.wants_bf16())
    return scan


def _backward(scan: Scan, d_states: Tensor, d_memory: Tensor) -> Gradients:
    """Run the backward kernel, from the gradients of the hidden states and the last cell state."""
    d_gates = torch.empty_like(scan.gates)
    gradients = Gradients(
        states=d_states.contiguous(),
        hidden=torch.zeros(scan.batch, scan.width),
        memory=d_memory.clone(memory_format=torch.contiguous_format),
        gates=d_gates,
        from_hidden=d_gates if scan.gate_count == LSTM_GATES else torch.empty_like(d_gates),
        table=torch.zeros_like(scan.table),
        scores=torch.zeros_like(scan.weights),
        contexts=torch.zeros_like(scan.contexts),
        queries=torch.zeros_like(scan.queries),
        keys=torch.zeros(scan.batch, scan.source_length, scan.width),
        vector=torch.zeros(scan.width),
    )
    native.call("scan_backward", native.pack([*scan, *gradients]), native.wants_bf16())
    return gradients


def _weight_gradient(d_outputs: Tensor, inputs: Tensor) -> Tensor:
    """Return a weight's gradient, from its outputs' (T, B, outputs) and its inputs (T, B, inputs)."""
    return product(d_outputs.flatten(0, 1).T, inputs.flatten(0, 1), native.wants_bf16())


def _operand_gradients(scan: Scan, d: Gradients) -> dict[str, Tensor]:
    """Return the gradient of each operand, under the name of its field in a `Recurrence`."""
    first_step = 1 if scan.from_zeros else 0
    gradients = {
        "table": d.table,
        "recurrent": _weight_gradient(d.from_hidden[first_step:], scan.hidden[first_step:-1]),
        "hidden": d.hidden,
        "memory": d.memory,
    }
    if scan.candidate_bias is not None:
        gradients["candidate_bias"] = d.from_hidden[:, :, -scan.width :].sum((0, 1))
    if scan.source_length:
        weights = scan.weights[:, :, : scan.source_length].permute(1, 2, 0)  # (B, S, T)
        gradients["values"] = weights @ d.contexts.transpose(0, 1)
        gradients["keys"] = d.keys
        gradients["score_bias"] = d.scores[:, :, : scan.source_length].sum(0)
        gradients["context"] = _weight_gradient(d.gates, scan.contexts)
    if scan.query is not None:
        gradients["query"] = _weight_gradient(d.queries, scan.hidden[:-1])
        gradients["vector"] = d.vector
    return gradients


class _NativeScan(torch.autograd.Function):
    """The compiled recurrence, for autograd. Its arguments are the fields of a `Recurrence`."""

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(ctx: Any, *operands: Any) -> tuple[Tensor, Tensor]:
        scan = _forward(Recurrence(*operands), GreedyChoice())
        ctx.scan = scan
        # A GRU has no cell state, so it hands on the one that it was given.
        memory = scan.memory[-1] if scan.gate_count == LSTM_GATES else scan.memory[0]
        # Copies: ctx holds the originals, and an output that held ctx would never be freed.
        return scan.hidden[1:].clone(), memory.clone()

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx: Any, d_states: Tensor, d_memory: Tensor) -> tuple[Tensor | None, ...]:
        gradients = _operand_gradients(ctx.scan, _backward(ctx.scan, d_states, d_memory))
        operands = zip(Recurrence._fields, ctx.needs_input_grad, strict=True)
        return tuple(gradients[name] if is_needed else None for name, is_needed in operands)
