"""A frozen image-text model. Each tower loads when it is first needed, and no text is embedded twice."""

import hashlib
import os
import threading
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Protocol

import numpy as np
from scipy import sparse

from sceneseg.core import cache
from sceneseg.core.progress import track
from sceneseg.vision.checkpoints import Checkpoint, find_checkpoint, model_name
from sceneseg.vision.pooling import Patches, attend

if TYPE_CHECKING:
    import torch

    from sceneseg.vision.reference import ReferenceTowers

_CACHED_TEXTS = 8192
_TEXT_BATCH = 16


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def text_key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]


class ImageTower(Protocol):
    size: int  # pixels across an image
    grid: int  # patches across it that can be pooled apart
    device: "torch.device"

    @property
    def dimensions(self) -> int:
        """D."""

    def encode(self, images: np.ndarray) -> Patches:
        """`images`: uint8 [V, size, size, 3]."""

    def project(self, pooled: "torch.Tensor", residual: np.ndarray) -> np.ndarray:
        """float32 [R, D], unit embeddings, from what `pooling.attend` gives."""


class TextTower(Protocol):
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """float32 [T, D], not normalised."""


def pool(tower: ImageTower, patches: Patches, images: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """float32 [R, D], unit: the embeddings of R parts of `images` [R], which cover `shares` [R, grid²] of patches."""
    each = sparse.eye_array(len(images), dtype=np.float32, format="csr")
    return tower.project(*attend(patches, images, sparse.csr_array(shares), each))


class Encoder:
    """CLIP and SigLIP run on the fast towers, and any other model on transformers."""

    def __init__(self, name: str, device: str) -> None:
        self.name, self.device = name, device
        self._known: dict[str, np.ndarray] = {}  # embeddings, by `text_key`
        self._lock = threading.Lock()

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return find_checkpoint(self.name)

    @property
    def _picked_device(self) -> str:
        """`device` may be "auto". It is settled only when a tower is built, so cached answers import no torch."""
        from sceneseg.network.model import pick_device

        return str(pick_device(self.device))

    @cached_property
    def image_tower(self) -> ImageTower:
        from sceneseg.vision.towers import FastImageTower, has_twin

        return FastImageTower(self.checkpoint, self._picked_device) if has_twin(self.checkpoint) else self.reference

    @cached_property
    def text_tower(self) -> TextTower:
        from sceneseg.vision.towers import FastTextTower, has_twin

        return FastTextTower(self.checkpoint, self._picked_device) if has_twin(self.checkpoint) else self.reference

    @cached_property
    def reference(self) -> "ReferenceTowers":
        from sceneseg.vision.reference import ReferenceTowers

        return ReferenceTowers(self.checkpoint, self._picked_device)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """float32 [T, D]: the model's pooled embeddings, not normalised."""
        keys = [text_key(text) for text in texts]
        with self._lock:
            if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in self._known}:
                self._learn(missing)
        if not keys:
            return self.embed_texts(["a photo of a wall."])[:0]
        return np.array([self._known[key] for key in keys], np.float32)

    def _learn(self, texts: dict[str, str]) -> None:
        """Take `texts`, by key, from the disk cache; embed and store those that it lacks."""
        entry = cache.content_key(cache.code_key("vision.towers", "vision.reference"), self.checkpoint.fingerprint)
        arrays = cache.load("texts", entry)
        stored = dict(zip(arrays["keys"].tolist(), arrays["embeddings"], strict=True)) if arrays else {}
        new = [key for key in texts if key not in stored]
        if new:
            for start in track(range(0, len(new), _TEXT_BATCH), "Embedding texts"):
                batch = new[start : start + _TEXT_BATCH]
                rows = self.text_tower.embed([texts[key] for key in batch]).astype(np.float16)
                stored.update(zip(batch, rows, strict=True))
            kept = list(stored)[-_CACHED_TEXTS:]
            cache.store("texts", entry, {"keys": np.array(kept), "embeddings": np.array([stored[k] for k in kept])})
        self._known.update((key, stored[key].copy()) for key in texts)


def load_encoder(name: str | os.PathLike[str] | None = None, device: str | None = "cpu") -> Encoder:
    """Any CLIP or SigLIP model, by its Hugging Face name or its folder. Nothing is read until it is used."""
    return _encoder(model_name(name), str(device or "cpu"))


@lru_cache(maxsize=4)
def _encoder(name: str, device: str) -> Encoder:
    return Encoder(name, device)
