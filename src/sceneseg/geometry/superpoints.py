"""Oriented normals and compact superpoints for a thinned cloud.

Small patches are cut along a grid and their borders moved onto creases and colour edges. They are turned towards free
space, then merged with their likes into superpoints of limited extent.
"""

import numpy as np

from sceneseg.core.jit import njit
from sceneseg.geometry.cells import cell_keys, renumber
from sceneseg.geometry.neighbours import Neighbours
from sceneseg.geometry.normals import estimate_normals
from sceneseg.geometry.orientation import orient_patches
from sceneseg.geometry.regions import connected_parts, cut_by_grid, flatten, refine, region_means, touching

# Weights make unlike things comparable: each is the length, in feature space, of one unit of its quantity.
# A unit normal has weight 1.
_OPPONENTS = 4 * np.array(
    [[0.7 / 3] * 3, [1, -1, 0], [0.5, 0.5, -1]], np.float32
)  # lightness counts less: shadows change it
_PATCH_CELL = 0.1  # metres
_PATCH_COMPACTNESS = 8.0  # for a metre from a patch's centre
_COMPACTNESS = 2.0  # for a metre between two regions' centres
_STEP = 16.0  # for a metre between two regions' planes
_CONVEX = 0.3  # the share of its cost that a convex crease keeps: objects meet at concave ones
_BLOCK, _BLOCK_TOLL = 0.4, 0.012  # metres; and the cost of merging across blocks of that size
_LEAST_SIDE = 0.12  # metres: the contrast of a smaller region counts as if it were this large, which keeps details
_MERGE_LIMIT = 0.033
_MAX_SPREAD = 0.19  # metres, root mean square about the centre: a square 0.47 m across
_MIN_POINTS = 5  # smaller regions join a neighbour at any cost


def _features(xyz: np.ndarray, normals: np.ndarray, rgb: np.ndarray | None) -> np.ndarray:
    """float32 [n, 9]: position, normal, and colour as lightness and two opponent channels."""
    features = np.zeros((len(xyz), 9), np.float32)
    features[:, :3], features[:, 3:6] = xyz, normals
    if rgb is not None:
        features[:, 6:] = np.sqrt(rgb / np.float32(255)) @ _OPPONENTS.T
    return features


def _scaled(features: np.ndarray, per_metre: float) -> np.ndarray:
    return features * np.array([per_metre] * 3 + [1] * 6, np.float32)


@njit(cache=True, nogil=True)
def _in_different_blocks(a: np.ndarray, b: np.ndarray) -> bool:
    """On a plain surface all merges cost about the same. A grid settles them, where noise otherwise would."""
    shift = _PATCH_CELL / np.pi  # as the patches' grid
    apart = False
    for c in range(3):
        apart |= abs(a[3 + c]) < 0.8 and np.floor((a[c] + shift) / _BLOCK) != np.floor((b[c] + shift) / _BLOCK)
    return apart


@njit(cache=True, nogil=True, fastmath=True)
def _merge_cost(a: np.ndarray, b: np.ndarray) -> float:
    """The cost of merging two regions, each given as nine mean features, area, variance of position and points."""
    gap = turn = colour = height_a = height_b = 0.0
    for c in range(3):
        gap += (b[c] - a[c]) ** 2
        turn += (b[3 + c] - a[3 + c]) ** 2
        colour += (b[6 + c] - a[6 + c]) ** 2
        height_a += (b[c] - a[c]) * a[3 + c]
        height_b += (a[c] - b[c]) * b[3 + c]
    area = a[9] + b[9]
    step = (height_a * a[9] - height_b * b[9]) / area
    shape = turn * (_CONVEX if height_a + height_b < 0 else 1.0) + (_STEP * step) ** 2
    side = np.sqrt(a[9] * b[9] / area)
    cost = max(side, _LEAST_SIDE) * (shape + colour) + side * _COMPACTNESS**2 * gap
    cost = cost + _BLOCK_TOLL if _in_different_blocks(a, b) else 0.9 * cost
    if min(a[11], b[11]) < _MIN_POINTS:
        return _MERGE_LIMIT * cost / (_MERGE_LIMIT + cost)
    variance = (a[9] * a[10] + b[9] * b[10] + a[9] * b[9] / area * gap) / area
    return cost if variance <= _MAX_SPREAD**2 else _MERGE_LIMIT


@njit(cache=True, nogil=True)
def _merge_round(regions: np.ndarray, pairs: np.ndarray, parents: np.ndarray) -> int:
    """Merge the regions that are each other's cheapest partners, and count them."""
    partners, least = np.empty(len(regions), np.int64), np.empty(len(regions))
    for r in range(len(regions)):
        partners[r], least[r] = -1, _MERGE_LIMIT
    for e in range(len(pairs)):
        a, b = pairs[e, 0], pairs[e, 1]
        cost = _merge_cost(regions[a], regions[b])
        if cost < least[a]:
            partners[a], least[a] = b, cost
        if cost < least[b]:
            partners[b], least[b] = a, cost
    merged = 0
    for a in range(len(regions)):
        b = partners[a]
        if b > a and partners[b] == a:
            share = regions[b, 9] / (regions[a, 9] + regions[b, 9])
            regions[a, 10] += share * (regions[b, 10] - regions[a, 10])
            for c in range(9):
                if c < 3:
                    regions[a, 10] += share * (1 - share) * (regions[b, c] - regions[a, c]) ** 2
                regions[a, c] += share * (regions[b, c] - regions[a, c])
            regions[a, 9] += regions[b, 9]
            regions[a, 11] += regions[b, 11]
            parents[b] = a
            merged += 1
    return merged


def _merge(patches: np.ndarray, features: np.ndarray, near: Neighbours) -> np.ndarray:
    """int32 [n]: the patches merged, cheapest first."""
    means, areas = region_means(patches, features, near.areas)
    regions = np.column_stack([means, areas, areas / 6, np.bincount(patches)]).astype(np.float64)
    pairs, _ = touching(patches, near.indices)
    parents = np.arange(len(regions))
    while _merge_round(regions, pairs, parents):
        pairs = parents.take(pairs)
        pairs = pairs.compress(pairs[:, 0] != pairs[:, 1], 0)
    return flatten(parents)[patches]


def orient(
    xyz: np.ndarray, rgb: np.ndarray | None, near: Neighbours, eye: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Normals facing free space (float32 [n, 3]), and the small patches (int32 [n]) that were turned as one.

    `eye` is the one place that the whole scan was seen from, if there is one.
    """
    normals = estimate_normals(xyz, near.indices)
    features = _scaled(_features(xyz, normals, rgb), _PATCH_COMPACTNESS)
    patches = cut_by_grid(cell_keys(xyz, _PATCH_CELL), normals)
    patches = refine(patches, features, near.areas, near.indices, rounds=3, flatness=3.0, signed=False)
    patches = connected_parts(patches, near.indices)
    if eye is not None:
        normals[np.vecdot(normals, eye - xyz) < 0] *= -1
        return normals, patches
    means, _ = region_means(patches, features, near.areas, signed=False)
    facing = means[:, 3:6] / np.linalg.norm(means[:, 3:6], axis=1, keepdims=True)
    facing = orient_patches(xyz, patches, means[:, :3] / _PATCH_COMPACTNESS, facing, near.indices, near.spacing)
    normals[np.einsum("ij,ij->i", normals, facing[patches]) < 0] *= -1
    return normals, patches


def compact_superpoints(
    xyz: np.ndarray, rgb: np.ndarray | None, normals: np.ndarray, patches: np.ndarray, near: Neighbours
) -> np.ndarray:
    """int32 [n]: superpoints that follow creases and colour edges, from a few points to half a metre across."""
    features = _features(xyz, normals, rgb)
    labels = _merge(patches, features, near)
    labels = refine(labels, features, near.areas, near.indices, rounds=2, flatness=_STEP)
    return renumber(labels)
