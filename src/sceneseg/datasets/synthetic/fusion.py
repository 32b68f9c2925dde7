"""Depth frames fused into a truncated signed distance field, stored in small blocks near surfaces."""

from dataclasses import dataclass, replace

import numpy as np

from sceneseg.core.jit import njit

SIDE = 4  # voxels along a block
DISTANCE, WEIGHT, RED, COLOR_WEIGHT, CLOSENESS, FACE = 0, 1, 2, 5, 6, 7  # a voxel's fields


@dataclass(frozen=True, eq=False)
class Frame:
    pose: np.ndarray  # [3, 4] camera to room, as the scanner believes it
    focal: float  # pixels
    depth: np.ndarray  # float32 [H, W], metres; 0 for no return
    colors: np.ndarray  # float32 [H, W, 3]
    seen: np.ndarray  # int32 [H, W], triangles


@njit(cache=True, nogil=True, fastmath=True)
def _touch(depth: np.ndarray, pose: np.ndarray, focal: float, band: float, wanted: np.ndarray) -> None:
    """Mark the blocks within `band` of a measured point. Lengths are in blocks."""
    height, width = depth.shape
    for row in range(0, height, 2):
        for column in range(0, width, 2):
            if depth[row, column] > 0:
                u, v = (column - (width - 1) / 2) / focal, (row - (height - 1) / 2) / focal
                for step in range(-1, 2):
                    far = depth[row, column] + step * band
                    i = int(pose[0, 3] + (pose[0, 0] * u + pose[0, 1] * v + pose[0, 2]) * far)
                    j = int(pose[1, 3] + (pose[1, 0] * u + pose[1, 1] * v + pose[1, 2]) * far)
                    k = int(pose[2, 3] + (pose[2, 0] * u + pose[2, 1] * v + pose[2, 2]) * far)
                    if 0 < i < wanted.shape[0] - 1 and 0 < j < wanted.shape[1] - 1 and 0 < k < wanted.shape[2] - 1:
                        wanted[i, j, k] = True


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _integrate(
    corners: np.ndarray,
    axes: np.ndarray,
    focal: float,
    depth: np.ndarray,
    colors: np.ndarray,
    seen: np.ndarray,
    band: float,
    carving: float,
    voxels: np.ndarray,
) -> None:
    """Add a frame to the blocks whose first voxels lie at `corners` [B, 3] in its camera; `axes` are voxel steps.

    Voxels well in front of the surface count as empty with the weight `carving`, which wears thin parts away.
    """
    height, width = depth.shape
    cx, cy = (width - 1) / 2, (height - 1) / 2
    for block in range(len(corners)):
        x0, y0, z0 = corners[block, 0], corners[block, 1], corners[block, 2]
        if z0 < 0.3 or abs(x0) * focal > cx * z0 + 0.1 * focal or abs(y0) * focal > cy * z0 + 0.1 * focal:
            continue
        for cell in range(SIDE**3):
            i, j, k = cell >> 4, (cell >> 2) & 3, cell & 3
            z = z0 + i * axes[0, 2] + j * axes[1, 2] + k * axes[2, 2]
            u = (x0 + i * axes[0, 0] + j * axes[1, 0] + k * axes[2, 0]) * focal / z + cx
            v = (y0 + i * axes[0, 1] + j * axes[1, 1] + k * axes[2, 1]) * focal / z + cy
            if not (0 <= u < width - 1 and 0 <= v < height - 1):
                continue
            row, column = int(v + 0.5), int(u + 0.5)
            far, limit = depth[row, column], band * (0.7 + 0.15 * z)
            if far == 0 or far - z < -limit:
                continue
            r, c = int(v), int(u)
            a, b, d, e = depth[r, c], depth[r, c + 1], depth[r + 1, c], depth[r + 1, c + 1]
            if max(a, b, d, e) - min(a, b, d, e) < 0.04 * z:
                far = (a + (b - a) * (u - c)) * (r + 1 - v) + (d + (e - d) * (u - c)) * (v - r)
            gap = far - z
            weight = min(1.0, 0.1 + 4 * (1 - max(abs(u / cx - 1), abs(v / cy - 1)))) / (0.5 + 0.5 * z)
            weight *= carving if gap > 2 * limit else 1.0
            voxels[block, cell, DISTANCE] += weight * min(gap, limit)
            voxels[block, cell, WEIGHT] += weight
            if gap < limit:
                for channel in range(3):
                    voxels[block, cell, RED + channel] += weight * colors[row, column, channel]
                voxels[block, cell, COLOR_WEIGHT] += weight
                if 1 - abs(gap) > voxels[block, cell, CLOSENESS]:
                    voxels[block, cell, CLOSENESS], voxels[block, cell, FACE] = 1 - abs(gap), seen[row, column]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _crossing(values: np.ndarray, row: np.ndarray) -> None:
    """Write the mean zero crossing on a cell's edges, and its gradient, from its eight corner `values`."""
    crossings = 0
    for corner in range(8):
        for axis in range(3):
            if not (corner >> axis) & 1:
                start, stop = values[corner], values[corner + (1 << axis)]
                row[3 + axis] += stop - start
                if (start < 0) != (stop < 0):
                    crossings += 1
                    for other in range(3):
                        row[other] += start / (start - stop) if other == axis else (corner >> other) & 1
    for axis in range(3):
        row[axis] /= crossings


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _extract(blocks: np.ndarray, index: np.ndarray, voxels: np.ndarray, found: np.ndarray) -> int:
    """A row of `found` for each cell that the surface crosses: place, gradient, colour, triangle, least weight.

    `voxels` has a row for each voxel, block by block.
    """
    count, values = 0, np.empty(8)
    for first in range(len(voxels)):
        block, cell = first >> 6, first & 63
        i, j, k = (
            blocks[block, 0] * SIDE + (cell >> 4),
            blocks[block, 1] * SIDE + ((cell >> 2) & 3),
            blocks[block, 2] * SIDE + (cell & 3),
        )
        best, least, inside = first, 1e9, 0
        for corner in range(8):
            a, b, c = i + (corner & 1), j + ((corner >> 1) & 1), k + (corner >> 2)
            voxel = index[a >> 2, b >> 2, c >> 2] * 64 + (a & 3) * 16 + (b & 3) * 4 + (c & 3)
            least = min(least, voxels[voxel, WEIGHT] if voxel >= 0 else 0.0)
            if least == 0:
                break
            values[corner] = voxels[voxel, DISTANCE] / voxels[voxel, WEIGHT]
            inside += values[corner] < 0
            if voxels[voxel, CLOSENESS] > voxels[best, CLOSENESS]:
                best = voxel
        if least > 0 and 0 < inside < 8 and count < len(found):
            row = found[count]
            _crossing(values, row)
            row[0], row[1], row[2] = row[0] + i, row[1] + j, row[2] + k
            for channel in range(3):
                row[6 + channel] = voxels[best, RED + channel] / voxels[best, COLOR_WEIGHT]
            row[9], row[10] = voxels[best, FACE], least
            count += 1
    return count


@dataclass(frozen=True, eq=False)
class Cloud:
    points: np.ndarray  # float [N, 3]
    normals: np.ndarray  # float [N, 3], unit, towards the scanner
    colors: np.ndarray  # float [N, 3], unlit, about 0 to 1
    faces: np.ndarray  # int [N], the triangle that each point came from
    weights: np.ndarray  # float [N]: about 1 for each close view

    def __getitem__(self, rows: np.ndarray) -> "Cloud":
        return Cloud(self.points[rows], self.normals[rows], self.colors[rows], self.faces[rows], self.weights[rows])


def fuse(frames: list[Frame], bounds: np.ndarray, grid: np.ndarray, voxel: float, band: float, carving: float) -> Cloud:
    """The surface that `frames` saw within `bounds` [2, 3], on voxels whose axes are the columns of `grid`."""
    step = voxel * SIDE
    box = np.array(np.meshgrid(*bounds.T)).reshape(3, -1).T @ grid
    origin = grid @ (box.min(0) - 2 * step)
    wanted = np.zeros((np.ptp(box, axis=0) / step).astype(int) + 5, bool)
    for frame in frames:
        pose = grid.T @ np.column_stack([frame.pose[:, :3], frame.pose[:, 3] - origin]) / step
        _touch(frame.depth, pose + np.array([0, 0, 0, 0.5 / SIDE]), frame.focal, band * 0.8, wanted)
    blocks = np.ascontiguousarray(np.argwhere(wanted))
    index = np.full(wanted.shape, -1, np.int32)
    index[wanted] = np.arange(len(blocks))
    voxels, starts = np.zeros((len(blocks), SIDE**3, 8), np.float32), blocks * step @ grid.T + origin
    for frame in frames:
        corners, axes = (starts - frame.pose[:, 3]) @ frame.pose[:, :3], voxel * grid.T @ frame.pose[:, :3]
        _integrate(corners, axes, frame.focal, frame.depth, frame.colors, frame.seen, band, carving, voxels)
    found = np.zeros((len(blocks) * 32, 11), np.float32)
    found = found[: _extract(blocks, index, voxels.reshape(-1, 8), found)]
    normals = found[:, 3:6] @ grid.T
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
    return Cloud(found[:, :3] * voxel @ grid.T + origin, normals, found[:, 6:9], found[:, 9].astype(int), found[:, 10])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _take_better_view(
    points: np.ndarray,
    pose: np.ndarray,
    focal: float,
    depth: np.ndarray,
    image: np.ndarray,
    seen: np.ndarray,
    costs: np.ndarray,
    colors: np.ndarray,
    faces: np.ndarray,
) -> None:
    """Give a frame's colour and triangle to the points that it sees closer, and more exactly, than their `costs`."""
    height, width = depth.shape
    for point in range(len(points)):
        x, y, z = points[point, 0] - pose[0, 3], points[point, 1] - pose[1, 3], points[point, 2] - pose[2, 3]
        far = x * pose[0, 2] + y * pose[1, 2] + z * pose[2, 2]
        if far < 0.3 or far > costs[point]:
            continue
        u = (x * pose[0, 0] + y * pose[1, 0] + z * pose[2, 0]) * focal / far + width / 2
        v = (x * pose[0, 1] + y * pose[1, 1] + z * pose[2, 1]) * focal / far + height / 2
        if 0 <= u < width and 0 <= v < height:
            gap = abs(depth[int(v), int(u)] - far)
            if gap < 0.05 and far + 20 * gap < costs[point]:
                costs[point], faces[point] = far + 20 * gap, seen[int(v), int(u)]
                for channel in range(3):
                    colors[point, channel] = image[int(v), int(u), channel]


def retexture(cloud: Cloud, frames: list[Frame]) -> Cloud:
    """Each point coloured by its one best frame, as a texture is: sharp, with seams."""
    costs, colors, faces = np.full(len(cloud.points), 1e9), cloud.colors.copy(), cloud.faces.copy()
    for frame in frames:
        view = frame.pose, frame.focal, frame.depth, frame.colors, frame.seen
        _take_better_view(cloud.points, *view, costs, colors, faces)
    return replace(cloud, colors=colors, faces=faces)
