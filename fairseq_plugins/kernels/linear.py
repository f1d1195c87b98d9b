"""torch's `linear` and `norm` on a CPU, by cpp/products.cpp."""

from typing import Any

import torch
from torch import Tensor

from hiergen.fairseq_plugins.kernels import native


def product(a: Tensor, b: Tensor, bf16: bool, bias: Tensor | None = None) -> Tensor:
    """a @ b + bias. Each is contiguous or the transpose of such; see cpp/products.h for the sizes."""
    out = torch.empty(a.size(0), b.size(1))
    matrices = out, *out.stride(), bias, 0, 1, a, *a.stride(), b, *b.stride()
    native.call("product", native.packed([*matrices, *out.shape, a.size(1)]), bf16)
    return out


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, plain: bool) -> Tensor:
    if plain or not (native.takes(x, *weight.shape) and native.can_mix()):
        return torch.nn.functional.linear(x, weight, bias)
    return _Linear.apply(x, weight, bias)


def norm(tensors: list[Tensor]) -> Tensor:
    """Of all their numbers together."""
    alike = (t.is_cpu and t.dtype == torch.float32 and t.is_contiguous() for t in tensors)
    if not (native.takes(tensors[0]) and all(alike)):
        return torch.stack(torch._foreach_norm([tensor.float() for tensor in tensors])).norm()
    total = torch.empty((), dtype=torch.float64)
    sized = [field for tensor in tensors for field in (tensor, tensor.numel())]
    native.call("sum_of_squares", native.packed([total, len(tensors), *sized]))
    return total.float().sqrt()


def _rows(x: Tensor) -> Tensor:
    return x.contiguous().view(-1).view(-1, x.size(-1))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.bf16 = native.mixed()
        return product(_rows(x), weight.T, ctx.bf16, bias).view(*x.shape[:-1], -1)

    @staticmethod
    def backward(ctx: Any, d: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), d = ctx.saved_tensors, _rows(d)
        d_bias = d.sum(0) if ctx.needs_input_grad[2] else None
        return product(d, weight, ctx.bf16).view(x.shape), product(d.T, _rows(x), ctx.bf16), d_bias
