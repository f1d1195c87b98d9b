"""AdamW and SGD on torch's fused kernels, with averaging and clipping in one pass over the gradients."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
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
    weight_decay: float = field(default=0.0, metadata={"help": "weight decay"})
    lr: List[float] = II("optimization.lr")  # noqa: UP006


@dataclass
class FusedAdamConfig(FusedConfig):
    adam_beta2: float = field(default=0.999, metadata={"help": "decay of the second moment"})
    adam_eps: float = field(default=1e-8, metadata={"help": "added to that moment's root"})


class FusedOptimizer(FairseqOptimizer):
    """fairseq scales the gradients, then clips them; here both factors wait for the step."""

    supports_flat_params = supports_memory_efficient_fp16 = True
    scale: float | Tensor = 1.0
    # Set afresh for each batch: after an overflow, --amp calls neither `step` nor `zero_grad`.
    clipping: float | Tensor = 1.0

    def multiply_grads(self, c: float | Tensor) -> None:
        self.scale = self.scale * c

    def clip_grad_norm(
        self, max_norm: float, aggregate_norm_fn: Callable[[Tensor], Tensor] | None = None
    ) -> Tensor:
        norm = linear.norm([grad for p in self.params if (grad := p.grad) is not None]) * self.scale
        if aggregate_norm_fn:
            norm = aggregate_norm_fn(norm)
        self.clipping = (max_norm / (norm + 1e-6)).clamp(max=1) if max_norm > 0 else 1.0
        return norm

    def step(self, closure: Any = None, scale: float = 1.0, groups: Any = None) -> None:
        # The fused kernels divide by `grad_scale` as they go; torch.amp sets it in the same way.
        first = self.param_groups[0]["params"][0]
        self.optimizer.grad_scale = torch.as_tensor(
            scale / (self.scale * self.clipping), dtype=torch.float32, device=first.device
        )
        self.scale = self.clipping = 1.0
        with self._in_fp32() if first.element_size() < 4 else nullcontext():
            self.optimizer.step(closure)

    @contextmanager
    def _in_fp32(self) -> Iterator[None]:
        """--memory-efficient-fp16 keeps the weights in fp16, but the moments would underflow."""
        halves = {p: p.data for p in self.params if p.grad is not None}
        for p in halves:
            p.data, p.grad.data = p.data.float(), p.grad.data.float()
            state = self.optimizer.state[p]  # on resuming, fairseq leaves it on the CPU
            state.update({name: value.to(p.device) for name, value in state.items()})
        yield
        for p, half in halves.items():
            p.data, p.grad = half.copy_(p.data), None

    def zero_grad(self) -> None:
        self.scale = self.clipping = 1.0
        for parameter in self.params:
            parameter.grad = None


@register_optimizer("hg_adamw", dataclass=FusedAdamConfig)
class FusedAdamW(FusedOptimizer):
    def __init__(self, cfg: FusedAdamConfig, params: list[Tensor]) -> None:
        super().__init__(cfg)
        betas = (0.9, cfg.adam_beta2)
        self._optimizer = torch.optim.AdamW(
            params, cfg.lr[0], betas, cfg.adam_eps, cfg.weight_decay, fused=True
        )


@register_optimizer("hg_sgd", dataclass=FusedConfig)
class FusedSGD(FusedOptimizer):
    def __init__(self, cfg: FusedConfig, params: list[Tensor]) -> None:
        super().__init__(cfg)
        self._optimizer = torch.optim.SGD(
            params, cfg.lr[0], weight_decay=cfg.weight_decay, fused=True
        )

    @torch.no_grad()
    def step(self, closure: Any = None, scale: float = 1.0, groups: Any = None) -> None:
        """The fused kernel also writes the scaled gradients back, which is a third of its time."""
        (group,), factor = self.param_groups, self.scale * self.clipping / scale
        weights = [p for p in group["params"] if p.grad is not None]
        usual = weights[0].is_cpu and weights[0].dtype == torch.float32
        if closure or group["weight_decay"] or not usual:
            return super().step(closure, scale, groups)
        self.scale = self.clipping = 1.0
        torch._foreach_add_(weights, [p.grad for p in weights], alpha=-group["lr"] * float(factor))
        return None
