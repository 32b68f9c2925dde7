"""What is usual for each class: how common it is, its size, and its height above the floor.

priors.csv holds estimates from general knowledge, fitted to no data set. `commonness` runs from 1 (rare) to 6; lengths
are in centimetres; `lowest` and `highest` bound the usual height of the object's underside.
"""

import csv
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from sceneseg.geometry.measures import Measures

_BLUR = 0.1  # metres added to every size: scanners cannot tell smaller ones apart
_SPREADS = np.array([0.33, 0.33, 0.27])  # of the logarithms of length, width and height
_LOOSE = ("wall", "floor", "ceiling")  # a piece of any size is still one of these
_SLACK = 0.15  # metres beyond the usual heights


@cache
def _table() -> tuple[tuple[str, ...], np.ndarray]:
    rows = list(csv.reader(Path(__file__).with_name("priors.csv").read_text().splitlines()))[1:]
    return tuple(row[0] for row in rows), np.array([row[1:] for row in rows], float) / [1, 100, 100, 100, 100, 100]


def concepts() -> tuple[str, ...]:
    """The C classes that naming always considers, by their canonical names."""
    return _table()[0]


def commonness(names: Sequence[str]) -> np.ndarray:
    """[T]: how often each canonical name occurs, against the rarest. One that is not in the table counts as rare."""
    rows, table = _rows(), _table()[1]
    return np.array([2.0 ** (table[rows[name], 0] - 1) if name in rows else 1.0 for name in names])


@cache
def _rows() -> dict[str, int]:
    return {name: row for row, name in enumerate(concepts())}


def _heavy_tailed(deviations: np.ndarray) -> np.ndarray:
    """Student's log density with four degrees of freedom: a half-scanned object is unusual, not impossible."""
    return -2.5 * np.log1p(deviations**2 / 4)


def shape_fit(parts: Measures, names: Sequence[str] = ()) -> np.ndarray:
    """[R, C]: the log likelihood of each part's size and height, up to a constant, for some or all concepts."""
    names = names or concepts()
    table = _table()[1][[_rows()[name] for name in names]]
    spreads = _SPREADS * np.where(np.isin(names, _LOOSE)[:, None], [3.0, 2.0, 2.0], 1)
    deviations = (np.log(parts.sizes + _BLUR)[:, None] - np.log(table[:, 1:4] + _BLUR)) / spreads
    underside = (parts.low[:, -1] - parts.ground)[:, None]
    beyond = np.maximum(table[:, 4] - underside, 0) + np.maximum(underside - table[:, 5], 0)
    placed = _heavy_tailed(beyond / _SLACK) - np.log(table[:, 5] - table[:, 4] + 3 * _SLACK)
    return (_heavy_tailed(deviations) - np.log(spreads)).sum(2) + placed
