"""The twins of the casting of rays and of the rounds of voting."""

import torch
from torch import Tensor

from sceneseg.geometry.gpu.batches import row_batches
from sceneseg.geometry.gpu.sums import SparseRows
from sceneseg.geometry.orientation import AGREEMENT, RAYS, REACH, ROUNDS

_STRIDE = 16  # steps that all rays take together, before those that have ended are dropped


def cast_rays(
    centers: Tensor, normals: Tensor, directions: Tensor, bricks: Tensor, voxels: Tensor, ground: Tensor, voxel: float
) -> tuple[Tensor, ...]:
    found = []
    for rows in row_batches(len(centers), 2 * RAYS * _STRIDE * 3):
        origins, ways = _rays(centers[rows], normals[rows], directions)
        hits, steps = _march(origins, ways, int(REACH / voxel), bricks, voxels, ground)
        meets_back = (hits >= 0) & ((ways * normals[hits]).sum(1) >= 0)
        found.append((hits, torch.where(meets_back, -steps, steps) * voxel, ways[:, 2]))
    return tuple(torch.cat(part).reshape(-1, 2 * RAYS) for part in zip(*found, strict=True))


def _rays(centers: Tensor, normals: Tensor, directions: Tensor) -> tuple[Tensor, Tensor]:
    """The origins and directions, [b * 2 * RAYS, 3] each: for each patch, along its normal and then against it."""
    nx, ny, nz = normals.T[..., None]
    sign = torch.where(nz >= 0, 1, -1)
    a = -1 / (sign + nz)
    b = nx * ny * a
    x, y, z = centers.long().T
    u, v, w = directions[(x + 5 * y + 11 * z) % len(directions)].unbind(2)
    dx = u * (1 + sign * nx * nx * a) + v * b + w * nx
    dy = u * sign * b + v * (sign + ny * ny * a) + w * ny
    dz = -u * sign * nx - v * ny + w * nz
    ways, lifts = torch.stack([dx, dy, dz], 2), (0.3 + normals.abs().sum(1, keepdim=True)) * normals
    origins = torch.stack([centers + lifts, centers - lifts], 1)[:, :, None].expand(-1, -1, RAYS, -1)
    return origins.reshape(-1, 3), torch.cat([ways, -ways], 1).reshape(-1, 3)


def _march(
    origins: Tensor, ways: Tensor, steps: int, bricks: Tensor, voxels: Tensor, ground: Tensor
) -> tuple[Tensor, Tensor]:
    """The first patch on each ray and the steps up to it, that one included; else -1 and the steps above `ground`."""
    live = torch.arange(len(origins), device=origins.device)
    hits, lengths = torch.full_like(live, -1, dtype=torch.int32), torch.zeros_like(live)
    limits = 4 * live.new_tensor(bricks.shape)
    for first in range(0, steps, _STRIDE):
        along = torch.arange(first, min(first + _STRIDE, steps), device=live.device)
        cells = (origins[live, None] + along[:, None] * ways[live, None]).long()
        inside = ((cells >= 0) & (cells < limits)).all(2)
        i, j, k = (cells * inside[..., None]).unbind(2)
        patches = voxels[bricks[i >> 2, j >> 2, k >> 2], (i & 3) << 4 | (j & 3) << 2 | k & 3]
        is_free = (inside & (patches < 0)).cumprod(1)
        taken = is_free.sum(1)
        met = torch.where(inside, patches, -1).gather(1, taken.clamp(max=len(along) - 1)[:, None])[:, 0]
        over = lengths[live] + (is_free * (k >> 2 >= ground[i >> 2, j >> 2])).sum(1)
        hits[live], lengths[live] = met, torch.where(met >= 0, first + taken + 1, over)
        if not len(live := live[taken == len(along)]):
            break
    return hits, lengths


def settle_votes(belief: Tensor, bias: Tensor, sight: SparseRows, touch: SparseRows) -> Tensor:
    data = torch.cat([sight.data / 2, sight.data / 4, AGREEMENT * touch.data])
    rows = torch.cat([sight.rows, sight.indices, touch.rows])
    columns = torch.cat([sight.indices, sight.rows, touch.indices])
    kept = data.nonzero()[:, 0]  # every ray that escaped points at patch 0, with a weight of 0
    links = SparseRows.from_entries(data[kept].to(belief.dtype), rows[kept], columns[kept], len(belief))
    for _ in range(ROUNDS):
        belief = 0.3 * belief + 0.7 * (3 * (bias + (links @ belief[:, None])[:, 0])).tanh()
    return belief
