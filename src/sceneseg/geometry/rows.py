"""Which rows of a scan, and which of its colours, are worth working on."""

import numpy as np

_BULK = 0.99  # the share of the points, along each axis from either end, that is surely not stray
_MARGIN = 3.0  # times the bulk's longest side
_SAMPLE = 1_000_000
_FLAT_SHARE = 0.98


def valid_rows(points: np.ndarray) -> np.ndarray:
    """bool [N]: the rows that are finite and not far outliers. Units do not matter."""
    valid = np.isfinite(points[:, 0]) & np.isfinite(points[:, 1]) & np.isfinite(points[:, 2])
    sample = points.take(np.flatnonzero(valid)[:: len(points) // _SAMPLE + 1], 0)
    # Scanners write missing returns as zeros, which lie far from a scan in survey coordinates.
    sample = sample.compress((sample != 0) @ np.ones(3, bool), 0)
    if len(sample):
        low, high = np.quantile(np.ascontiguousarray(sample.T), [1 - _BULK, _BULK], 1, method="nearest")
        if margin := _MARGIN * (high - low).max():
            for axis in range(3):
                valid &= (points[:, axis] >= low[axis] - margin) & (points[:, axis] <= high[axis] + margin)
    return valid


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
