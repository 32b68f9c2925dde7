"""The chance that a mask, from whatever source, is a whole object. K masks on M superpoints, none empty.

No input names a class or a channel of the network, so one fitted model serves fine-tuned networks too.
"""

import numpy as np
from scipy import sparse

from sceneseg.core.segments import membership
from sceneseg.geometry.measures import measure
from sceneseg.pipeline.masks.evidence import Evidence, above
from sceneseg.pipeline.masks.perceptron import Features, as_table, shipped

IOUS = (0.5, 0.65, 0.8, 0.9)


def rate(evidence: Evidence, masks: sparse.csr_array) -> np.ndarray:
    """float32 [K, len(IOUS)]: the chance that a mask's IoU with some true object is over each of `IOUS`."""
    if not masks.shape[0]:
        return np.zeros((0, len(IOUS)), np.float32)
    return shipped("rating")(describe(evidence, masks))


def describe(evidence: Evidence, masks: sparse.csr_array) -> np.ndarray:
    """float32 [K, inputs]."""
    shares, inside = evidence.shares(masks), masks.astype(bool).toarray()
    return as_table(
        _mean_mask(evidence, masks, shares, inside)
        | _queries(evidence, masks, inside)
        | _members(evidence, shares)
        | shape_features(evidence, masks)
        | _borders(evidence, masks)
    )


def _log(share: np.ndarray) -> np.ndarray:
    return np.log(share + 0.02)


def _mean_mask(evidence: Evidence, masks: sparse.csr_array, shares: sparse.csr_array, inside: np.ndarray) -> Features:
    """How much of the members' mean soft mask lies inside and outside, as shares of the mask's size."""
    mean = (shares @ evidence.affinity).tocoo()
    weights, within = evidence.sizes[mean.col] / (masks @ evidence.sizes)[mean.row], inside[mean.row, mean.col]
    features = {}
    for name, values in {"soft": mean.data, **{f"over {t}": mean.data > t for t in (0.2, 0.5, 0.8)}}.items():
        features[f"inside {name}"] = np.bincount(mean.row, weights * values * within, len(inside))
        features[f"outside {name}"] = _log(np.bincount(mean.row, weights * values * ~within, len(inside)))
    return features


def _queries(evidence: Evidence, masks: sparse.csr_array, inside: np.ndarray) -> Features:
    """How the hard masks of single queries, from inside and outside, compare with each mask."""
    shared = ((masks * evidence.sizes) @ evidence.masks.T).tocoo()
    size, query_size = (masks @ evidence.sizes)[shared.row], (evidence.masks @ evidence.sizes)[shared.col]
    iou, predicted = shared.data / (size + query_size - shared.data), evidence.iou[shared.col]
    weights, within = evidence.sizes[shared.col] / size, inside[shared.row, shared.col]
    inner, outer = weights * within, weights * ~within

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(shared.row, values, len(inside))

    def greatest(values: np.ndarray) -> np.ndarray:
        found = np.zeros(len(inside), values.dtype)
        np.maximum.at(found, shared.row, values)
        return found

    return {
        "agreement": total(inner * iou),
        "agreement by count": total(within * iou) / masks.sum(1),
        "agreement by predicted iou": total(inner * iou * predicted),
        "agreement over 0.5": total(inner * (iou > 0.5)),
        "agreement over 0.75": total(inner * (iou > 0.75)),
        "precision": total(inner * shared.data / query_size),
        "coverage": total(inner * shared.data / size),
        "outside agreement": _log(total(outer * iou)),
        "outside coverage": _log(total(outer * shared.data / size)),
        "best iou": greatest(iou),
        "best predicted iou": greatest(iou * predicted),
        "predicted iou of the like": total(iou**3 * predicted) / (total(iou**3) + 1e-3),
    }


def _members(evidence: Evidence, shares: sparse.csr_array) -> Features:
    """How sure the superpoints of a mask are, and how far their classes, features and voted centres agree."""

    def mean_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = values.astype(np.float64)
        mean = shares @ values
        return mean, np.linalg.norm(np.sqrt((shares @ values**2 - mean**2).clip(min=0)), axis=1)

    origin, classes = evidence.surface.centers.mean(0), shares @ evidence.probabilities
    iou, iou_spread = mean_and_spread(evidence.iou[:, None])
    vote, vote_spread = mean_and_spread(evidence.votes - origin)
    center, radius = mean_and_spread(evidence.surface.centers - origin)
    offset = (vote - center) / (radius[:, None] + 0.05)
    return {
        "predicted iou": iou[:, 0],
        "predicted iou spread": iou_spread,
        "thing": shares @ evidence.thing,
        "top class": classes.max(1),
        "class purity": (classes**2).sum(1) / (shares @ (evidence.probabilities**2).sum(1) + 1e-6),
        "feature purity": np.linalg.norm(shares @ evidence.features, axis=1),
        "vote spread": _log(vote_spread),
        "relative vote spread": vote_spread / (radius + 0.05),
        "vote aside": np.log(np.linalg.norm(offset[:, :2], axis=1) + 0.05),
        "vote above": offset[:, 2].clip(-2, 2),
    }


def shape_features(evidence: Evidence, masks: sparse.csr_array) -> Features:
    parts = measure(evidence.surface).of(masks)
    length, width, height = parts.sizes.T + 0.05
    return {
        "points": np.log(masks @ evidence.sizes),
        "superpoints": np.log(masks.sum(1)),
        "area": np.log(parts.areas),
        "length": np.log(length),
        "width": np.log(width),
        "height": np.log(height),
        "above the floor": np.log((parts.low[:, -1] - parts.ground).clip(0, 3) + 0.1),
        "flatness": np.linalg.norm(parts.facings, axis=1),
        "upward": parts.facings[:, 2],
        "fill": np.log(parts.areas / (length * width + length * height + width * height)),
        "colored": np.full(len(length), evidence.surface.rgb is not None),
    }


def _borders(evidence: Evidence, masks: sparse.csr_array) -> Features:
    """Means over the contacts between superpoints: those on a mask's outline, and those within it."""
    borders, count, areas = evidence.borders, len(evidence.sizes), masks @ measure(evidence.surface).areas
    ends = sparse.csr_array(masks @ (membership(borders.first, count) + membership(borders.second, count)))
    within, features = above(ends, 1.5), {}
    for side, pairs in {"outline": above(ends, 0.5) - within, "seam": within}.items():
        length = pairs @ borders.lengths
        features[f"{side} length"] = np.log(length / np.sqrt(areas) + 0.2)
        for name, values in borders.values.items():
            features[f"{side} {name}"] = pairs @ (values * borders.lengths) / (length + 1e-3)
    return features
