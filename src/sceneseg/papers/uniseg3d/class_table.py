"""The text embeddings against which UniSeg3D's heads classify."""

import re
from collections.abc import Callable, Sequence

import numpy as np

_PLAIN = ("a photo of a {}.", "This is a photo of a {}", "There is a {} in the scene", "There is the {} in the scene")
_SIZED = ("a photo of a SIZE {}.", "This is a photo of a SIZE {}.", "There is a SIZE {} in the scene.")
TEMPLATES = (
    *_PLAIN,
    "a photo of a {} in the scene",
    *(template.replace("SIZE", size) for size in ("small", "medium", "large") for template in _SIZED),
)


def synonyms(name: str) -> list[str]:
    """The parts of a name between `,`, `/` or `_or_`, in lower case and with spaces for underscores."""
    parts = (part.replace("_", " ").strip() for part in re.split(r"[,/]|_or_", name.lower()))
    return [part for part in parts if part] or [name]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def build_class_table(classes: Sequence[str], embed: Callable[[Sequence[str]], np.ndarray]) -> np.ndarray:
    """float32 [classes, prototypes, width]: each synonym's mean over the templates, padded with the first's."""
    words = [synonyms(name) for name in classes]
    most = max(map(len, words))
    padded = [word for own in words for word in own + own[:1] * (most - len(own))]
    embeddings = embed([template.format(word) for word in padded for template in TEMPLATES])
    return _unit(_unit(embeddings).reshape(len(classes), most, len(TEMPLATES), -1).mean(2)).astype(np.float32)
