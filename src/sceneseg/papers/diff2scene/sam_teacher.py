"""The teacher with open weights: SAM's masks, each embedded by SigLIP or CLIP."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from PIL import Image
from scipy.special import softmax

from sceneseg.core import cache
from sceneseg.vision.encoder import load_encoder, pool, unit
from sceneseg.vision.prompts import embed_names
from sceneseg.vision.sam import load_sam
from sceneseg.vision.teachers import Masks

MOST_MASKS = 100
SHARPNESS = 100.0  # logits for a unit of cosine: about what CLIP and SigLIP learn


class SamTeacher:
    def __init__(self, sam_model: str | None, image_model: str | None, device: str) -> None:
        self.sam, self.encoder = load_sam(sam_model, device), load_encoder(image_model, device)

    @cached_property
    def key(self) -> str:
        return cache.content_key(self.sam.key, self.space)

    @property
    def space(self) -> str:
        return self.encoder.checkpoint.fingerprint

    def segment(self, image: np.ndarray) -> Masks:
        masks = self.sam.everything(image)[:MOST_MASKS]
        masks = masks[(masks > 127).any((1, 2))]
        return Masks(masks, self._embed(image, masks > 127), np.zeros((len(masks), 0), np.float32))

    def _embed(self, image: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Each mask pooled in the squares that hold it. A square counts for more the more of it the mask fills."""
        tower = self.encoder.image_tower
        if not len(masks):
            return np.zeros((0, tower.dimensions), np.float32)
        boxes, picture = _squares(image.shape[1] / image.shape[0]), Image.fromarray(image)
        scale, side = np.tile(picture.size, 2), (tower.size, tower.size)
        crops = [picture.resize(side, Image.Resampling.BICUBIC, tuple(box * scale)) for box in boxes]
        patches, sums = tower.encode(np.array(crops)), np.zeros((len(masks), tower.dimensions), np.float32)
        for view, (left, top, right, bottom) in enumerate(boxes):
            rows, columns = (
                _overlaps(top, bottom, tower.grid, masks.shape[1]),
                _overlaps(left, right, tower.grid, masks.shape[2]),
            )
            shares = (rows @ masks @ columns.T).reshape(len(masks), -1)
            filled = shares.mean(1)
            held = filled * (right - left) * (bottom - top) / masks.mean((1, 2))
            if len(seen := np.flatnonzero(held > 0.05)):
                pooled = pool(tower, patches, np.full(len(seen), view), shares[seen] ** 2)
                sums[seen] += (held**2 * np.sqrt(filled))[seen, None] * pooled
        return unit(sums)

    def classify(self, embeddings: np.ndarray, evidence: np.ndarray, names: Sequence[str]) -> np.ndarray:
        return softmax(SHARPNESS * embeddings @ embed_names(self.encoder, names).T, 1).astype(np.float32)


def _squares(aspect: float) -> np.ndarray:
    """[S, 4]: overlapping squares of two sizes that cover an image, as shares of its width and height."""
    boxes = []
    for side in (1.0, 0.6):
        extents = side * min(1, 1 / aspect), side * min(1, aspect)
        starts = [np.linspace(0, 1 - extent, int(np.ceil((1 - extent) / (0.7 * extent))) + 1) for extent in extents]
        boxes += [(x, y, x + extents[0], y + extents[1]) for y in starts[1] for x in starts[0]]
    return np.clip(boxes, 0, 1)


def _overlaps(start: float, stop: float, patches: int, pixels: int) -> np.ndarray:
    """float32 [patches, pixels]: the share that each pixel has of each patch, when patches span `start` to `stop`."""
    edges, lows = np.linspace(start, stop, patches + 1)[:, None] * pixels, np.arange(pixels)
    lengths = (np.minimum(edges[1:], lows + 1) - np.maximum(edges[:-1], lows)).clip(min=0)
    return (lengths / lengths.sum(1, keepdims=True)).astype(np.float32)
