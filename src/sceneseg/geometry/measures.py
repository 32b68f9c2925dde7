"""The areas, extents and heights above the floor of superpoints, and of any sets of them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sceneseg.core import cache
from sceneseg.core.surface import Surface, once_per_surface
from sceneseg.geometry.cells import cell_keys, renumber, sort_into_runs
from sceneseg.geometry.floors import floors_of, point_areas, storey_of

_TURNS = 8  # horizontal directions along which extents are taken, over half a circle


@dataclass(frozen=True, eq=False)
class Measures:
    """Of R parts of a surface."""

    areas: np.ndarray  # [R], square metres
    facings: np.ndarray  # [R, 3], the mean normal; short for a part that faces many ways
    low: np.ndarray  # [R, _TURNS + 1], the least coordinate along each horizontal direction, then along z
    high: np.ndarray
    floors: np.ndarray  # [storeys], their heights, ascending

    def of(self, members: sparse.csr_array) -> "Measures":
        """The measures of unions of these parts. `members` [R', R] has at least one entry in each row."""
        rows, starts, areas = members.indices, members.indptr[:-1], members @ self.areas
        facings = members @ (self.facings * self.areas[:, None]) / areas[:, None]
        low, high = np.minimum.reduceat(self.low[rows], starts), np.maximum.reduceat(self.high[rows], starts)
        return Measures(areas, facings, low, high, self.floors)

    @property
    def middles(self) -> np.ndarray:
        """[R, 3], the centre of each bounding box."""
        return (self.low + self.high)[:, [0, _TURNS // 2, _TURNS]] / 2

    @property
    def sizes(self) -> np.ndarray:
        """[R, 3]: length, width and height of the tightest upright box."""
        spans = self.high - self.low
        pairs = spans[:, :_TURNS].reshape(-1, 2, _TURNS // 2)
        tightest = pairs[np.arange(len(pairs)), :, pairs.prod(1).argmin(1)]
        return np.column_stack([tightest.max(1), tightest.min(1), spans[:, -1]])

    @property
    def ground(self) -> np.ndarray:
        """[R], the height of the floor of each part's storey. What touches the next floor from below is ceiling."""
        reach = self.middles[:, 2] + np.where(self.facings[:, 2] > 0.5, 0.3, 0)
        return self.floors[storey_of(self.floors, reach)]


@once_per_surface
def measure(surface: Surface) -> Measures:
    """The measures of the superpoints. They are kept on disk, so that naming an analysed scan runs no kernel."""
    key = cache.content_key(cache.code_key("geometry"), surface.digest)
    if (arrays := cache.load("measures", key)) is None:
        cache.store("measures", key, arrays := vars(_measure(surface)))
    return Measures(**arrays)


def _measure(surface: Surface) -> Measures:
    shares = point_areas(surface)
    areas = np.bincount(surface.superpoints, shares)
    facings = np.stack([np.bincount(surface.superpoints, shares * axis) for axis in surface.normals.T], 1)
    order, bounds = sort_into_runs(surface.superpoints)
    x, y, z = np.ascontiguousarray(surface.xyz[order].T)
    low, high = np.empty((2, len(areas), _TURNS + 1), np.float32)
    for turn in range(_TURNS + 1):
        angle = np.float32(np.pi * turn / _TURNS)
        along = z if turn == _TURNS else x * np.cos(angle) + y * np.sin(angle)
        low[:, turn], high[:, turn] = np.minimum.reduceat(along, bounds[:-1]), np.maximum.reduceat(along, bounds[:-1])
    return Measures(areas, facings / areas[:, None], low, high, floors_of(surface))


@once_per_surface
def contacts(surface: Surface) -> sparse.csr_array:
    """float32 [M, M]: roughly the metres of border that two superpoints share. The diagonal is empty."""
    cell = max(2.5 * surface.spacing, 0.05)
    total = sparse.csr_array((len(surface.sizes),) * 2, dtype=np.float32)
    for shift in (0.25, 0.75):  # a border may lie along one grid's planes, but not along those of both
        cells = renumber(cell_keys(surface.xyz + np.float32(shift * cell), cell))
        present = sparse.csr_array((np.ones(len(cells), bool), (surface.superpoints, cells))).astype(np.float32)
        total += present @ present.T * (cell / 2)
    total.setdiag(0)
    total.eliminate_zeros()
    return total


def borders_around(surface: Surface, masks: sparse.csr_array) -> sparse.csr_array:
    """[R, M]: the metres of border that each of `masks` [R, M] shares with each superpoint outside it."""
    borders = masks @ contacts(surface)
    return sparse.csr_array(borders - borders * masks)
