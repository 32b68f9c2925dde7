"""Tight views of parts of a scan: crops of photos where there are any, else renderings."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np
from PIL import Image
from scipy import sparse

from sceneseg.core.parallel import thread_map
from sceneseg.core.segments import look_up, membership
from sceneseg.core.surface import Surface
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.cells import cell_keys, renumber
from sceneseg.geometry.measures import Measures, measure
from sceneseg.geometry.render import FAR, Detail, Splats, make_splats, render, thinned
from sceneseg.geometry.twins import replaceable

FIELD = np.radians(36)  # of a rendering; narrow, since image models read distorted things badly
EYE_HEIGHT = 1.5  # metres
_MARGIN = 1.6  # a view's width over its subject's
_LEAST_WIDTH, _LEAST_SHARP_WIDTH = 0.9, 0.45  # metres at the subject; any closer, and it is a blur
_PITCHES = np.radians([-30, 8])  # the range of a camera's elevation, as seen from an upright subject
_RAISED, _OVERHEAD = np.radians(18), np.radians(40)  # added for every other direction, and for a flat subject
_DIRECTIONS = 12  # around each subject
_TRIALS = 2  # directions that get a thumbnail, for each view that is wanted
_BEYOND = 3.0  # metres behind its subject at which a rendering ends
THUMBNAIL, _SURVEY = 24, 96  # pixels: to weigh a direction, and to find the subjects in a photo
_THUMBNAIL_SPACING = 0.045  # metres between the discs of both
THUMBNAIL_CAMERA = Camera.looking_at(np.zeros(3), np.ones(3), FIELD, THUMBNAIL)  # each thumbnail's, but for its pose
_SUBJECTS_AT_ONCE = 256  # whose thumbnails are drawn together
_GLIMPSE = 0.05  # a photo that shows less of a subject's area says less than a rendering would
_TILE = 1.8  # metres: the pieces in which walls and floors are viewed
_LEAST_TILE = 0.3  # square metres; a smaller piece appears in its neighbours' views
_DEPTH_TOLERANCE = 0.15  # metres between a photo's depth and the scan's


class Photos(Protocol):
    """Posed photographs, loaded on demand."""

    @property
    def key(self) -> str:
        """A digest of their content."""

    @property
    def cameras(self) -> Sequence[Camera]:
        """In the canonical frame, for the colour images."""

    def image(self, index: int) -> np.ndarray:
        """uint8 [H, W, 3]."""

    def depth(self, index: int) -> np.ndarray | None:
        """float32 [h, w] in metres, 0 where unknown, over the same field of view as the image."""


@dataclass(frozen=True, eq=False)
class Shot:
    """A view that is not yet taken."""

    camera: Camera  # square; of any size
    subject: int  # the mask that it is framed on
    see_through: float = 0.0  # see `render`
    far: float = FAR
    photo: int | None = None  # the photo that it is a crop of
    box: tuple[float, float, float, float] = (0, 0, 0, 0)  # the crop


@dataclass(frozen=True, eq=False)
class View:
    image: np.ndarray  # uint8 [S, S, 3]
    points: np.ndarray  # int32 [S, S], the point of the surface that each pixel shows; -1 for none


def background_tiles(surface: Surface, owner: np.ndarray) -> sparse.csr_array:
    """[R, M]: what lies outside the objects of `owner` [M], in pieces that face one way and fit in a view."""
    parts = measure(surface)
    axes = np.abs(parts.facings).argmax(1)
    sides = 2 * axes + (parts.facings[np.arange(len(axes)), axes] > 0)
    cells = renumber(cell_keys(surface.centers * [1, 1, 0.6], _TILE))
    numbers = renumber(cells.astype(np.int64) * 6 + sides)
    tiles = membership(np.where(owner < 0, numbers, -1), numbers.max() + 1)
    areas = tiles @ parts.areas
    return tiles[np.flatnonzero((areas > 0) & (areas >= min(_LEAST_TILE, areas.max())))]


@replaceable
def draw_thumbnails(splats: Splats, poses: np.ndarray, fronts: np.ndarray, backs: np.ndarray) -> np.ndarray:
    """int32 [V, THUMBNAIL²]: the point at each pixel from `poses` [V, 4, 4], of subjects between two depths [V]."""

    def draw(view: int) -> np.ndarray:
        camera = replace(THUMBNAIL_CAMERA, pose=poses[view])
        return render(splats, camera, see_through=fronts[view], far=backs[view], blend=False).points.ravel()

    return np.array(thread_map(draw, range(len(poses))))


class ViewPlanner:
    """Plans and takes views of one surface."""

    def __init__(self, surface: Surface, photos: Photos | None = None, detail: Detail | None = None) -> None:
        self.surface, self.photos = surface, photos
        self.splats = make_splats(surface, detail)
        self.resolution = detail.resolution if detail else surface.spacing  # metres
        self._coarse = thinned(self.splats, _THUMBNAIL_SPACING)
        self._photo = lru_cache(maxsize=4)(self._load_photo)

    def plan(self, masks: sparse.csr_array, counts: np.ndarray, least_width: float | None = None) -> list[list[Shot]]:
        """Up to `counts` [R] views of each of `masks` [R, M], none of which is empty.

        A mask's views do not depend on the other masks. Renderings span at least `least_width` metres.
        """
        if not masks.shape[0]:
            return []
        parts = measure(self.surface).of(masks)
        least_width = least_width or float(np.clip(45 * self.resolution, _LEAST_SHARP_WIDTH, _LEAST_WIDTH))
        shots = self._crops(masks, parts.areas, counts)
        orbits = [orbit for orbit in _cameras_around(parts, least_width) if not shots[orbit.subject]]
        for start in range(0, len(orbits), _SUBJECTS_AT_ONCE):
            batch = [orbit.likeliest(counts[orbit.subject]) for orbit in orbits[start : start + _SUBJECTS_AT_ONCE]]
            trials = [(shot.camera.pose, orbit.front, orbit.back) for orbit in batch for shot in orbit.shots]
            drawn = draw_thumbnails(self._coarse, *map(np.array, zip(*trials, strict=True)))
            ends = np.cumsum([len(orbit.ways) for orbit in batch])
            for orbit, points in zip(batch, np.split(drawn, ends[:-1]), strict=True):
                row = orbit.subject
                members = masks.indices[masks.indptr[row] : masks.indptr[row + 1]]
                shots[row] = self._best_directions(members, orbit, points, counts[row])
        return shots

    def _best_directions(self, members: np.ndarray, orbit: "_Orbit", points: np.ndarray, count: int) -> list[Shot]:
        """Those that show most of the scanned side of the superpoints `members`, each far from the ones before.

        `points` are the thumbnails from each of the orbit's ways.
        """
        ways, shots = orbit.ways, orbit.shots
        views, pixels = np.nonzero((points >= 0) & np.isin(self.surface.superpoints[points], members))
        is_front = np.vecdot(self.surface.normals[points[views, pixels]], ways[views]) > 0
        gains = 0.01 * (2 + orbit.towards)  # settles it for a subject too small for a thumbnail
        gains += np.bincount(views[is_front], minlength=len(ways))
        chosen = []
        for _ in range(min(count, len(shots))):
            best = gains.argmax()
            chosen.append(shots[best])
            gains *= np.minimum(1, 0.3 + 1.2 * (1 - ways @ ways[best]))
            gains[best] = -np.inf
        return chosen

    @cached_property
    def _surveys(self) -> list[tuple[np.ndarray, np.ndarray, float]]:
        """For a thumbnail of each photo: each pixel's superpoint and depth, and the product of its focal lengths."""
        surveys = []
        for camera in () if self.photos is None else self.photos.cameras:
            small = camera.resized(_SURVEY, max(round(_SURVEY * camera.height / camera.width), 1))
            view = render(self._coarse, small, blend=False)
            surveys.append((look_up(self.surface.superpoints, view.points), view.depth, small.intrinsics[:2].prod()))
        return surveys

    def _crops(self, masks: sparse.csr_array, areas: np.ndarray, counts: np.ndarray) -> list[list[Shot]]:
        """Tight squares around each mask, from the photos that show most of it."""
        found: list[list[tuple[float, Shot]]] = [[] for _ in counts]
        holders = masks.T.tocsr()
        for photo, (superpoints, depth, focals) in enumerate(self._surveys):
            assert self.photos is not None
            camera, drawn = self.photos.cameras[photo], np.flatnonzero(superpoints >= 0)
            pixels = holders[superpoints.ravel()[drawn]].T.tocsr()
            depths = depth.ravel()[drawn]
            shown = pixels @ depths**2 / focals
            for row in np.flatnonzero(shown >= _GLIMPSE * np.minimum(areas, 4)).tolist():
                own = pixels.indices[pixels.indptr[row] : pixels.indptr[row + 1]]
                places = np.divmod(drawn[own], _SURVEY)[::-1]
                low, high = (np.quantile(places, [0.01, 0.99], axis=1) + np.array([[0], [1]])) * camera.width / _SURVEY
                box = _square_around(low, high, camera)
                shot = Shot(camera.cropped(box, THUMBNAIL, THUMBNAIL), row, photo=photo, box=box)
                found[row].append((float((depths[own] ** 1.5).sum()), shot))  # more of it, and nearer
        best = (heapq.nlargest(count, shots, lambda pair: pair[0]) for count, shots in zip(counts, found, strict=True))
        return [[shot for _, shot in shots] for shots in best]

    def _load_photo(self, index: int) -> tuple[Image.Image, Image.Image | None]:
        assert self.photos is not None
        depth = self.photos.depth(index)
        return Image.fromarray(self.photos.image(index)), None if depth is None else Image.fromarray(depth)

    def take(self, shot: Shot, size: int) -> View:
        """A view of `size` pixels square. Crops of one photo are fastest when taken one after another."""
        camera = shot.camera.resized(size, size)
        drawn = render(self.splats, camera, see_through=shot.see_through, far=shot.far, blend=shot.photo is None)
        if shot.photo is None:
            return View(drawn.image(), drawn.points)
        image, depths = self._photo(shot.photo)
        if depths is not None:  # something that the scan lacks, such as a person, may stand in front
            limits = np.tile(depths.size, 2)
            box = np.minimum(shot.box * limits / np.tile(image.size, 2), limits)
            depth = np.asarray(depths.resize((size, size), Image.Resampling.NEAREST, tuple(box)))
            drawn.points[(depth > 0) & (np.abs(depth - drawn.depth) > _DEPTH_TOLERANCE + 0.03 * depth)] = -1
        return View(np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, shot.box)), drawn.points)


@dataclass(frozen=True, eq=False)
class _Orbit:
    """Places for a camera around one subject."""

    subject: int
    middle: np.ndarray  # [3]
    facing: np.ndarray  # [3], its mean normal
    ways: np.ndarray  # [k, 3], unit, from the subject to the camera
    distance: float
    front: float  # the depths between which the subject lies
    back: float

    @property
    def towards(self) -> np.ndarray:
        """[k]: the product of each way with `facing`."""
        return self.ways @ self.facing

    def likeliest(self, count: int) -> "_Orbit":
        """With only the ways that are worth a thumbnail when `count` views are wanted, those in front first."""
        is_one_sided = np.hypot(*self.facing[:2]) > 0.3
        tried = np.argsort(-self.towards, kind="stable")[: _TRIALS * count + 1 if is_one_sided or count == 1 else None]
        return replace(self, ways=self.ways[tried])

    @cached_property
    def shots(self) -> list[Shot]:
        positions = self.middle + self.distance * self.ways
        cameras = (Camera.looking_at(position, self.middle, FIELD, THUMBNAIL) for position in positions)
        return [Shot(camera, self.subject, self.front, self.back + _BEYOND) for camera in cameras]


def _cameras_around(parts: Measures, least_width: float) -> list[_Orbit]:
    """Nearly level cameras, as people hold them. They rise over what lies flat, and sink under a ceiling."""
    length, width, height = parts.sizes.T
    middles = parts.middles
    spans = np.maximum(_MARGIN * np.maximum(np.hypot(length, width / 2), height), least_width)
    distances = spans / 2 / np.tan(FIELD / 2) + width / 4
    pitches = np.arctan2(parts.ground + EYE_HEIGHT - middles[:, 2], distances).clip(*_PITCHES)
    flatness = (1 - 2 * height / width.clip(min=1e-3)).clip(min=0)
    upward = np.where(parts.facings[:, 2] > -0.3, 1, -1)
    turns = np.arange(_DIRECTIONS)
    rises = pitches[:, None] + upward[:, None] * (_OVERHEAD * flatness[:, None] + _RAISED * (turns % 2))
    rises = rises.clip(-1.3, 1.3)
    angles = 2 * np.pi * turns / _DIRECTIONS
    ways = np.stack([np.cos(angles) * np.cos(rises), np.sin(angles) * np.cos(rises), np.sin(rises)], 2)
    fronts, backs = distances - np.minimum(width / 2, 0.1), distances + length / 2 + 0.1
    return [
        _Orbit(row, middles[row], facing, ways[row], distances[row], fronts[row], backs[row])
        for row, facing in enumerate(parts.facings)
    ]


def _square_around(low: np.ndarray, high: np.ndarray, camera: Camera) -> tuple[float, float, float, float]:
    limits = np.array([camera.width, camera.height])
    side = float(np.clip(1.15 * (high - low).max(), limits.min() / 7, limits.min()))
    left, top = np.clip((low + high - side) / 2, 0, limits - side).tolist()
    return left, top, min(left + side, camera.width), min(top + side, camera.height)
