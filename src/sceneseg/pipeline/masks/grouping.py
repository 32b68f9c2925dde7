"""Choosing whole, non-overlapping objects from the network's many masks."""

import numpy as np
import torch
from torch import Tensor

from sceneseg.core.segments import Segments
from sceneseg.pipeline.masks.encoding import Encoded

SAME_OBJECT_IOU = 0.5  # masks that overlap this much are answers about one object
MOSTLY_TAKEN = 0.5  # a mask with this share inside better ones is a fragment or a union of them
LOWEST_QUALITY = 0.05
THING = 0.3  # a superpoint that is less likely than this to be a thing is left to the stuff


def group(encoded: Encoded) -> Segments:
    """The objects, scored by the expected IoU of each with a whole true object. Stuff and leftovers are in none."""
    config = encoded.model.config
    on_device = _probabilities(encoded)
    probabilities = on_device.cpu().numpy()
    thing = probabilities[:, config.things].sum(1)
    owner, quality = _share_out(*_candidates(encoded, on_device), thing, encoded.surface.sizes)
    return Segments.from_owner(owner, quality, config.classes, probabilities)


def propose(encoded: Encoded) -> Segments:
    """Overlapping masks with the model's own classes, best first."""
    config, probabilities = encoded.model.config, _probabilities(encoded)
    soft, quality = _candidates(encoded, probabilities)
    found = Segments.from_masks(soft > 0.5, quality, config.classes, probabilities.cpu().numpy())
    pooled = found.pool(found.masks, encoded.surface.sizes) * np.isin(range(len(config.classes)), config.things)
    scores = quality * pooled.max(1)
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
    return Segments(found.masks[order], scores[order], config.classes, labels=pooled.argmax(1)[order])


def _probabilities(encoded: Encoded) -> Tensor:
    """[M, C]. Rows fall short of one by the chance of "none"."""
    return encoded.prediction.semantic_logits.softmax(1)[:, :-1]


def _candidates(encoded: Encoded, probabilities: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """One soft mask (float32 [K, M]) for each group of queries that agree, and its quality [K], best first.

    Each superpoint proposes its object. A mask is good if those in it, and those that claim it, agree with it.
    """
    prediction, sizes = encoded.prediction, encoded.memory.sizes[0]
    thing = probabilities[:, encoded.model.config.things].sum(1)
    seeds = torch.nonzero(thing > THING)[:, 0]
    soft = prediction.masks.sigmoid().fill_diagonal_(1)[seeds]
    hard = (soft > 0.5).float()
    weighted = hard * sizes
    area = weighted.sum(1)
    overlap = weighted @ hard.T
    iou = overlap / (area[:, None] + area - overlap)
    inside = hard[:, seeds]
    voters = torch.maximum(inside, inside.T) * sizes[seeds]
    agreement = (iou * voters).sum(1) / (area + (voters - weighted[:, seeds]).sum(1))
    own = prediction.iou[seeds].clamp(0.01, 1)
    quality = ((own * agreement).sqrt() * (weighted @ thing) / area).cpu().numpy()

    same = (iou > SAME_OBJECT_IOU).cpu().numpy()
    free, leaders = quality > LOWEST_QUALITY, []
    for seed in np.argsort(-quality, kind="stable"):
        if free[seed]:
            leaders.append(seed)
            free &= ~same[seed]
    chosen = torch.tensor(leaders, dtype=torch.long, device=sizes.device)
    votes = (iou[chosen] > SAME_OBJECT_IOU) * iou[chosen] * own * sizes[seeds].sqrt()
    return (votes @ soft / votes.sum(1, keepdim=True)).cpu().numpy(), quality[leaders]


def _share_out(
    soft: np.ndarray, scores: np.ndarray, thing: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The owner of each superpoint, and each object's quality."""
    taken, kept, quality = np.zeros(len(sizes), bool), [], []
    for index, mask in enumerate(soft > 0.5):
        fresh = sizes[mask & ~taken].sum() / max(sizes[mask].sum(), 1)
        if fresh > 1 - MOSTLY_TAKEN:
            taken |= mask
            kept.append(index)
            quality.append(scores[index] * fresh)
    if not kept:
        return np.full(len(sizes), -1), np.zeros(0, np.float32)
    masks = soft[kept]
    best = (masks * np.array(quality)[:, None] ** 0.5).argmax(0)
    belongs = masks[best, np.arange(len(sizes))] > np.where(thing > 0.5, 0.2, 0.6)
    used, owner = np.unique(best[belongs], return_inverse=True)
    owners = np.full(len(sizes), -1)
    owners[belongs] = owner
    return owners, np.array(quality, np.float32)[used]
