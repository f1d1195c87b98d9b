"""One step of an LSTM and of a GRU, forward and backward, for recurrence_tuned.py.

Each works in place, in buffers for all the steps. Whatever can be is done for all steps at once,
since within the loop a call costs more than its arithmetic. The shapes are as in recurrence.py,
and `d_name` is the gradient with respect to `name`.
"""

import torch
from torch import Tensor, nn

from hiergen.fairseq_plugins.kernels.recurrence import Recurrence

# Given d and the activation y, these write d·y(1 - y) and d·(1 - y²) into `grad_input`.
sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input
tanh_backward = torch.ops.aten.tanh_backward.grad_input
MINUS_ONE = torch.tensor(-1.0)


def _tanh(x: Tensor, out: Tensor) -> Tensor:
    """Write tanh(x) into `out`, as 2·sigmoid(2x) - 1: on many CPUs that is several times as fast."""
    torch.add(x, x, out=out).sigmoid_()
    return torch.add(MINUS_ONE, out, alpha=2, out=out)


def _by_step(*tensors: Tensor) -> list[tuple[Tensor, ...]]:
    """Return, for each step, a view of each tensor at that step."""
    return list(zip(*(tensor.unbind(0) for tensor in tensors), strict=True))


class LSTM:
    """The steps of an LSTM over one batch.

    `gates` (T, B, 4H) begins as the input's share of the gates, and ends as their activations.
    `hidden` (T + 1, B, H) has the starting state first, and is filled in step by step.
    """

    def __init__(self, recurrence: Recurrence, gates: Tensor, hidden: Tensor) -> None:
        self.gates = gates
        self.from_hidden = gates  # the hidden state's share is added in the same place
        self.hidden = hidden
        self.memory = torch.empty_like(hidden)
        self.memory[0] = 0 if recurrence.memory is None else recurrence.memory
        self.tanh_memory = torch.empty_like(hidden[1:])
        self.step_gates = _by_step(gates, *gates.chunk(4, dim=2))
        self.step_states = _by_step(self.memory[:-1], self.memory[1:], self.tanh_memory, hidden[1:])

    def forward(self, step: int) -> None:
        """Write the step's states, once both shares of its gates are in place."""
        gates, input_gate, forget_gate, candidate, output_gate = self.step_gates[step]
        previous_memory, memory, tanh_memory, hidden = self.step_states[step]
        # One sigmoid serves all four gates, since tanh(x) is 2·sigmoid(2x) - 1.
        candidate.add_(candidate)
        gates.sigmoid_()
        torch.add(MINUS_ONE, candidate, alpha=2, out=candidate)
        torch.mul(forget_gate, previous_memory, out=memory).addcmul_(input_gate, candidate)
        torch.mul(output_gate, _tanh(memory, tanh_memory), out=hidden)

    def start_backward(self) -> tuple[Tensor, Tensor]:
        """Return the buffers for the gradients of the input's and the hidden state's shares.

        They hold the local slopes, which `backward` multiplies by the gradient of each step's state.
        """
        input_gate, forget_gate, candidate, output_gate = self.gates.chunk(4, dim=2)
        d_gates = torch.empty_like(self.gates)
        d_input, d_forget, d_candidate, d_output = d_gates.chunk(4, dim=2)
        sigmoid_backward(candidate, input_gate, grad_input=d_input)
        sigmoid_backward(self.memory[:-1], forget_gate, grad_input=d_forget)
        tanh_backward(input_gate, candidate, grad_input=d_candidate)
        sigmoid_backward(self.tanh_memory, output_gate, grad_input=d_output)
        memory_slope = torch.empty_like(self.tanh_memory)  # of the hidden state
        tanh_backward(output_gate, self.tanh_memory, grad_input=memory_slope)
        # The first three gates act through the cell state: (T, 3, B, H).
        d_memory_gates = d_gates.unflatten(2, (4, -1))[:, :, :3].transpose(1, 2)
        self.step_slopes = _by_step(d_memory_gates, d_output, memory_slope, forget_gate)
        return d_gates, d_gates

    def backward(self, step: int, d_hidden: Tensor, d_memory: Tensor) -> None:
        """Finish the gradients of the step's gates, and carry the arguments to the step before.

        What reaches the previous hidden state through the gates is the caller's to add.
        """
        d_memory_gates, d_output, memory_slope, forget_gate = self.step_slopes[step]
        d_output.mul_(d_hidden)
        d_memory.addcmul_(d_hidden, memory_slope)
        d_memory_gates.mul_(d_memory)
        d_memory.mul_(forget_gate)
        d_hidden.zero_()


class GRU:
    """The steps of a GRU over one batch. It is made and used as an `LSTM` is."""

    def __init__(self, recurrence: Recurrence, gates: Tensor, hidden: Tensor) -> None:
        assert recurrence.candidate_bias is not None
        self.gates = gates
        self.hidden = hidden
        self.memory = hidden.new_zeros(()).expand_as(hidden)  # a GRU has no cell state
        # The reset gate scales the hidden state's share of the candidate, so it is kept apart.
        two_gates = 2 * hidden.size(2)
        bias = nn.functional.pad(recurrence.candidate_bias, (two_gates, 0))
        self.from_hidden = bias.expand_as(gates).clone()
        self.step_shares = _by_step(
            gates[:, :, :two_gates], *self.from_hidden.split(two_gates, dim=2)
        )
        self.step_views = _by_step(*gates.chunk(3, dim=2), hidden[:-1], hidden[1:])

    def forward(self, step: int) -> None:
        """Write the step's state, once both shares of its gates are in place."""
        reset_and_update, their_share_from_hidden, recalled = self.step_shares[step]
        reset, update, candidate, previous_hidden, hidden = self.step_views[step]
        reset_and_update.add_(their_share_from_hidden).sigmoid_()
        candidate.addcmul_(reset, recalled)
        _tanh(candidate, out=candidate)
        torch.lerp(candidate, previous_hidden, update, out=hidden)

    def start_backward(self) -> tuple[Tensor, Tensor]:
        """Return the buffers for the gradients of the input's and the hidden state's shares.

        They hold the local slopes, which `backward` multiplies by the gradient of each step's state.
        """
        reset, update, candidate = self.gates.chunk(3, dim=2)
        _, _, recalled = self.from_hidden.chunk(3, dim=2)
        d_shares = self.gates.new_empty(2, *self.gates.shape)
        d_gates, d_from_hidden = d_shares
        d_reset, d_update, d_candidate = d_gates.chunk(3, dim=2)
        sigmoid_backward(self.hidden[:-1] - candidate, update, grad_input=d_update)
        tanh_backward(1 - update, candidate, grad_input=d_candidate)
        sigmoid_backward(d_candidate * recalled, reset, grad_input=d_reset)
        _, _, d_recalled = d_from_hidden.copy_(d_gates).chunk(3, dim=2)
        d_recalled.mul_(reset)
        d_shares_by_gate = d_shares.unflatten(3, (3, -1)).permute(1, 0, 3, 2, 4)  # (T, 2, 3, B, H)
        self.step_slopes = _by_step(d_shares_by_gate, update)
        return d_gates, d_from_hidden

    def backward(self, step: int, d_hidden: Tensor, d_memory: Tensor) -> None:
        """Finish the gradients of the step's gates, and carry `d_hidden` to the step before.

        What reaches the previous hidden state through the gates is the caller's to add.
        """
        d_shares, update = self.step_slopes[step]
        d_shares.mul_(d_hidden)
        d_hidden.mul_(update)
