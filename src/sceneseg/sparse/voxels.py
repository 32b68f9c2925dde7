"""Voxel sets and the maps between them, built on the device that holds the coordinates."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sceneseg.core.errors import SceneSegError
from sceneseg.sparse import morton
from sceneseg.sparse.backend import backend_for
from sceneseg.sparse.kernel_map import KernelMap, Neighbours


@dataclass(frozen=True, eq=False)
class Level:
    """One resolution of a U-Net. The deepest has no `down`, `up` or `parent`."""

    voxels: Tensor  # int32 [V, 4]: batch, x, y, z
    same: KernelMap  # 3x3x3 submanifold convolution
    down: KernelMap | None = None  # 2x2x2 with stride 2, to the next level
    up: KernelMap | None = None  # its inverse, from the next level
    parent: Tensor | None = None  # int64 [V]: row in the next level, -1 for none


def voxelize(coords: Tensor) -> tuple[Tensor, Tensor]:
    """Distinct rows of integer [N, 4] (batch, x, y, z), as int32 [V, 4], and each row's voxel, as int64 [N].

    Voxels are ordered by batch, then along a Morton curve.
    """
    if coords.ndim != 2 or coords.shape[1] != 4 or coords.is_floating_point():
        raise ValueError(f"Expected integer coordinates [N, 4], got {coords.dtype} {list(coords.shape)}.")
    if len(coords):
        _check_range(coords)
    coords = coords.int()
    keys, inverse = torch.unique(morton.encode(coords), return_inverse=True)
    voxels = coords.new_empty(len(keys), 4)
    voxels[inverse] = coords
    return voxels, inverse


def _check_range(coords: Tensor) -> None:
    lowest, highest, batch = torch.stack([coords.min(), coords[:, 1:].max(), coords[:, 0].max()]).tolist()
    if lowest < 0 or batch >= morton.BATCHES:
        raise ValueError(f"Coordinates must not be negative, and a batch holds at most {morton.BATCHES} scenes.")
    if highest >= morton.SIDE:
        raise SceneSegError(
            f"The scan spans {highest + 1:,} voxels, and the limit is {morton.SIDE:,}. "
            "Check its units, or remove stray points far from the rest."
        )


def submanifold_map(voxels: Tensor, size: int) -> KernelMap:
    """The map of a size³ convolution whose outputs are its inputs: `voxels` from `voxelize` or a `Level`."""
    if size < 1 or size % 2 == 0:
        raise ValueError(f"A submanifold kernel has an odd size, not {size}.")
    _check_order(morton.encode(voxels))
    return _submanifold_map(voxels, size)


def _check_order(keys: Tensor) -> None:
    if (keys[1:] <= keys[:-1]).any():
        raise ValueError("The voxels must be distinct and in the order that `voxelize` gives.")


def _submanifold_map(voxels: Tensor, size: int) -> KernelMap:
    if backend_for(voxels.device) == "numba":
        from sceneseg.sparse.cpu import find_neighbours
    else:
        find_neighbours = morton.search_neighbours
    neighbours = Neighbours(find_neighbours(voxels, size))
    return KernelMap(neighbours, neighbours)


def build_pyramid(voxels: Tensor, levels: int, extent: tuple[int, int, int] | None = None) -> list[Level]:
    """`levels` resolutions of `voxelize`'s voxels, finest first.

    With `extent`, the size of the finest grid, each grid is half the last one's size rounded down, as in spconv, so
    the outermost voxels of an odd grid have no parent. Without it every voxel has one.
    """
    if not 1 <= levels <= morton.AXIS_BITS:
        raise ValueError(f"A pyramid has 1 to {morton.AXIS_BITS} levels, not {levels}.")
    keys = morton.encode(voxels)
    _check_order(keys)
    # All levels are found at once, so that the host waits for their sizes only once.
    depths = torch.arange(levels, device=voxels.device)[:, None]
    cells = keys >> 3 * depths  # [levels, V]
    first = cells.diff(prepend=cells[:, :1] - 1) != 0
    kept = torch.ones_like(first)
    if extent is not None:
        for axis, side in enumerate(extent, 1):
            kept[1:] &= voxels[:, axis] >> depths[1:] < side >> depths[1:]
    first &= kept
    sizes = first.sum(1).tolist()

    pyramid, leaders = [], torch.arange(len(voxels), device=voxels.device)
    for depth in range(1, levels):
        parent = (first[depth].cumsum(0) * kept[depth])[leaders] - 1
        down, up = _tree_tables(parent, cells[depth - 1, leaders] & 7, sizes[depth])
        pyramid.append(Level(voxels, _submanifold_map(voxels, 3), KernelMap(down, up), KernelMap(up, down), parent))
        eldest = torch.nonzero_static(first[depth, leaders], size=sizes[depth])[:, 0]
        leaders, voxels = leaders[eldest], voxels[eldest]
        voxels[:, 1:] >>= 1
    return [*pyramid, Level(voxels, _submanifold_map(voxels, 3))]


def _tree_tables(parent: Tensor, offset: Tensor, parents: int) -> tuple[Neighbours, Neighbours]:
    """Each parent's children, and each child's parent, under the child's offset."""
    children = torch.arange(len(parent), dtype=torch.int32, device=parent.device)
    down = children.new_full((8, parents + 1), -1)  # orphans land in the spare last column
    down[offset, parent] = children
    up = children.new_full((8, len(parent)), -1).scatter_(0, offset[None], parent.int()[None])
    return Neighbours(down[:, :-1].contiguous()), Neighbours(up)
