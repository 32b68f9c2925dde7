"""Fitting a `Correction`: kernel logistic regression on a Nystrom basis. R superpoints, C classes, D features.

    minimise  cross-entropy(softmax(log(before + SMOOTHING) + shifts), targets) + PENALTY / 2 * |shifts|^2

The norm is the kernel's own. The problem is convex, and what has no examples near it keeps its probabilities.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sceneseg.network.correction import kernel
from sceneseg.pipeline.masks.taught import SMOOTHING

LANDMARKS = 384
PENALTY = 2e-4
MOST_ROWS = 20_000  # more are sampled by their weight
_ITERATIONS = 30
_LEAST_SHARE = 0.03  # of the loss, that even the rarest class has
_UNKNOWN_WEIGHT = 0.1  # of the superpoints without a label, against labelled ones
_CLAIMED = 0.25  # an unreviewed superpoint whose class gains this much may well be of it, and is left out


@dataclass(frozen=True, eq=False)
class Samples:
    """The last of the C + 1 columns is "none of the classes"."""

    features: np.ndarray  # float32 [R, D], scaled
    before: np.ndarray  # [R, C + 1], the first model's probabilities
    counts: np.ndarray  # [R, C + 1], labelled points; all zero where no label is known
    areas: np.ndarray  # [R], square metres
    unreviewed: np.ndarray  # bool [R]

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True, eq=False)
class Fit:
    landmarks: Tensor  # [L, D]
    weights: Tensor  # [L, C]

    def shifts(self, features: np.ndarray) -> np.ndarray:
        """[R, C]."""
        return (kernel(torch.from_numpy(features), self.landmarks) @ self.weights).numpy()


def fit_correction(samples: Samples) -> Fit:
    """The same samples always give the same fit. A class without examples is not shifted."""
    generator = torch.Generator().manual_seed(0)
    targets = torch.from_numpy(_weighted_targets(samples)).float()
    rows = torch.arange(len(targets))
    if len(rows) > MOST_ROWS:
        rows = torch.multinomial(targets.sum(1), MOST_ROWS, replacement=True, generator=generator)
        targets = functional.normalize(targets[rows], p=1, dim=1) / MOST_ROWS
    features, before = torch.from_numpy(samples.features)[rows], torch.from_numpy(samples.before).float()[rows]

    odds = (targets / targets.sum(0).clamp(min=_LEAST_SHARE).sqrt()).sum(1)
    landmarks = features[torch.multinomial(odds, min(LANDMARKS, len(odds)), generator=generator)]
    values, vectors = torch.linalg.eigh(kernel(landmarks, landmarks).double())
    whitening = (vectors / values.clamp(min=1e-3).sqrt()).float()
    basis, offsets = kernel(features, landmarks) @ whitening, torch.log(before + SMOOTHING)
    free = torch.from_numpy(samples.counts[:, :-1].any(0))

    weights = _minimise(basis, offsets, targets, free)
    if (unreviewed := torch.from_numpy(samples.unreviewed)[rows]).any():
        gains = _logits(basis, offsets, weights).softmax(1) - offsets.softmax(1)
        claimed = unreviewed & (gains[:, :-1].amax(1) > _CLAIMED)
        weights = _minimise(basis, offsets, targets * ~claimed[:, None], free)
    return Fit(landmarks, whitening @ weights)


def _weighted_targets(samples: Samples) -> np.ndarray:
    """[R, C + 1], summing to one. Superpoints count by the root of their area, and very rare classes count more.

    Where no label is known, the target is what the first model says.
    """
    known, sizes = samples.counts.sum(1) > 0, np.sqrt(samples.areas + 1e-6)[:, None]
    labelled = samples.counts / samples.counts.sum(1, keepdims=True).clip(min=1) * sizes
    unknown = samples.before * sizes * ~known[:, None]
    totals = np.append(labelled.sum(0), unknown.sum()).clip(min=1e-12)
    shares = totals / totals.sum()
    factors = np.maximum(shares, _LEAST_SHARE) / totals
    targets = labelled * factors[:-1] + unknown * factors[-1] * _UNKNOWN_WEIGHT
    return targets / targets.sum()


def _logits(basis: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    return offsets + functional.pad(basis @ weights, (0, 1))


@torch.enable_grad()
def _minimise(basis: Tensor, offsets: Tensor, targets: Tensor, free: Tensor) -> Tensor:
    """The weights [L, C] of `basis` [R, L]. Those of the classes that are not `free` stay zero."""
    # Smoothed as the offsets are, so that a superpoint on which the first model is right asks for no shift.
    targets = (targets + SMOOTHING * targets.sum(1, keepdim=True)) / (1 + SMOOTHING * targets.shape[1])
    curvature = 0.1 * basis.square().T @ targets.sum(1) + PENALTY  # roughly; L-BFGS is quickest where it is even
    steps = curvature.rsqrt()[:, None] * free
    unknowns = torch.zeros_like(steps, requires_grad=True)
    optimizer = torch.optim.LBFGS([unknowns], max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        weights = unknowns * steps
        value = -(targets * _logits(basis, offsets, weights).log_softmax(1)).sum()
        value = value + PENALTY / 2 * weights.square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    return (unknowns * steps).detach()
