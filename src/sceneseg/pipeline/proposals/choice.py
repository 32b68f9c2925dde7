"""Which of the images' masks are whole objects, and how they join the network's. R masks on M superpoints."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy import sparse

from sceneseg.core.segments import Segments, membership
from sceneseg.core.surface import Surface
from sceneseg.core.vocabulary import canonical, is_stuff
from sceneseg.geometry.measures import borders_around, measure
from sceneseg.pipeline.proposals.consensus import Lifted, agreed, support
from sceneseg.pipeline.proposals.prompting import color_coordinates

LEAST_CHANCE = 0.4  # of a mask that becomes an object
LEAST_CANDIDATE = 0.05  # of one that is offered beside them
_FEWEST_POINTS = 12
_SAME = 0.6  # the IoU above which two masks are of one thing
_FREE_SHARE = 0.7  # of a mask that better ones must have left
_UNCONFIRMED = 0.6  # what each view that has a mask leaves of the doubt about it
_OVERRULED = 0.7  # the share of a new object's class probabilities that goes to things alone
_TRUE_PART = 0.85  # the share of what seems a part that is one; the rest makes it a candidate, never an object


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return ((values - low) / (high - low)).clip(0, 1)


def _shared(first: sparse.csr_array, second: sparse.csr_array, sizes: np.ndarray) -> sparse.coo_array:
    """[R, R']: the points that two masks have in common."""
    return (first * sizes @ second.T).tocoo()


def _ious(first: sparse.csr_array, second: sparse.csr_array, sizes: np.ndarray) -> sparse.csr_array:
    shared = _shared(first, second, sizes)
    shared.data = shared.data / ((first @ sizes)[shared.row] + (second @ sizes)[shared.col] - shared.data)
    return shared.tocsr()


def doubtful(surface: Surface, objects: Segments, candidates: Segments) -> Segments:
    """Those of the network's `candidates` that may be objects besides its sure ones, scored by that chance."""
    if not len(candidates):
        return candidates
    scores = candidates.scores * (1 - _part_chances(surface, objects, candidates.masks))
    kept = np.flatnonzero(scores >= LEAST_CANDIDATE)
    return Segments(candidates.masks[kept], scores[kept])


def propose(surface: Surface, objects: Segments, candidates: Segments, lifted: Lifted) -> Segments:
    """Overlapping masks, best first, each scored by the chance that it is a whole object that `objects` lack."""
    masks = agreed(surface, lifted, lifted.masks) if len(lifted.views) else lifted.masks
    masks = masks[np.flatnonzero(masks @ surface.sizes >= _FEWEST_POINTS)]
    if not masks.shape[0]:
        return Segments(masks, np.zeros(0, np.float32))
    chances = rate(surface, objects, candidates, lifted, masks).astype(np.float32)
    order = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances >= LEAST_CANDIDATE)]
    masks, chances = masks[order], chances[order]
    same = _ious(masks, masks, surface.sizes) > _SAME
    is_kept = np.ones(len(order), bool)
    for index in range(len(order)):
        if is_kept[index]:
            others = same.indices[same.indptr[index] : same.indptr[index + 1]]
            is_kept[others[others > index]] = False
    return Segments(masks[np.flatnonzero(is_kept)], chances[is_kept])


def rate(
    surface: Surface, objects: Segments, candidates: Segments, lifted: Lifted, masks: sparse.csr_array
) -> np.ndarray:
    """[R]: the product of the chances that a mask is real, that it stands out, and that it is no mere part.

    It stands out by its colour, or by the network having a like candidate. Where the network sees only wall or floor,
    it must also be broad: trim, seams and shadows differ in colour too.
    """
    matches, agreement = support(surface, lifted, masks)
    is_real = _ramp(agreement, 0.4, 0.75) * (1 - _UNCONFIRMED**matches)
    is_thing = 1 - objects.pool(masks, surface.sizes) @ _stuff(objects)
    is_broad = _ramp(np.median(measure(surface).of(masks).sizes, axis=1), 0.2, 0.6)
    by_color = _ramp(_contrast(surface, masks), 0.6, 1.5) * np.maximum(is_thing, is_broad)
    like = _ious(masks, candidates.masks, surface.sizes)
    like.data = _ramp(like.data, 0.4, 0.7) * candidates.scores[like.indices]
    by_shape = is_thing * like.max(axis=1).toarray() if len(candidates) else 0
    stands_out = 1 - (1 - by_color) * (1 - by_shape)
    return is_real * stands_out * (1 - _TRUE_PART * _part_chances(surface, objects, masks))


def _stuff(objects: Segments) -> np.ndarray:
    return np.array([is_stuff(name) for name in objects.classes])


def _contrast(surface: Surface, masks: sparse.csr_array) -> np.ndarray:
    """[R]: how far a mask's colour lies from those beside it, along all but the weakest quarter of its outline."""
    if surface.rgb is None:
        return np.zeros(masks.shape[0])
    colors = color_coordinates(
        membership(surface.superpoints, len(surface.sizes)) @ surface.rgb / surface.sizes[:, None]
    )
    inside = masks * surface.sizes @ colors / (masks @ surface.sizes)[:, None]
    beside = borders_around(surface, masks)
    contrasts = np.zeros(masks.shape[0])
    for row in np.flatnonzero(beside.sum(1)):
        own = slice(*beside.indptr[row : row + 2])
        distances = np.linalg.norm(colors[beside.indices[own]] - inside[row], axis=1)
        contrasts[row] = np.quantile(distances, 0.25, weights=beside.data[own], method="inverted_cdf")
    return contrasts


def _part_chances(surface: Surface, objects: Segments, masks: sparse.csr_array) -> np.ndarray:
    """[R]: the chance that a mask is some or all of one of `objects`.

    Each object counts by its score and its share of the mask. It does not count if the network gives that share
    other classes than it gives the object's rest, as for a television in a cabinet.
    """
    assert objects.probabilities is not None
    shared = _shared(masks, objects.masks, surface.sizes)
    weighted = objects.probabilities * surface.sizes[:, None]
    inside = masks[shared.row] * objects.masks[shared.col] @ weighted
    rest = (objects.masks @ weighted)[shared.col] - inside
    whole = (objects.masks @ surface.sizes)[shared.col]
    alike = np.minimum(inside / shared.data[:, None], rest / (whole - shared.data).clip(min=1)[:, None]).sum(1)
    belongs = np.maximum(_ramp(alike, 0.45, 0.65), _ramp(shared.data / whole, 0.5, 0.7))
    claims = shared.data * _ramp(objects.scores, 0.15, 0.6)[shared.col] * belongs
    return _ramp(np.bincount(shared.row, claims, masks.shape[0]) / (masks @ surface.sizes), 0.1, 0.5)


def with_objects(surface: Surface, objects: Segments, proposed: Segments, taught: Collection[str] = ()) -> Segments:
    """`objects`, then each likely mask of `proposed` that better ones have left free. No two overlap.

    The network alone decides on what it takes for a `taught` class.
    """
    if not len(proposed):
        return objects
    sizes, owner, scores = surface.sizes, objects.owner.copy(), objects.scores.tolist()
    is_taught = np.isin(list(map(canonical, objects.classes)), list(map(canonical, taught)))
    is_open = objects.pool(proposed.masks, sizes) @ is_taught < 0.5
    for index in np.flatnonzero((proposed.scores >= LEAST_CHANCE) & is_open).tolist():
        members = proposed.members(index)
        free = members[owner[members] < len(objects)]
        if sizes[free].sum() >= _FREE_SHARE * sizes[members].sum():
            owner[free] = len(scores)
            scores.append(proposed.scores[index])
    if len(scores) == len(objects):
        return objects
    masks, chances = membership(owner, len(scores)), np.array(scores, np.float32)
    left = (masks @ sizes)[: len(objects)] / (objects.masks @ sizes).clip(min=1)
    chances[: len(objects)] *= (2 * left).clip(max=1)  # less than half of an object is hardly that object
    probabilities = _as_things(objects, owner >= len(objects))
    kept = np.flatnonzero(masks.sum(1))
    return replace(objects, masks=masks[kept], scores=chances[kept], probabilities=probabilities)


def _as_things(objects: Segments, is_new: np.ndarray) -> np.ndarray:
    """float32 [M, C]: the network's probabilities. Where `is_new` [M], it overlooked a thing, so stuff gives way."""
    assert objects.probabilities is not None
    probabilities = objects.probabilities.copy()
    things = (probabilities[is_new] + 1e-4) * ~_stuff(objects)
    things /= things.sum(1, keepdims=True).clip(min=1e-12)
    probabilities[is_new] = (1 - _OVERRULED) * probabilities[is_new] + _OVERRULED * things
    return probabilities


def with_candidates(candidates: Segments, proposed: Segments) -> Segments:
    """Both, best first."""
    if not len(proposed):
        return candidates
    scores = np.concatenate([candidates.scores, proposed.scores])
    order = np.argsort(-scores, kind="stable")
    return replace(
        candidates, masks=sparse.vstack([candidates.masks, proposed.masks], "csr")[order], scores=scores[order]
    )
