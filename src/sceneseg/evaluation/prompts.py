"""Metrics of prompted masks, and where a simulated user clicks."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

CLICK_AP_THRESHOLDS = np.linspace(0.5, 0.95, 10)
VOXEL = 0.05  # metres


def iou(first: np.ndarray, second: np.ndarray) -> float:
    """Of two boolean masks; zero if both are empty."""
    return int(np.count_nonzero(first & second)) / max(int(np.count_nonzero(first | second)), 1)


def click_ap(ious: Sequence[float], confidences: Sequence[float], threshold: float) -> float:
    """UniSeg3D's interactive AP: one prediction for each click, under the envelope of the precision curve."""
    if not len(ious):
        return np.nan
    hits = np.asarray(ious)[np.argsort(-np.asarray(confidences), kind="stable")] > threshold
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1] @ hits / len(hits))


def clicks_needed(ious: np.ndarray, goal: float) -> np.ndarray:
    """[K]: the first click at which each row of `ious` [K, budget] reaches `goal`; the budget if none does."""
    reached = ious >= goal
    return np.where(reached.any(1), reached.argmax(1) + 1, ious.shape[1])


def snap(mask: np.ndarray, superpoints: np.ndarray) -> np.ndarray:
    """bool [N]: the superpoints (-1 for none) that have more than half of their rows in `mask`."""
    sizes = np.bincount(superpoints + 1)
    return (2 * np.bincount(superpoints[mask] + 1, minlength=len(sizes)) > sizes)[superpoints + 1] & (superpoints >= 0)


def by_distance(xyz: np.ndarray, share: float) -> int:
    """The point that `share` of the points are at least as near their centre as: 0 is the nearest, 1 the farthest."""
    order = np.argsort(np.square(xyz - xyz.mean(0)).sum(1), kind="stable")
    return int(order[max(int(share * len(xyz) + 1e-9) - 1, 0)])


class Clicker:
    """AGILE3D's user, who sees one row for each 5 cm voxel and clicks the deepest point of the largest error."""

    def __init__(self, xyz: np.ndarray, usable: np.ndarray) -> None:
        """`xyz` [N, 3] is in metres; only `usable` rows (bool [N]) are seen."""
        rows = np.flatnonzero(usable)
        self._rows = rows[np.unique(np.floor(xyz[rows] / VOXEL), axis=0, return_index=True)[1]]
        self._xyz = xyz[self._rows]

    def next_click(self, truth: np.ndarray, said: np.ndarray | None = None) -> tuple[int, bool] | None:
        """The row to click, and whether it is a positive click; None if no error can be seen. Masks are bool [N]."""
        wanted = truth[self._rows]
        got = np.zeros_like(wanted) if said is None else said[self._rows]
        errors = [(*self._deepest(region), sign) for region, sign in ((wanted & ~got, True), (got & ~wanted, False))]
        depth, row, positive = max(errors, key=lambda error: error[0])
        return (row, positive) if depth >= 0 else None

    def _deepest(self, region: np.ndarray) -> tuple[float, int]:
        if not region.any():
            return -1.0, -1
        depths = cKDTree(self._xyz[~region], 32, False, balanced_tree=False).query(self._xyz[region])[0]
        return float(depths.max()), int(self._rows[region][depths.argmax()])
