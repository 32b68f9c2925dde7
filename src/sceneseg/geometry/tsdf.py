"""Depth images fused through a truncated signed distance field.

The field is never stored: each block of voxels is summed over the images that touch it, yields points and is dropped.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from sceneseg.core.jit import njit
from sceneseg.core.parallel import thread_map
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.cells import cell_keys, sort_into_runs

_SIDE = 8  # voxels along a block, which also evaluates the first layer of its neighbours
_RANGE = 5.0  # metres; depth cameras guess beyond it
_BATCH = 256  # blocks


@dataclass(frozen=True, eq=False)
class DepthImage:
    camera: Camera
    depth: np.ndarray  # float32 [H, W], metres; 0 where unknown
    colors: np.ndarray | None  # uint8 [H, W, 3]


def _trusted(depth: np.ndarray, reach: float) -> np.ndarray:
    """Without far pixels, and without those at a jump, which often float between the two surfaces."""
    farthest, nearest = ndimage.maximum_filter(depth, 3), ndimage.minimum_filter(np.where(depth > 0, depth, np.inf), 3)
    return np.where((depth < reach) & (farthest - nearest < 0.08 * depth), depth, np.float32(0))


def _touched(camera: Camera, depth: np.ndarray, voxel: float, origin: np.ndarray) -> np.ndarray:
    """int32 [b, 3]: the blocks that hold what an image measured, or lie just in front of it or behind."""
    points = camera.unproject(depth, 3)
    rays = points - camera.position
    rays *= 3 * voxel / np.linalg.norm(rays, axis=1, keepdims=True)
    blocks = np.floor((np.vstack([points - rays, points, points + rays]) - origin) / (_SIDE * voxel))
    return blocks[np.unique(cell_keys(blocks, 1), return_index=True)[1]].astype(np.int32)


def fuse(images: Sequence[DepthImage], voxel: float) -> tuple[np.ndarray, np.ndarray | None]:
    """Points (float64 [n, 3]), about one for each voxel that the surface crosses, and their colours (uint8 [n, 3]).

    A point that no colour image shows takes the colour of the nearest one that is shown.
    """
    origin = np.median([image.camera.position for image in images], 0)
    reach = max(_RANGE, 2.5 * float(np.median([np.median(image.depth[image.depth > 0]) for image in images])))
    depths = thread_map(lambda image: _trusted(image.depth, reach), images)
    touched = thread_map(lambda i: _touched(images[i].camera, depths[i], voxel, origin), range(len(images)))
    blocks = np.vstack(touched)
    order, bounds = sort_into_runs(cell_keys(blocks, 1))
    corners = (blocks[order[bounds[:-1]]] * _SIDE * voxel).astype(np.float64)
    watchers = np.repeat(np.arange(len(images)), [len(part) for part in touched])[order]
    starts = np.cumsum([0] + [depth.size for depth in depths])
    cameras = np.array([_camera_row(image, origin, starts[i]) for i, image in enumerate(images)])
    depth = np.concatenate([part.ravel() for part in depths])
    colors = np.zeros((len(depth), 3), np.uint8)
    for image, start in zip(images, starts, strict=False):
        if image.colors is not None:
            colors[start : start + image.depth.size] = image.colors.reshape(-1, 3)

    def extract(first: int) -> np.ndarray:
        found = np.empty((_BATCH * _SIDE**3, 6))
        part = corners[first : first + _BATCH], bounds[first : first + _BATCH + 1]
        return found[: _fuse_blocks(*part, watchers, cameras, depth, colors, voxel, found)].copy()

    found = np.vstack([np.empty((0, 6)), *thread_map(extract, range(0, len(corners), _BATCH))])
    points, shown = found[:, :3], np.isfinite(found[:, 3])
    if not shown.any():
        return points + origin, None
    if not shown.all():
        found[~shown, 3:] = found[shown, 3:][KDTree(points[shown]).query(points[~shown], eps=1)[1]]
    return points + origin, found[:, 3:].round().astype(np.uint8)


def _camera_row(image: DepthImage, origin: np.ndarray, start: int) -> np.ndarray:
    """The 3 by 4 matrix from points to homogeneous pixels; the width, height and first pixel; 1 if it has colour."""
    camera = image.camera
    fx, fy, cx, cy = camera.intrinsics
    turn = np.array([[fx, 0, cx + 0.5], [0, fy, cy + 0.5], [0, 0, 1]]) @ camera.pose[:3, :3].T
    matrix = np.column_stack([turn, turn @ (origin - camera.position)])
    return np.append(matrix, [camera.width, camera.height, start, image.colors is not None])


@njit(cache=True, nogil=True, error_model="numpy")
def _fuse_blocks(
    corners: np.ndarray,
    bounds: np.ndarray,
    watchers: np.ndarray,
    cameras: np.ndarray,
    depth: np.ndarray,
    colors: np.ndarray,
    voxel: float,
    found: np.ndarray,
) -> int:
    count, side = 0, _SIDE + 1
    sums = np.empty((side**3, 6))  # weight; weighted distance, red, green and blue; the weight of those colours
    for block in range(len(corners)):
        sums[:] = 0.0
        for watcher in range(bounds[block], bounds[block + 1]):
            p = cameras[watchers[watcher]]
            for cell in range(side**3):
                x = corners[block, 0] + voxel * (cell // (side * side))
                y = corners[block, 1] + voxel * (cell // side % side)
                z = corners[block, 2] + voxel * (cell % side)
                far = p[8] * x + p[9] * y + p[10] * z + p[11]
                u, v = (p[0] * x + p[1] * y + p[2] * z + p[3]) / far, (p[4] * x + p[5] * y + p[6] * z + p[7]) / far
                if not (far > 0 and 0 <= u < p[12] and 0 <= v < p[13]):
                    continue
                pixel = int(p[14]) + int(v) * int(p[12]) + int(u)
                gap, band = depth[pixel] - far, 2.5 * voxel + 0.012 * far  # noise grows with distance
                if depth[pixel] > 0 and gap > -band:
                    weight = (1.0 if gap < band else 0.3) / (1 + far * far)
                    sums[cell, 0] += weight
                    sums[cell, 1] += weight * min(gap / band, 1.0)
                    sums[cell, 5] += weight * p[15]
                    for channel in range(3):
                        sums[cell, 2 + channel] += weight * colors[pixel, channel]
        for inner in range(_SIDE**3):
            place = (inner // (_SIDE * _SIDE), inner // _SIDE % _SIDE, inner % _SIDE)
            cell = (place[0] * side + place[1]) * side + place[2]
            steepest, along, share = 0.0, 0, 0.0
            for axis in range(3):
                other = cell + side ** (2 - axis)
                here, there = sums[cell, 1] / sums[cell, 0], sums[other, 1] / sums[other, 0]  # NaN if unseen
                if here * there < 0 and steepest < abs(here - there) < 1.5:
                    steepest, along, share = abs(here - there), axis, here / (here - there)
            if steepest > 0:
                for axis in range(3):
                    found[count, axis] = corners[block, axis] + voxel * (place[axis] + share * (axis == along))
                    found[count, 3 + axis] = sums[cell, 2 + axis] / sums[cell, 5]
                count += 1
    return count
