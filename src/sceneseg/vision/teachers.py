"""What every teacher offers, and carrying its masks from a photo to the points that the photo shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sceneseg.core import cache
from sceneseg.geometry.visibility import Sights

_PRESENT = 26  # of 255: a mask that is fainter than this on every point is dropped


@dataclass(frozen=True, eq=False)
class Masks:
    """Q masks of one image."""

    masks: np.ndarray  # uint8 [Q, h, w], probabilities of 255, over the whole image
    embeddings: np.ndarray  # float32 [Q, D], unit: each classifies the 3D network's features
    evidence: np.ndarray  # float32 [Q, E]: whatever else the teacher names a mask by


class Teacher(Protocol):
    @property
    def key(self) -> str:
        """A digest of everything that decides its masks."""

    @property
    def space(self) -> str:
        """A digest of the weights that give its embeddings their meaning."""

    def segment(self, image: np.ndarray) -> Masks:
        """`image`: uint8 [H, W, 3]."""

    def classify(self, embeddings: np.ndarray, evidence: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """float32 [Q, C] probabilities. Rows fall short of one by the chance of being no object."""


@dataclass(frozen=True, eq=False)
class SalientMasks:
    """A teacher's masks on the v points that one photo shows."""

    points: np.ndarray  # int32 [v], rising
    salient: np.ndarray  # uint8 [Q, v], probabilities of 255
    embeddings: np.ndarray
    evidence: np.ndarray


def cached_masks(teacher: Teacher, image: np.ndarray) -> Masks:
    key = cache.content_key(cache.code_key("vision", "papers.diff2scene"), teacher.key, image)
    if (arrays := cache.load("teacher", key)) is None:
        cache.store("teacher", key, arrays := vars(teacher.segment(image)))
    return Masks(**arrays)


def lift_teacher_masks(teacher: Teacher, sights: Sights, photo: int) -> SalientMasks:
    seen, found = sights.of(photo), cached_masks(teacher, sights.photos.image(photo))
    salient = seen.sample(found.masks)
    present = salient.max(1, initial=0) >= _PRESENT
    return SalientMasks(seen.points, salient[present], found.embeddings[present], found.evidence[present])
