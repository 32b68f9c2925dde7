"""Checking depth frames against each other, where there is no scan to check them against."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.io.captures.alignment import Probe
from sceneseg.io.captures.capture import Capture
from sceneseg.io.captures.conventions import DEPTH_DIVISORS, Convention, camera_conventions

_INDOORS = 0.25, 12.0  # metres: the range of a plausible median depth
_USUAL = 1.5
_MOST_CONFLICT = 0.3
_DOUBT = 0.03  # the share of conflicts that noise alone may cause
_PRIOR = 30  # points' worth of suspicion: frames that hardly overlap prove little


def _conflict(runs: Sequence[Sequence[Probe]], convention: Convention, unit: float) -> tuple[float, int]:
    """Of one frame's points that another should confirm, the share that it sees straight through; and their number."""
    agreed = crossed = 0
    for run in runs:
        poses = convention.apply(np.array([probe.camera.pose for probe in run]))
        views = [(replace(probe.camera, pose=pose), probe.depth) for probe, pose in zip(run, poses, strict=True)]
        for (source, own), (target, other) in permutations(views, 2):
            assert own is not None and other is not None
            pixels, depths = target.project(source.unproject(own * unit, 3))
            columns, rows = (pixels.clip(-1, 1e6) + 0.5).T
            inside = (depths > 0) & (columns >= 0) & (columns < target.width) & (rows >= 0) & (rows < target.height)
            seen = other[rows[inside].astype(int), columns[inside].astype(int)] * unit
            gaps = (1 - depths[inside][seen > 0] / seen[seen > 0]) / 0.035
            agreed, crossed = agreed + int((np.abs(gaps) <= 1).sum()), crossed + int((gaps > 1).sum())
    return (crossed + _PRIOR / 2) / (agreed + crossed + _PRIOR), agreed + crossed


def self_consistent(capture: Capture, runs: Sequence[Sequence[Probe]]) -> tuple[Convention, float]:
    """The convention and depth unit under which each of `runs`, a few frames that follow each other, agree."""
    median = np.median([np.median(p.depth[p.depth > 0]) for run in runs for p in run if p.depth is not None])
    usual = [1 / divisor for divisor in DEPTH_DIVISORS if _INDOORS[0] < median / divisor < _INDOORS[1]]
    usual.sort(key=lambda unit: abs(np.log(median * unit / _USUAL)))
    plausible = capture.depth_unit in usual or capture.depth_unit == 1 or not usual
    units = dict.fromkeys([capture.depth_unit] * plausible + usual)
    tried = [(*_conflict(runs, c, unit), c, unit) for unit in units for c in camera_conventions(capture)]
    declared, best = tried[0], min(tried, key=lambda entry: entry[0])
    chosen = best if best[0] < min(declared[0] / 2 - _DOUBT, _MOST_CONFLICT / 2) and best[1] > 20 * _PRIOR else declared
    if chosen[0] > _MOST_CONFLICT and chosen[1] > 3 * _PRIOR:
        raise SceneSegError(
            f"{capture.source}: its frames contradict each other in {chosen[0]:.0%} of what they both show. Inverted "
            "poses, OpenGL axes and other depth scales do not explain that. Check that the poses and the camera "
            "intrinsics belong to these images, and that the poses are in metres."
        )
    return chosen[2], chosen[3]
