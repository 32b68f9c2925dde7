"""Choosing whole, non-overlapping objects from the network's many masks."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Grouping:
    """The objects of a surface, before any vocabulary is chosen. M superpoints, K objects, C model classes."""

    owner: np.ndarray  # int32 [M], the object of each superpoint; -1 for wall, floor, ceiling and leftovers
    quality: np.ndarray  # float32 [K], the expected IoU of each object's mask with a whole true object
    classes: tuple[str, ...]  # the model's own classes
    object_probabilities: np.ndarray  # float32 [K, C], from the network alone
    probabilities: np.ndarray  # float32 [M, C], from the network alone
