"""From surfaces to the voxels and features that the network reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from sceneseg.core.surface import Surface
from sceneseg.geometry.floors import floors_of
from sceneseg.network.config import Architecture
from sceneseg.sparse import Level, build_pyramid, voxelize

INPUT_CHANNELS = {"coordinates": 6, "normals": 8}
SMALLEST_GRID = 128
SUPERPOINT_ALIGNMENT = 16  # fused attention kernels want aligned rows


@dataclass(frozen=True, eq=False)
class Cloud:
    """A surface on a device."""

    xyz: Tensor  # float32 [n, 3]
    rgb: Tensor | None  # [n, 3], 0 to 255
    normals: Tensor  # [n, 3]
    superpoints: Tensor  # int32 [n]
    superpoint_count: int
    floor: float  # z of the floor
    grid_xyz: Tensor | None = None  # distorted positions, which only choose the voxels

    @classmethod
    def of(cls, surface: Surface, device: torch.device | str) -> "Cloud":
        return cls(
            torch.tensor(surface.xyz, device=device),
            None if surface.rgb is None else torch.tensor(surface.rgb, device=device),
            torch.tensor(surface.normals, device=device),
            torch.tensor(surface.superpoints, dtype=torch.int32, device=device),
            len(surface.sizes),
            float(floors_of(surface)[0]),
        )


@dataclass(frozen=True, eq=False)
class Batch:
    """B scenes with N points and V voxels in all, each padded to M superpoints."""

    features: Tensor  # [V, input channels]
    pyramid: list[Level]
    point_voxel: Tensor  # int64 [N]
    point_slot: Tensor  # int64 [N]: scene * M + superpoint
    sizes: Tensor  # float32 [B, M]: points in each superpoint; 0 in the padding
    centers: Tensor  # float32 [B, M, 3]: about the scene's middle, above its floor


def mean_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """float32 [count, C]: the mean of `values` [n, C] in each group; zero for an empty group."""
    sums = values.new_zeros((count, values.shape[1]), dtype=torch.float32)
    if values.is_cuda and not torch.is_grad_enabled():
        sums.index_put_((groups,), values.float(), accumulate=True)  # sorts, so that inference is repeatable
    else:
        sums.index_add_(0, groups, values.float())
    return sums / count_by(groups, count).clamp(min=1)[:, None]


def count_by(groups: Tensor, count: int) -> Tensor:
    """As `bincount`, without its wait for the device."""
    ones = torch.ones(1, device=groups.device).expand(len(groups))
    return torch.zeros(count, device=groups.device).index_add_(0, groups, ones)


def make_batch(clouds: Sequence[Cloud], architecture: Architecture, shift: float = 0.0) -> Batch:
    """`shift` moves the voxel grid by that many voxels along each axis."""
    slots = max(cloud.superpoint_count for cloud in clouds)
    if len(clouds) > 1:
        slots += -slots % SUPERPOINT_ALIGNMENT
    cells, features, positions = [], [], []
    for scene, cloud in enumerate(clouds):
        placed = cloud.xyz if cloud.grid_xyz is None else cloud.grid_xyz
        cell = ((placed - placed.amin(0)) / architecture.voxel + shift).int()
        cells.append(torch.nn.functional.pad(cell, (1, 0), value=scene))
        centred = cloud.xyz - cloud.xyz.mean(0)
        height = cloud.xyz[:, 2:] - cloud.floor
        features.append(_features(cloud, centred, height, architecture))
        positions.append(torch.cat([centred[:, :2], height], 1))

    coords = torch.cat(cells)
    voxels, point_voxel = voxelize(coords)
    extent = None
    if architecture.bounded_grid:
        x, y, z = (voxels[:, 1:].amax(0) + 1).clamp(min=SMALLEST_GRID).tolist()
        extent = (x, y, z)
    point_slot = coords[:, 0].long() * slots + torch.cat([cloud.superpoints for cloud in clouds])
    return Batch(
        mean_by(torch.cat(features), point_voxel, len(voxels)),
        build_pyramid(voxels, len(architecture.channels), extent),
        point_voxel,
        point_slot,
        count_by(point_slot, len(clouds) * slots).view(-1, slots),
        mean_by(torch.cat(positions), point_slot, len(clouds) * slots).view(-1, slots, 3),
    )


def _features(cloud: Cloud, centred: Tensor, height: Tensor, architecture: Architecture) -> Tensor:
    color = torch.zeros_like(centred) if cloud.rgb is None else (cloud.rgb.float() - 127.5) / 127.5
    if architecture.inputs == "coordinates":
        return torch.cat([color, centred], 1)
    has_color = torch.full_like(height, float(cloud.rgb is not None))
    return torch.cat([color, has_color, cloud.normals, height.clamp(-0.5, 3.5) - 1], 1)
