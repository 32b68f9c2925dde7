"""Choosing the few images that show a scan's objects best: crops of photos where there are any, else renderings."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

import numpy as np
from PIL import Image

from sceneseg.core.parallel import thread_map
from sceneseg.core.segments import membership
from sceneseg.core.surface import Surface
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.cells import cell_keys, renumber
from sceneseg.geometry.measures import Measures, measure
from sceneseg.geometry.render import FAR, Exposure, Rendering, make_splats, render, thinned

if TYPE_CHECKING:
    import torch

FIELD = np.radians(58)
EYE_HEIGHT = 1.5
PHOTO_WORTH = 3.0  # how many renderings a photo is worth
_MARGIN = 1.5  # of a view's width over its subject's
_WIDTHS = 2.4, 4.5  # metres, at the subject. Any closer, and a scan is a blur that the image model cannot read
_ZOOMS = 1.0, 1.35, 0.8  # of successive views around a subject
_THUMBNAIL, _SURVEY = 32, 96  # pixels: to weigh a view, and to find the subjects in a photo
_GLIMPSE = 0.05  # a photo that shows less of a subject's area says less than a rendering would
_CROPS = 3  # of each object; a photo names an object far better when it is cut to it
_DIRECTIONS, _TRIED = 16, 8  # around each subject, and how many of them get a thumbnail
_BEYOND = 6.0  # metres behind its subject at which a rendering ends
_TILE = 1.8  # metres: the pieces in which walls and floors are looked at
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
    subject: int  # the region that it is framed on
    see_through: float = 0.0  # see `render`
    zoom: float = 1.0  # its distance over the usual one
    photo: int | None = None  # the photo that it is a crop of
    box: tuple[float, float, float, float] = (0, 0, 0, 0)  # the crop

    def exposure(self, size: int) -> Exposure:
        far = self.see_through + _BEYOND if self.photo is None else FAR
        return Exposure(self.camera.resized(size, size), self.see_through, far, blend=self.photo is None)


@dataclass(frozen=True, eq=False)
class View:
    image: np.ndarray  # uint8 [S, S, 3]
    camera: Camera
    points: np.ndarray  # int32 [S, S], the point of the surface that each pixel shows; -1 for none
    is_photo: bool


@dataclass(frozen=True, eq=False)
class _Offer:
    shot: Shot
    regions: np.ndarray  # those that it shows
    gains: np.ndarray = field(repr=False)  # how well it shows each


def regions_to_see(surface: Surface, owner: np.ndarray) -> np.ndarray:
    """int32 [M]: the objects, numbered in order, then tiles of everything else."""
    facings = measure(surface).facings
    axes = np.abs(facings).argmax(1)
    sides = 2 * axes + (facings[np.arange(len(axes)), axes] > 0)
    tiles = renumber(cell_keys(surface.centers * [1, 1, 0.6], _TILE)).astype(np.int64) * 6 + sides
    return renumber(np.where(owner >= 0, owner, owner.max() + 1 + tiles))


class Photographer:
    """Plans and takes views of one surface."""

    def __init__(self, surface: Surface, photos: Photos | None = None) -> None:
        self.surface, self.photos = surface, photos
        self.splats = make_splats(surface)
        self._coarse = thinned(self.splats, 0.06)
        self._photo = lru_cache(maxsize=4)(self._load_photo)

    def plan(self, owner: np.ndarray, effort: float = 1.0) -> list[Shot]:
        """Views of the objects in `owner` [M] and of the surfaces between them. A larger scan gets more."""
        regions = regions_to_see(self.surface, owner)
        parts = measure(self.surface).of(membership(regions, regions.max() + 1))
        is_object = np.bincount(regions, owner >= 0) > 0
        upright = np.abs(parts.facings[:, 2]) < 0.7
        worth = np.where(
            is_object,
            np.clip(parts.areas / 0.5, 0.03, 1) ** 0.4,
            np.minimum(parts.areas / 4, 1) * (0.1 + 0.6 * upright),
        )
        subjects = np.flatnonzero(is_object | (worth > 0.1 * worth.max()))
        crops = self._crops(parts, subjects, regions, np.where(is_object, round(_CROPS * effort), round(effort)))
        photographed = np.bincount([shot.subject for shot in crops], minlength=len(worth))
        worth = np.where(photographed > 0, 0, worth)
        shots = self._around(parts, subjects[photographed[subjects] == 0])
        pixel_regions = np.append(regions[self.surface.superpoints], -1)
        offers = thread_map(lambda shot: self._offer(shot, pixel_regions), shots)
        count = int(effort * min(8 + 2 * worth.sum(), max(90, 0.5 * parts.areas.sum())))
        return _choose(offers, worth, count) + _distinct(crops)

    def _around(self, parts: Measures, subjects: np.ndarray) -> list[Shot]:
        """Cameras near eye height, on the sides that each subject was scanned from."""
        sizes, middles, ground = parts.sizes, parts.middles, parts.ground
        least = max(_WIDTHS[0], 60 * self.surface.spacing)
        widths = np.clip(_MARGIN * np.linalg.norm(sizes, axis=1), least, max(least, _WIDTHS[1]))
        angles = 2 * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS
        shots = []
        for subject in subjects:
            distance = widths[subject] / 2 / np.tan(FIELD / 2)
            rise = np.arctan2(ground[subject] + EYE_HEIGHT - middles[subject, 2], distance)
            rises = np.clip(rise, -0.5, 0.55) + 0.25 * (np.arange(_DIRECTIONS) % 2)
            ways = np.column_stack([np.cos(angles) * np.cos(rises), np.sin(angles) * np.cos(rises), np.sin(rises)])
            facing = parts.facings[subject]
            ranked = np.argsort(-ways[:, :2] @ facing[:2], kind="stable")
            for turn in ranked[: _TRIED if np.hypot(*facing[:2]) > 0.3 else None]:
                zoom = _ZOOMS[turn % len(_ZOOMS)]
                position = middles[subject] + zoom * distance * ways[turn]
                camera = Camera.looking_at(position, middles[subject], FIELD, _THUMBNAIL)
                shots.append(Shot(camera, subject, zoom * distance - min(sizes[subject, 1] / 2, 0.1), zoom))
        return shots

    def _crops(self, parts: Measures, subjects: np.ndarray, regions: np.ndarray, counts: np.ndarray) -> list[Shot]:
        """Tight squares around each subject, from as many of the photos that show most of it as `counts` allows."""
        if self.photos is None:
            return []
        pixel_regions = np.append(regions[self.surface.superpoints], -1)
        found: dict[int, list[tuple[float, Shot]]] = {subject: [] for subject in subjects.tolist()}
        for index, camera in enumerate(self.photos.cameras):
            small = camera.resized(_SURVEY, max(round(_SURVEY * camera.height / camera.width), 1))
            view = render(self._coarse, small, blend=False)
            seen = pixel_regions[view.points]
            for subject in found.keys() & set(np.unique(seen).tolist()):
                rows, columns = np.nonzero(seen == subject)
                area = np.square(view.depth[rows, columns]).sum() / small.intrinsics[:2].prod()
                if area < _GLIMPSE * min(parts.areas[subject], 4):
                    continue
                low, high = np.quantile([columns, rows], [0.01, 0.99], axis=1) + np.array([[0], [1]])
                box = _square_around(low * camera.width / _SURVEY, high * camera.width / _SURVEY, camera)
                shot = Shot(camera.cropped(box, _THUMBNAIL, _THUMBNAIL), subject, photo=index, box=box)
                found[subject].append((float((view.depth[rows, columns] ** 1.5).sum()), shot))
        best = (heapq.nlargest(counts[subject], shots, lambda pair: pair[0]) for subject, shots in found.items())
        return [shot for shots in best for _, shot in shots]

    def _offer(self, shot: Shot, pixel_regions: np.ndarray) -> _Offer:
        far = shot.see_through + _BEYOND / 2
        points = render(self._coarse, shot.camera, see_through=shot.see_through, far=far, blend=False).points.ravel()
        front = self.surface.normals[points] @ shot.camera.pose[:3, 2] < 0.2
        regions, counts = np.unique(pixel_regions[points[front & (points >= 0)]], return_counts=True)
        gains = counts / points.size * shot.zoom**2 * np.where(regions == shot.subject, 1, 0.5)
        return _Offer(shot, regions, gains)

    def _load_photo(self, index: int) -> tuple[Image.Image, Image.Image | None]:
        assert self.photos is not None
        depth = self.photos.depth(index)
        return Image.fromarray(self.photos.image(index)), None if depth is None else Image.fromarray(depth)

    def take_all(self, shots: Sequence[Shot], size: int, device: "torch.device") -> list[View]:
        """A CUDA device draws them together; otherwise each is drawn on a CPU thread."""
        drawn = None
        if device.type == "cuda":
            from sceneseg.geometry.device_render import render_checked

            drawn = render_checked(self.splats, [shot.exposure(size) for shot in shots], device)
        return thread_map(lambda at: self.take(shots[at], size, drawn[at] if drawn else None), range(len(shots)))

    def take(self, shot: Shot, size: int, drawn: Rendering | None = None) -> View:
        exposure = shot.exposure(size)
        camera, drawn = exposure.camera, drawn or exposure.on_cpu(self.splats)
        if shot.photo is None:
            return View(drawn.image(), camera, drawn.points, is_photo=False)
        image, depths = self._photo(shot.photo)
        if depths is not None:  # something that the scan lacks, such as a person, may stand in front
            x, y = depths.width / image.width, depths.height / image.height
            box = (
                shot.box[0] * x,
                shot.box[1] * y,
                min(shot.box[2] * x, depths.width),
                min(shot.box[3] * y, depths.height),
            )
            depth = np.asarray(depths.resize((size, size), Image.Resampling.NEAREST, box))
            drawn.points[(depth > 0) & (np.abs(depth - drawn.depth) > _DEPTH_TOLERANCE + 0.03 * depth)] = -1
        crop = image.resize((size, size), Image.Resampling.BICUBIC, shot.box)
        return View(np.asarray(crop), camera, drawn.points, is_photo=True)


def _square_around(low: np.ndarray, high: np.ndarray, camera: Camera) -> tuple[float, float, float, float]:
    limits = np.array([camera.width, camera.height])
    side = float(np.clip(1.15 * (high - low).max(), limits.min() / 7, limits.min()))
    left, top = np.clip((low + high - side) / 2, 0, limits - side).tolist()
    return left, top, min(left + side, camera.width), min(top + side, camera.height)


def _distinct(crops: list[Shot]) -> list[Shot]:
    """Photo by photo, without the crops that nearly repeat another."""
    kept: dict[int | None, list[Shot]] = {}
    for shot in sorted(crops, key=lambda shot: shot.photo or 0):
        others, side = kept.setdefault(shot.photo, []), shot.box[2] - shot.box[0]
        if all(np.abs(np.subtract(shot.box, other.box)).max() > 0.15 * side for other in others):
            others.append(shot)
    return [shot for shots in kept.values() for shot in shots]


def _choose(offers: list[_Offer], worth: np.ndarray, count: int) -> list[Shot]:
    """Greedily, the shots that add most. Each good view of a region leaves less to be gained from the next."""
    best = np.full(len(worth), 1e-3)
    for offer in offers:
        best[offer.regions] = np.maximum(best[offer.regions], offer.gains)
    left = worth.astype(np.float64)
    shares = [0.4 * offer.gains / best[offer.regions] for offer in offers]
    taken: dict[int, list[np.ndarray]] = {}

    def gain(index: int) -> float:
        shot = offers[index].shot
        likeness = max((float(shot.camera.pose[:3, 2] @ way) for way in taken.get(shot.subject, ())), default=0)
        return float(left[offers[index].regions] @ shares[index]) * min(1.0, 0.3 + 2.5 * (1 - likeness))

    heap = [(-gain(index), index) for index in range(len(offers))]
    heapq.heapify(heap)
    chosen: list[Shot] = []
    while heap and len(chosen) < count:
        _, index = heapq.heappop(heap)
        now = gain(index)
        if heap and now < -heap[0][0]:  # gains only fall, so a stale one need be checked only when it is on top
            heapq.heappush(heap, (-now, index))
        elif now > 0:
            chosen.append(shot := offers[index].shot)
            left[offers[index].regions] *= 1 - shares[index]
            taken.setdefault(shot.subject, []).append(shot.camera.pose[:3, 2])
    return chosen
