"""The colours of classes and objects, the same in every picture, export and viewer."""

from collections.abc import Sequence
from functools import cache
from typing import Literal

import numpy as np

from sceneseg.core.labels import Labels
from sceneseg.core.vocabulary import canonical

Coloring = Literal["true", "class", "object"]
UNLABELLED = (150, 150, 150)
_STUFF = {"wall": "c9d3de", "floor": "e6dcc6", "ceiling": "dfe6df"}
_COMMON = {
    "chair": "f28e2b", "table": "3f7fd0", "sofa": "d9434e", "bed": "9b6fd1", "cabinet": "3fa45b", "door": "9c6644",
    "window": "55cbe8", "desk": "1f4e9c", "bookshelf": "b5c436", "curtain": "f291bd", "picture": "c2329b",
    "counter": "f2cf3a", "refrigerator": "16a3a0", "toilet": "5b3fa8", "sink": "8fe0b0", "bathtub": "8fa8f5",
}  # fmt: skip
_WHEEL_SIZE = 64


def _rgb(code: str) -> list[int]:
    return list(bytes.fromhex(code))


@cache
def _wheel() -> np.ndarray:
    """uint8 [64, 3]: the common classes' colours, then each time the lively colour farthest from all before it."""
    grid = np.indices((12, 12, 12)).reshape(3, -1).T * 20 + 25
    lightness = grid @ [0.3, 0.59, 0.11]
    grid = grid[(np.ptp(grid, axis=1) >= 60) & (np.ptp(grid, axis=1) <= 140) & (lightness > 70) & (lightness < 205)]
    chosen = [_rgb(code) for code in _COMMON.values()]
    while len(chosen) < _WHEEL_SIZE:
        distances = ((grid[:, None] - chosen) ** 2 @ [3, 3, 2]).min(1)
        chosen.append(grid[distances.argmax()].tolist())
    return np.array(chosen, np.uint8)


def class_colors(labels: Labels) -> np.ndarray:
    """uint8 [C + 1, 3], to be indexed by `labels.semantic`; -1 gives grey.

    Common classes always have the same colour. The others that occur take the most distinct colours left.
    """
    counts = np.bincount(labels.semantic + 1, minlength=len(labels.classes) + 1)[1:]
    names = [canonical(name) for name in labels.classes]
    colors = np.full((len(names) + 1, 3), UNLABELLED, np.uint8)
    fixed = _STUFF | _COMMON
    taken = {name for name, count in zip(names, counts, strict=True) if count}
    free = [index for index, name in enumerate(_COMMON) if name not in taken] + list(range(len(_COMMON), _WHEEL_SIZE))
    others = 0
    for index in np.argsort(-counts, kind="stable"):
        if code := fixed.pop(names[index], None):
            colors[index] = _rgb(code)
        else:
            colors[index] = _wheel()[free[others % len(free)]]
            others += 1
    return colors


def object_colors(ids: np.ndarray | Sequence[int]) -> np.ndarray:
    """uint8 [n, 3], from the ids alone; grey for -1."""
    ids = np.asarray(ids, np.int32)
    return np.vstack([_wheel(), np.array(UNLABELLED, np.uint8)])[np.where(ids < 0, -1, ids % _WHEEL_SIZE)]


def point_colors(labels: Labels, by: Literal["class", "object"] = "class") -> np.ndarray:
    """uint8 [N, 3]. By object, points outside any object keep the colour of their class."""
    colors = class_colors(labels)[labels.semantic]
    if by == "object":
        for item in labels.objects:
            colors[item.indices] = object_colors([item.id])
    return colors
