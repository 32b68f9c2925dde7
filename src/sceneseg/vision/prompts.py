"""The sentences that stand for a class name."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from sceneseg.vision.encoder import Encoder, unit

SHIPPED_NAMES = Path(__file__).with_name("texts.npz")  # rebuilt by scripts/embed_vocabulary.py
TEMPLATES = ("a photo of {}.", "a 3d scan of {}.")
# Names that mean something else without their room.
_CLEARER = {
    "bar": "metal bar",
    "beam": "ceiling beam",
    "board": "wall board",
    "counter": "countertop",
    "duct": "ventilation duct",
    "fan": "electric fan",
    "keyboard": "computer keyboard",
    "light": "light fixture",
    "mat": "floor mat",
    "monitor": "computer monitor",
    "mouse": "computer mouse",
    "picture": "framed picture",
    "rail": "railing",
    "scale": "bathroom scale",
    "speaker": "loudspeaker",
    "tank": "storage tank",
    "tv": "television",
    "vent": "air vent",
}
_UNCOUNTED = ("blinds", "clothes", "headphones", "paper", "stairs", "toilet paper", "laundry detergent")


def prompts(name: str) -> list[str]:
    """The name alone, and in each template. An English sentence blurs a short word of another language."""
    noun = _CLEARER.get(name, name) or "thing"
    has_article = name in _UNCOUNTED or noun.split()[0] in ("a", "an", "the", "some")
    phrase = noun if has_article else f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
    return [noun, *(template.format(phrase) for template in TEMPLATES)]


def embed_prompts(encoder: Encoder, names: Sequence[str]) -> np.ndarray:
    """float32 [T, D], unit: the mean over each name's prompts."""
    embedded = unit(encoder.embed_texts([prompt for name in names for prompt in prompts(name)]))
    return unit(embedded.reshape(len(names), len(TEMPLATES) + 1, embedded.shape[1]).mean(1))


@cache
def _shipped() -> tuple[str, dict[str, np.ndarray]]:
    """The default model's fingerprint, and its embeddings of the known names."""
    with np.load(SHIPPED_NAMES) as table:
        embeddings = table["embeddings"].astype(np.float32)
        return str(table["model"]), dict(zip(table["names"].tolist(), embeddings, strict=True))


def shipped_names(names: Sequence[str]) -> np.ndarray:
    """float32 [T, D]: the default model's `embed_prompts`, without that model; zero for a name that is not known."""
    table = _shipped()[1]
    return np.array([table.get(name, 0 * table["wall"]) for name in names])


def embed_names(encoder: Encoder, names: Sequence[str]) -> np.ndarray:
    """`embed_prompts`. With the default model, the known names need no text tower."""
    model, table = _shipped()
    if model != encoder.checkpoint.fingerprint or not names:
        return embed_prompts(encoder, names)
    embedded = shipped_names(names)
    if new := [row for row, name in enumerate(names) if name not in table]:
        embedded[new] = embed_prompts(encoder, [names[row] for row in new])
    return embedded
