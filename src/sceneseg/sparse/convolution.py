"""The one convolution operator, over every backend."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from sceneseg.sparse import reference
from sceneseg.sparse.backend import Backend, backend_for
from sceneseg.sparse.kernel_map import KernelMap
from sceneseg.sparse.self_check import TOLERANCE, triton_is_right


def convolve(
    x: Tensor,
    weight: Tensor,
    kernel_map: KernelMap,
    *,
    scale: Tensor | None = None,
    shift: Tensor | None = None,
    residual: Tensor | None = None,
) -> Tensor:
    """Convolve x [inputs, c_in] with weight [K, c_in, c_out], whose offsets are flattened with z fastest.

    With `scale` and `shift` [c_in], the input is first relu(x * scale + shift). `residual` [outputs, c_out] is added
    to the result, which has autocast's type if that is on, and otherwise x's. Differentiable in every tensor.
    """
    _check_shapes(x, weight, kernel_map, scale, shift, residual)
    kind, backend = x.device.type, backend_for(x.device)
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) and x.dtype != torch.float64 else x.dtype
    norm = None if scale is None or shift is None else (scale, shift)
    if norm is not None and torch.is_grad_enabled():
        x, norm = reference.activate(x, *norm), None
    x, residual = x.to(dtype), None if residual is None else residual.to(dtype)
    if backend == "reference" or dtype not in TOLERANCE or not (x.numel() and weight.numel() and kernel_map.outputs):
        return reference.forward(x, weight.to(dtype), kernel_map.forward, residual, norm)
    if torch.is_grad_enabled():
        return _Convolution.apply(x, weight, residual, kernel_map, backend)
    return _engine(backend, x, weight.shape[2]).forward(x, weight.to(dtype), kernel_map.forward, residual, norm)


def _check_shapes(
    x: Tensor,
    weight: Tensor,
    kernel_map: KernelMap,
    scale: Tensor | None,
    shift: Tensor | None,
    residual: Tensor | None,
) -> None:
    """The kernels trust their arguments, and would read out of bounds."""
    if (scale is None) != (shift is None):
        raise ValueError("Give both scale and shift, or neither.")
    c_in, c_out = x.shape[-1], weight.shape[-1]
    for name, tensor, shape in (
        ("x", x, (kernel_map.inputs, c_in)),
        ("weight", weight, (kernel_map.offsets, c_in, c_out)),
        ("scale", scale, (c_in,)),
        ("shift", shift, (c_in,)),
        ("residual", residual, (kernel_map.outputs, c_out)),
    ):
        if tensor is not None and (tensor.shape != shape or tensor.device != kernel_map.forward.rows.device):
            raise ValueError(
                f"Expected {name} {list(shape)} on {kernel_map.forward.rows.device}, "
                f"got {list(tensor.shape)} on {tensor.device}."
            )


def _engine(backend: Backend, x: Tensor, c_out: int, *, gradient: bool = False) -> ModuleType:
    """The module whose `forward`, or `weight_gradient`, to call."""
    if backend == "numba":
        from sceneseg.sparse import cpu

        return cpu
    if triton_is_right(x.device, x.dtype, x.shape[1], c_out, gradient=gradient):
        from sceneseg.sparse import gpu

        return gpu
    return reference


class _Convolution(torch.autograd.Function):
    """The input's gradient is a convolution too, over the transposed map."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, residual: Tensor | None, kernel_map: KernelMap, backend: Backend
    ) -> Tensor:
        weight = weight.to(x.dtype)  # here, so that float32 weights get a float32 gradient under autocast
        ctx.save_for_backward(x, weight)
        ctx.kernel_map, ctx.backend = kernel_map, backend
        return _engine(backend, x, weight.shape[2]).forward(x, weight, kernel_map.forward, residual)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        kernel_map, gradient = ctx.kernel_map, gradient.contiguous()
        for_x = for_weight = None
        if ctx.needs_input_grad[0]:
            transposed = (weight.flip(0) if kernel_map.symmetric else weight).transpose(1, 2)
            for_x = _engine(ctx.backend, gradient, x.shape[1]).forward(gradient, transposed, kernel_map.backward)
        if ctx.needs_input_grad[1]:
            engine = _engine(ctx.backend, x, gradient.shape[1], gradient=True)
            for_weight = engine.weight_gradient(x, gradient, kernel_map.forward)
        return for_x, for_weight, gradient if ctx.needs_input_grad[2] else None, None, None
