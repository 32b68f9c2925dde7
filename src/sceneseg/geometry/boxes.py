"""Upright boxes around objects."""

import numpy as np

from sceneseg.core.frame import Frame
from sceneseg.core.labels import Box

_SAMPLE = 2000  # points that choose the heading; all of them set the size
_SQUARE = 0.05  # metres that length and width may grow for a box to be square to the frame, and so to the walls
_LOOSE_SHARE = 0.005  # of the points at each side, which do not count towards the heading
_STRAY_SHARE = 0.05  # the most points that count as strays at one side
_STRAY_GAP = 0.1  # metres of nothing between them and the rest


def _heading(xy: np.ndarray) -> float:
    """The turn, to half a degree, of the rectangle with the least perimeter around most of `xy` [k, 2].

    Area would tie the rectangle along the two sides of an L with the one along its diagonal.
    """
    loose = int(_LOOSE_SHARE * len(xy))

    def sides(turns: np.ndarray) -> np.ndarray:
        both = np.concatenate([turns, turns + np.pi / 2])
        along = np.sort(np.stack([np.cos(both), np.sin(both)], 1) @ xy.T, axis=1)
        return (along[:, -1 - loose] - along[:, loose]).reshape(2, -1).sum(0).round(6)

    coarse = np.radians(np.arange(0, 90, 3.0))
    fine = coarse[sides(coarse).argmin()] + np.radians([0, -0.5, 0.5, -1, 1, -1.5, 1.5])
    lengths = sides(fine)
    return 0.0 if sides(np.zeros(1))[0] <= lengths.min() + _SQUARE else fine[lengths.argmin()]


def _bulk(values: np.ndarray) -> tuple[float, float]:
    """Bounds of `values` [k] that leave out the few beyond a gap at either end. They lie in the gaps."""
    ranked = np.sort(values)
    few = int(_STRAY_SHARE * len(ranked))
    gaps = np.flatnonzero(np.diff(ranked) > _STRAY_GAP)
    middles = (ranked[gaps] + ranked[gaps + 1]) / 2
    return middles[gaps < few].max(initial=-np.inf), middles[gaps >= len(ranked) - 1 - few].min(initial=np.inf)


def _without_strays(xyz: np.ndarray) -> np.ndarray:
    """Of points [3, k]."""
    bounds = np.array([_bulk(values) for values in xyz])
    return xyz[:, ((xyz > bounds[:, :1]) & (xyz < bounds[:, 1:])).all(0)]


def fit_box(points: np.ndarray, frame: Frame) -> Box:
    """The upright box around finite `points` [k, 3] in the file's coordinates, but for strays. Of no size if empty."""
    if not len(points):
        return Box(frame.origin, np.zeros(3), frame.rotation)
    xyz = frame.to_canonical(points)
    turn = _heading(_without_strays(xyz[:: len(xyz) // _SAMPLE + 1].T)[:2].T)
    axes = np.array([[np.cos(turn), np.sin(turn), 0], [-np.sin(turn), np.cos(turn), 0], [0, 0, 1]])
    local = _without_strays(axes @ xyz.T)
    low, high = local.min(1), local.max(1)
    center, size = (low + high) / 2 @ axes, high - low
    if size[1] > size[0]:
        axes, size = np.array([axes[1], -axes[0], axes[2]]), size[[1, 0, 2]]
    return Box(frame.to_file(center), size, axes @ frame.rotation)
