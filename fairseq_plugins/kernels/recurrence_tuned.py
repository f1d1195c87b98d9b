"""recurrence.py with a hand-written backward pass, for where the compiled kernels do not run.

That is on a GPU, without a compiler, at widths that are no multiple of 32, and on large batches
with three or more threads. Autograd would add a weight-sized gradient at every step and keep a dozen
temporaries. Here the gates are computed in place, and each weight's gradient is one product after
the loop. The shapes are as in recurrence.py, and `d_name` is the gradient with respect to `name`.
"""

from typing import Any

import torch
from torch import Tensor

from hiergen.fairseq_plugins.kernels.cells_tuned import GRU, LSTM
from hiergen.fairseq_plugins.kernels.recurrence import Recurrence


def run_tuned(recurrence: Recurrence) -> tuple[Tensor, Tensor]:
    """Return the hidden states (T, B, H) and the last cell state."""
    if recurrence.query is not None:
        assert recurrence.keys is not None and recurrence.vector is not None
        # v·tanh(x) = 2v·sigmoid(2x) - sum(v), and the softmax ignores the constant.
        recurrence = recurrence._replace(
            keys=2 * recurrence.keys, query=2 * recurrence.query, vector=2 * recurrence.vector
        )
    device = recurrence.table.device.type
    dtype = recurrence.recurrent.dtype
    # Under autocast only the products with weights are rounded, and all else keeps its precision.
    product_dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else dtype
    operands = [_cast_floats(operand, dtype) for operand in recurrence]
    with torch.autocast(device, enabled=False):
        return _TunedScan.apply(product_dtype, *operands)


def _cast_floats(operand: Any, dtype: torch.dtype) -> Any:
    if isinstance(operand, Tensor) and operand.is_floating_point():
        return operand.to(dtype)
    return operand


class _Weight:
    """A weight (outputs, inputs), cast once to the type in which products are taken."""

    def __init__(self, weight: Tensor, product_dtype: torch.dtype) -> None:
        self.is_rounded = weight.dtype != product_dtype
        self.weight = weight.to(product_dtype)
        self.transposed = self.weight.T

    def add_forward(self, outputs: Tensor, inputs: Tensor) -> None:
        """Add to `outputs` (B, outputs) what the weight makes of `inputs` (B, inputs)."""
        self._add_product(outputs, inputs, self.transposed)

    def add_backward(self, d_inputs: Tensor, d_outputs: Tensor) -> None:
        """Add to `d_inputs` (B, inputs) what `d_outputs` (B, outputs) passes back."""
        self._add_product(d_inputs, d_outputs, self.weight)

    def _add_product(self, total: Tensor, left: Tensor, right: Tensor) -> None:
        if self.is_rounded:
            total.add_(left.to(right.dtype) @ right)
        else:
            total.addmm_(left, right)

    def gradient(self, d_outputs: Tensor, inputs: Tensor) -> Tensor:
        """Return its gradient over all steps, from `d_outputs` and `inputs`, each (T, B, ...)."""
        d_output_rows = d_outputs.flatten(0, 1).to(self.weight.dtype)
        input_rows = inputs.flatten(0, 1).to(self.weight.dtype)
        return (d_output_rows.T @ input_rows).to(d_outputs.dtype)


def _row_products(vectors: Tensor, matrices: Tensor) -> Tensor:
    """Multiply each sentence's vector (B, n) by its matrix (B, n, m). This way round is the faster."""
    return torch.bmm(vectors.unsqueeze(1), matrices).squeeze(1)


class _Attention:
    """The attention at each step over one batch. A subclass says how the source's words are scored.

    `hidden` (T + 1, B, H) is the buffer that the cell fills in.
    """

    def __init__(self, recurrence: Recurrence, hidden: Tensor, product_dtype: torch.dtype) -> None:
        assert recurrence.values is not None and recurrence.keys is not None
        assert recurrence.context is not None and recurrence.score_bias is not None
        self.values = recurrence.values.contiguous()
        self.keys = recurrence.keys.contiguous()
        self.score_bias = recurrence.score_bias
        self.context_weight = _Weight(recurrence.context, product_dtype)
        self.hidden = hidden
        self.contexts = torch.empty_like(hidden[1:])  # (T, B, H)
        self.weights = hidden.new_empty(len(self.contexts), *self.score_bias.shape)  # (T, B, S)

    def scores(self, step: int) -> Tensor:
        """Return the step's scores (B, S), without their bias."""
        raise NotImplementedError

    def scores_backward(self, step: int, d_scores: Tensor, d_hidden: Tensor) -> None:
        """Add to `d_hidden` what the step's scores pass back to the previous hidden state."""
        raise NotImplementedError

    def forward(self, step: int, gates: Tensor) -> None:
        """Attend from the previous hidden state, and add the context's share to the step's gates."""
        self.weights[step] = self.scores(step).add_(self.score_bias).softmax(1)
        context = self.contexts[step]
        torch.bmm(self.weights[step].unsqueeze(1), self.values, out=context.unsqueeze(1))
        self.context_weight.add_forward(gates, context)

    def start_backward(self) -> None:
        """Make the buffers that `backward` writes."""
        self.d_contexts = torch.zeros_like(self.contexts)
        self.d_scores = torch.empty_like(self.weights)

    def backward(self, step: int, d_gates: Tensor, d_hidden: Tensor) -> None:
        """Pass the gradient of the step's gates back, and add its part to `d_hidden`."""
        weights = self.weights[step]
        d_context = self.d_contexts[step]
        d_scores = self.d_scores[step]
        self.context_weight.add_backward(d_context, d_gates)
        # Through a softmax with weights w, the gradient d becomes w·d - w·sum(w·d).
        weighted = _row_products(d_context, self.values.mT).mul_(weights)
        torch.addcmul(weighted, weights, weighted.sum(1, keepdim=True), value=-1, out=d_scores)
        self.scores_backward(step, d_scores, d_hidden)

    def gradients(self, d_gates: Tensor) -> dict[str, Tensor]:
        """Return the gradients of its operands, under their names in a `Recurrence`."""
        return {
            "values": torch.bmm(self.weights.permute(1, 2, 0), self.d_contexts.transpose(0, 1)),
            "score_bias": self.d_scores.sum(0),
            "context": self.context_weight.gradient(d_gates, self.contexts),
        }


class _MultiplicativeAttention(_Attention):
    """A word's score is the dot product of its key with the previous hidden state."""

    def scores(self, step: int) -> Tensor:
        return _row_products(self.hidden[step], self.keys.mT)

    def scores_backward(self, step: int, d_scores: Tensor, d_hidden: Tensor) -> None:
        d_hidden += _row_products(d_scores, self.keys)

    def gradients(self, d_gates: Tensor) -> dict[str, Tensor]:
        d_keys = torch.bmm(self.d_scores.permute(1, 2, 0), self.hidden[:-1].transpose(0, 1))
        return super().gradients(d_gates) | {"keys": d_keys}


class _AdditiveAttention(_Attention):
    """A word's score is vector·sigmoid(key + query), which `run_tuned` makes stand for the tanh."""

    def __init__(self, recurrence: Recurrence, hidden: Tensor, product_dtype: torch.dtype) -> None:
        super().__init__(recurrence, hidden, product_dtype)
        assert recurrence.query is not None and recurrence.vector is not None
        self.vector = recurrence.vector
        self.query_weight = _Weight(recurrence.query, product_dtype)
        self.queries = torch.zeros_like(hidden[1:])  # (T, B, H)

    def _energies(self, step: int) -> Tensor:
        """Return sigmoid(key + query) (B, S, H). It is too large to keep for the backward pass."""
        return (self.keys + self.queries[step].unsqueeze(1)).sigmoid_()

    def scores(self, step: int) -> Tensor:
        self.query_weight.add_forward(self.queries[step], self.hidden[step])
        return self._energies(step) @ self.vector

    def start_backward(self) -> None:
        super().start_backward()
        self.d_queries = torch.empty_like(self.queries)
        self.d_keys = torch.zeros_like(
            self.keys
        )  # but for a factor of `vector`, applied at the end
        self.d_vector = self.keys.new_zeros(1, self.keys.size(2))

    def scores_backward(self, step: int, d_scores: Tensor, d_hidden: Tensor) -> None:
        energies = self._energies(step)
        self.d_vector.addmm_(d_scores.view(1, -1), energies.flatten(0, 1))
        slopes = energies.addcmul_(energies, energies, value=-1)  # a sigmoid's is y - y²
        self.d_keys.addcmul_(slopes, d_scores.unsqueeze(2))
        torch.mul(_row_products(d_scores, slopes), self.vector, out=self.d_queries[step])
        self.query_weight.add_backward(d_hidden, self.d_queries[step])

    def gradients(self, d_gates: Tensor) -> dict[str, Tensor]:
        return super().gradients(d_gates) | {
            "keys": self.d_keys * self.vector,
            "query": self.query_weight.gradient(self.d_queries, self.hidden[:-1]),
            "vector": self.d_vector[0],
        }


def _attention_for(
    recurrence: Recurrence, hidden: Tensor, product_dtype: torch.dtype
) -> _Attention | None:
    if recurrence.values is None:
        return None
    if recurrence.query is None:
        return _MultiplicativeAttention(recurrence, hidden, product_dtype)
    return _AdditiveAttention(recurrence, hidden, product_dtype)


class _Scan:
    """One run of a recurrence: its buffers, and the loops over its steps in each direction."""

    def __init__(self, recurrence: Recurrence, product_dtype: torch.dtype) -> None:
        steps, batch = recurrence.words.shape
        gates = recurrence.table.index_select(0, recurrence.words.flatten()).view(steps, batch, -1)
        hidden = gates.new_empty(steps + 1, batch, recurrence.recurrent.size(1))
        hidden[0] = 0 if recurrence.hidden is None else recurrence.hidden
        cell_class = LSTM if recurrence.cell == "lstm" else GRU
        self.recurrence = recurrence
        self.steps = steps
        self.cell = cell_class(recurrence, gates, hidden)
        self.attention = _attention_for(recurrence, hidden, product_dtype)
        self.recurrent_weight = _Weight(recurrence.recurrent, product_dtype)
        # A starting state of zeros adds nothing to the gates, and needs no gradient.
        self.first_recurrent_step = 1 if recurrence.hidden is None else 0

    def forward(self) -> None:
        """Fill in the cell's states."""
        cell = self.cell
        real = self.recurrence.real
        for step in range(self.steps):
            if self.attention is not None:
                self.attention.forward(step, cell.gates[step])
            if step >= self.first_recurrent_step:
                self.recurrent_weight.add_forward(cell.from_hidden[step], cell.hidden[step])
            cell.forward(step)
            if real is not None:
                cell.hidden[step + 1] *= real[step]
                if isinstance(cell, LSTM):
                    cell.memory[step + 1] *= real[step]

    def backward(self, d_states: Tensor, d_last_memory: Tensor) -> dict[str, Tensor]:
        """Return the gradient of each operand, under its name in a `Recurrence`."""
        real = self.recurrence.real
        d_gates, d_from_hidden = self.cell.start_backward()
        if self.attention is not None:
            self.attention.start_backward()
        d_hidden = torch.zeros_like(self.cell.hidden[0])
        d_memory = d_last_memory.clone()
        for step in reversed(range(self.steps)):
            d_hidden += d_states[step]
            if real is not None:
                d_hidden *= real[step]
                d_memory *= real[step]
            self.cell.backward(step, d_hidden, d_memory)
            if step >= self.first_recurrent_step:
                self.recurrent_weight.add_backward(d_hidden, d_from_hidden[step])
            if self.attention is not None:
                self.attention.backward(step, d_gates[step], d_hidden)
        of_start = {"hidden": d_hidden, "memory": d_memory}
        return of_start | self._gradients_over_all_steps(d_gates, d_from_hidden)

    def _gradients_over_all_steps(
        self, d_gates: Tensor, d_from_hidden: Tensor
    ) -> dict[str, Tensor]:
        """Return the gradients of the operands that every step uses, from those of the gates."""
        d_table = torch.zeros_like(self.recurrence.table)
        d_table.index_add_(0, self.recurrence.words.flatten(), d_gates.flatten(0, 1))
        first = self.first_recurrent_step
        d_recurrent = self.recurrent_weight.gradient(
            d_from_hidden[first:], self.cell.hidden[first:-1]
        )
        gradients = {"table": d_table, "recurrent": d_recurrent}
        if isinstance(self.cell, GRU):
            _, _, d_recalled = d_from_hidden.chunk(3, dim=2)
            gradients["candidate_bias"] = d_recalled.sum((0, 1))
        if self.attention is not None:
            gradients |= self.attention.gradients(d_gates)
        return gradients


class _TunedScan(torch.autograd.Function):
    """A `_Scan`, for autograd. Its arguments are a type for products, and a `Recurrence`'s fields."""

    @staticmethod
    def forward(ctx: Any, product_dtype: torch.dtype, *operands: Any) -> tuple[Tensor, Tensor]:
        scan = _Scan(Recurrence(*operands), product_dtype)
        scan.forward()
        ctx.scan = scan
        # Copies: ctx holds the originals, and an output that held ctx would never be freed.
        return scan.cell.hidden[1:].clone(), scan.cell.memory[-1].clone()

    @staticmethod
    def backward(ctx: Any, d_states: Tensor, d_memory: Tensor) -> tuple[Tensor | None, ...]:
        gradients = ctx.scan.backward(d_states, d_memory)
        operands = zip(Recurrence._fields, ctx.needs_input_grad[1:], strict=True)
        return None, *(gradients[name] if is_needed else None for name, is_needed in operands)
