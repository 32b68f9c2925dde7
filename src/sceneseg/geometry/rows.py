"""Which rows of a scan, and which of its colours, are worth working on."""

import numpy as np

from sceneseg.geometry.cells import cell_keys, renumber

_BULK = 0.99  # the share of the points, along each axis from either end, that is surely not stray
_MARGIN = 2.0  # times the bulk's longest side
_MESH_MARGIN = 10.0  # the same for a mesh, whose walls may have few vertices and its ornaments many
_SPARSE = 20  # a cell with this many times fewer points than the usual one is no part of the dense body
_BULK_SAMPLE = 30_000
_SAMPLE = 1_000_000
_FLAT_SHARE = 0.98
_HASH = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


def valid_rows(points: np.ndarray, faces: np.ndarray | None = None) -> np.ndarray:
    """bool [N]: the rows that are finite and not far outliers. Units do not matter.

    The bulk of a scan starts as its dense body, and grows for as long as there are points near it. So it takes in
    what a tripod saw from afar, and never reaches a distant shell, such as the sky of a splat.
    """
    valid = np.isfinite(points[:, 0]) & np.isfinite(points[:, 1]) & np.isfinite(points[:, 2])
    sample = distinct_points(points, valid, _BULK_SAMPLE)
    if len(sample) < 2:
        return valid
    kept = dense_points(sample)
    for _ in range(8):
        low, high = np.quantile(sample[kept], [1 - _BULK, _BULK], 0, method="nearest")
        margin = (_MARGIN if faces is None else _MESH_MARGIN) * (high - low).max() or np.inf
        near = kept | _within(sample, low, high, margin)
        if near.sum() == kept.sum():
            break
        kept = near
    return valid & _within(points, low, high, margin)


def _within(points: np.ndarray, low: np.ndarray, high: np.ndarray, margin: float) -> np.ndarray:
    """bool [n]: the points at most `margin` from a box."""
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = [(column - column.clip(a, b)) / margin for column, a, b in zip(points.T, low, high, strict=True)]
        return gaps[0] ** 2 + gaps[1] ** 2 + gaps[2] ** 2 <= 1


def dense_points(points: np.ndarray) -> np.ndarray:
    """bool [n]: which of the finite `points` [n, 3] lie where the scan is about as dense as it usually is."""
    with np.errstate(over="ignore", invalid="ignore"):
        offsets = points - np.median(points, 0)
        radius = np.median(np.abs(offsets).max(1))
        if not 0 < radius < np.inf:
            return np.ones(len(points), bool)
        cells = renumber(cell_keys((offsets / radius).clip(-1e5, 1e5), 0.6))
    counts = np.bincount(cells)[cells]
    return counts * _SPARSE >= np.median(counts)


def distinct_points(points: np.ndarray, valid: np.ndarray, most: int) -> np.ndarray:
    """The distinct `valid` points, or about half of `most` to `most` of them, chosen and ordered by their values."""
    keys = np.zeros(len(points), np.uint64)
    for column, factor in zip(np.asarray(points, np.float64).view(np.uint64).T, _HASH, strict=True):
        keys ^= column
        keys ^= keys >> 31
        keys *= factor
    rows = np.flatnonzero(valid)
    halvings = int(len(rows) // most).bit_length()
    while True:  # very many copies of a few points leave too few at first
        some = rows[keys[rows] <= np.uint64((1 << 64 - halvings) - 1)]
        some = some[np.unique(keys[some], return_index=True)[1]]
        if not halvings or len(some) >= 0.45 * most:
            return points.take(some, 0)
        halvings -= 1


def is_flat(colors: np.ndarray) -> bool:
    """Whether nearly all of `colors` (uint8 [n, 3], n > 0) are the same, as when a program fills in a default."""
    sample = colors[:: len(colors) // _SAMPLE + 1].astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    return bool(np.mean(sample == np.quantile(sample, 0.5, method="nearest")) >= _FLAT_SHARE)


def to_shades(intensity: np.ndarray) -> np.ndarray | None:
    """uint8 [n]: laser intensity on any scale, stretched; None if it says nothing."""
    known = intensity[np.isfinite(intensity)]
    low, high = np.quantile(known, [0.02, 0.98]) if len(known) else (0, 0)
    if high <= low:
        return None
    return (np.clip(np.nan_to_num((intensity - low) / (high - low), nan=0.5), 0, 1) * 255).round().astype(np.uint8)
