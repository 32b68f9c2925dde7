"""Two ways to keep a few rooms from undoing what a model knew: mixing in generated ones, and averaging weights."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from sceneseg.core.vocabulary import is_stuff, match_classes
from sceneseg.datasets import Room
from sceneseg.datasets.synthetic import CLASSES, generate_room
from sceneseg.network.model import Model


def can_replay(classes: Sequence[str]) -> bool:
    """Whether generated rooms hold objects of any of the classes."""
    return any(index >= 0 and not is_stuff(classes[index]) for index in match_classes(CLASSES, classes))


def replayed_room(seed: int, classes: tuple[str, ...]) -> Room:
    """A generated room in the user's classes. Other objects are left unchecked: they may be one under another name."""
    room = generate_room(seed)
    semantic = np.array([*match_classes(CLASSES, classes), -1], np.int32)[room.semantic]
    structure = (room.semantic >= 0) & (room.instance < 0)
    return replace(room, classes=classes, semantic=semantic, descriptions=(), reviewed=(semantic >= 0) | structure)


def averaging(model: Model, share: float) -> Callable[[], Model]:
    """A way to copy `model` as it trains, with `share` of the weights that it has now (Wortsman et al. 2022)."""
    first = deepcopy(model.network)

    def averaged() -> Model:
        network = deepcopy(model.network).eval().requires_grad_(False)
        for weights, before in zip(network.parameters(), first.parameters(), strict=True):
            weights.lerp_(before.detach().to(weights), share)
        return replace(model, network=network)

    return averaged
