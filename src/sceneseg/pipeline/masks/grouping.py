"""Choosing whole objects that do not overlap, from many rated candidates. K masks on M superpoints.

Masks from another source join the choice by being stacked under a `Choice`'s, with their ratings, for `choose`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from sceneseg.core.segments import Segments, membership
from sceneseg.network.decoder import Memory
from sceneseg.pipeline.masks.candidates import FEWEST_POINTS, find_candidates, suppress
from sceneseg.pipeline.masks.encoding import Encoded
from sceneseg.pipeline.masks.evidence import Evidence, pairwise_iou, row
from sceneseg.pipeline.masks.object_classes import class_probabilities
from sceneseg.pipeline.masks.rating import rate

LEAST_CHANCE = 0.05  # of a mask that becomes an object
LEAST_CANDIDATE = 0.02  # of one that is offered beside them
_FREE_SHARE = 0.5  # of a mask that better ones must have left
_SAME_CANDIDATE = 0.7  # IoU
_CLAIM = 0.3  # the mean affinity with which an object takes a thing's superpoint that none holds


@dataclass(frozen=True, eq=False)
class Choice:
    """One tile's candidates."""

    evidence: Evidence
    masks: sparse.csr_array  # float32 [K, M]
    ratings: np.ndarray  # [K, len(IOUS)], from `rate`

    @classmethod
    def of(cls, evidence: Evidence) -> "Choice":
        masks = find_candidates(evidence)
        return cls(evidence, masks, rate(evidence, masks))

    @cached_property
    def objects(self) -> Segments:
        return choose(self.evidence, self.masks, self.ratings)


_CHOICES: WeakKeyDictionary[Memory, Choice] = WeakKeyDictionary()
_GROUPS: WeakKeyDictionary[Memory, Segments] = WeakKeyDictionary()  # so that the object head runs once


def choice_of(encoded: Encoded) -> Choice:
    """Computed once, and kept for as long as the encoding is."""
    if encoded.memory not in _CHOICES:
        _CHOICES[encoded.memory] = Choice.of(Evidence.of(encoded))
    return _CHOICES[encoded.memory]


def choose(evidence: Evidence, masks: sparse.csr_array, ratings: np.ndarray) -> Segments:
    """Each mask in turn, from the best mean rating down, becomes an object if most of it is still free."""
    sizes, owner = evidence.sizes, np.full(len(evidence.sizes), -1)
    chances: list[float] = []
    order = np.argsort(-ratings.mean(1), kind="stable")
    for index in order[ratings[order, 0] >= LEAST_CHANCE]:
        members = row(masks, index)
        free = members[owner[members] < 0]
        if sizes[free].sum() > max(_FREE_SHARE * sizes[members].sum(), FEWEST_POINTS):
            owner[free] = len(chances)
            chances.append(ratings[index, 0])
    if chances:
        left = np.flatnonzero((owner < 0) & (evidence.thing > 0.5))
        claims = (evidence.shares(membership(owner, len(chances))) @ evidence.affinity[:, left]).toarray()
        owner[left] = np.where(claims.max(0) > _CLAIM, claims.argmax(0), -1)
    objects = membership(owner, len(chances))
    return Segments(objects, np.minimum(np.array(chances, np.float32), rate(evidence, objects)[:, 0]))


def group(encoded: Encoded) -> Segments:
    """The objects, scored by the chance that each has an IoU over 0.5 with a true one. Stuff is in none."""
    if encoded.memory not in _GROUPS:
        choice, classes = choice_of(encoded), encoded.model.config.classes
        probabilities = class_probabilities(encoded, choice.evidence, choice.objects)
        _GROUPS[encoded.memory] = replace(choice.objects, classes=classes, probabilities=probabilities)
    return _GROUPS[encoded.memory]


def candidates(encoded: Encoded) -> Segments:
    """Overlapping masks, scored as `group` scores, best first. They are the objects, and good masks unlike those."""
    choice = choice_of(encoded)
    order = np.argsort(-choice.ratings.mean(1), kind="stable")
    order = order[choice.ratings[order, 0] >= LEAST_CANDIDATE]
    masks = sparse.vstack([choice.objects.masks, choice.masks[order]], "csr")
    scores = np.concatenate([choice.objects.scores, choice.ratings[order, 0]])
    kept = suppress(pairwise_iou(masks, choice.evidence.sizes), range(len(scores)), _SAME_CANDIDATE)
    kept = kept[np.argsort(-scores[kept], kind="stable")]
    return replace(group(encoded), masks=masks[kept], scores=scores[kept])


def propose(encoded: Encoded) -> Segments:
    """The candidates under the model's own classes, scored by mask and class together, best first."""
    config, found = encoded.model.config, candidates(encoded)
    pooled = found.pool(found.masks, encoded.surface.sizes) * np.isin(range(len(config.classes)), config.things)
    scores = found.scores * pooled.max(1)
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
    return Segments(found.masks[order], scores[order], config.classes, labels=pooled.argmax(1)[order])
