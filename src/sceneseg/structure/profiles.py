"""Profiles along a line: one value for each short column, from its start to its end."""

import numpy as np
from scipy import ndimage

from sceneseg.structure.points import Points

COLUMN = 0.05  # metres


def count_columns(length: float) -> int:
    return max(1, int(np.ceil(length / COLUMN - 1e-6)))


def columns_of(x: np.ndarray, count: int) -> np.ndarray:
    return (x / COLUMN).astype(np.intp).clip(0, count - 1)


def cover(points: Points, chosen: np.ndarray, count: int, window: int = 3) -> np.ndarray:
    """float64 [count]: the area of the `chosen` points for each metre of the line, averaged over `window` columns.

    For an upright surface that is its height. The points are in the line's frame.
    """
    areas = np.bincount(columns_of(points.xyz[chosen, 0], count), points.areas[chosen], count)
    return ndimage.uniform_filter1d(areas / COLUMN, window)


def runs(flags: np.ndarray, gap: float = 0.0, least: float = 0.0) -> list[tuple[int, int]]:
    """The runs of true columns as (start, stop), joined over `gap` metres, that are at least `least` metres long."""
    changes = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    starts, stops = changes[::2], changes[1::2]
    apart = (starts[1:] - stops[:-1]) * COLUMN > gap + 1e-6
    starts, stops = np.append(starts[:1], starts[1:][apart]), np.append(stops[:-1][apart], stops[-1:])
    return [(int(a), int(b)) for a, b in zip(starts, stops, strict=True) if (b - a) * COLUMN >= least - 1e-6]


def crossed(points: Points, chosen: np.ndarray, count: int) -> np.ndarray:
    """bool [count]: where the `chosen` level points run on across the line, so that no wall can stand there."""
    y = points.xyz[:, 1]
    left, right = (cover(points, chosen & (side * y > 0.01) & (side * y < 0.07), count, 5) for side in (1, -1))
    return np.minimum(left, right) > 0.012
