"""The sentences that stand for a class name."""

from collections.abc import Sequence

import numpy as np

from sceneseg.vision.encoder import Encoder, unit

TEMPLATES = ("a photo of {}.", "a blurry photo of {} in a room.", "a 3d scan of {}.")
# Names that mean something else without their room.
_CLEARER = {
    "bar": "metal bar",
    "board": "wall board",
    "counter": "countertop",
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
    "tv": "television",
    "vent": "air vent",
}
_UNCOUNTED = ("blinds", "clothes", "headphones", "paper", "stairs", "toilet paper", "laundry detergent")


def prompts(name: str) -> list[str]:
    noun = _CLEARER.get(name, name)
    phrase = noun if name in _UNCOUNTED else f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
    return [template.format(phrase) for template in TEMPLATES]


def embed_names(encoder: Encoder, names: Sequence[str]) -> np.ndarray:
    """float32 [T, D], unit: the mean over each name's prompts."""
    embedded = unit(encoder.embed_texts([prompt for name in names for prompt in prompts(name)]))
    return unit(embedded.reshape(len(names), len(TEMPLATES), embedded.shape[1]).mean(1))
