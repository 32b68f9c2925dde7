"""Asking SAM for the objects that a scan's images show and its network missed. The outcome is cached on disk."""

import os
from collections.abc import Callable

import numpy as np

from sceneseg.core import cache
from sceneseg.core.progress import stage, track
from sceneseg.core.segments import Segments
from sceneseg.core.surface import Surface
from sceneseg.geometry.measures import measure
from sceneseg.geometry.render import Detail
from sceneseg.geometry.views import Photos, View, ViewPlanner
from sceneseg.pipeline.proposals.choice import doubtful, propose
from sceneseg.pipeline.proposals.consensus import Lifted
from sceneseg.pipeline.proposals.prompting import choose_boxes, choose_shots

PROPOSAL_SAM = "facebook/sam2.1-hiera-tiny"
SHARP = 0.005  # metres between texels or points, at most, for renderings to show more than the network sees
_SIDE = 512  # pixels
_AREA_OF_A_VIEW = {"default": 8.5, "high": 4.0}  # square metres of surface for each view that is taken
_FEWEST_VIEWS, _MOST_VIEWS = 4, 300
_PROMPTS = {"default": 16, "high": 32}  # in each view


def salient_masks(
    surface: Surface,
    objects: Segments,
    candidates: Segments,
    *,
    photos: Photos | None,
    detail: Callable[[], Detail | None],
    detail_key: str,
    quality: str,
    device: Callable[[], str],
) -> Segments:
    """As `choice.propose`. There are none at the fast `quality`, nor by default without sharp colours.

    `detail` makes what the scan holds beyond its surface, and `detail_key` is a digest of that. It and `device` are
    called only if the cache lacks the answer.
    """
    none = Segments.from_masks(np.zeros((0, len(surface.sizes)), bool), np.zeros(0, np.float32))
    if quality == "fast" or not len(objects):
        return none
    name = os.environ.get("SCENESEG_SAM_MODEL") or PROPOSAL_SAM
    code = cache.code_key("geometry", "vision.sam", "vision.sam_models", "pipeline.proposals")
    scan = surface.digest, detail_key, None if photos is None else photos.key
    key = cache.content_key(code, *scan, objects.owner, objects.scores, objects.probabilities, name, quality)
    if arrays := cache.load("proposals", key):
        return Segments.from_arrays(arrays)
    finer = detail()
    is_sharp = finer is not None and surface.rgb is not None and finer.resolution <= SHARP
    found = none
    if is_sharp or quality == "high":
        views = _ask(ViewPlanner(surface, photos, finer), objects, candidates, quality, name, device())
        found = propose(surface, objects, candidates, Lifted.joined(views)) if views else none
    cache.store("proposals", key, found.arrays())
    return found


def _ask(
    planner: ViewPlanner, objects: Segments, candidates: Segments, quality: str, name: str, device: str
) -> list[Lifted]:
    """SAM's masks in each chosen view that has anything to prompt."""
    from sceneseg.vision.sam import SamSettings, load_sam

    sam = load_sam(name, device, SamSettings(side=_SIDE))
    surface, lifted = planner.surface, []
    unsure = doubtful(surface, objects, candidates)
    count = np.clip(measure(surface).areas.sum() / _AREA_OF_A_VIEW[quality], _FEWEST_VIEWS, _MOST_VIEWS)
    with stage("Choosing views"):
        shots = choose_shots(planner, objects, round(count))
    for shot in track(shots, "Finding masks in images"):
        view = planner.take(shot, _SIDE)
        small = View(view.image[2::4, 2::4], view.points[2::4, 2::4])  # SAM's masks have a quarter of the side
        boxes = choose_boxes(surface, objects, unsure, small, _PROMPTS[quality])
        if len(boxes):
            masks, qualities = sam.in_boxes(view.image, boxes)
            lifted.append(Lifted.of_view(surface, small.points, masks > 127, qualities))
    return lifted
