"""What the network says about the M superpoints of one tile, in NumPy and small enough to keep."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse

from sceneseg.core.surface import Surface
from sceneseg.geometry.measures import contacts, measure
from sceneseg.pipeline.masks.encoding import Encoded

THING = 0.1  # the mask of a superpoint that is less likely than this to be a thing is not read
_LEAST_LOGIT = -3.0  # lower ones count as zero probability
_OWN_LOGIT = 2.0  # the least that a superpoint gives itself


@dataclass(frozen=True, eq=False)
class Borders:
    """The E pairs of superpoints that touch."""

    first: np.ndarray  # int [E]
    second: np.ndarray
    lengths: np.ndarray  # [E], metres
    values: dict[str, np.ndarray]  # [E] each: signs that an object ends there, or does not


@dataclass(frozen=True, eq=False)
class Evidence:
    surface: Surface
    affinity: sparse.csr_array  # float32 [M, M]: row i is the soft mask of the object that superpoint i lies on
    iou: np.ndarray  # [M], the predicted IoU of that mask
    probabilities: np.ndarray  # [M, C]; rows fall short of one by the chance of "none"
    thing: np.ndarray  # [M], the sum of those over the classes that have objects
    votes: np.ndarray  # [M, 3], where each superpoint believes its object's centre to be, in the surface's frame
    features: np.ndarray  # [M, F], the backbone's, centred and of unit length
    queries: np.ndarray  # [M, W], after the decoder's last layer

    @classmethod
    @torch.no_grad()
    def of(cls, encoded: Encoded) -> "Evidence":
        prediction = replace(encoded).prediction  # of a copy, so that its dense masks are not kept
        memory, model = encoded.memory, encoded.model
        probabilities = prediction.semantic_logits.softmax(1)[:, :-1]
        thing = probabilities[:, model.config.things].sum(1)

        logits = prediction.masks
        logits.diagonal().clamp_(min=_OWN_LOGIT)
        seeds = torch.nonzero(thing > THING)[:, 0]
        rows, columns = torch.nonzero(logits[seeds] > _LEAST_LOGIT).T
        rows = seeds[rows]
        entries = _numpy(logits[rows, columns].sigmoid()), (_numpy(rows.int()), _numpy(columns.int()))
        return cls(
            encoded.surface,
            sparse.csr_array(entries, tuple(logits.shape)),
            _numpy(prediction.iou.clamp(0, 1)),
            _numpy(probabilities),
            _numpy(thing),
            encoded.surface.centers + _numpy((memory.votes - memory.centers)[0]),
            _numpy(torch.nn.functional.normalize(memory.features[0] - memory.features[0].mean(0), dim=1)),
            _numpy(prediction.hidden),
        )

    @cached_property
    def sizes(self) -> np.ndarray:
        """float32 [M], points in each superpoint."""
        return self.surface.sizes.astype(np.float32)

    @cached_property
    def masks(self) -> sparse.csr_array:
        """float32 [M, M]: each superpoint's hard mask."""
        return above(self.affinity, 0.5)

    @cached_property
    def colors(self) -> np.ndarray:
        """float32 [M, 3]: the root of each superpoint's mean colour, from 0 to 1; zero in a scan without colour."""
        if (rgb := self.surface.rgb) is None:
            return np.zeros((len(self.sizes), 3), np.float32)
        sums = np.stack([np.bincount(self.surface.superpoints, channel) for channel in rgb.T], 1)
        return np.sqrt(sums / self.sizes[:, None] / 255).astype(np.float32)

    @cached_property
    def borders(self) -> Borders:
        pairs, facings = sparse.triu(contacts(self.surface)).tocoo(), measure(self.surface).facings
        a, b, roots = pairs.row, pairs.col, np.sqrt(self.probabilities)
        step = self.surface.centers[b] - self.surface.centers[a]
        bend = np.vecdot(facings[a] - facings[b], step) / (np.linalg.norm(step, axis=1) + 1e-6)
        affinity = (self.affinity + self.affinity.T)[a, b] / 2 if len(a) else pairs.data
        values = {
            "affinity": affinity,
            "cut": affinity < 0.5,
            "class": np.vecdot(roots[a], roots[b]),
            "color": np.linalg.norm(self.colors[a] - self.colors[b], axis=1),
            "concave": bend.clip(min=0),
            "convex": (-bend).clip(min=0),
            "stuff": 1 - np.minimum(self.thing[a], self.thing[b]),
            "votes": np.linalg.norm(self.votes[a] - self.votes[b], axis=1).clip(max=0.5),
        }
        return Borders(a, b, pairs.data, values)

    def shares(self, masks: sparse.csr_array) -> sparse.csr_array:
        """[K, M]: each superpoint's share of each mask. A product with it is a mean over the masks' points."""
        return sparse.csr_array(masks * self.sizes / (masks @ self.sizes).clip(min=1)[:, None])


def _numpy(tensor: torch.Tensor) -> np.ndarray:
    return tensor.cpu().numpy()


def above(matrix: sparse.csr_array, threshold: float) -> sparse.csr_array:
    """float32: 1 where `matrix` is over a positive `threshold`."""
    return sparse.csr_array(matrix > threshold, dtype=np.float32)


def pairwise_iou(masks: sparse.csr_array, sizes: np.ndarray) -> sparse.csr_array:
    """[K, K] among `masks` [K, M], whose superpoints have `sizes` [M] points."""
    areas, ious = masks @ sizes, sparse.csr_array((masks * sizes) @ masks.T)
    ious.data /= np.repeat(areas, np.diff(ious.indptr)) + areas[ious.indices] - ious.data
    return ious


def row(matrix: sparse.csr_array, index: int) -> np.ndarray:
    """The columns at which one row has entries."""
    return matrix.indices[matrix.indptr[index] : matrix.indptr[index + 1]]
