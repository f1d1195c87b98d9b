"""AdamW and SGD on torch's fused kernels, with averaging and clipping in one pass over the gradients."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, List  # noqa: UP035 (fairseq builds its flags from typing.List)

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer, register_optimizer
from omegaconf import II
from torch import Tensor


@dataclass
class FusedConfig(FairseqDataclass):
    weight_decay: float = field(default=0.0, metadata={"help": "weight decay"})
    lr: List[float] = II("optimization.lr")  # noqa: UP006


@dataclass
class FusedAdamConfig(FusedConfig):
    adam_beta2: float = field(default=0.999, metadata={"help": "decay of the second moment"})


class FusedOptimizer(FairseqOptimizer):
    """fairseq scales the gradients, then clips them; here both factors wait for the step."""

    scale: float | Tensor = 1.0

    def _grads(self) -> list[Tensor]:
        return [p.grad for p in self.params if p.grad is not None]

    def multiply_grads(self, c: float | Tensor) -> None:
        self.scale = self.scale * c

    def clip_grad_norm(
        self, max_norm: float, aggregate_norm_fn: Callable[[Tensor], Tensor] | None = None
    ) -> Tensor:
        norm = torch.stack(torch._foreach_norm(self._grads())).norm() * self.scale
        if aggregate_norm_fn:
            norm = aggregate_norm_fn(norm)
        if max_norm > 0:
            self.scale = self.scale * (max_norm / (norm + 1e-6)).clamp(max=1)
        return norm

    def step(self, closure: Any = None, scale: float = 1.0, groups: Any = None) -> None:
        # The fused kernels divide by `grad_scale` as they go; torch.amp sets it in the same way.
        device = self.param_groups[0]["params"][0].device
        self.optimizer.grad_scale = torch.as_tensor(
            scale / self.scale, dtype=torch.float32, device=device
        )
        self.scale = 1.0
        self.optimizer.step(closure)

    def zero_grad(self) -> None:
        self.scale = 1.0
        for parameter in self.params:
            parameter.grad = None


@register_optimizer("hg_adamw", dataclass=FusedAdamConfig)
class FusedAdamW(FusedOptimizer):
    def __init__(self, cfg: FusedAdamConfig, params: list[Tensor]) -> None:
        super().__init__(cfg)
        betas = (0.9, cfg.adam_beta2)
        self._optimizer = torch.optim.AdamW(
            params, cfg.lr[0], betas, weight_decay=cfg.weight_decay, fused=True
        )


@register_optimizer("hg_sgd", dataclass=FusedConfig)
class FusedSGD(FusedOptimizer):
    def __init__(self, cfg: FusedConfig, params: list[Tensor]) -> None:
        super().__init__(cfg)
        self._optimizer = torch.optim.SGD(
            params, cfg.lr[0], weight_decay=cfg.weight_decay, fused=True
        )
