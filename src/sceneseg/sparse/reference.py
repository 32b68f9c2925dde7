"""Convolution in plain PyTorch, for any device: gather, multiply and scatter, offset by offset."""

import torch
from torch import Tensor

from sceneseg.sparse.kernel_map import Neighbours


def _pairs(rows: Tensor) -> list[tuple[Tensor, Tensor]]:
    """For each offset, its input rows and their output rows."""
    offset, target = torch.nonzero(rows >= 0, as_tuple=True)
    counts = torch.bincount(offset, minlength=len(rows)).tolist()
    return list(zip(rows[offset, target].long().split(counts), target.split(counts), strict=True))


def activate(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return torch.addcmul(shift, x, scale).relu_().to(x.dtype)


def forward(
    x: Tensor,
    weight: Tensor,
    neighbours: Neighbours,
    residual: Tensor | None = None,
    norm: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    """Differentiable by autograd. Half-precision products are summed in float32."""
    x = x if norm is None else activate(x, *norm)
    total = torch.promote_types(x.dtype, torch.float32)
    out = x.new_zeros(neighbours.rows.shape[1], weight.shape[2], dtype=total)
    for matrix, (source, target) in zip(weight, neighbours.layout(_pairs), strict=True):
        out.index_add_(0, target, (x.index_select(0, source) @ matrix).to(total))
    return (out if residual is None else out + residual).to(x.dtype)


def weight_gradient(x: Tensor, gradient: Tensor, neighbours: Neighbours) -> Tensor:
    return torch.stack([x[source].T @ gradient[target] for source, target in neighbours.layout(_pairs)])
