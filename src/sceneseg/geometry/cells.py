"""Grids of cubic cells, and thinning to one point for each cell."""

import numpy as np

from sceneseg.core.jit import njit
from sceneseg.core.parallel import run_ranges

BITS = 21  # of a cell's key, for each axis
# Scans are often rounded to millimetres or lie on a lattice. Shifted by an irrational share of a cell, the borders
# miss such points, so that rounding errors do not move them from cell to cell.
_SHIFT = 2 ** (BITS - 1) + 1 / np.pi


@njit(cache=True, nogil=True)
def _fill_keys(start: int, stop: int, xyz: np.ndarray, size: float, keys: np.ndarray) -> None:
    for i in range(start, stop):
        key = 0
        for axis in range(3):
            key = key << BITS | int(min(max(xyz[i, axis] / size + _SHIFT, 1.0), 2.0**BITS - 2))
        keys[i] = key


def cell_keys(xyz: np.ndarray, size: float) -> np.ndarray:
    """int64 [n]: each point's cell, as x, y and z packed in that order. The grid is anchored at the origin."""
    keys = np.empty(len(xyz), np.int64)
    run_ranges(_fill_keys, len(xyz), np.ascontiguousarray(xyz, np.float32), float(size), keys, grain=1 << 16)
    return keys


def sort_into_runs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that sorts `keys`, and the bounds [R + 1] of the runs of equal keys in that order."""
    order = np.argsort(keys)
    ranked = keys[order]
    return order, np.flatnonzero(np.concatenate([[len(keys) > 0], ranked[1:] != ranked[:-1], [True]]))


def number_runs(order: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """int32 [n]: the run of each of the unsorted keys."""
    numbers = np.empty(len(order), np.int32)
    numbers[order] = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))
    return numbers


def renumber(keys: np.ndarray) -> np.ndarray:
    """int32 [n]: the rank of each key among the distinct keys."""
    return number_runs(*sort_into_runs(keys))


@njit(cache=True, nogil=True)
def _fill_midranges(
    start: int, stop: int, values: np.ndarray, order: np.ndarray, bounds: np.ndarray, middles: np.ndarray
) -> None:
    for run in range(start, stop):
        for column in range(values.shape[1]):
            low = high = values[order[bounds[run]], column]
            for i in range(bounds[run] + 1, bounds[run + 1]):
                low = min(low, values[order[i], column])
                high = max(high, values[order[i], column])
            middles[run, column] = (low + high) / 2


def thin(xyz: np.ndarray, size: float, *columns: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each point's cell (int32 [n]), and one row for each cell of `xyz` and of each [n, c] array in `columns`.

    A cell's row is the middle of the range of its points' rows. Unlike a mean, that is exactly the same whatever the
    order of the points and however often some are repeated.
    """
    order, bounds = sort_into_runs(cell_keys(xyz, size))
    thinned = []
    for values in (xyz, *columns):
        middles = np.empty((len(bounds) - 1, values.shape[1]), values.dtype)
        run_ranges(_fill_midranges, len(middles), np.ascontiguousarray(values), order, bounds, middles, grain=1 << 14)
        thinned.append(middles)
    return number_runs(order, bounds), thinned
