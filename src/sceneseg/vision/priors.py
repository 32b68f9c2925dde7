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


@cache
def _table() -> dict[str, np.ndarray]:
    rows = list(csv.reader(Path(__file__).with_name("priors.csv").read_text().splitlines()))[1:]
    return {row[0]: np.array(row[1:], float) / [1, 100, 100, 100, 100, 100] for row in rows}


def concepts() -> tuple[str, ...]:
    """The classes that naming always considers, by their canonical names."""
    return tuple(_table())


def commonness(names: Sequence[str]) -> np.ndarray:
    """[T]: how often each canonical name occurs, against the rarest. One that is not in the table counts as rare."""
    table = _table()
    return np.array([2.0 ** (table[name][0] - 1) if name in table else 1.0 for name in names])


def usual_shapes(names: Sequence[str]) -> np.ndarray:
    """[T, 4]: `shapes_of` a usual thing of each of these `concepts`."""
    rows = np.array([_table()[name] for name in names])
    return np.column_stack([np.log(rows[:, 1:4] + _BLUR), rows[:, 4:].mean(1)])


def shapes_of(parts: Measures) -> np.ndarray:
    """[R, 4]: the logarithms of each part's length, width and height, and the metres from the floor up to it."""
    return np.column_stack([np.log(parts.sizes + _BLUR), parts.low[:, -1] - parts.ground])
