"""recurrence.py on a CPU, by cpp/recurrence.cpp. A test holds the two equal."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from hiergen.fairseq_plugins.kernels import native
from hiergen.fairseq_plugins.kernels.linear import product
from hiergen.fairseq_plugins.kernels.recurrence import Recurrence


class Scan(NamedTuple):
    """The struct of that name."""

    steps: int
    batch: int
    length: int
    width: int
    gate_count: int
    from_zeros: bool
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
    hidden: Tensor
    memory: Tensor
    gates: Tensor
    weights: Tensor
    contexts: Tensor
    queries: Tensor


def fits(r: Recurrence) -> bool:
    width = r.recurrent.size(1)
    return native.takes(r.recurrent, width, size=r.words.numel() * width)


def run_natively(r: Recurrence) -> tuple[Tensor, Tensor]:
    """Hidden states (T, B, H) and the last cell state."""
    return _Scan.apply(*r)


@torch.no_grad()
def greedy_words(r: Recurrence, output: torch.nn.Linear, given: int, banned: int) -> Tensor:
    """`r.words`, with the likeliest word at each step after `given`. `r.table` has a row for each."""
    choice = output.weight.contiguous(), output.bias, output.out_features, given, banned
    return _forward(r._replace(words=r.words.clone()), *choice).words


def _forward(r: Recurrence, *choice: Tensor | int) -> Scan:
    (steps, batch), (gates, width) = r.words.shape, r.recurrent.shape
    length = 0 if r.values is None else r.values.size(1)
    operands = {  # under --mixed-bf16, some come in bf16
        name: x.to(torch.long if name == "words" else torch.float32).contiguous()
        for name, x in r._asdict().items()
        if isinstance(x, Tensor)
    }
    states = torch.empty(2, steps + 1, batch, width)
    states[0, 0], states[1, 0] = operands.get("hidden", 0), operands.get("memory", 0)
    sizes = steps, batch, length, width, gates // width, r.hidden is None and steps > 1
    results = (
        *states,
        torch.empty(steps, batch, gates),
        torch.empty(steps, batch, native.whole_vectors(length)),
        *torch.zeros(2, steps, batch, width if length else 0),
    )
    given = Scan._fields[len(sizes) : -len(results)]
    scan = Scan._make([*sizes, *map(operands.get, given), *results])
    native.call("scan_forward", native.packed([*scan, *(choice or [0] * 5)]), native.mixed())
    return scan


class _Scan(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(ctx: Any, *operands: Any) -> tuple[Tensor, Tensor]:
        ctx.scan = scan = _forward(Recurrence(*operands))
        memory = scan.memory[-1] if scan.gate_count == 4 else scan.memory[0]  # a GRU has none
        # Copies: ctx holds the originals, and an output that held ctx would never be freed.
        return scan.hidden[1:].clone(), memory.clone()

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx: Any, d_states: Tensor, d_memory: Tensor) -> tuple[Tensor | None, ...]:
        def of_weight(d_outputs: Tensor, inputs: Tensor) -> Tensor:
            return product(d_outputs.flatten(0, 1).T, inputs.flatten(0, 1), native.mixed())

        s: Scan = ctx.scan
        d_gates, d_scores = torch.empty_like(s.gates), torch.zeros_like(s.weights)
        d_recurred = d_gates if s.gate_count == 4 else torch.empty_like(d_gates)
        d_contexts, d_queries = torch.zeros(2, *s.contexts.shape)
        d = {
            "hidden": torch.zeros(s.batch, s.width),
            "memory": d_memory.clone(memory_format=torch.contiguous_format),
            "table": torch.zeros_like(s.table),
            "keys": torch.zeros(s.batch, s.length, s.width),
            "vector": torch.zeros(s.width),
        }
        fields = [*s, d_states.contiguous(), d["hidden"], d["memory"], d_gates, d_recurred]
        fields += [d["table"], d_scores, d_contexts, d_queries, d["keys"], d["vector"]]
        native.call("scan_backward", native.packed(fields), native.mixed())
        d["recurrent"] = of_weight(
            d_recurred[int(s.from_zeros) :], s.hidden[int(s.from_zeros) : -1]
        )
        if s.gate_count == 3:
            d["candidate_bias"] = d_recurred[:, :, -s.width :].sum((0, 1))
        if s.length:
            weights = s.weights[:, :, : s.length].permute(1, 2, 0)
            d["values"] = weights @ d_contexts.transpose(0, 1)
            d["score_bias"] = d_scores[:, :, : s.length].sum(0)
            d["context"] = of_weight(d_gates, s.contexts)
        if s.query is not None:
            d["query"] = of_weight(d_queries, s.hidden[:-1])
        wanted = zip(Recurrence._fields, ctx.needs_input_grad, strict=True)
        return tuple(d[name] if needed else None for name, needed in wanted)
