"""Instance, panoptic and open-vocabulary inference exactly as UniSeg3D's release does it, on superpoints."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sceneseg.tasks.encoding import Encoded

CANDIDATES = 600
MASK_THRESHOLD = 0.4
TOO_FEW_POINTS = 100
PANOPTIC_SCORE = 0.5
OPEN_VOCABULARY_SCORE = 0.6


@dataclass(frozen=True, eq=False)
class Proposals:
    """Overlapping masks, best first."""

    masks: np.ndarray  # bool [K, M]
    labels: np.ndarray  # int [K], index into the model's classes
    scores: np.ndarray  # float32 [K]


@dataclass(frozen=True, eq=False)
class Panoptic:
    semantic: np.ndarray  # int [M], the semantic arg-max
    owner: np.ndarray  # int [M], the object of each superpoint; -1 for stuff
    labels: np.ndarray  # int [K], index into the model's classes; objects are ordered best first
    scores: np.ndarray  # float32 [K]
    segment_classes: np.ndarray  # int [M], the object's class, else the likeliest stuff class; -1 if there is none


def mask_scores(logits: Tensor) -> Tensor:
    """The mean probability inside each mask."""
    inside = logits > 0
    return (logits.sigmoid() * inside).sum(1) / (inside.sum(1) + 1e-6)


def matrix_nms(masks: Tensor, labels: Tensor) -> Tensor:
    """The linear decay of each soft mask's score, given masks ordered best first."""
    overlap, area = masks @ masks.T, masks.sum(1)
    iou = (overlap / (area[:, None] + area - overlap).clamp(min=1e-12) * (labels[:, None] == labels)).triu(1)
    suppressed = iou.amax(0)[:, None]
    # A mask that is itself an exact duplicate (0 / 0) suppresses nothing.
    return torch.where(suppressed < 1, (1 - iou) / (1 - suppressed), 1).amin(0)


def instances(encoded: Encoded, *, by_iou: bool = False, lowest_score: float = 0.0) -> Proposals:
    prediction = encoded.prediction
    things = np.array(encoded.model.config.things, int)
    if not len(things):
        return Proposals(np.zeros((0, len(prediction.masks)), bool), things, np.zeros(0, np.float32))
    table = prediction.class_logits.softmax(1)[:, :-1]
    if by_iou:
        table = table * prediction.iou[:, None]
    scores, chosen = table.flatten().topk(min(CANDIDATES, table.numel()))
    logits = prediction.masks[chosen // len(things)]
    scores, order = (scores * mask_scores(logits)).sort(descending=True, stable=True)
    soft, labels = logits[order].sigmoid(), (chosen % len(things))[order]
    scores, order = (scores * matrix_nms(soft, labels)).sort(descending=True, stable=True)
    masks, labels = soft[order] > MASK_THRESHOLD, labels[order]
    keep = (scores > lowest_score) & (masks.float() @ encoded.memory.sizes[0] > TOO_FEW_POINTS)
    return Proposals(masks[keep].cpu().numpy(), things[labels[keep].cpu().numpy()], scores[keep].cpu().numpy())


def panoptic(encoded: Encoded) -> Panoptic:
    config, sizes = encoded.model.config, encoded.surface.sizes
    found = instances(encoded, by_iou=True, lowest_score=PANOPTIC_SCORE)
    count = len(found.scores)
    first = np.vstack([found.masks, np.ones(len(sizes), bool)]).argmax(0)
    kept = np.flatnonzero(np.bincount(first, sizes, count + 1)[:count] > TOO_FEW_POINTS)
    numbers = np.full(count + 1, -1)
    numbers[kept] = np.arange(len(kept))
    owner = numbers[first]

    logits = encoded.prediction.semantic_logits[:, :-1].cpu().numpy()
    stuff = np.array([config.classes.index(name) for name in config.stuff], int)
    classes = stuff[logits[:, stuff].argmax(1)] if len(stuff) else np.full(len(owner), -1)
    classes[owner >= 0] = found.labels[first[owner >= 0]]
    return Panoptic(logits.argmax(1), owner, found.labels[kept], found.scores[kept], classes)


def open_vocabulary_masks(encoded: Encoded) -> tuple[np.ndarray, np.ndarray]:
    """The class-free masks (bool [K, M]) and confidences that the paper hands to Open3DIS for naming."""
    prediction = encoded.prediction
    confidence = mask_scores(prediction.masks) * prediction.iou
    keep = confidence > OPEN_VOCABULARY_SCORE
    return (prediction.masks[keep].sigmoid() > MASK_THRESHOLD).cpu().numpy(), confidence[keep].cpu().numpy()
