"""Upright boxes around objects."""

import numpy as np

from sceneseg.core.frame import Frame
from sceneseg.core.labels import Box

_SAMPLE = 2000  # points that choose the heading; all of them set the size


def _heading(xy: np.ndarray) -> float:
    """The turn, to half a degree, of the rectangle with the least perimeter around `xy` [k, 2].

    Area would tie the rectangle along the two sides of an L with the one along its diagonal.
    """
    best = 0.0
    for offsets in (np.arange(0, 90, 3.0), np.array([0, -0.5, 0.5, -1, 1, -1.5, 1.5])):
        turns = best + np.radians(offsets)
        both = np.concatenate([turns, turns + np.pi / 2])
        sides = np.ptp(np.stack([np.cos(both), np.sin(both)], 1) @ xy.T, axis=1)
        best = turns[sides.reshape(2, -1).sum(0).round(6).argmin()]
    return best


def fit_box(points: np.ndarray, frame: Frame) -> Box:
    """The tight upright box around finite `points` [k, 3] in the file's coordinates; of no size if there are none."""
    if not len(points):
        return Box(frame.origin, np.zeros(3), frame.rotation)
    xyz = frame.to_canonical(points)
    turn = _heading(xyz[:: len(xyz) // _SAMPLE + 1, :2])
    axes = np.array([[np.cos(turn), np.sin(turn), 0], [-np.sin(turn), np.cos(turn), 0], [0, 0, 1]])
    local = axes @ xyz.T
    low, high = local.min(1), local.max(1)
    center, size = (low + high) / 2 @ axes, high - low
    if size[1] > size[0]:
        axes, size = np.array([axes[1], -axes[0], axes[2]]), size[[1, 0, 2]]
    return Box(frame.to_file(center), size, axes @ frame.rotation)
