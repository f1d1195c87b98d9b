"""Places in a model at which a forward hook can read its vectors, or put others in their stead.

Our layers run in fused kernels, which call no module that could take a hook. So each layer passes
its output through a `Tap`.
"""

import torch
from torch import Tensor, nn

# For each stack, the modules that give its embeddings and then each layer's output.
LayersByStack = dict[str, list[nn.Module]]


class Tap(nn.Identity):
    """Passes on vectors (batch, time, width). Successive calls are successive parts of one line."""

    @property
    def is_hooked(self) -> bool:
        """Whether anybody is looking. If not, a layer may take a faster way that skips the tap."""
        return bool(self._forward_hooks)

    def step(self, hidden: Tensor) -> Tensor:
        """Pass on a recurrent layer's state (batch, width) after one step."""
        return self(hidden.unsqueeze(1)).squeeze(1)

    def step_with_memory(self, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Pass on an LSTM's hidden state and cell state, as one vector."""
        hidden, memory = self.step(torch.cat([hidden, memory], 1)).chunk(2, 1)
        return hidden, memory
