"""The heights of a scan's floors: one for each storey."""

import numpy as np

from sceneseg.core.surface import Surface, once_per_surface
from sceneseg.geometry.cells import cell_keys, renumber

UPWARD = 0.9  # the least z component of a floor's normal
LEAST_STOREY = 2.1  # metres between floors
_BIN = 0.05  # metres
_WIDE = 0.2  # of the widest level: a level with less is no floor
_LEAST_AREA = 3.0  # square metres of an upper floor
_HEADROOM = 0.3, 1.8  # metres above a floor, between which its walls and furniture are
_BESIDE = 0.15, 0.45  # metres above and below a level, between which walls are compared


def find_floors(heights: np.ndarray, upward: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """float64 [storeys]: the heights of the floors, ascending. There is always at least one.

    Each of n > 0 points has a height in metres, the square metres that it stands for, and `upward` (bool) if it may
    be floor: it faces up, or is labelled so. A floor is a wide upward level, a storey above the one before, with
    something standing on it. Where the lowest floor was not scanned, it is taken to be where the walls end.
    """
    floors: list[float] = []
    for level, area in _wide_levels(heights[upward], areas[upward]):
        if not floors:
            floors.append(_foot_of_walls(heights[~upward], areas[~upward], level, area / areas.sum()))
        standing = _area_between(heights, areas, level + _HEADROOM[0], level + _HEADROOM[1])
        if level > floors[-1] + LEAST_STOREY and area > _LEAST_AREA and standing > _WIDE * area:
            floors.append(level)
    return np.array(floors or [np.quantile(heights, 0.005)], np.float64)


def storey_of(floors: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """int [n]: the number of the highest floor under each height; 0 for what is below them all."""
    return np.maximum(np.searchsorted(floors, heights) - 1, 0)


@once_per_surface
def point_areas(surface: Surface) -> np.ndarray:
    """float64 [n]: the square metres that each point stands for, however densely its part was scanned."""
    cell = max(4 * surface.spacing, 0.08)
    cells = renumber(cell_keys(surface.xyz, cell))
    return cell**2 / np.bincount(cells)[cells]


@once_per_surface
def floors_of(surface: Surface) -> np.ndarray:
    """`find_floors` of a surface, by its normals."""
    return find_floors(surface.xyz[:, 2], surface.normals[:, 2] > UPWARD, point_areas(surface))


def _area_between(heights: np.ndarray, areas: np.ndarray, low: float, high: float) -> float:
    return float(areas[(heights > low) & (heights < high)].sum())


def _wide_levels(heights: np.ndarray, areas: np.ndarray) -> list[tuple[float, float]]:
    """The height and area of each wide peak in the profile of upward points, ascending."""
    if not len(heights):
        return []
    bins = np.floor((heights - heights.min()) / _BIN).astype(np.int64)
    totals = np.convolve(np.bincount(bins, areas), np.ones(3))[1:-1]
    around = np.lib.stride_tricks.sliding_window_view(np.pad(totals, 3), 7).max(1)
    levels = []
    for peak in np.flatnonzero((totals == around) & (totals >= _WIDE * totals.max())):
        levels.append((float(np.median(heights[np.abs(bins - peak) <= 1])), float(totals[peak])))
    return levels


def _foot_of_walls(heights: np.ndarray, areas: np.ndarray, level: float, share: float) -> float:
    """The lowest wide `level`; or, if that is only table tops, the lower end of the other points.

    Table tops are a small `share` of a scan, and the walls go on beneath them. Reflections in a floor are fainter.
    """
    above = _area_between(heights, areas, level + _BESIDE[0], level + _BESIDE[1])
    below = _area_between(heights, areas, level - _BESIDE[1], level - _BESIDE[0])
    if share > 0.15 or below <= 0.25 * above:
        return level
    return float(np.quantile(heights[(heights < level) & (heights > level - LEAST_STOREY)], 0.02))
