"""Open3DIS's point-wise classification (Nguyen et al. 2024): crops' embeddings are summed on the points they show."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from PIL import Image, ImageOps
from scipy import sparse
from scipy.special import softmax

from sceneseg.core.progress import track
from sceneseg.geometry.visibility import Sighting, Sights
from sceneseg.papers.uniseg3d.detector import Detector
from sceneseg.vision.encoder import Encoder, pool, unit
from sceneseg.vision.sam import Sam

SHARPNESS = 300.0
MOST_PAIRS = 600
_TOLERANCE = 0.1  # metres between a photo's depth and a point's
_LEAST_IN_PHOTO, _LEAST_IN_VIEW, _VIEWS, _GROWTH = 100, 20, 5, 0.2
_POINTS_AT_ONCE, _CROPS_AT_ONCE = 1 << 14, 8


class PointFeatures:
    """Each stage adds to the features. They are kept as crops and their points, which is far smaller than [n, D]."""

    def __init__(self, sights: Sights, encoder: Encoder) -> None:
        self.sights, self.encoder = sights, encoder
        self._vectors: list[np.ndarray] = []
        self._points: list[np.ndarray] = []

    @cached_property
    def _seen(self) -> dict[int, Sighting]:
        seen = {photo: self.sights.of(photo, 0.0, _TOLERANCE) for photo in self.sights.best()}
        return {photo: sighting for photo, sighting in seen.items() if len(sighting.points) >= _LEAST_IN_PHOTO}

    def _embed(self, crops: Sequence[Image.Image]) -> np.ndarray:
        """float32 [R, D], unit. As CLIP prescribes, a crop is cut to its middle square."""
        tower, embedded = self.encoder.image_tower, []
        for start in range(0, len(crops), _CROPS_AT_ONCE):
            squares = [ImageOps.fit(crop, (tower.size, tower.size)) for crop in crops[start : start + _CROPS_AT_ONCE]]
            whole = np.ones((len(squares), tower.grid**2), np.float32)
            embedded.append(pool(tower, tower.encode(np.array(squares)), np.arange(len(squares)), whole))
        return np.vstack(embedded)

    def add_detections(self, detector: Detector, sam: Sam, names: Sequence[str]) -> None:
        """Stage 1: each detected box, with its background dimmed, speaks for the points in its mask."""
        for photo, seen in track(self._seen.items(), "Detecting objects in photos"):
            image = self.sights.photos.image(photo)
            if not len(boxes := detector.boxes(image, names)):
                continue
            masks, picture, crops = sam.inside(image, boxes), Image.fromarray(image), []
            for box, mask in zip(boxes, masks, strict=True):
                crop, corners = _crop(picture, box), tuple(box * np.tile(mask.shape[::-1], 2))
                inside = np.asarray(Image.fromarray(mask).resize(crop.size, Image.Resampling.BILINEAR, corners)) > 127
                crops.append(Image.fromarray(np.where(inside[..., None], np.asarray(crop), np.asarray(crop) // 2)))
            self._vectors += list(self._embed(crops))
            self._points += [seen.points[inside] for inside in seen.sample(masks) > 127]

    def add_proposals(self, masks: np.ndarray, confidences: np.ndarray) -> None:
        """Stage 2: each of `masks` (bool [K, M]) is cropped in the photos that show most of it."""
        superpoints = self.sights.surface.superpoints
        counts = np.zeros((len(self._seen), len(masks)))
        for row, seen in zip(counts, self._seen.values(), strict=True):
            row[:] = masks @ np.bincount(superpoints[seen.points], minlength=masks.shape[1])
        chosen = (np.argsort(np.argsort(-counts, 0, kind="stable"), 0) < _VIEWS) & (counts > _LEAST_IN_VIEW)
        for (photo, seen), wanted in track(list(zip(self._seen.items(), chosen, strict=True)), "Cropping proposals"):
            if not wanted.any():
                continue
            picture, crops = Image.fromarray(self.sights.photos.image(photo)), []
            for inside in masks[wanted][:, superpoints[seen.points]]:
                low, high = seen.places[inside].min(0), seen.places[inside].max(0)
                margins = 0, _GROWTH * (high - low)
                crops += [_crop(picture, np.append(low - margin, high + margin)) for margin in margins]
                self._points.append(seen.points[inside])
            tight, grown = np.moveaxis(self._embed(crops).reshape(wanted.sum(), 2, -1), 1, 0)
            self._vectors += list((2 * tight + grown) * confidences[wanted, None])  # the release crops tightly twice

    def classify(self, masks: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """float32 [K, C]: the mean over each mask's points of their class probabilities."""
        surface = self.sights.surface
        sums = np.zeros((len(surface.sizes), len(names)), np.float32)
        if self._vectors:
            starts, points = np.cumsum([0, *map(len, self._points)]), np.concatenate(self._points)
            shape = len(surface.xyz), len(self._vectors)
            crops = sparse.csc_array((np.ones(len(points), np.float32), points, starts), shape).tocsr()
            vectors, texts = np.array(self._vectors, np.float32), unit(self.encoder.embed_texts(names))
            for start in range(0, len(surface.xyz), _POINTS_AT_ONCE):
                rows = slice(start, start + _POINTS_AT_ONCE)
                np.add.at(
                    sums, surface.superpoints[rows], softmax(SHARPNESS * unit(crops[rows] @ vectors) @ texts.T, 1)
                )
        return masks @ sums / np.maximum(masks @ surface.sizes, 1)[:, None].astype(np.float32)


def _crop(picture: Image.Image, box: np.ndarray) -> Image.Image:
    """At least one pixel, for a `box` in shares of the picture's size."""
    low = (box[:2] * picture.size).astype(int).clip(0, np.subtract(picture.size, 1))
    high = np.ceil(box[2:] * picture.size).astype(int).clip(low + 1, picture.size)
    return picture.crop((*low.tolist(), *high.tolist()))


def best_pairs(probabilities: np.ndarray, count: int = MOST_PAIRS) -> tuple[np.ndarray, np.ndarray]:
    """The masks and classes of the likeliest pairs of [K, C], best first."""
    order = np.argsort(-probabilities, axis=None, kind="stable")[: min(count, np.count_nonzero(probabilities))]
    return np.divmod(order, probabilities.shape[1])
