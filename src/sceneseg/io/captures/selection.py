"""Choosing a few sharp frames that cover a room. Poses do most of the choosing, so few images are decoded."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from sceneseg.core.parallel import thread_map
from sceneseg.core.progress import track
from sceneseg.io.captures.capture import Still, UnusableFrameError

T = TypeVar("T")
_GAZE = 1.5  # metres: two frames are alike if they stand together, and look at the same place this far ahead
_COMPARED = 3  # frames of a group whose sharpness is measured
_TRIED = 8  # frames of a group, before it is given up as unreadable
_AT_ONCE = 16


def group_by_pose(poses: np.ndarray, count: int, alike: float = 0.12) -> list[np.ndarray]:
    """At most `count` groups of like `poses` [F, 4, 4], in metres, spread over all of them. Each starts at its middle.

    Frames within `alike` metres of each other are never told apart.
    """
    places = np.vstack([poses[:, :3, 3].T, (poses[:, :3, 3] + _GAZE * poses[:, :3, 2]).T])
    gaps, groups, leader = np.full(len(poses), np.inf), np.zeros(len(poses), int), 0
    for group in range(count):
        distances = np.square(places - places[:, leader, None]).sum(0)
        groups[distances < gaps], gaps = group, np.minimum(gaps, distances)
        leader = int(gaps.argmax())
        if gaps[leader] <= alike**2:
            break
    order = np.lexsort((gaps, groups))
    return sorted(np.split(order, np.flatnonzero(np.diff(groups[order])) + 1), key=lambda members: members[0])


def _speeds(poses: np.ndarray) -> np.ndarray:
    """[F]: roughly how far the image moves between a frame and its neighbours, in radians. Motion blurs."""
    gaze = poses[:, :3, 2] + poses[:, :3, 3] / _GAZE
    steps = np.linalg.norm(np.diff(gaze, axis=0), axis=1)
    return np.append(steps, steps[-1:]) + np.append(steps[:1], steps) if len(steps) else np.zeros(1)


def sharpness(frame: Still) -> float:
    """The energy of an image's finest detail, relative to that of coarser detail; 0 if it cannot be read."""
    if frame.color is None:
        return 0.0
    try:
        grey = frame.picture(frame.lens.camera(frame.pose, 320))[..., 1].astype(np.float32)
    except UnusableFrameError:
        return 0.0
    fine, coarse = (sum(np.square(side[step:] - side[:-step]).mean() for side in (grey, grey.T)) for step in (1, 4))
    return float(fine / (coarse + 1))


def best_first(frames: Sequence[Still], poses: np.ndarray, groups: Sequence[np.ndarray]) -> list[list[int]]:
    """For each group, a few of its frames, the sharpest first."""
    speeds = _speeds(poses)
    efforts = np.array([frame.color.effort if frame.color else 0 for frame in frames])

    def rank(members: np.ndarray) -> list[int]:
        near = members[: max(_TRIED, len(members) // 2)]
        steady = near[np.lexsort((speeds[near], efforts[near]))][:_TRIED].tolist()
        compared = [index for index in steady[:_COMPARED] if not efforts[index]]
        if len(compared) > 1:
            steady[: len(compared)] = sorted(compared, key=lambda index: -sharpness(frames[index]))
        return steady

    return thread_map(rank, groups)


def load_each(choices: Sequence[list[int]], load: Callable[[int], T], skipped: Counter[str]) -> dict[int, T]:
    """`load` of the first usable frame of each list, by frame. Those that fail on the way are counted in `skipped`."""

    def first(indices: list[int]) -> tuple[dict[int, T], list[str]]:
        reasons: list[str] = []
        for index in indices:
            try:
                return {index: load(index)}, reasons
            except UnusableFrameError as error:
                reasons.append(str(error))
        return {}, reasons

    loaded: dict[int, T] = {}
    for start in track(range(0, len(choices), _AT_ONCE), "Reading frames"):
        for found, reasons in thread_map(first, choices[start : start + _AT_ONCE]):
            loaded |= found
            skipped.update(reasons)
    return dict(sorted(loaded.items()))


def evenly(items: Sequence[T], count: int) -> list[T]:
    return [items[index] for index in np.unique(np.linspace(0, len(items) - 1, min(count, len(items))).astype(int))]
