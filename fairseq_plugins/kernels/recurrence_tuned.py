"""recurrence.py with a hand-written backward pass, for where the compiled kernels do not run.

Autograd would add a weight-sized gradient at every step and keep a dozen temporaries. Here
the gates are computed in place, and each weight's gradient is one product after the loop.
"""

from typing import Any

import torch
from torch import Tensor

from hiergen.fairseq_plugins.kernels.recurrence import Recurrence

sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input
tanh_backward = torch.ops.aten.tanh_backward.grad_input
MINUS_ONE = torch.tensor(-1.0)


def run_tuned(r: Recurrence) -> tuple[Tensor, Tensor]:
    """Hidden states (T, B, H) and the last cell state."""
    if r.keys is not None and r.query is not None and r.vector is not None:
        # v·tanh(x) = 2v·sigmoid(2x) - sum(v), and the softmax ignores the constant.
        r = r._replace(keys=2 * r.keys, query=2 * r.query, vector=2 * r.vector)
    device, dtype = r.table.device.type, r.recurrent.dtype
    product = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else dtype
    operands = [x.to(dtype) if isinstance(x, Tensor) and x.is_floating_point() else x for x in r]
    with torch.autocast(device, enabled=False):
        return _Scan.apply(product, *operands)


def _tanh(x: Tensor, out: Tensor) -> Tensor:
    """On many CPUs torch's sigmoid is several times as fast as its tanh."""
    return torch.add(MINUS_ONE, torch.add(x, x, out=out).sigmoid_(), alpha=2, out=out)


def _by_step(*tensors: Tensor) -> list[tuple[Tensor, ...]]:
    return list(zip(*(tensor.unbind(0) for tensor in tensors), strict=True))


class _Weight:
    """A weight (outputs, inputs), cast once to the type in which products are taken."""

    def __init__(self, weight: Tensor, product: torch.dtype) -> None:
        self.weight, self.exact = weight.to(product), weight.dtype == product
        self.transposed = self.weight.T

    def _add(self, out: Tensor, x: Tensor, weight: Tensor) -> Tensor:
        return out.addmm_(x, weight) if self.exact else out.add_(x.to(weight.dtype) @ weight)

    def add_forward(self, out: Tensor, x: Tensor) -> Tensor:
        return self._add(out, x, self.transposed)

    def add_backward(self, out: Tensor, grad: Tensor) -> Tensor:
        return self._add(out, grad, self.weight)

    def gradient(self, grads: Tensor, inputs: Tensor) -> Tensor:
        """From all the steps at once: (T, B, outputs) and (T, B, inputs)."""
        left, right = (x.flatten(0, 1).to(self.weight.dtype) for x in (grads, inputs))
        return (left.T @ right).to(grads.dtype)


class _LSTM:
    """Whatever can be is done for all steps at once: in the loop each call costs more than its sums."""

    def __init__(self, r: Recurrence, gates: Tensor, hidden: Tensor) -> None:
        self.gates = self.recurred = gates  # both shares of the gates are summed in one place
        self.hidden, self.memory = hidden, torch.empty_like(hidden)
        self.memory[0] = 0 if r.memory is None else r.memory
        self.squashed = torch.empty_like(hidden[1:])
        states = self.memory[:-1], self.memory[1:], self.squashed, hidden[1:]
        self.steps = _by_step(gates, *gates.chunk(4, dim=2), *states)

    def forward(self, t: int) -> None:
        gates, i, f, g, o, before, memory, squashed, hidden = self.steps[t]
        g.add_(g)
        gates.sigmoid_()
        torch.add(MINUS_ONE, g, alpha=2, out=g)
        torch.mul(f, before, out=memory).addcmul_(i, g)
        torch.mul(o, _tanh(memory, squashed), out=hidden)

    def start_backward(self) -> tuple[Tensor, Tensor]:
        """The gradients of `gates` and `recurred`, as yet without the factor that `backward` brings."""
        d_gates, (i, f, g, o) = torch.empty_like(self.gates), self.gates.chunk(4, dim=2)
        d_i, d_f, d_g, d_o = d_gates.chunk(4, dim=2)
        sigmoid_backward(g, i, grad_input=d_i)
        sigmoid_backward(self.memory[:-1], f, grad_input=d_f)
        tanh_backward(i, g, grad_input=d_g)
        sigmoid_backward(self.squashed, o, grad_input=d_o)
        slope = tanh_backward(o, self.squashed, grad_input=torch.empty_like(self.squashed))
        self.slopes = _by_step(
            d_gates.unflatten(2, (4, -1))[:, :, :3].transpose(1, 2), d_o, slope, f
        )
        return d_gates, d_gates

    def backward(self, t: int, d_hidden: Tensor, d_memory: Tensor) -> None:
        """Finishes the step's gradients, and turns the arguments into those of the step before."""
        d_ifg, d_o, slope, f = self.slopes[t]
        d_o.mul_(d_hidden)
        d_ifg.mul_(d_memory.addcmul_(d_hidden, slope))
        d_memory.mul_(f)
        d_hidden.zero_()


class _GRU:
    def __init__(self, r: Recurrence, gates: Tensor, hidden: Tensor) -> None:
        assert r.candidate_bias is not None
        self.gates, self.hidden, two = gates, hidden, 2 * hidden.size(2)
        bias = torch.cat([r.candidate_bias.new_zeros(two), r.candidate_bias])
        self.recurred = bias.expand_as(gates).clone()
        self.memory = hidden.new_zeros(()).expand_as(hidden)
        shares = gates[:, :, :two], *self.recurred.split(two, dim=2)
        self.steps = _by_step(*shares, *gates.chunk(3, dim=2), hidden[:-1], hidden[1:])

    def forward(self, t: int) -> None:
        given, recurred, recalled, reset, update, candidate, before, hidden = self.steps[t]
        given.add_(recurred).sigmoid_()
        _tanh(candidate.addcmul_(reset, recalled), candidate)
        torch.lerp(candidate, before, update, out=hidden)

    def start_backward(self) -> tuple[Tensor, Tensor]:
        both = self.gates.new_empty(2, *self.gates.shape)
        reset, update, candidate = self.gates.chunk(3, dim=2)
        d_reset, d_update, d_candidate = both[0].chunk(3, dim=2)
        sigmoid_backward(self.hidden[:-1] - candidate, update, grad_input=d_update)
        tanh_backward(1 - update, candidate, grad_input=d_candidate)
        sigmoid_backward(d_candidate * self.recurred.chunk(3, dim=2)[2], reset, grad_input=d_reset)
        both[1].copy_(both[0]).chunk(3, dim=2)[2].mul_(reset)
        self.slopes = _by_step(both.unflatten(3, (3, -1)).permute(1, 0, 3, 2, 4), update)
        return both[0], both[1]

    def backward(self, t: int, d_hidden: Tensor, _: Tensor) -> None:
        d_both, update = self.slopes[t]
        d_both.mul_(d_hidden)
        d_hidden.mul_(update)


class _Attention:
    """Products with one vector a sentence are written as (B, 1, n) @ (B, n, m), the fast way round."""

    def __init__(self, r: Recurrence, hidden: Tensor, product: torch.dtype) -> None:
        assert r.values is not None and r.keys is not None and r.context is not None
        self.values, self.keys = r.values.contiguous(), r.keys.contiguous()
        self.bias: Any = r.score_bias
        self.vector: Any = r.vector  # None without a query
        self.hidden = hidden
        self.context = _Weight(r.context, product)
        self.query = None if r.query is None else _Weight(r.query, product)
        self.contexts = torch.empty_like(hidden[1:])
        self.queries = torch.zeros_like(hidden[1:]) if self.query else hidden[:-1]
        self.weights = hidden.new_empty(len(hidden) - 1, *self.values.shape[:2])

    def _energies(self, t: int) -> Tensor:
        """(B, S, H), computed again in the backward pass: kept, they would take T times that."""
        return (self.keys + self.queries[t].unsqueeze(1)).sigmoid_()

    def forward(self, t: int, gates: Tensor) -> None:
        if self.query:
            self.query.add_forward(self.queries[t], self.hidden[t])
            scores = self._energies(t) @ self.vector
        else:
            scores = torch.bmm(self.hidden[t].unsqueeze(1), self.keys.mT).squeeze(1)
        self.weights[t] = scores.add_(self.bias).softmax(1)
        torch.bmm(self.weights[t].unsqueeze(1), self.values, out=self.contexts[t].unsqueeze(1))
        self.context.add_forward(gates, self.contexts[t])

    def start_backward(self) -> None:
        self.d_contexts, self.d_scores = (
            torch.zeros_like(self.contexts),
            torch.empty_like(self.weights),
        )
        if self.query:
            self.d_queries, self.d_keys = (
                torch.empty_like(self.queries),
                torch.zeros_like(self.keys),
            )
            self.d_vector = self.keys.new_zeros(1, self.keys.size(2))

    def backward(self, t: int, d_gates: Tensor, d_hidden: Tensor) -> None:
        d_context = self.context.add_backward(self.d_contexts[t], d_gates)
        d_weights = (
            torch.bmm(d_context.unsqueeze(1), self.values.mT).squeeze(1).mul_(self.weights[t])
        )
        d_scores = torch.addcmul(
            d_weights, self.weights[t], d_weights.sum(1, True), value=-1, out=self.d_scores[t]
        )
        if not self.query:
            d_hidden += torch.bmm(d_scores.unsqueeze(1), self.keys).squeeze(1)
            return
        energies = self._energies(t)
        self.d_vector.addmm_(d_scores.view(1, -1), energies.flatten(0, 1))
        slopes = energies.addcmul_(energies, energies, value=-1)
        self.d_keys.addcmul_(slopes, d_scores.unsqueeze(2))
        torch.mul(
            torch.bmm(d_scores.unsqueeze(1), slopes).squeeze(1), self.vector, out=self.d_queries[t]
        )
        self.query.add_backward(d_hidden, self.d_queries[t])

    def gradients(self, d_gates: Tensor) -> dict[str, Tensor]:
        found = {
            "values": torch.bmm(self.weights.permute(1, 2, 0), self.d_contexts.transpose(0, 1)),
            "score_bias": self.d_scores.sum(0),
            "context": self.context.gradient(d_gates, self.contexts),
        }
        if not self.query:
            return found | {
                "keys": torch.bmm(self.d_scores.permute(1, 2, 0), self.queries.transpose(0, 1))
            }
        return found | {
            "keys": self.d_keys * self.vector,
            "query": self.query.gradient(self.d_queries, self.hidden[:-1]),
            "vector": self.d_vector[0],
        }


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, product: torch.dtype, *operands: Any) -> tuple[Tensor, Tensor]:
        r = Recurrence(*operands)
        steps, batch = r.words.shape
        gates = r.table.index_select(0, r.words.flatten()).view(steps, batch, -1)
        hidden = gates.new_empty(steps + 1, batch, r.recurrent.size(1))
        hidden[0] = 0 if r.hidden is None else r.hidden
        cell = (_LSTM if r.cell == "lstm" else _GRU)(r, gates, hidden)
        attention = None if r.values is None else _Attention(r, hidden, product)
        recurrent = _Weight(r.recurrent, product)
        for t in range(steps):
            if attention:
                attention.forward(t, gates[t])
            if t or r.hidden is not None:
                recurrent.add_forward(cell.recurred[t], hidden[t])
            cell.forward(t)
            if r.real is not None:
                hidden[t + 1] *= r.real[t]
                if isinstance(cell, _LSTM):
                    cell.memory[t + 1] *= r.real[t]
        ctx.saved = r, cell, attention, recurrent
        # Copies: ctx holds the originals, and an output that held ctx would never be freed.
        return hidden[1:].clone(), cell.memory[-1].clone()

    @staticmethod
    def backward(ctx: Any, d_states: Tensor, d_memory: Tensor) -> tuple[Tensor | None, ...]:
        r, cell, attention, recurrent = ctx.saved
        first = int(r.hidden is None)  # from a state of zeros there is nothing to pass back
        d_gates, d_recurred = cell.start_backward()
        d_hidden, d_memory = torch.zeros_like(cell.hidden[0]), d_memory.clone()
        if attention:
            attention.start_backward()
        for t in reversed(range(len(d_gates))):
            d_hidden += d_states[t]
            if r.real is not None:
                d_hidden *= r.real[t]
                d_memory *= r.real[t]
            cell.backward(t, d_hidden, d_memory)
            if t >= first:
                recurrent.add_backward(d_hidden, d_recurred[t])
            if attention:
                attention.backward(t, d_gates[t], d_hidden)
        found = {
            "table": torch.zeros_like(r.table).index_add_(
                0, r.words.flatten(), d_gates.flatten(0, 1)
            ),
            "recurrent": recurrent.gradient(d_recurred[first:], cell.hidden[first:-1]),
            "hidden": d_hidden,
            "memory": d_memory,
            **(attention.gradients(d_gates) if attention else {}),
        }
        if r.cell == "gru":
            found["candidate_bias"] = d_recurred[:, :, -d_hidden.size(1) :].sum((0, 1))
        wanted = zip(r._fields, ctx.needs_input_grad[1:], strict=True)
        return None, *(found[name] if needed else None for name, needed in wanted)
