"""torch's `linear` and `norm` on a CPU, by cpp/products.cpp."""

from typing import Any

import torch
from torch import Tensor

from hiergen.fairseq_plugins.kernels import native


def product(a: Tensor, b: Tensor, bf16: bool, bias: Tensor | None = None) -> Tensor:
    """Return a @ b + bias.

    Each matrix is contiguous or the transpose of such. cpp/products.h says which sizes will do.
    """
    rows, depth = a.shape
    columns = b.size(1)
    result = torch.empty(rows, columns)
    fields = [
        *_matrix_fields(result),
        *(bias, 0, 1),  # a row stride of 0 repeats it for every row
        *_matrix_fields(a),
        *_matrix_fields(b),
        rows,
        columns,
        depth,
    ]
    native.call("product", native.pack(fields), bf16)
    return result


def _matrix_fields(matrix: Tensor) -> tuple[Any, ...]:
    """Return the fields of a `struct Matrix`: the data, and the strides of row and column."""
    return matrix, *matrix.stride()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, plain: bool) -> Tensor:
    """Return x @ weight.T + bias, by the compiled kernel where it can run and is not `plain`."""
    if not plain and native.takes(x, *weight.shape) and native.supports_precision():
        return _Linear.apply(x, weight, bias)
    return torch.nn.functional.linear(x, weight, bias)


def norm(tensors: list[Tensor]) -> Tensor:
    """Return the Euclidean norm of all the numbers in these tensors together."""
    if not (native.takes(tensors[0]) and all(map(_is_contiguous_cpu_fp32, tensors))):
        norms = torch._foreach_norm([tensor.float() for tensor in tensors])
        return torch.stack(norms).norm()
    sum_of_squares = torch.empty((), dtype=torch.float64)
    fields: list[Any] = [sum_of_squares, len(tensors)]
    for tensor in tensors:
        fields += (tensor, tensor.numel())
    native.call("sum_of_squares", native.pack(fields))
    return sum_of_squares.float().sqrt()


def _is_contiguous_cpu_fp32(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32 and tensor.is_contiguous()


def _as_rows(x: Tensor) -> Tensor:
    """Return `x` as a matrix with the same last dimension, and the strides of a fresh one."""
    # Flattening first resets the stride of a dimension of size 1, which `contiguous` leaves.
    return x.contiguous().view(-1).view(-1, x.size(-1))


class _Linear(torch.autograd.Function):
    """The compiled linear map, for autograd. `d_name` is the gradient with respect to `name`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.bf16 = native.wants_bf16()
        return product(_as_rows(x), weight.T, ctx.bf16, bias).view(*x.shape[:-1], -1)

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        d_rows = _as_rows(d_output)  # (rows, outputs)
        d_x = product(d_rows, weight, ctx.bf16).view(x.shape)
        d_weight = product(d_rows.T, _as_rows(x), ctx.bf16)
        d_bias = d_rows.sum(0) if ctx.needs_input_grad[2] else None
        return d_x, d_weight, d_bias
