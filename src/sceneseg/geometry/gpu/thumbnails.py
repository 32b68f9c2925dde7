"""The twin of the drawing of thumbnails: all views at once, into one depth buffer."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from sceneseg.geometry.gpu.batches import ragged_batches, row_batches
from sceneseg.geometry.render import CLEARED, LEAST_RADIUS, NEAR
from sceneseg.geometry.views import THUMBNAIL, THUMBNAIL_CAMERA

_FOCAL, _MIDDLE = THUMBNAIL_CAMERA.intrinsics[::2].tolist()
_EMPTY = 2**63 - 1  # behind everything


def draw_thumbnails(splats: Any, poses: Tensor, fronts: Tensor, backs: Tensor) -> Tensor:
    """`splats` are `Splats` that hold tensors."""
    poses, fronts, nears = poses[:, :3].float(), fronts.float(), (CLEARED * fronts).clamp(min=NEAR).float()
    nearest = torch.full((len(poses) * THUMBNAIL**2,), _EMPTY, device=poses.device)
    for views, discs in _discs_in_view(splats.blocks, poses, nears, backs):
        pose, disc = poses[views], splats.discs[discs]
        centers, normals, radii = _turn(pose, disc[:, :3] - pose[..., 3]), _turn(pose, disc[:, 3:6]), disc[:, 6]
        depths, is_front = centers[:, 2], (normals * centers).sum(1) <= 0
        drawn = ((depths >= nears[views] + radii) & (is_front | (depths >= fronts[views]))).nonzero()[:, 0]
        firsts, points = views[drawn] * THUMBNAIL**2, splats.points[discs[drawn]]
        for owners, pixels, depths, is_covered in _fragments(centers[drawn], normals[drawn], radii[drawn]):
            # The bits of a positive float sort as it does, so the least entry holds the nearest point.
            entries = torch.where(is_covered, depths.view(torch.int32).long() << 32 | points[owners], _EMPTY)
            nearest.scatter_reduce_(0, firsts[owners] + pixels, entries, "amin")
    return torch.where(nearest == _EMPTY, -1, nearest & 0xFFFFFFFF).int().reshape(len(poses), -1)


def _turn(poses: Tensor, vectors: Tensor) -> Tensor:
    """`vectors` [..., 3] in the axes of the cameras at `poses` [..., 3, 4]."""
    return (vectors[..., None] * poses[..., :3]).sum(-2)


def _discs_in_view(blocks: Any, poses: Tensor, nears: Tensor, fars: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Pairs of a view and a disc of one of the blocks that may show in it."""
    slope, radii = (_MIDDLE + 1) / _FOCAL, blocks.radii
    for batch in row_batches(len(poses), 9 * len(radii)):
        local = _turn(poses[batch, None], blocks.centers - poses[batch, None, :, 3])
        depths = local[..., 2]
        is_between = (depths + radii >= nears[batch, None]) & (depths - radii <= fars[batch, None])
        is_inside = local[..., :2].abs().amax(2) - slope * depths <= radii * (1 + slope**2) ** 0.5
        views, chosen = (is_between & is_inside).nonzero().T
        for owners, ranks in ragged_batches(blocks.bounds.diff()[chosen], 12):
            yield batch.start + views[owners], blocks.bounds[chosen[owners]] + ranks


def _fragments(centers: Tensor, normals: Tensor, radii: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
    """For each pixel in the box around a disc's image: the disc, the pixel, its depth and whether it is covered."""
    least, slopes = float(LEAST_RADIUS), centers[:, :2] / centers[:, 2:]
    middles = _FOCAL * slopes + _MIDDLE
    tilts = (1 + slopes.square() - (normals[:, :2] - slopes * normals[:, 2:]).square()).clamp(min=0).sqrt()
    reaches = (_FOCAL * radii[:, None] / centers[:, 2:] * tilts).clamp(min=least)
    lows, highs = ((middles + side * reaches + 1).clamp(0, THUMBNAIL).long() for side in (-1, 1))
    widths, heights = (highs - lows).T
    for owners, ranks in ragged_batches(widths * heights, 6):
        center, normal, width = centers[owners], normals[owners], widths[owners]
        pixels = lows[owners] + torch.stack([ranks % width, ranks // width], 1)
        rays = functional.pad((pixels - _MIDDLE) / _FOCAL, (0, 1), value=1)
        depths = (normal * center).sum(1) / (normal * rays).sum(1)
        on_disc = (depths[:, None] * rays - center).square().sum(1) / radii[owners].square()
        on_screen = (pixels - middles[owners]).square().sum(1) / least**2  # a tiny disc still covers its pixel
        depths = torch.where(on_disc < on_screen, depths, center[:, 2])
        yield owners, pixels[:, 1] * THUMBNAIL + pixels[:, 0], depths, (on_disc < 1) | (on_screen < 1)
