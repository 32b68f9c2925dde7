"""SAM's masks in views of a surface, carried to the points that the views show."""

from collections.abc import Iterator, Sequence

import numpy as np

from sceneseg.core.progress import track
from sceneseg.core.surface import Surface
from sceneseg.geometry.views import Photos, Shot, ViewPlanner, background_tiles
from sceneseg.geometry.visibility import Sights
from sceneseg.vision.sam import Sam

_RENDERED_SIDE = 448  # pixels; a scan has no finer detail
_LEAST_WIDTH = 2.4  # metres, so that every object is in several views
Lifted = tuple[np.ndarray, np.ndarray]  # a view's points [v], which may repeat, and the masks on them (bool [Q, v])


def lift_masks(surface: Surface, sam: Sam, photos: Photos | None) -> Iterator[Lifted]:
    """From each photo, else from renderings that cover the surface. Neighbours are adjacent."""
    if photos is not None:
        sights = Sights(surface, photos)
        for photo in track(sights.best(), "Finding masks in photos"):
            seen = sights.of(photo)
            yield seen.points, seen.sample(sam.everything(photos.image(photo))) > 127
        return
    subjects = background_tiles(surface, np.full(len(surface.sizes), -1))
    planner = ViewPlanner(surface)
    shots = [shot for [shot] in planner.plan(subjects, np.ones(subjects.shape[0], int), _LEAST_WIDTH)]
    for shot in track(_as_a_walk(shots), "Finding masks in renderings"):
        view = planner.take(shot, min(_RENDERED_SIDE, sam.settings.side))
        masks = sam.everything(view.image)
        middles = ((np.arange(masks.shape[1]) + 0.5) * len(view.points) / masks.shape[1]).astype(int)
        points = view.points[np.ix_(middles, middles)]
        yield points[points >= 0], masks[:, points >= 0] > 127


def _as_a_walk(shots: Sequence[Shot]) -> list[Shot]:
    """Each followed by the nearest that is left, so that neighbours overlap as they do in a recording."""
    gazes = np.array([shot.camera.position + shot.see_through * shot.camera.pose[:3, 2] for shot in shots])
    order: list[int] = []
    left = np.ones(len(shots), bool)
    while left.any():
        order.append(int(np.where(left, np.square(gazes - gazes[order[-1] if order else 0]).sum(1), np.inf).argmin()))
        left[order[-1]] = False
    return [shots[index] for index in order]
