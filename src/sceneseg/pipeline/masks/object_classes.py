"""The class of a whole object. A query judges from one superpoint; the object head also sees size and surroundings.

K masks on M superpoints, C classes.
"""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sceneseg.core.segments import Segments
from sceneseg.geometry.measures import borders_around, measure
from sceneseg.pipeline.masks.encoding import Encoded
from sceneseg.pipeline.masks.evidence import Evidence
from sceneseg.pipeline.masks.perceptron import as_table
from sceneseg.pipeline.masks.rating import shape_features

_REACH = 1.2  # metres over which the weight of the surroundings falls by a factor of e
_FLOOR = 1e-5  # added to every probability
_ROUNDS = 3


def head_inputs(encoded: Encoded, evidence: Evidence, masks: sparse.csr_array) -> tuple[Tensor, Tensor]:
    """For masks that are not empty: their description [K, inputs], and their superpoints' log probabilities [K, C]."""
    features, shares = encoded.memory.features[0].cpu().numpy(), evidence.shares(masks)
    touching = borders_around(evidence.surface, masks)
    columns = [
        shares @ evidence.queries,
        shares @ features,
        np.maximum.reduceat(features[masks.indices], masks.indptr[:-1]),
        touching @ features / touching.sum(1)[:, None].clip(min=1e-6),
        np.sqrt(_classes_around(evidence, masks)),
        as_table(shape_features(evidence, masks)),
    ]
    arrays = np.hstack(columns), np.log(shares @ evidence.probabilities + _FLOOR)
    description, pooled = (torch.tensor(array, dtype=torch.float32, device=encoded.model.device) for array in arrays)
    return description, pooled


def _classes_around(evidence: Evidence, masks: sparse.csr_array) -> np.ndarray:
    """[K, C]: the mean probabilities of the rest of the surface, weighted by area and nearness."""
    parts = measure(evidence.surface)
    distances = np.linalg.norm(parts.of(masks).middles[:, None] - evidence.surface.centers, axis=2)
    weights = np.exp(-distances / _REACH) * parts.areas * (masks.toarray() == 0)
    return weights @ evidence.probabilities / weights.sum(1, keepdims=True).clip(min=1e-6)


@torch.no_grad()
def class_probabilities(encoded: Encoded, evidence: Evidence, objects: Segments) -> np.ndarray:
    """float32 [M, C]: the queries' probabilities, moved towards the object head's on each of `objects`.

    The head has met only things, so they keep their total. They share it by the geometric mean of both opinions.
    """
    model, things = encoded.model, encoded.model.config.things
    if not (model.config.object_head and len(objects)):
        return evidence.probabilities
    description, pooled = head_inputs(encoded, evidence, objects.masks)
    both = (model.network.object_head(description, pooled) + pooled) / 2
    shares = evidence.shares(objects.masks)
    means = shares @ evidence.probabilities
    means[:, things] = means[:, things].sum(1, keepdims=True) * both[:, things].softmax(1).cpu().numpy()
    return with_means(evidence.probabilities, shares, means)


def with_means(probabilities: np.ndarray, shares: sparse.csr_array, means: np.ndarray) -> np.ndarray:
    """Iterative proportional fitting: `probabilities` [M, C], such that `shares` [K, M] of them are near `means`.

    The masks do not overlap. Within each, the superpoints keep their differences, so that parts can still be found.
    """
    shares = shares.tocoo()
    fitted, wanted = _with_rest(probabilities), _with_rest(means)
    for _ in range(_ROUNDS):
        scaled = fitted[shares.col] * (wanted / (shares @ fitted))[shares.row]
        fitted[shares.col] = scaled / scaled.sum(1, keepdims=True)
    result = probabilities.copy()
    result[shares.col] = fitted[shares.col, :-1]
    return result


def _with_rest(probabilities: np.ndarray) -> np.ndarray:
    return np.column_stack([probabilities, 1 - probabilities.sum(1)]).clip(min=_FLOOR)
