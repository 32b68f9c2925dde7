"""A frozen image-text model. Each tower loads when it is first needed, and no text is embedded twice."""

import hashlib
import os
import threading
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sceneseg.core import cache
from sceneseg.core.progress import track
from sceneseg.vision.checkpoints import Checkpoint, find_checkpoint, model_name

if TYPE_CHECKING:
    from sceneseg.vision.towers import ImageTower, TextTower

SHIPPED_TEXTS = Path(__file__).with_name("texts.npz")  # rebuilt by scripts/embed_vocabulary.py
TABLE_VERSION = 1
_CACHED_TEXTS = 8192
_TEXT_BATCH = 16


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def text_key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]


class Encoder:
    def __init__(self, name: str, device: str) -> None:
        self.name, self.device = name, device
        self._lock = threading.Lock()

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return find_checkpoint(self.name)

    @cached_property
    def image_tower(self) -> "ImageTower":
        from sceneseg.vision.towers import ImageTower

        return ImageTower(self.checkpoint, self.device)

    @cached_property
    def text_tower(self) -> "TextTower":
        from sceneseg.vision.towers import TextTower

        return TextTower(self.checkpoint, self.device)

    @cached_property
    def _known(self) -> dict[str, np.ndarray]:
        """Embeddings by `text_key`, starting with the package's own if they are of this very model."""
        if SHIPPED_TEXTS.is_file():
            with np.load(SHIPPED_TEXTS) as table:
                if table["version"] == TABLE_VERSION and table["model"] == self.checkpoint.fingerprint:
                    return dict(zip(table["keys"].tolist(), table["embeddings"], strict=True))
        return {}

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
        entry = cache.content_key(cache.code_key("vision.towers"), self.checkpoint.fingerprint)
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
