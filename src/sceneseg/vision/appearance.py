"""What a scan looks like to an image-text model. Its views depend on its objects alone, never on what is asked."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from sceneseg.core import cache
from sceneseg.core.segments import Segments
from sceneseg.core.surface import Surface
from sceneseg.geometry.devices import on_device
from sceneseg.geometry.render import Detail
from sceneseg.geometry.views import Photos, ViewPlanner, background_tiles
from sceneseg.vision.encoder import load_encoder
from sceneseg.vision.sheets import Embeddings, Sheets, encode_sheets

_LEAST_STUDIED = 16  # objects: a small scan can afford to study them all
_LEAST_QUALITY = 0.1  # a worse mask appears only in its neighbours' views
_SURE = 0.7  # how much less is to be learnt about an object when the network is sure of its class
_MEAN_SHRINKAGE = 5  # parts: in a scan of few, their mean is mostly the very things that are to be named


@dataclass(frozen=True)
class Effort:
    studied: float  # how many objects get `views` views each, over the expected number of whole ones; others get one
    views: int
    background: int  # views of each piece of wall, floor or ceiling


EFFORTS = {"fast": Effort(0.0, 4, 1), "default": Effort(0.5, 4, 1), "high": Effort(2.0, 8, 2)}


class Appearance:
    """Nothing is loaded, rendered or encoded until it is needed, and all of it is cached on disk.

    `detail` makes what the scan holds beyond its surface, and `detail_key` is a digest of that.
    """

    def __init__(
        self,
        surface: Surface,
        objects: Segments,
        *,
        image_model: str | os.PathLike[str] | None = None,
        photos: Photos | None = None,
        quality: str = "default",
        device: str | None = "cpu",
        detail: Callable[[], Detail | None] = lambda: None,
        detail_key: str = "",
    ) -> None:
        self.surface, self.objects, self.photos, self.effort = surface, objects, photos, EFFORTS[quality]
        self.encoder = load_encoder(image_model, device)
        self._detail, self._detail_key = detail, detail_key
        self._lock = threading.RLock()

    @cached_property
    def planner(self) -> ViewPlanner:
        return ViewPlanner(self.surface, self.photos, self._detail())

    @cached_property
    def view_counts(self) -> np.ndarray:
        """int [K]: most for the objects that are likely to be whole, and whose class the network is unsure of."""
        objects = self.objects
        confidence = objects.pool(objects.masks, self.surface.sizes).max(1)
        ranks = np.argsort(np.argsort(-objects.scores * (1 - _SURE * confidence), kind="stable"))
        studied = max(self.effort.studied * objects.scores.sum(), _LEAST_STUDIED)
        is_studied = (ranks < studied) | (self.photos is not None)
        is_viewed = (objects.scores >= _LEAST_QUALITY) | (ranks < _LEAST_STUDIED)
        return np.where(is_studied, self.effort.views, 1) * is_viewed

    @cached_property
    def _tiles(self) -> sparse.csr_array:
        return background_tiles(self.surface, self.objects.owner)

    @cached_property
    def _key(self) -> str:
        scan = self.surface.digest, self._detail_key, None if self.photos is None else self.photos.key
        model = self.encoder.checkpoint.fingerprint, self.encoder.device
        plan = self.objects.owner, self.view_counts, self.effort
        return cache.content_key(cache.code_key("geometry", "vision"), *scan, *model, *plan)

    def _cached(self, kind: str, compute: Callable[[], dict[str, np.ndarray]], *parts: object) -> dict[str, np.ndarray]:
        key = cache.content_key(self._key, *parts)
        with self._lock:
            if (arrays := cache.load(kind, key)) is None:
                cache.store(kind, key, arrays := compute())
        return arrays

    def _encode(self, masks: sparse.csr_array, counts: np.ndarray) -> Sheets:
        with on_device(self.encoder.device):
            return encode_sheets(self.planner, masks, counts, self.encoder.image_tower)

    @cached_property
    def _parts(self) -> sparse.csr_array:
        """The objects, then the background's tiles."""
        return sparse.vstack([self.objects.masks, self._tiles], "csr")

    @cached_property
    def sheets(self) -> Sheets:
        counts = np.append(self.view_counts, np.full(self._tiles.shape[0], self.effort.background))
        with self._lock:
            if arrays := cache.load("views", self._key):
                return Sheets.from_arrays(arrays, self.encoder.image_tower)
            sheets = self._encode(self._parts, counts)  # they stay on the device; the disk gets a copy
            cache.store("views", self._key, sheets.arrays())
        return sheets

    @cached_property
    def _of_parts(self) -> Embeddings:
        return Embeddings(**self._cached("embeddings", lambda: vars(self.embed(self._parts)), "parts"))

    @cached_property
    def mean(self) -> np.ndarray:
        """float32 [D]: what the scan's parts have in common, such as being blurred renderings."""
        vectors = self._of_parts.vectors
        return vectors.sum(0, np.float32) / np.float32(vectors.any(1).sum() + _MEAN_SHRINKAGE)

    @property
    def of_objects(self) -> Embeddings:
        return self._of_parts[: len(self.objects)]

    @cached_property
    def of_superpoints(self) -> Embeddings:
        each = sparse.eye_array(len(self.surface.sizes), dtype=np.float32, format="csr")
        return Embeddings(**self._cached("embeddings", lambda: vars(self.embed(each)), "superpoints"))

    def embed(self, masks: sparse.csr_array) -> Embeddings:
        """Any `masks` [R, M], from the views already taken."""
        return self.sheets.embed(masks, self.encoder.image_tower)

    def embed_closely(self, masks: sparse.csr_array) -> Embeddings:
        """`masks` [R, M], none empty, from the views already taken and from new ones that are framed on each."""
        rows = [masks[[row]].sorted_indices() for row in range(masks.shape[0])]
        found = [self._cached("embeddings", lambda mask=mask: self._study(mask), mask.indices) for mask in rows]  # type: ignore[misc]
        return Embeddings.joined([Embeddings(**arrays) for arrays in found])

    def _study(self, mask: sparse.csr_array) -> dict[str, np.ndarray]:
        close = self._encode(mask, np.array([self.effort.views])).embed(mask, self.encoder.image_tower)
        return vars(close.averaged(self.embed(mask)))

    def centered(self, embeddings: Embeddings) -> np.ndarray:
        """float32 [R, D]: the vectors less the scan's mean; zero for what no view shows."""
        # Photos are what the model was trained on, so less of their mean is bias.
        shares = embeddings.vectors.any(1) * (1 - embeddings.realism / 2)
        return embeddings.vectors - shares[:, None].astype(np.float32) * self.mean
