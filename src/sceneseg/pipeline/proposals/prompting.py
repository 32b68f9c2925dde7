"""Where to ask SAM: a few views that cover the things of a scan, and boxes around what may have been missed."""

from collections.abc import Iterator
from itertools import chain, zip_longest

import numpy as np
import scipy
from scipy import sparse

from sceneseg.core.parallel import thread_map
from sceneseg.core.segments import Segments, look_up, membership
from sceneseg.core.surface import Surface
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.cells import cell_keys, renumber
from sceneseg.geometry.coverage import choose_greedily
from sceneseg.geometry.measures import measure
from sceneseg.geometry.render import render, thinned
from sceneseg.geometry.views import Shot, View, ViewPlanner

_HEIGHT, _PITCH, _FIELD = 1.7, np.radians(25), np.radians(70)  # of a rendering's camera: metres, down, and across
_STEP, _TURNS = 1.2, 8  # metres between the places where it may stand, and directions at each
_OPEN_FLOOR = 0.3  # square metres that such a place needs
_THUMBNAIL, _THUMBNAIL_SPACING = 40, 0.045  # pixels, and metres between its discs
_BARE = 0.4  # the worth of seeing wall or floor, against that of seeing a thing
_SPENT = 0.5  # the share of that worth that each view takes
_LEAST_PIXELS = 2.5e-3  # of a view, in what is prompted
_SAME_BOX = 0.15  # of a box's width or height: another whose sides all lie nearer adds nothing
_SURE = 0.5  # the score of an object that is a region of its own
_CONTRASTS = (0.8, 1.6)  # the distances of colour at which patches are cut out
_DARK = 24.0  # levels of 255 below which colours are mostly noise
# From log RGB to lightness and two opponent channels. Lightness counts least, since shadows change it.
_OPPONENTS = np.array([[0.5, 0.5, 0.5], [5.0, -5.0, 0.0], [2.0, 2.0, -4.0]]).T


def color_coordinates(rgb: np.ndarray) -> np.ndarray:
    """[n, 3], from levels of 255. Colours that lie 1 apart are plainly different."""
    return np.log(rgb + _DARK) @ _OPPONENTS


def choose_shots(planner: ViewPlanner, objects: Segments, count: int) -> list[Shot]:
    """At most `count` photos, or else renderings. Each is the one that adds most to those before it."""
    surface, shots = planner.surface, _possible_shots(planner, objects)
    if not shots:
        return []
    coarse, parts = thinned(planner.splats, _THUMBNAIL_SPACING), measure(surface)

    def shown(shot: Shot) -> np.ndarray:
        camera = shot.camera.resized(_THUMBNAIL, _THUMBNAIL)
        points = render(coarse, camera, see_through=shot.see_through, far=shot.far, blend=False).points
        return surface.superpoints[points[points >= 0]]

    pixels = thread_map(shown, shots)
    rows = np.repeat(np.arange(len(shots)), list(map(len, pixels)))
    gains = sparse.csr_array((np.ones(len(rows)), (rows, np.concatenate(pixels))), (len(shots), len(surface.sizes)))
    gains = gains.sqrt()  # a nearer view is better, but not by its whole size
    worth = np.sqrt(parts.areas) * np.where(objects.owner < 0, _BARE, 1) * ~_is_overhead(surface)
    return [shots[index] for index in choose_greedily(gains, _SPENT * gains.sign(), worth, count)]


def _is_overhead(surface: Surface) -> np.ndarray:
    """bool [M]: the superpoints that face down, on which nothing lies."""
    return measure(surface).facings[:, 2] < -0.4


def _possible_shots(planner: ViewPlanner, objects: Segments) -> list[Shot]:
    """The photos; else what a person would see from the open floor; if there is none, views of the objects."""
    if planner.photos is not None:
        cameras = enumerate(planner.photos.cameras)
        return [Shot(camera, -1, photo=index, box=(0, 0, camera.width, camera.height)) for index, camera in cameras]
    parts = measure(planner.surface)
    floor = np.flatnonzero((objects.owner < 0) & (parts.facings[:, 2] > 0.8) & (parts.high[:, -1] < parts.ground + 0.2))
    if not len(floor):
        masks = objects.masks[np.flatnonzero(objects.masks.sum(1))]
        return [shot for shots in planner.plan(masks, np.full(masks.shape[0], 2)) for shot in shots]
    spots = np.column_stack([planner.surface.centers[floor, :2], parts.ground[floor] + _HEIGHT]).astype(np.float32)
    cells = renumber(cell_keys(spots, _STEP))
    weights = membership(cells, cells.max() + 1) * parts.areas[floor]
    areas = weights.sum(1)
    places = (weights @ spots / areas[:, None])[areas >= min(_OPEN_FLOOR, areas.max())]
    angles = 2 * np.pi * np.arange(_TURNS) / _TURNS
    ways = np.column_stack([np.cos(angles), np.sin(angles), np.full(_TURNS, -np.tan(_PITCH))])
    return [Shot(Camera.looking_at(place, place + way, _FIELD, _THUMBNAIL), -1) for place in places for way in ways]


def choose_boxes(surface: Surface, objects: Segments, doubtful: Segments, view: View, count: int) -> np.ndarray:
    """[P, 4]: at most `count` distinct boxes, as shares of the view's size: left, top, right and bottom.

    They frame patches of colour and the network's `doubtful` masks in turn. At 512 pixels SAM answers a box with a
    whole thing, but a point mostly with a part.
    """
    superpoints = look_up(surface.superpoints, view.points)
    sources = _patches(surface, objects, superpoints, view.image), _projections(surface, doubtful, superpoints)
    boxes = np.zeros((0, 4))
    for inside in chain.from_iterable(zip_longest(*sources)):
        if len(boxes) == count:
            break
        if inside is not None:
            rows, columns = np.nonzero(inside)
            low, high = np.quantile([columns, rows], [0.005, 0.995], axis=1)
            box = np.append(low, high + 1) / np.tile(inside.shape[::-1], 2)
            if (np.abs(boxes - box) > _SAME_BOX * np.tile(box[2:] - box[:2], 2)).any(1).all():
                boxes = np.vstack([boxes, box])
    return boxes


def _patches(surface: Surface, objects: Segments, superpoints: np.ndarray, image: np.ndarray) -> Iterator[np.ndarray]:
    """bool [h, w] each, the plainest first: what differs in colour from the rest of its region, and is no thin line.

    A region is a sure object, or all else that faces one way, such as the floor.
    """
    facings = measure(surface).facings
    axes = np.abs(facings).argmax(1)
    sides = 2 * axes + (facings[np.arange(len(axes)), axes] > 0)
    regions = np.where(look_up(objects.scores, objects.owner, 0) > _SURE, 6 + objects.owner, sides)
    regions = look_up(np.where(_is_overhead(surface), -1, regions), superpoints)
    colors, found = color_coordinates(scipy.ndimage.uniform_filter(image.astype(np.float32), (3, 3, 1))), []
    least = _LEAST_PIXELS * regions.size
    for region in np.flatnonzero(np.bincount(regions[regions >= 0]) > 2 * least):
        own = regions == region
        contrast = own * np.linalg.norm(colors - np.median(colors[own], axis=0), axis=2)
        for threshold in _CONTRASTS:
            labels, _ = scipy.ndimage.label(scipy.ndimage.binary_opening(contrast > threshold, np.ones((4, 4))))
            sizes = np.bincount(labels.ravel())
            for label in 1 + np.flatnonzero(sizes[1:] > least):
                inside = labels == label
                found.append((min(contrast[inside].mean(), 2) * sizes[label] ** 0.25, inside))
    return (inside for _, inside in sorted(found, key=lambda pair: -pair[0]))


def _projections(surface: Surface, masks: Segments, superpoints: np.ndarray) -> Iterator[np.ndarray]:
    """bool [h, w] each, the best first: those of `masks` that the view mostly shows."""
    pixels = np.bincount(superpoints[superpoints >= 0], minlength=len(surface.sizes))
    shown = masks.masks @ (surface.sizes * (pixels > 0)) / (masks.masks @ surface.sizes)
    worth = masks.scores * shown * (shown > 0.5) * (masks.masks @ pixels > _LEAST_PIXELS * superpoints.size)
    for index in np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]:
        yield np.isin(superpoints, masks.members(index))
