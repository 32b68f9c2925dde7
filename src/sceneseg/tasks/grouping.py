"""Choosing whole, non-overlapping objects from the network's many masks."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sceneseg.tasks import paper
from sceneseg.tasks.encoding import Encoded
from sceneseg.tasks.paper import Proposals

SAME_OBJECT_IOU = 0.5  # masks that overlap this much are answers about one object
MOSTLY_TAKEN = 0.5  # a mask with this share inside better ones is a fragment or a union of them
LOWEST_QUALITY = 0.05
THING = 0.3  # a superpoint that is less likely than this to be a thing is left to the stuff


@dataclass(frozen=True, eq=False)
class Grouping:
    """The objects of a surface, before any vocabulary is chosen. M superpoints, K objects, C model classes."""

    owner: np.ndarray  # int32 [M], the object of each superpoint; -1 for wall, floor, ceiling and leftovers
    quality: np.ndarray  # float32 [K], the expected IoU of each object's mask with a whole true object
    classes: tuple[str, ...]  # the model's own classes
    object_probabilities: np.ndarray  # float32 [K, C], from the network alone
    probabilities: np.ndarray  # float32 [M, C], from the network alone


@dataclass(frozen=True, eq=False)
class _Candidates:
    """One mask for each group of queries that agree."""

    masks: np.ndarray  # float32 [K, M], probabilities
    quality: np.ndarray  # float32 [K], falling


def group(encoded: Encoded) -> Grouping:
    config, sizes = encoded.model.config, encoded.surface.sizes
    on_device = _probabilities(encoded)
    probabilities = on_device.cpu().numpy()
    if config.inference == "paper":
        found = paper.panoptic(encoded)
        owner, quality = found.owner, found.scores.clip(0, 1)
    else:
        owner, quality = _share_out(_candidates(encoded, on_device), probabilities[:, config.things].sum(1), sizes)
    members = owner == np.arange(len(quality))[:, None]
    pooled = _pool(members, sizes, probabilities)
    return Grouping(owner.astype(np.int32), quality.astype(np.float32), config.classes, pooled, probabilities)


def proposals(encoded: Encoded) -> Proposals:
    """Overlapping masks with the model's own classes, best first."""
    config = encoded.model.config
    if config.inference == "paper" or not config.things:
        return paper.instances(encoded)
    probabilities = _probabilities(encoded)
    candidates = _candidates(encoded, probabilities)
    masks = candidates.masks > 0.5
    pooled = _pool(masks, encoded.surface.sizes, probabilities.cpu().numpy())[:, config.things]
    scores = candidates.quality * pooled.max(1) * masks.any(1)
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
    return Proposals(masks[order], np.array(config.things)[pooled.argmax(1)][order], scores[order])


def _probabilities(encoded: Encoded) -> Tensor:
    """[M, C]. Rows fall short of one by the chance of "none", which the paper's recipe does not train."""
    logits = encoded.prediction.semantic_logits
    return logits[:, :-1].softmax(1) if encoded.model.config.inference == "paper" else logits.softmax(1)[:, :-1]


def _pool(members: np.ndarray, sizes: np.ndarray, values: np.ndarray) -> np.ndarray:
    weights = members * sizes.astype(np.float32)
    return weights @ values / weights.sum(1, keepdims=True).clip(min=1)


def _candidates(encoded: Encoded, probabilities: Tensor) -> _Candidates:
    """Each superpoint proposes its object. A mask is good if those in it, and those that claim it, agree with it."""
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
    return _Candidates((votes @ soft / votes.sum(1, keepdim=True)).cpu().numpy(), quality[leaders])


def _share_out(candidates: _Candidates, thing: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The owner of each superpoint, and each object's quality."""
    taken, kept, quality = np.zeros(len(sizes), bool), [], []
    for index, mask in enumerate(candidates.masks > 0.5):
        fresh = sizes[mask & ~taken].sum() / max(sizes[mask].sum(), 1)
        if fresh > 1 - MOSTLY_TAKEN:
            taken |= mask
            kept.append(index)
            quality.append(candidates.quality[index] * fresh)
    if not kept:
        return np.full(len(sizes), -1), np.zeros(0, np.float32)
    masks = candidates.masks[kept]
    best = (masks * np.array(quality)[:, None] ** 0.5).argmax(0)
    belongs = masks[best, np.arange(len(sizes))] > np.where(thing > 0.5, 0.2, 0.6)
    used, owner = np.unique(best[belongs], return_inverse=True)
    owners = np.full(len(sizes), -1)
    owners[belongs] = owner
    return owners, np.array(quality, np.float32)[used]
