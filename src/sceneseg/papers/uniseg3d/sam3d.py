"""SAM3D (Yang et al. 2023): class-free 3D segments, from SAM's masks merged across neighbouring views."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from sceneseg.core.surface import Surface
from sceneseg.geometry.cells import cell_keys
from sceneseg.geometry.views import Photos
from sceneseg.vision.lifting import lift_masks
from sceneseg.vision.sam import Sam

VOXEL = 0.05  # metres
LEAST_POINTS = 50  # in a group
OVERLAP = 0.5  # of the smaller of two groups, for them to be one
REACH = 0.6  # metres from a labelled point, beyond which a point has no group
Cloud = tuple[np.ndarray, np.ndarray]  # xyz [n, 3], and each point's group or -1


def pseudo_masks(surface: Surface, sam: Sam, photos: Photos | None = None) -> np.ndarray:
    """int32 [n]: each point's segment, or -1. Without `photos`, views are rendered. SAM's masks are disk-cached."""
    clouds, groups = [], 0
    for points, inside in lift_masks(surface, sam, photos):
        first = np.vstack([inside, np.ones(len(points), bool)]).argmax(0)  # earlier masks win overlaps
        clouds.append(_voxelize((surface.xyz[points], np.where(first < len(inside), groups + first, -1))))
        groups += len(inside)
    return label_points(surface.xyz, merge_clouds(clouds))


def _voxelize(cloud: Cloud) -> Cloud:
    """One point of each voxel, at random but always the same."""
    order = np.random.default_rng(0).permutation(len(cloud[0]))
    kept = order[np.unique(cell_keys(cloud[0][order], VOXEL), return_index=True)[1]]
    return cloud[0][kept], cloud[1][kept]


def _without_small(groups: np.ndarray) -> np.ndarray:
    return np.where(np.bincount(groups + 1)[groups + 1] >= LEAST_POINTS, groups, -1)


def _adopt(source: Cloud, target: Cloud) -> np.ndarray:
    """The groups of `target`, renamed after those of `source` that they overlap."""
    distances, nearest = KDTree(source[0]).query(target[0], distance_upper_bound=1.5 * VOXEL)
    theirs, own = np.where(np.isfinite(distances), np.append(source[1], -1)[nearest], -1), target[1]
    both = (theirs >= 0) & (own >= 0)
    names = np.arange(own.max() + 1)
    if both.any():
        overlaps = sparse.coo_array((np.ones(both.sum()), (own[both], theirs[both]))).tocsr()
        ours = np.unique(own[both])
        best, shared = overlaps.argmax(1)[ours], overlaps.max(1).toarray().ravel()[ours]
        smaller = np.minimum(np.bincount(own + 1)[ours + 1], np.bincount(source[1] + 1)[best + 1])
        names[ours] = np.where(shared >= OVERLAP * smaller, best, ours)
    return np.where(own >= 0, np.append(names, -1)[own], theirs)


def _merge_pair(first: Cloud, second: Cloud) -> Cloud:
    first, second = ((xyz, _without_small(groups)) for xyz, groups in (first, second))
    second = second[0], _adopt(first, second)
    return _voxelize((np.vstack([first[0], second[0]]), np.concatenate([_adopt(second, first), second[1]])))


def merge_clouds(clouds: Sequence[Cloud]) -> Cloud:
    """Neighbours merge in pairs until one is left. No two clouds may use the same number for a group."""
    clouds = [cloud for cloud in clouds if len(cloud[0])] or [(np.zeros((0, 3), np.float32), np.zeros(0, int))]
    while len(clouds) > 1:
        clouds = [*map(_merge_pair, clouds[::2], clouds[1::2]), *clouds[len(clouds) // 2 * 2 :]]
    return clouds[0][0], _without_small(clouds[0][1])


def label_points(xyz: np.ndarray, cloud: Cloud) -> np.ndarray:
    """int32 [n]: the group of each point's nearest in `cloud`, numbered from 0; -1 for none."""
    nearest = KDTree(cloud[0]).query(xyz, distance_upper_bound=REACH)[1] if len(cloud[0]) else np.zeros(len(xyz), int)
    return (np.unique(np.append(cloud[1], -1), return_inverse=True)[1] - 1).astype(np.int32)[nearest]
