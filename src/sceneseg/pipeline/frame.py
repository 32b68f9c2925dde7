"""A second opinion on a scan whose frame is in doubt: the mask network is surest of its objects in the true one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.core.scan import Scan
from sceneseg.geometry.neighbours import CELL
from sceneseg.geometry.prepare import prepare_surface

_REACH = 4.0  # metres from the middle of the scan that are looked at
_IMAGINARY_OBJECTS = 3  # of score 0, so that a few lucky objects do not win
_WEIGHT = 9.0  # log odds of the best frame over one without objects
_LOW_SCORE = 0.35  # below this even the best frame has few objects, and the odds shrink


def check_frames(scan: Scan, frames: Sequence[Frame]) -> np.ndarray:
    """The log likelihood of each frame, up to a constant.

    The package's own model judges, whichever one segments, so that a scan has one frame.
    """
    scores = np.array([_mean_score(scan, frame) for frame in frames])
    return _WEIGHT * scores / max(scores.max(), _LOW_SCORE)


def _mean_score(scan: Scan, frame: Frame) -> float:
    """Mask quality times class probability, averaged over the objects in the middle of the scan."""
    from sceneseg.geometry.gaps import fill_gaps
    from sceneseg.network.inputs import Cloud
    from sceneseg.network.model import load_model
    from sceneseg.pipeline.masks import grouping, tiling
    from sceneseg.pipeline.masks.encoding import encode_cloud

    near = (np.abs(scan.points - frame.origin) < _REACH / frame.scale).all(1)
    try:
        surface, _ = prepare_surface(
            replace(scan, points=np.where(near[:, None], scan.points, np.nan)), frame, spacing=CELL
        )
    except SceneSegError:  # at this scale, nothing is near the middle
        return 0.0
    surface, _ = tiling.split(surface)[0].cut(surface)
    model = load_model(None, "cpu")
    objects = grouping.group(encode_cloud(model, surface, Cloud.of(fill_gaps(surface), model.device)))
    probabilities = objects.pool(objects.masks, surface.sizes)[:, model.config.things]
    return float(objects.scores @ probabilities.max(1)) / (len(objects) + _IMAGINARY_OBJECTS)
