"""Sorting what is drawn into blocks, so that a view visits only those in its frustum."""

from dataclasses import dataclass

import numpy as np

from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.cells import cell_keys, sort_into_runs

_BLOCK = 0.4  # metres


@dataclass(frozen=True, eq=False)
class Blocks:
    """B runs of items that lie close together."""

    bounds: np.ndarray  # int64 [B + 1], each block's first item
    centers: np.ndarray  # float32 [B, 3], of a sphere around each block
    radii: np.ndarray  # float32 [B]

    def in_view(self, camera: Camera, near: float, far: float) -> np.ndarray:
        """int64 [b, 2]: the first and last-plus-one item of each block that may show between two depths."""
        local = (self.centers - camera.position) @ camera.pose[:3, :3]
        depth = local[:, 2]
        inside = (depth + self.radii >= near) & (depth - self.radii <= far)
        for axis, size in enumerate((camera.width, camera.height)):
            focal, middle = camera.intrinsics[axis], camera.intrinsics[2 + axis]
            low, high = (-1 - middle) / focal, (size - middle) / focal  # the slopes of the image's edges
            inside &= low * depth - local[:, axis] <= self.radii * np.hypot(1, low)
            inside &= local[:, axis] - high * depth <= self.radii * np.hypot(1, high)
        chosen = np.flatnonzero(inside)
        chosen = chosen[np.argsort(depth[chosen], kind="stable")]  # near ones first, so that depth tests fail early
        return np.column_stack([self.bounds[chosen], self.bounds[chosen + 1]])


def sort_into_blocks(centers: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, Blocks]:
    """The order in which to keep items with these bounding spheres ([n, 3] and [n]), and their blocks."""
    order, bounds = sort_into_runs(cell_keys(centers, _BLOCK))
    centers, starts = centers[order], bounds[:-1]
    low, high = np.minimum.reduceat(centers, starts), np.maximum.reduceat(centers, starts)
    reach = np.linalg.norm(high - low, axis=1) / 2 + np.maximum.reduceat(radii[order], starts)
    return order, Blocks(bounds, (low + high) / 2, reach)
