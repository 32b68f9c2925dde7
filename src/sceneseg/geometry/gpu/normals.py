"""The twin of the estimation of normals."""

import torch
from torch import Tensor
from torch.nn import functional

from sceneseg.geometry.gpu.batches import row_batches


def estimate_normals(xyz: Tensor, neighbours: Tensor) -> Tensor:
    batches = row_batches(len(xyz), 9 * neighbours.shape[1])
    rough = torch.cat([_fit_planes(xyz[neighbours[rows]] - xyz[rows, None]) for rows in batches])
    return torch.cat([_smooth(rough[rows], rough[neighbours[rows]]) for rows in batches])


def _fit_planes(offsets: Tensor) -> Tensor:
    """float32 [b, 3]: the normals of the planes through the origin and `offsets` [b, k, 3], by least squares."""
    offsets = offsets.double()
    total = offsets.sum(1, keepdim=True)
    covariance = _gram(offsets) - _gram(total) / (offsets.shape[1] + 1)
    diagonal = covariance.diagonal(dim1=1, dim2=2)
    ridge = 1e-6 * diagonal.sum(1, keepdim=True) + 1e-30
    diagonal += ridge
    diagonal[:, :2] += ridge  # lines and lone points get an upward normal
    power = torch.linalg.cross(covariance.roll(-1, 1), covariance.roll(-2, 1))  # the adjugate
    for _ in range(4):
        power = _gram(power / power.diagonal(dim1=1, dim2=2).sum(1)[:, None, None])
    greatest = 2 - power.diagonal(dim1=1, dim2=2).flip(1).argmax(1)  # among equals, the last
    return functional.normalize(power.take_along_dim(greatest[:, None, None], 1)[:, 0]).float()


def _gram(rows: Tensor) -> Tensor:
    """[b, 3, 3] of `rows` [b, k, 3]. Batched matrix products are built for larger matrices."""
    return (rows[..., None] * rows[..., None, :]).sum(1)


def _smooth(normals: Tensor, around: Tensor) -> Tensor:
    weights = (around * normals[:, None]).sum(2, keepdim=True) ** 5
    return functional.normalize(normals + (weights * around).sum(1))
