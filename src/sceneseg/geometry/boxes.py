"""Upright boxes around objects."""

import numpy as np

from sceneseg.core.frame import Frame
from sceneseg.core.labels import Box

_SAMPLE = 2000  # points that choose the heading and the strays; all the others set the size
_SQUARE = 1.04  # a box is square to the frame's axes, and so to the walls, unless its perimeter grows by more
_LOOSE_SHARE = 0.02  # of the points at each side, which do not count towards the heading
_STRAY_SHARE = 0.05  # the most points that count as strays at one side
_STRAY_GAP = 0.1  # metres of nothing between them and the rest


def _heading(xy: np.ndarray) -> float:
    """The turn, to half a degree, of the rectangle with the least perimeter around most of `xy` [k, 2].

    Area would tie the rectangle along the two sides of an L with the one along its diagonal.
    """
    loose = int(_LOOSE_SHARE * len(xy))

    def perimeters(turns: np.ndarray) -> np.ndarray:
        both = np.concatenate([turns, turns + np.pi / 2])
        along = np.sort(np.stack([np.cos(both), np.sin(both)], 1) @ xy.T, axis=1)
        return (along[:, -1 - loose] - along[:, loose]).reshape(2, -1).sum(0).round(6)

    coarse = np.radians(np.arange(0, 90, 3.0))
    lengths = perimeters(coarse)
    if lengths[0] <= _SQUARE * lengths.min():
        return 0.0
    fine = coarse[lengths.argmin()] + np.radians([0, -0.5, 0.5, -1, 1, -1.5, 1.5])
    return fine[perimeters(fine).argmin()]


def _bulk(values: np.ndarray) -> tuple[float, float]:
    """Bounds of `values` [k] that leave out the few beyond a gap at either end. They lie in the gaps."""
    ranked = np.sort(values)
    few = int(_STRAY_SHARE * len(ranked))
    gaps = np.flatnonzero(np.diff(ranked) > _STRAY_GAP)
    middles = (ranked[gaps] + ranked[gaps + 1]) / 2
    return middles[gaps < few].max(initial=-np.inf), middles[gaps >= len(ranked) - 1 - few].min(initial=np.inf)


def fit_box(points: np.ndarray, frame: Frame) -> Box:
    """The upright box around finite `points` [k, 3] in the file's coordinates, but for strays. Of no size if empty."""
    if not len(points):
        return Box(frame.origin, np.zeros(3), frame.rotation)
    xyz = frame.to_canonical(points)
    turn = _heading(xyz[:: len(xyz) // _SAMPLE + 1, :2])
    axes = np.array([[np.cos(turn), np.sin(turn), 0], [-np.sin(turn), np.cos(turn), 0], [0, 0, 1]])
    local = axes @ xyz.T
    bounds = np.array([_bulk(values) for values in local])
    local = local[:, ((local > bounds[:, :1]) & (local < bounds[:, 1:])).all(0)]
    low, high = local.min(1), local.max(1)
    center, size = (low + high) / 2 @ axes, high - low
    if size[1] > size[0]:
        axes, size = np.array([axes[1], -axes[0], axes[2]]), size[[1, 0, 2]]
    return Box(frame.to_file(center), size, axes @ frame.rotation)
