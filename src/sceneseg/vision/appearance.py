"""What a scan looks like to an image-text model. The views are encoded once; any mask is then cheap to embed."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from sceneseg.core import cache
from sceneseg.core.parallel import thread_map
from sceneseg.core.progress import stage, track
from sceneseg.core.segments import membership
from sceneseg.core.surface import Surface
from sceneseg.geometry.views import PHOTO_WORTH, Photographer, Photos, Shot, View, regions_to_see
from sceneseg.vision.encoder import Encoder, load_encoder, unit

if TYPE_CHECKING:
    from sceneseg.vision.towers import Patches

EFFORTS = {"fast": 0.4, "default": 1.0, "high": 3.0}  # the number of views, for each quality
SHARPNESS = 100.0  # logits for a unit of cosine: about what CLIP and SigLIP learn
VIEWS = 12  # averaged for a mask: a single rendering is a noisy witness
_LEAST_PATCHES = 0.05
_POOLED_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Look:
    """V encoded views of P patches each, and where the M superpoints appear in them."""

    encoder: Encoder
    patches: "Patches"
    coverage: sparse.csr_array  # float32 [M, V * P], the share of each patch that each superpoint fills
    worth: np.ndarray  # float32 [V], more for photos than for renderings
    regions: np.ndarray  # int32 [M], the objects and tiles that the views were chosen for

    def embed(self, masks: np.ndarray | sparse.csr_array, views: int = VIEWS) -> np.ndarray:
        """float32 [R, D], unit, for masks [R, M]: the mean over the `views` that show most of each. Zero if unseen."""
        count, size = self.patches.values.shape[0], self.encoder.image_tower.grid**2
        shares = (sparse.csr_array(masks, dtype=np.float32) @ self.coverage).tocoo()
        pairs, slots = np.unique(shares.row.astype(np.int64) * count + shares.col // size, return_inverse=True)
        by_pair = sparse.csr_array((shares.data, (slots, shares.col % size)), (len(pairs), size))
        mask, view, seen = pairs // count, pairs % count, by_pair.sum(1)
        weights = seen * self.worth[view]
        order = np.lexsort((-weights, mask))
        ranks = np.arange(len(order)) - np.searchsorted(mask, mask[order])
        kept = order[(ranks < views) & (seen[order] > _LEAST_PATCHES)]
        kept = kept[np.argsort(view[kept], kind="stable")]
        sums = np.zeros((masks.shape[0], self.encoder.image_tower.dimensions), np.float32)
        for start in range(0, len(kept), _POOLED_AT_ONCE):
            part = kept[start : start + _POOLED_AT_ONCE]
            pooled = self.encoder.image_tower.pool(self.patches, view[part], by_pair[part].toarray() ** 2)
            sums += (
                sparse.csr_array((weights[part], (mask[part], np.arange(len(part)))), (len(sums), len(part))) @ pooled
            )
        return unit(sums)

    def photographed(self, masks: np.ndarray | sparse.csr_array) -> np.ndarray:
        """[R]: the share of each mask's evidence that comes from photos rather than renderings."""
        worth = np.repeat(self.worth, self.coverage.shape[1] // len(self.worth))
        return masks @ (self.coverage @ (worth * (worth > 1))) / (masks @ (self.coverage @ worth)).clip(min=1e-9)

    @cached_property
    def mean(self) -> np.ndarray:
        """float32 [D]: what the scan's parts have in common, such as being blurred renderings."""
        embedded = self.embed(membership(self.regions, self.regions.max() + 1))
        # Shrunk for a scan of few parts, whose mean is mostly the very things that are to be named.
        return embedded.sum(0) / np.float32(embedded.any(1).sum() + 5)

    def logits(self, masks: np.ndarray | sparse.csr_array, targets: np.ndarray, views: int = VIEWS) -> np.ndarray:
        """float32 [R, T]: how much better each unit vector [T, D] fits each mask than the usual part; 0 if unseen."""
        embedded = self.embed(masks, views)
        # Photos are what the model was trained on, so less of their mean is bias.
        centring = embedded.any(1) * (1 - self.photographed(masks) / 2)
        return SHARPNESS * (embedded - centring[:, None].astype(np.float32) * self.mean) @ targets.T

    def score(self, masks: np.ndarray | sparse.csr_array, texts: Sequence[str]) -> np.ndarray:
        """`logits` for texts, which are used as they are written."""
        return self.logits(masks, unit(self.encoder.embed_texts(texts)))


class Appearance:
    """Nothing is loaded, rendered or encoded until `look` is called."""

    def __init__(
        self,
        surface: Surface,
        *,
        image_model: str | os.PathLike[str] | None = None,
        frames: Photos | None = None,
        quality: str = "default",
        device: str | None = "cpu",
    ) -> None:
        self.surface, self.frames, self.quality = surface, frames, quality
        self.encoder = load_encoder(image_model, device)
        self._last: tuple[np.ndarray, Look] | None = None
        self._lock = threading.Lock()

    @cached_property
    def photographer(self) -> Photographer:
        return Photographer(self.surface, self.frames)

    def look(self, owner: np.ndarray) -> Look:
        """Views framed on the objects of `owner` [M] (-1 for none), which also cover what lies between them."""
        with self._lock:
            if self._last is None or not np.array_equal(self._last[0], owner):
                self._last = owner.copy(), self._load(owner.astype(np.int32))
            return self._last[1]

    def _load(self, owner: np.ndarray) -> Look:
        from sceneseg.vision.towers import Patches

        surface = self.surface
        options = (
            cache.code_key("geometry", "vision"),
            self.quality,
            self.encoder.checkpoint.fingerprint,
            self.encoder.device,
        )
        key = cache.content_key(surface.digest, owner, *options, None if self.frames is None else self.frames.key)
        arrays = cache.load("views", key)
        if arrays is None:
            with stage("Choosing views"):
                shots = self.photographer.plan(owner, EFFORTS[self.quality])
            cache.store("views", key, arrays := self._encode(shots))
        patches = Patches(arrays["logits"], arrays["values"], arrays["residual"])
        shape = len(owner), len(arrays["worth"]) * self.encoder.image_tower.grid**2
        coverage = sparse.csr_array((arrays["shares"], arrays["columns"], arrays["rows"]), shape)
        return Look(self.encoder, patches, coverage, arrays["worth"], regions_to_see(surface, owner))

    def _encode(self, shots: list[Shot]) -> dict[str, np.ndarray]:
        tower = self.encoder.image_tower
        batch = 8 if tower.device.type == "cpu" else 256
        encoded, covered, worth = [], [], []
        for start in track(range(0, len(shots), batch), "Looking at the scan"):
            views = self.photographer.take_all(shots[start : start + batch], tower.size, tower.device)
            encoded.append(tower.encode(np.stack([view.image for view in views])))
            covered += thread_map(lambda view: patch_coverage(view, self.surface, tower.patch), views)
            worth += [PHOTO_WORTH if view.is_photo else 1 for view in views]
        coverage = sparse.hstack(covered, format="csr")
        arrays = {name: np.concatenate([vars(part)[name] for part in encoded]) for name in vars(encoded[0])}
        places = {"shares": coverage.data, "columns": coverage.indices, "rows": coverage.indptr}
        return arrays | places | {"worth": np.array(worth, np.float32)}


def patch_coverage(view: View, surface: Surface, patch: int) -> sparse.csc_array:
    """float32 [M, P]: the share of each square patch, in reading order, that each superpoint fills."""
    rows, columns = np.nonzero(view.points >= 0)
    grid = len(view.points) // patch
    places = surface.superpoints[view.points[rows, columns]], rows // patch * grid + columns // patch
    return sparse.csc_array((np.full(len(rows), patch**-2, np.float32), places), (len(surface.sizes), grid**2))
