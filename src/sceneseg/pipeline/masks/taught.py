"""Applying what a model was taught to its network's objects. M superpoints, K classes so far, C classes of the user's.

The network and its grouping never see a correction, so the objects of other classes keep their masks and ids.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from sceneseg.core.segments import Segments, membership
from sceneseg.core.surface import Surface
from sceneseg.core.vocabulary import is_stuff
from sceneseg.geometry.measures import contacts, measure
from sceneseg.network.config import CorrectionConfig
from sceneseg.network.model import Model
from sceneseg.pipeline.masks.tiled import TiledNetwork
from sceneseg.pipeline.masks.tiling import gather

SMOOTHING = 0.02  # added to each probability, so that a class that the network never says can still be raised
KNOWN_SHARE = 0.5  # of its correction that a known class gets: on few rooms, the mean of both beats either


def feature_blocks(network: TiledNetwork) -> list[np.ndarray]:
    """float32 [M, *]: each superpoint's query, its backbone features, the mean of its neighbours', and its colour."""
    surface = network.surface
    # A copy of each encoding, so that its dense masks are not kept.
    queries = gather(network.tiles, [replace(part).prediction.hidden.cpu().numpy() for part in network.encoded])
    own = gather(network.tiles, [part.memory.features[0].cpu().numpy() for part in network.encoded])
    borders = contacts(surface) + np.float32(1e-6) * sparse.eye_array(len(own), dtype=np.float32)
    around = borders @ own / borders.sum(1)[:, None]
    colors = np.full((len(own), 3), 0.5)
    if surface.rgb is not None:
        colors = membership(surface.superpoints, len(own)) @ surface.rgb / (255 * surface.sizes[:, None])
    return [block.astype(np.float32) for block in (queries, own, around, np.sqrt(colors))]


def grouped(probabilities: np.ndarray, groups: Sequence[int], count: int) -> np.ndarray:
    """[M, C + 1]: the sums of `probabilities` [M, K] over each of `count` groups, and what is left."""
    sums = probabilities @ membership(np.array(groups[: probabilities.shape[1]]), count).T
    return np.column_stack([sums, (1 - sums.sum(1)).clip(min=0)])


def shifted(before: np.ndarray, shifts: np.ndarray, is_taught: np.ndarray) -> np.ndarray:
    """[M, C + 1]: the probabilities `before`, smoothed, with `shifts` [M, C] on their log odds, and unsmoothed.

    Taught classes get just that. The others share what is left, by a mean of their old and new probabilities.
    """
    smooth = softmax(np.log(before + SMOOTHING) + np.pad(shifts, ((0, 0), (0, 1))), 1)
    after = (smooth * (1 + SMOOTHING * before.shape[1]) - SMOOTHING).clip(min=0)
    after /= after.sum(1, keepdims=True)
    is_taught = np.append(is_taught, False)
    others = (KNOWN_SHARE * after + (1 - KNOWN_SHARE) * before + 1e-9) * ~is_taught
    left = (after * ~is_taught).sum(1, keepdims=True)
    return np.where(is_taught, after, left * others / others.sum(1, keepdims=True))


def regions(surface: Surface, inside: np.ndarray) -> sparse.csr_array:
    """[R, M]: the connected parts of `inside` (bool [M])."""
    rows, part = np.flatnonzero(inside), np.full(len(inside), -1)
    count, part[rows] = connected_components(contacts(surface)[rows][:, rows], directed=False)
    return membership(part, count)


def corrected(found: Segments, model: Model, network: TiledNetwork) -> Segments:
    """`found`, after each of the model's corrections in turn."""
    if not model.config.corrections:
        return found
    features = torch.from_numpy(np.hstack(feature_blocks(network)))
    for config, correction in zip(model.config.corrections, model.network.corrections, strict=True):
        shifts = correction(features).cpu().numpy()
        found = apply(found, network.surface, config, shifts, correction.get_buffer("least_areas").cpu().numpy())
    return found


def apply(
    found: Segments, surface: Surface, config: CorrectionConfig, shifts: np.ndarray, least_areas: np.ndarray
) -> Segments:
    """`found` with new classes and probabilities, and with objects for the taught things."""
    assert found.probabilities is not None
    is_taught = np.isin(config.classes, config.taught)
    before = grouped(found.probabilities, config.groups, len(config.classes))
    after = shifted(before, shifts, is_taught)
    probabilities = _spread(found.probabilities, config, before, after)
    found = replace(found, classes=found.classes + config.added, probabilities=probabilities)
    for index in np.flatnonzero(is_taught):
        if not is_stuff(config.classes[index]):
            found = _with_objects(found, surface, after[:, index], least_areas[index])
    return found


def _spread(probabilities: np.ndarray, config: CorrectionConfig, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """float32 [M, K + added]: each group's change, shared among its classes by their probabilities.

    The group's own class counts as `SMOOTHING` more, so it takes the gain where the network saw none of them.
    """
    groups = np.array(config.groups)
    probabilities = np.pad(probabilities, ((0, 0), (0, len(config.added))))
    kept = np.minimum(after / before.clip(min=1e-12), 1)[:, groups] * probabilities
    claims = probabilities.copy()
    claims[:, list(config.own)] += SMOOTHING
    totals = before + np.append(np.full(len(config.classes), SMOOTHING), 1e-12)
    gained = ((after - before).clip(min=0) / totals)[:, groups] * claims
    return (kept + gained).astype(np.float32)


def _with_objects(found: Segments, surface: Surface, chances: np.ndarray, least_area: float) -> Segments:
    """Objects for one class, whose probability on each superpoint is `chances` [M].

    An object that is mostly of the class stays. Any other region of the class joins the one of those that it touches
    most, or else becomes an object.
    """
    weights = found.masks * surface.sizes
    whole = np.flatnonzero(weights @ chances > 0.5 * weights.sum(1))
    parts = regions(surface, (chances > 0.5) & ~np.isin(found.owner, whole))
    borders = (parts @ contacts(surface) @ found.masks[whole].T).toarray()
    areas = parts @ measure(surface).areas
    owner, scores = found.owner.copy(), found.scores.tolist()
    for members, border, area in zip(np.split(parts.indices, parts.indptr[1:-1]), borders, areas, strict=False):
        if border.any():
            owner[members] = whole[border.argmax()]
        elif area >= least_area:
            owner[members] = len(scores)
            scores.append(np.average(chances[members], weights=surface.sizes[members]))
    return replace(found, masks=membership(owner, len(scores)), scores=np.array(scores, np.float32))
