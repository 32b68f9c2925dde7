"""A storey's floor, parted at walls and doorways into regions on a grid."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sceneseg.core.jit import njit
from sceneseg.geometry.regions import find_root
from sceneseg.structure.faces import Face
from sceneseg.structure.points import Points, Role
from sceneseg.structure.profiles import COLUMN, count_columns, cover, crossed

_CELL = 0.05  # metres
_MAX_CELLS = 16_000_000  # a larger storey gets larger cells
_BORDER = 1.5  # metres of grid around the floor
_SHADOW = 0.55  # metres: unscanned strips of floor up to this wide are filled in
_HIDDEN = 2.5  # metres of wall that may be missing, behind furniture or a shut door
_CORE = 0.15  # metres from a wall; what is narrower than twice this is the inside of a wall
_DOORWAY = 1.15  # metres: the widest gap without a lintel that parts two rooms
_NARROWEST = 0.75  # metres across a room
_NARROWING = 0.8  # a doorway is at most this share of the width of the rooms on both sides


@dataclass(frozen=True, eq=False)
class Regions:
    origin: np.ndarray  # float64 [2], the lower corner of cell (0, 0)
    cell: float  # metres
    labels: np.ndarray  # int32 [X, Y]: from 1; 0 for walls and for what is outside
    scanned: np.ndarray  # bool [X, Y]: where floor, ceiling or furniture was seen
    clearance: np.ndarray  # float32 [X, Y]: metres to the nearest wall

    def cells(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the cells at `xy` [n, 2]. What is beyond the grid goes to its empty rim."""
        x, y = np.floor((xy - self.origin) / self.cell).astype(np.intp).clip(0, np.array(self.labels.shape) - 1).T
        return x, y

    def places(self, cells: np.ndarray) -> np.ndarray:
        """float64 [n, 2]: the middles of `cells` [n, 2]."""
        return self.origin + (cells + 0.5) * self.cell


def find_regions(points: Points, faces: list[Face]) -> Regions | None:
    """None if nothing was scanned that a room could hold."""
    indoors = points[points.level | (points.roles == Role.THING)]
    if (bounds := _bounds(indoors)) is None:
        return None
    low, size = bounds[0] - _BORDER, np.ptp(bounds, axis=0) + 2 * _BORDER
    cell = max(_CELL, float(np.sqrt(size.prod() / _MAX_CELLS)))
    shape = np.ceil(size / cell).astype(int)
    grid = Regions(low, cell, np.zeros(shape, np.int32), np.zeros(shape, bool), np.zeros(shape, np.float32))
    walls = np.zeros(shape, bool)
    dividing = [face for face in faces if face.divides]
    for stretch in (stretch for face in dividing for stretch in face.stretches()):
        walls[grid.cells(_trace(stretch, cell))] = True
    for stretch in list(_hidden_stretches(points, dividing, grid, ndimage.maximum_filter(walls, 3))):
        walls[grid.cells(_trace(stretch, cell))] = True
    grid.scanned[grid.cells(indoors.xyz[:, :2])] = True
    grid.scanned[[0, -1]] = grid.scanned[:, [0, -1]] = False
    grid.scanned[:] = _closed(grid.scanned, 0.25 / cell)
    inside = _without_holes(_closed(grid.scanned | walls, _SHADOW / cell)) & ~walls
    grid.clearance[:] = cell * ndimage.distance_transform_edt(~walls) if walls.any() else _HIDDEN
    cores = np.flatnonzero(inside & (grid.clearance >= _CORE - 1e-3))
    order = cores[np.argsort(-grid.clearance.ravel()[cores], kind="stable")]
    _flood(order, grid.clearance.ravel(), _may_be_doorway(points, grid).ravel(), shape[1], grid.labels.ravel())
    for _ in range(round(_CORE / cell)):  # grow the cores back to the walls
        grown = ndimage.maximum_filter(grid.labels, 3)
        np.copyto(grid.labels, grown, where=inside & (grid.labels == 0))
    return grid


def _bounds(points: Points) -> np.ndarray | None:
    """[2, 2]: the corners of a rectangle around the squares of half a metre that are not nearly empty."""
    squares = np.floor(points.xyz[:, :2] / 0.5).astype(np.int64)
    _, first, square = np.unique((squares[:, 0] << 32) + squares[:, 1], return_index=True, return_inverse=True)
    filled = squares[first[np.bincount(square, points.areas) > 0.1]]
    return 0.5 * np.array([filled.min(0), filled.max(0) + 1]) if len(filled) else None


def _trace(ends: np.ndarray, cell: float) -> np.ndarray:
    """Places along a line, half a cell apart."""
    start, end = ends
    return np.linspace(start, end, int(2 * np.hypot(*(end - start)) / cell) + 2)


def _hidden_stretches(points: Points, faces: list[Face], grid: Regions, walls: np.ndarray) -> Iterator[np.ndarray]:
    """The ends [2, 2] of lines that carry a face on to the next wall, where nothing was seen to cross them."""
    steps = np.arange(0.15, _HIDDEN, grid.cell)
    for face in (face for face in faces if face.length > 0.5):
        for start, heading in ((face.start, -face.direction), (face.end, face.direction)):
            hits = np.flatnonzero(walls[grid.cells(start + steps[:, None] * heading)])
            if not len(hits):
                continue
            end, count = start + (steps[hits[0]] + grid.cell) * heading, count_columns(steps[hits[0]] + grid.cell)
            if hits[0] > 0:
                near = points.along(start, end, 0.15, 0.15)
                leaf = cover(near, near.roles == Role.DOOR, count) > 0.6
                if (crossed(near, near.level, count) & ~leaf).sum() * COLUMN > 0.25:
                    continue
            yield np.array([start, end])


def _may_be_doorway(points: Points, grid: Regions) -> np.ndarray:
    """bool [X, Y]. Under a ceiling that runs on with no lintel, a narrow place is a doorway only beside a door."""
    roofed, doors = np.zeros((2, *grid.labels.shape), bool)
    roofed[grid.cells(points.xyz[points.ceiling, :2])] = True
    doors[grid.cells(points.xyz[points.roles == Role.DOOR, :2])] = True
    return ~_closed(roofed, 0.25 / grid.cell) | ndimage.maximum_filter(doors, int(_DOORWAY / grid.cell) | 1)


def _closed(mask: np.ndarray, cells: float) -> np.ndarray:
    size = int(cells) | 1
    return ndimage.minimum_filter(ndimage.maximum_filter(mask, size), size, mode="constant")


def _without_holes(mask: np.ndarray) -> np.ndarray:
    parts = ndimage.label(~mask)[0]
    return parts != parts[0, 0]


@njit(cache=True, nogil=True)
def _flood(order: np.ndarray, clearance: np.ndarray, doorways: np.ndarray, stride: int, labels: np.ndarray) -> None:
    """A watershed over the cells in `order` of falling clearance. Basins merge unless they meet in a doorway."""
    parents, widths, count = np.arange(len(order) + 1), np.zeros(len(order) + 1), 0
    for cell in order:
        width, own, best = 2 * clearance[cell], 0, -1.0
        for other in (cell - 1, cell + 1, cell - stride, cell + stride):
            if labels[other] and clearance[other] > best:
                own, best = find_root(parents, labels[other]), clearance[other]
        if not own:
            count += 1
            own, widths[count] = count, width
        for other in (cell - 1, cell + 1, cell - stride, cell + stride):
            basin = find_root(parents, labels[other])
            narrower = min(widths[own], widths[basin])
            parted = doorways[cell] and width <= min(_DOORWAY, _NARROWING * narrower) and narrower >= _NARROWEST
            if basin and basin != own and not parted:
                own, basin = min(own, basin), max(own, basin)  # the earlier basin is the wider
                parents[basin] = own
        labels[cell] = own
    numbers = np.cumsum(parents[: count + 1] == np.arange(count + 1)) - 1
    for cell in order:
        labels[cell] = numbers[find_root(parents, labels[cell])]
