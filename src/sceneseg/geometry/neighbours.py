"""The nearest neighbours of a thinned cloud, found on grids of growing cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from sceneseg.core.jit import njit
from sceneseg.core.parallel import run_ranges
from sceneseg.core.surface import Surface
from sceneseg.geometry.cells import BITS, cell_keys, sort_into_runs
from sceneseg.geometry.twins import replaceable

CELL = 0.02  # metres: the cells of a working copy, and those at which normals are estimated when every row is kept
COUNT = 12
_DOUBLINGS = 5  # of the search radius, for the sparse parts of a scan
_AREAS: WeakKeyDictionary[Surface, np.ndarray] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Neighbours:
    indices: np.ndarray  # int32 [n, COUNT], nearest first; a point stands in for the neighbours that it lacks
    areas: np.ndarray  # float32 [n], the surface that each point stands for

    @property
    def spacing(self) -> float:
        """The usual distance between neighbours."""
        return float(np.sqrt(np.median(self.areas)))


@njit(cache=True, nogil=True)
def _gather_around(key: int, keys: np.ndarray, bounds: np.ndarray, spans: np.ndarray) -> int:
    """Fill `spans` [9, 2] with the sorted points in the 27 cells around `key`, and count them."""
    total = 0
    for column in range(9):
        lowest = key + ((column // 3 - 1) << 2 * BITS) + ((column % 3 - 1) << BITS) - 1
        first, last = 0, len(keys)
        while first < last:
            middle = (first + last) >> 1
            first, last = (middle + 1, last) if keys[middle] < lowest else (first, middle)
        while last < len(keys) and keys[last] <= lowest + 2:
            last += 1
        spans[column, 0], spans[column, 1] = bounds[first], bounds[last]
        total += bounds[last] - bounds[first]
    return total


@njit(cache=True, nogil=True, fastmath=True)
def _search(
    start: int,
    stop: int,
    cells: np.ndarray,
    keys: np.ndarray,
    bounds: np.ndarray,
    order: np.ndarray,
    xyz: np.ndarray,
    radius: float,
    indices: np.ndarray,
    reach: np.ndarray,
) -> None:
    """Find neighbours within `radius` for the points of `cells` whose squared `reach` is still 0."""
    spans = np.empty((9, 2), np.int64)
    close = np.empty(0, np.int64)  # squared distance above, index below: sorting these also breaks ties
    for cell in cells[start:stop]:
        total = _gather_around(keys[cell], keys, bounds, spans)
        if total >= len(close):
            close = np.empty(2 * total, np.int64)
        for i in range(bounds[cell], bounds[cell + 1]):
            if reach[order[i]] > 0:
                continue
            found, unit = 0, np.float32(2**24 / radius**2)
            for column in range(9):
                for j in range(spans[column, 0], spans[column, 1]):
                    gap = (xyz[j, 0] - xyz[i, 0]) ** 2 + (xyz[j, 1] - xyz[i, 1]) ** 2 + (xyz[j, 2] - xyz[i, 2]) ** 2
                    close[found] = int(gap * unit) << 32 | order[j]
                    found += (gap * unit < 2**24) & (j != i)
            for a in range(min(found, COUNT)):
                least = close[0]  # plain minima have no branch to mispredict, and vectorise
                for b in range(found):
                    least = min(least, close[b])
                for b in range(found):
                    close[b] = 1 << 62 if close[b] == least else close[b]
                indices[order[i], a] = least & 0xFFFFFFFF
                if a == COUNT - 1:
                    reach[order[i]] = ((least >> 32) + 1) / unit


@replaceable
def search_nearest(xyz: np.ndarray, radii: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """`Neighbours.indices`, and the squared distance [n] to the last; 0 if none of the rising `radii` holds enough."""
    indices = np.repeat(np.arange(len(xyz), dtype=np.int32)[:, None], COUNT, 1)
    reach = np.zeros(len(xyz), np.float32)
    for radius in radii:
        if reach.all():
            break
        keys = cell_keys(xyz, radius)
        order, bounds = sort_into_runs(keys)
        cells = np.flatnonzero(np.minimum.reduceat(reach[order], bounds[:-1]) == 0)
        grid = keys[order[bounds[:-1]]], bounds, order, xyz[order]
        run_ranges(_search, len(cells), cells, *grid, radius, indices, reach)
    return indices, reach


def find_neighbours(xyz: np.ndarray, cell: float) -> Neighbours:
    """The exact nearest neighbours of float32 points that were thinned to cells of size `cell`."""
    indices, reach = search_nearest(xyz, [2.6 * cell * 2**doubling for doubling in range(_DOUBLINGS)])
    areas = np.pi / COUNT * reach
    return Neighbours(indices, np.where(reach > 0, np.minimum(areas, (8 * cell) ** 2), np.float32(cell**2)))


def keep_areas(surface: Surface, near: Neighbours) -> None:
    """Spare `neighbour_areas` its search. `near` are the neighbours of the surface's points, found at CELL."""
    _AREAS[surface] = near.areas


def neighbour_areas(surface: Surface) -> np.ndarray:
    """`Neighbours.areas` of a thinned surface, which are searched for at most once."""
    if surface not in _AREAS:
        keep_areas(surface, find_neighbours(surface.xyz, CELL))
    return _AREAS[surface]
