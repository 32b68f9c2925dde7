"""Negative examples for rooms that were reviewed only in part.

Someone who checks a few chairs has shown nothing that is not a chair, and a model trained on that would call
everything one. So an unreviewed superpoint counts as none of the classes if the first model takes it for something
that it takes no reviewed object for. The labels of unreviewed points are still never read.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sceneseg.core.surface import Surface
from sceneseg.core.vocabulary import match_classes
from sceneseg.network.model import Model
from sceneseg.pipeline.masks import tiling
from sceneseg.pipeline.masks.encoding import encode
from sceneseg.training.example import Example

LOOKALIKE_SHARE = 0.03  # of a reviewed class's points


def guess_classes(model: Model, surface: Surface) -> np.ndarray:
    """int [M]: the model's class for each superpoint, with C for "none"."""
    tiles = tiling.split(surface)
    parts = [encode(model, tile.cut(surface)[0]).prediction.semantic_logits.argmax(1).cpu().numpy() for tile in tiles]
    return tiling.gather(tiles, parts)


def lookalikes(rooms: Iterable[tuple[Example, np.ndarray]], new: Sequence[str], old: Sequence[str]) -> np.ndarray:
    """bool [old + 1]: the first model's guesses under which one of the `new` classes may hide."""
    table = np.zeros((len(new), len(old) + 1))
    for example, guesses in rooms:
        labelled = example.semantic >= 0
        np.add.at(table, (example.semantic[labelled], guesses[labelled]), example.sizes[labelled])
    seen = (table > LOOKALIKE_SHARE * table.sum(1, keepdims=True)).any(0)
    return seen | (np.array([*match_classes(old, new), -1]) >= 0)


def with_background(example: Example, guesses: np.ndarray, alike: np.ndarray) -> Example:
    return replace(example, known=example.known | ~alike[guesses])
