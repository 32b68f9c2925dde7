"""Semantic, instance and panoptic metrics, pooled over rooms. N rows, C classes.

True classes run from 0 to C - 1. A true -1 is ignored, and a true C is known to be none of the classes.
Every score is a share from 0 to 1; a class on which it is not defined has NaN.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

AP_THRESHOLDS = np.arange(0.5, 0.95, 0.05)  # nine: ScanNet leaves out 0.95
FEWEST_POINTS = 100


@dataclass(frozen=True, eq=False)
class Detection:
    label: int
    score: float
    rows: np.ndarray  # int [k], without repeats


def mean(values: np.ndarray | Sequence[float]) -> float:
    """The mean of the values that are not NaN; NaN if there is none."""
    values = np.asarray(values, float)
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(len(below), np.nan), where=below > 0)


def _segments(semantic: np.ndarray, instance: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's segment [N] and each segment's class [G]: one for each class and id. Rows not `inside` get G."""
    keys, numbers = np.unique(semantic[inside].astype(np.int64) << 32 | instance[inside] + 1, return_inverse=True)
    segments = np.full(len(semantic), len(keys))
    segments[inside] = numbers
    return segments, keys >> 32


class Confusion:
    """One confusion matrix over all rooms. A predicted -1 is a miss."""

    def __init__(self, classes: int) -> None:
        self.counts = np.zeros((classes + 1, classes + 1), np.int64)  # [true, predicted]; the last is "none"

    def add(self, truth: np.ndarray, predicted: np.ndarray) -> None:
        side, known = len(self.counts), truth >= 0
        cells = truth[known].astype(np.int64) * side + predicted[known] % side
        self.counts += np.bincount(cells, minlength=side * side).reshape(side, side)

    def present(self) -> np.ndarray:
        """bool [C]: the classes that occur in the truth."""
        return self.counts.sum(1)[:-1] > 0

    def iou(self) -> np.ndarray:
        """[C]; NaN for a class that is neither true nor predicted."""
        hits = self.counts.diagonal()
        return _ratio(hits, self.counts.sum(0) + self.counts.sum(1) - hits)[:-1]

    def accuracy(self) -> np.ndarray:
        return _ratio(self.counts.diagonal(), self.counts.sum(1))[:-1]


@dataclass(frozen=True, eq=False)
class _Overlaps:
    """One room's P detections and G targets of one class."""

    scores: np.ndarray  # [P]
    iou: np.ndarray  # [P, G]
    best: np.ndarray  # [P]: the highest IoU with any object of the class, small ones included
    excused: np.ndarray  # [P]: the share of rows that are void, or in a small object of the class

    def judge(self, threshold: float) -> tuple[list[float], list[float]]:
        """The scores of the true positives and of the false ones."""
        hits, false, free = [], [], np.ones(len(self.scores), bool)
        for column in self.iou.T:
            if len(matches := np.flatnonzero((column > threshold) & free)):
                free[matches[0]] = False
                *lower, highest = np.sort(self.scores[matches])
                hits.append(highest)
                false += lower
        return hits, false + list(self.scores[(self.best <= threshold) & (self.excused <= threshold)])


class InstanceAP:
    """The ScanNet benchmark's average precision. Detections may overlap. `things` (bool [C]) are the classes scored."""

    def __init__(self, things: Sequence[bool] | np.ndarray) -> None:
        self._things = np.array([*things, False, False], bool)  # also indexed by C and by -1
        self._rooms: list[list[_Overlaps]] = [[] for _ in things]

    def add(self, semantic: np.ndarray, instance: np.ndarray, detections: Iterable[Detection]) -> None:
        """One room's true class and object id for each row, and what was detected in it."""
        in_object = self._things[semantic] & (instance >= 0)
        segments, labels = _segments(semantic, instance, in_object)
        void = len(labels)
        segments[semantic == len(self._rooms)] = void + 1
        sizes = np.bincount(segments, minlength=void + 2)
        kept = [found for found in detections if len(found.rows) >= FEWEST_POINTS and self._things[found.label]]
        for label in {*labels.tolist(), *(found.label for found in kept)}:
            ours, same = [found for found in kept if found.label == label], np.flatnonzero(labels == label)
            shared = np.array([np.bincount(segments[found.rows], minlength=void + 2) for found in ours], int)
            shared = shared.reshape(len(ours), void + 2)
            areas, large = shared.sum(1), sizes[same] >= FEWEST_POINTS
            iou = shared[:, same] / (areas[:, None] + sizes[same] - shared[:, same])
            excused = (shared[:, void] + shared[:, same[~large]].sum(1)) / areas
            scores = np.array([found.score for found in ours], float)
            self._rooms[label].append(_Overlaps(scores, iou[:, large], iou.max(1, initial=0), excused))

    def at(self, threshold: float) -> np.ndarray:
        """[C]: AP at one IoU threshold; NaN for a class without targets."""
        return np.array([_average_precision(rooms, threshold) for rooms in self._rooms])

    def averaged(self) -> np.ndarray:
        """[C]: the mean over `AP_THRESHOLDS`."""
        return np.mean([self.at(threshold) for threshold in AP_THRESHOLDS], 0)


def _average_precision(rooms: Sequence[_Overlaps], threshold: float) -> float:
    targets = sum(room.iou.shape[1] for room in rooms)
    if not targets:
        return np.nan
    hits, false = (np.sort(np.concatenate(part)) for part in zip(*(r.judge(threshold) for r in rooms), strict=True))
    levels = np.union1d(hits, false)[::-1]
    right, wrong = (len(scores) - np.searchsorted(scores, levels) for scores in (hits, false))
    return float(np.trapezoid(np.append(1, right / (right + wrong)), np.append(0, right / targets)))


class PanopticQuality:
    """PQ, SQ and RQ. In each room a class that is not one of `things` (bool [C]) is a single segment."""

    def __init__(self, things: Sequence[bool] | np.ndarray) -> None:
        self._things = np.array([*things, False, False], bool)
        self._overlap, self._matched, self._true, self._predicted = np.zeros((4, len(things)))

    def add(self, semantic: np.ndarray, instance: np.ndarray, said_semantic: np.ndarray, said_ids: np.ndarray) -> None:
        """The true class and object id of each row, then the predicted ones."""
        count, known = len(self._true), semantic >= 0
        truth, true_labels = self._split(semantic[known], instance[known])
        said, said_labels = self._split(said_semantic[known], said_ids[known])
        self._true += np.bincount(true_labels, minlength=count)
        self._predicted += np.bincount(said_labels, minlength=count)

        pairs, shared = np.unique(truth * (len(said_labels) + 1) + said, return_counts=True)
        rows, columns = np.divmod(pairs, len(said_labels) + 1)
        iou = shared / (np.bincount(truth)[rows] + np.bincount(said)[columns] - shared)
        labels = np.append(true_labels, -1)[rows]
        match = (iou > 0.5) & (labels == np.append(said_labels, -2)[columns])
        self._overlap += np.bincount(labels[match], iou[match], count)
        self._matched += np.bincount(labels[match], minlength=count)

    def _split(self, semantic: np.ndarray, instance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        thing = self._things[semantic]
        inside = (semantic >= 0) & (semantic < len(self._true)) & (~thing | (instance >= 0))
        return _segments(semantic, np.where(thing, instance, -1), inside)

    def present(self) -> np.ndarray:
        """bool [C]: the classes that have a true segment."""
        return self._true > 0

    def quality(self) -> np.ndarray:
        """[C]: PQ; NaN for a class that is neither true nor predicted."""
        return self.segmentation() * self.recognition()

    def segmentation(self) -> np.ndarray:
        """[C]: SQ, the mean IoU of the matches; zero without one."""
        return self._overlap / self._matched.clip(min=1)

    def recognition(self) -> np.ndarray:
        return _ratio(2 * self._matched, self._true + self._predicted)
