"""What some points of a sketch see along the six directions of its axes. No cue depends on the scan's units."""

from dataclasses import dataclass

import numpy as np

from sceneseg.core.jit import njit
from sceneseg.geometry.axes import Sketch

# Lengths are logarithms of their ratio to `Cues.size`.
ONE_WAY = (
    "run",  # how far the point's own surface goes on
    "gap",  # to the next surface
    "last",  # to the farthest surface
    "bound",  # to the end of the scan
    "plane",  # to the outermost wide plane across the axis
    "hit",  # whether there is a next surface
    "hit facing",  # how squarely that faces the point
    "beyond",  # the share of the scan that lies farther along
)
EITHER_WAY = (
    "cosine",  # of the normal to the axis
    "facing",  # whether that is near 1
    "edgewise",  # or near 0
    "plane share",  # the log share of the scan that is in the point's plane across the axis
    "extent",  # of the scan along the axis
    "flatness",
    "cell",  # of the sketch
)
CUES = 2 * len(ONE_WAY) + len(EITHER_WAY)
SHORTEST = 0.02  # of the size: shorter lengths count as this
_VOXEL = 1.45  # cells: large enough that a surface has no holes
_MOST_VOXELS = 8_000_000
_FACING = 0.9  # the least cosine of a normal that faces along an axis
_WIDE = 0.25  # of the widest plane


@dataclass(frozen=True, eq=False)
class Cues:
    values: np.ndarray  # float32 [3, points, CUES], for each axis: ONE_WAY along it and against it, then EITHER_WAY
    size: float  # the scan's least extent, in the file's units


def directions_of(axes: np.ndarray) -> np.ndarray:
    """[6, 3]: the rows of a rotation and their opposites, as +x, -x, +y, -y, +z, -z."""
    return np.stack([axes, -axes], 1).reshape(6, 3)


def describe(view: Sketch, axes: np.ndarray, count: int) -> Cues:
    """The cues of `count` points along the rows of `axes`. Points off the wide planes are taken more often."""
    turn = axes.T.astype(np.float32)
    xyz, cosines = view.xyz @ turn, np.abs(view.normals @ turn)
    ranked = np.sort(xyz, 0)
    low, high = ranked[[len(xyz) // 300, -1 - len(xyz) // 300]]
    size = max(float((high - low).min()), 4 * view.cell)
    planes = [_planes(xyz[:, axis], cosines[:, axis] > _FACING, view.cell) for axis in range(3)]
    shares = np.stack([share for share, _ in planes], 1)
    odds = np.cumsum(1 / np.sqrt((shares * (cosines > _FACING)).max(1) + 0.005))
    chosen = np.searchsorted(odds, (np.arange(count) + 0.5) / count * odds[-1])

    places, cosine, signs = xyz[chosen, :, None], cosines[chosen], np.array([1, -1])
    run, gap, last, hit_facing = _look_around(xyz, cosines, chosen, view.cell)
    bound = (np.stack([high, low], 1) - places) * signs
    plane = (np.array([ends for _, ends in planes]) - places) * signs
    below = np.stack([np.searchsorted(ranked[:, axis], xyz[chosen, axis]) for axis in range(3)], 1) / len(xyz)
    lengths = [run, np.where(gap > 0, gap, bound), last, bound, plane]
    one_way = [np.log(np.maximum(length / size, SHORTEST)) for length in lengths]
    one_way += [gap > 0, hit_facing, np.stack([1 - below, below], 2)]
    either_way = [cosine, np.exp(20 * (cosine - 1)), np.exp(-30 * cosine**2), np.log(shares[chosen] + 1e-3)]
    either_way += [np.log(np.maximum(high - low, size) / size), view.flatness[chosen, None] ** 4]
    either_way.append(np.log(view.cell / size))
    columns = np.broadcast_arrays(*(cue[..., side] for side in range(2) for cue in one_way), *either_way)
    return Cues(np.stack([column.T for column in columns], 2, dtype=np.float32), size)


def _planes(places: np.ndarray, facing: np.ndarray, cell: float) -> tuple[np.ndarray, list[float]]:
    """Along one axis: the share of the points in the plane at each of `places`, and the last and first wide plane."""
    bins = ((places - places.min()) * (2 / cell)).astype(np.int64)
    profile = np.convolve(np.bincount(bins, facing), np.ones(3))[1:-1] / len(places)
    padded = np.pad(profile, 1)
    peaks = np.flatnonzero((profile >= np.maximum(padded[:-2], padded[2:])) & (profile >= _WIDE * profile.max()))
    if not facing.any():
        return profile[bins], [places.max(), places.min()]
    return profile[bins], [float(places[facing & (np.abs(bins - peak) <= 1)].mean()) for peak in peaks[[-1, 0]]]


def _look_around(xyz: np.ndarray, cosines: np.ndarray, chosen: np.ndarray, cell: float) -> np.ndarray:
    """float32 [4, chosen, 3, 2]: the run, gap (0 if nothing is hit), last and hit facing of `ONE_WAY`."""
    corner, voxel = xyz.min(0), _VOXEL * cell
    while np.prod((xyz.max(0) - corner) / voxel + 1) > _MOST_VOXELS:
        voxel *= 1.3
    places = ((xyz - corner) / voxel).astype(np.int32)
    grid = np.full(places.max(0) + 1, -1, np.int32)
    grid[tuple(places.T)] = np.arange(len(xyz))
    found = np.zeros((4, len(chosen), 3, 2), np.float32)
    _walk(grid, places, xyz, cosines, chosen, found)
    return found


@njit(cache=True, nogil=True)
def _walk(
    grid: np.ndarray, places: np.ndarray, xyz: np.ndarray, cosines: np.ndarray, chosen: np.ndarray, found: np.ndarray
) -> None:
    """Step from each chosen point through `grid`, which holds a point for each voxel or -1, and fill in `found`."""
    for row, start in enumerate(chosen):
        for axis in range(3):
            for side in range(2):
                place, left, hit = places[start].copy(), False, False
                place[axis] += 1 - 2 * side
                while 0 <= place[axis] < grid.shape[axis]:
                    point = grid[place[0], place[1], place[2]]
                    left |= point < 0
                    if point >= 0:
                        distance = abs(xyz[point, axis] - xyz[start, axis])
                        found[2, row, axis, side] = distance
                        if not left:
                            found[0, row, axis, side] = distance
                        elif not hit:
                            found[1, row, axis, side], found[3, row, axis, side] = distance, cosines[point, axis]
                            hit = True
                    place[axis] += 1 - 2 * side
