"""Mending the network's objects with what naming learns about them."""

from dataclasses import dataclass

import numpy as np

from sceneseg.geometry.measures import membership
from sceneseg.tasks.naming.judge import NetworkJudge


@dataclass(frozen=True, eq=False)
class Groups:
    owner: np.ndarray  # int32 [M]; -1 for none
    quality: np.ndarray  # [K]
    objects: np.ndarray  # [K, C] probabilities
    pieces: np.ndarray  # [M, C] probabilities, for the superpoints in no object


def regroup(judge: NetworkJudge) -> Groups:
    grouping = judge.grouping
    owner = grouping.owner
    objects = judge.of_objects(membership(owner, len(grouping.quality)))
    pieces = judge.of_pieces(membership(np.arange(len(owner)), len(owner)))
    return Groups(owner, grouping.quality, objects, pieces)
