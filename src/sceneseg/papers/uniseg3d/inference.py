"""Instance, panoptic and open-vocabulary inference exactly as UniSeg3D's release does it, on superpoints."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sceneseg.core.segments import Segments, look_up, membership
from sceneseg.core.surface import Surface
from sceneseg.network.decoder import Answer
from sceneseg.network.inputs import Cloud
from sceneseg.network.model import Model
from sceneseg.pipeline.masks.click import MASK_THRESHOLD, decode_clicks, mask_scores
from sceneseg.pipeline.masks.click import click as enforced_click
from sceneseg.pipeline.masks.encoding import Encoded, encode_cloud

CANDIDATES = 600
TOO_FEW_POINTS = 100
PANOPTIC_SCORE = 0.5
OPEN_VOCABULARY_SCORE = 0.6


def encode(model: Model, surface: Surface) -> Encoded:
    """One voxel grid, on the points as they are."""
    return encode_cloud(model, surface, Cloud.of(surface, model.device))


@torch.no_grad()
def class_logits(encoded: Encoded) -> Tensor:
    """[M, things + 1]: the instance head's answer for each superpoint's query. The last logit is "none"."""
    answer = Answer(encoded.prediction.hidden[None], encoded.prediction.masks[None])
    return encoded.model.network.instance_head(answer, encoded.memory)[0]


def matrix_nms(masks: Tensor, labels: Tensor) -> Tensor:
    """The linear decay of each soft mask's score, given masks ordered best first."""
    overlap, area = masks @ masks.T, masks.sum(1)
    iou = (overlap / (area[:, None] + area - overlap).clamp(min=1e-12) * (labels[:, None] == labels)).triu(1)
    suppressed = iou.amax(0)[:, None]
    # A mask that is itself an exact duplicate (0 / 0) suppresses nothing.
    return torch.where(suppressed < 1, (1 - iou) / (1 - suppressed), 1).amin(0)


def instances(encoded: Encoded, *, by_iou: bool = False, lowest_score: float = 0.0) -> Segments:
    """Overlapping masks with their classes, best first."""
    prediction, classes = encoded.prediction, encoded.model.config.classes
    things = np.array(encoded.model.config.things, int)
    if not len(things):
        return Segments.from_masks(np.zeros((0, len(prediction.masks)), bool), np.zeros(0), classes, labels=things)
    table = class_logits(encoded).softmax(1)[:, :-1]
    if by_iou:
        table = table * prediction.iou[:, None]
    scores, chosen = table.flatten().topk(min(CANDIDATES, table.numel()))
    logits = prediction.masks[chosen // len(things)]
    scores, order = (scores * mask_scores(logits)).sort(descending=True, stable=True)
    soft, labels = logits[order].sigmoid(), (chosen % len(things))[order]
    scores, order = (scores * matrix_nms(soft, labels)).sort(descending=True, stable=True)
    masks, labels = soft[order] > MASK_THRESHOLD, labels[order]
    keep = (scores > lowest_score) & (masks.float() @ encoded.memory.sizes[0] > TOO_FEW_POINTS)
    chosen = things[labels[keep].cpu().numpy()]
    return Segments.from_masks(masks[keep].cpu().numpy(), scores[keep].cpu().numpy(), classes, labels=chosen)


def panoptic(encoded: Encoded) -> Segments:
    """The sure instances, each without what better ones hold, beside the semantic arg-max."""
    found = instances(encoded, by_iou=True, lowest_score=PANOPTIC_SCORE)
    assert found.labels is not None
    visible = membership(found.owner, len(found))
    kept = np.flatnonzero(visible @ encoded.surface.sizes > TOO_FEW_POINTS)
    logits = encoded.prediction.semantic_logits[:, :-1]  # the paper's recipe does not train "none"
    probabilities = logits.softmax(1).cpu().numpy()
    semantic = logits.argmax(1).cpu().numpy()
    scores = found.scores[kept].clip(0, 1)
    return Segments(visible[kept], scores, found.classes, probabilities, found.labels[kept], semantic)


def panoptic_classes(found: Segments, stuff: Sequence[str]) -> np.ndarray:
    """int [M]: the class of each superpoint's object in `panoptic`, else its likeliest stuff class, else -1."""
    assert found.labels is not None and found.probabilities is not None
    columns = np.array([found.classes.index(name) for name in stuff], int)
    background = columns[found.probabilities[:, columns].argmax(1)] if len(stuff) else -1
    return np.where(found.owner >= 0, look_up(found.labels, found.owner), background)


def click(encoded: Encoded, positive: Sequence[int], negative: Sequence[int] = ()) -> tuple[np.ndarray, float]:
    """The paper knows single clicks, and takes their masks as they come. Several are answered the default way."""
    rule = decode_clicks if len(positive) + len(negative) == 1 else enforced_click
    return rule(encoded, positive, negative)


@torch.no_grad()
def click_classes(encoded: Encoded, superpoint: int) -> np.ndarray:
    """[things]: the instance head's probabilities for one click."""
    network, memory = encoded.model.network, encoded.memory
    clicks = torch.tensor([[[superpoint]]], device=encoded.model.device)
    [answer] = network.decoder(memory, network.click_queries(memory, clicks, clicks < 0))
    return network.instance_head(answer, memory)[0, 0].softmax(0)[:-1].cpu().numpy()


@torch.no_grad()
def refer(encoded: Encoded, embedding: np.ndarray) -> np.ndarray:
    """float32 [M]: how likely each superpoint is to be what a sentence, embedded by the model's text encoder, means."""
    model = encoded.model
    sentence = torch.tensor(embedding, dtype=torch.float32, device=model.device)[None, None]
    [answer] = model.network.decoder(encoded.memory, model.network.text_queries(sentence))
    return answer.masks[0, 0].sigmoid().cpu().numpy()


def open_vocabulary_masks(encoded: Encoded) -> Segments:
    """The class-free masks that the paper hands to Open3DIS for naming."""
    prediction = encoded.prediction
    confidence = mask_scores(prediction.masks) * prediction.iou
    keep = confidence > OPEN_VOCABULARY_SCORE
    masks = prediction.masks[keep].sigmoid() > MASK_THRESHOLD
    return Segments.from_masks(masks.cpu().numpy(), confidence[keep].cpu().numpy())
