"""AdamW and SGD on torch's fused kernels, with averaging and clipping in one pass over the gradients."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, List  # noqa: UP035 (fairseq builds its flags from typing.List)

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer, register_optimizer
from omegaconf import II
from torch import Tensor

from hiergen.fairseq_plugins.kernels import linear


@dataclass
class FusedConfig(FairseqDataclass):
    """The flags that both our optimisers have."""

    weight_decay: float = field(default=0.0, metadata={"help": "weight decay"})
    lr: List[float] = II("optimization.lr")  # noqa: UP006


@dataclass
class FusedAdamConfig(FusedConfig):
    """The flags of our AdamW."""

    adam_beta2: float = field(default=0.999, metadata={"help": "decay of the second moment"})
    adam_eps: float = field(default=1e-8, metadata={"help": "added to that moment's root"})


class FusedOptimizer(FairseqOptimizer):
    """An optimiser that passes over the gradients only as it steps.

    fairseq scales the gradients and then clips them. Here both are factors that wait for the step.
    """

    supports_flat_params = True
    supports_memory_efficient_fp16 = True
    scale_factor: float | Tensor = 1.0
    # Set afresh for each batch: after an overflow, --amp calls neither `step` nor `zero_grad`.
    clip_factor: float | Tensor = 1.0

    def multiply_grads(self, c: float | Tensor) -> None:
        """Note that the gradients are to be multiplied by `c`."""
        self.scale_factor = self.scale_factor * c

    def clip_grad_norm(
        self, max_norm: float, aggregate_norm_fn: Callable[[Tensor], Tensor] | None = None
    ) -> Tensor:
        """Return the norm of the scaled gradients, and note the factor that clips it to `max_norm`."""
        gradients = [weight.grad for weight in self.params if weight.grad is not None]
        norm = linear.norm(gradients) * self.scale_factor
        if aggregate_norm_fn is not None:
            norm = aggregate_norm_fn(norm)
        self.clip_factor = 1.0
        if max_norm > 0:
            self.clip_factor = (max_norm / (norm + 1e-6)).clamp(max=1)
        return norm

    def _take_factor(self) -> float | Tensor:
        """Return the product of the waiting factors, and reset them."""
        factor = self.scale_factor * self.clip_factor
        self.scale_factor = 1.0
        self.clip_factor = 1.0
        return factor

    def step(self, closure: Any = None, scale: float = 1.0, groups: Any = None) -> None:
        """Update the weights, from the gradients times the waiting factors and divided by `scale`."""
        first_weight = self.param_groups[0]["params"][0]
        # The fused kernels divide by `grad_scale` as they go; torch.amp sets it in the same way.
        self.optimizer.grad_scale = torch.as_tensor(
            scale / self._take_factor(), dtype=torch.float32, device=first_weight.device
        )
        if first_weight.dtype in (torch.float16, torch.bfloat16):
            with self._weights_in_fp32():
                self.optimizer.step(closure)
        else:
            self.optimizer.step(closure)

    @contextmanager
    def _weights_in_fp32(self) -> Iterator[None]:
        """Hold the weights in fp32 for a step.

        --memory-efficient-fp16 keeps them in fp16, in which the moments would underflow.
        """
        halves = {weight: weight.data for weight in self.params if weight.grad is not None}
        for weight in halves:
            weight.data = weight.data.float()
            weight.grad.data = weight.grad.data.float()
            state = self.optimizer.state[weight]  # on resuming, fairseq leaves it on the CPU
            state.update({name: value.to(weight.device) for name, value in state.items()})
        yield
        for weight, half in halves.items():
            weight.data = half.copy_(weight.data)
            weight.grad = None

    def zero_grad(self) -> None:
        """Forget the gradients, and their factors."""
        self.scale_factor = 1.0
        self.clip_factor = 1.0
        for weight in self.params:
            weight.grad = None


@register_optimizer("hg_adamw", dataclass=FusedAdamConfig)
class FusedAdamW(FusedOptimizer):
    """torch's fused AdamW."""

    def __init__(self, cfg: FusedAdamConfig, params: list[Tensor]) -> None:
        super().__init__(cfg)
        self._optimizer = torch.optim.AdamW(
            params,
            lr=cfg.lr[0],
            betas=(0.9, cfg.adam_beta2),
            eps=cfg.adam_eps,
            weight_decay=cfg.weight_decay,
            fused=True,
        )


@register_optimizer("hg_sgd", dataclass=FusedConfig)
class FusedSGD(FusedOptimizer):
    """Stochastic gradient descent, without momentum."""

    def __init__(self, cfg: FusedConfig, params: list[Tensor]) -> None:
        super().__init__(cfg)
        self._optimizer = torch.optim.SGD(
            params, lr=cfg.lr[0], weight_decay=cfg.weight_decay, fused=True
        )

    @torch.no_grad()
    def step(self, closure: Any = None, scale: float = 1.0, groups: Any = None) -> None:
        """Update the weights, on a CPU by one plain addition where that will do.

        The fused kernel also writes the scaled gradients back, which is a third of its time.
        """
        (group,) = self.param_groups
        weights = [weight for weight in group["params"] if weight.grad is not None]
        is_cpu_fp32 = weights[0].is_cpu and weights[0].dtype == torch.float32
        if closure or group["weight_decay"] or not is_cpu_fp32:
            super().step(closure, scale, groups)
            return
        factor = float(self._take_factor() / scale)
        gradients = [weight.grad for weight in weights]
        torch._foreach_add_(weights, gradients, alpha=-group["lr"] * factor)
