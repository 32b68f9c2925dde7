"""UniSeg3D's loss terms, on padded batches. B scenes, M superpoints, P masks or pairs."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True, eq=False)
class Term:
    """One loss for each scene. It is averaged over the scenes that have it."""

    values: Tensor  # [B]; zero where absent
    present: Tensor  # bool [B]

    def __mul__(self, weight: float) -> "Term":
        return Term(self.values * weight, self.present)

    def __add__(self, other: "Term") -> "Term":
        return Term(self.values + other.values, self.present | other.present)


def scene_mean(values: Tensor, weights: Tensor) -> Term:
    """The weighted mean of [B, P] in each scene."""
    total = weights.sum(1, dtype=torch.float32)
    return Term((values * weights).sum(1) / total.clamp(min=1e-6), total > 0)


def true_masks(owner: Tensor, objects: Tensor) -> Tensor:
    """float32 [B, P, M]: the superpoints of each of `objects` [B, P]; empty for padding."""
    return (owner[:, None] == objects.masked_fill(objects < 0, -2)[..., None]).float()


def _sum(values: Tensor, weights: Tensor) -> Tensor:
    return (values @ weights[..., None])[..., 0]


def mask_losses(logits: Tensor, truth: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Binary cross-entropy and Dice, each [B, P], of masks [B, P, M] over superpoints with `weights` [B, M]."""
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    soft = logits.sigmoid()
    dice = 1 - (2 * _sum(soft * truth, weights) + 1) / (_sum(soft, weights) + _sum(truth, weights) + 1)
    return _sum(entropy, weights) / weights.sum(1, keepdim=True).clamp(min=1), dice


def mask_costs(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """[B, Q, G]: the sum of `mask_losses` for every query [B, Q, M] with every true mask [B, G, M]."""
    weighted, soft = (truth * weights[:, None]).mT, logits.sigmoid()
    entropy = _sum(functional.softplus(logits), weights)[..., None] - logits @ weighted
    dice = 1 - (2 * soft @ weighted + 1) / (_sum(soft, weights)[..., None] + weighted.sum(1, keepdim=True) + 1)
    return entropy / weights.sum(1).clamp(min=1)[:, None, None] + dice


@torch.no_grad()
def mask_iou(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    said = (logits >= 0).float()
    both = _sum(said * truth, weights)
    return both / (_sum(said, weights) + _sum(truth, weights) - both + 1e-6)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """[B, P] for logits [B, P, C]. A negative label counts as class 0, to be weighted out."""
    return -logits.log_softmax(2).gather(2, labels.clamp(min=0)[..., None])[..., 0]


def similarities(clicks: Tensor, texts: Tensor) -> Tensor:
    """[B, P, P]: the cosine of click i with text j."""
    return functional.normalize(clicks.float(), dim=2) @ functional.normalize(texts.float(), dim=2).mT


def contrastive(similarity: Tensor, paired: Tensor, scale: Tensor) -> Term:
    """Each click must pick out its text and each text its click, among the `paired` [B, P] ones."""
    logits = (scale * similarity).masked_fill(~(paired[:, :, None] & paired[:, None]), -1e4)
    both = logits.log_softmax(1) + logits.log_softmax(2)
    return scene_mean(-both.diagonal(dim1=1, dim2=2) / 2, paired)


def ranking(similarity: Tensor, paired: Tensor) -> Term:
    """How far other clicks are nearer to a text than its own, summed."""
    excess = (similarity - similarity.diagonal(dim1=1, dim2=2)[:, None]).relu()
    return Term((excess * (paired[:, :, None] & paired[:, None])).sum((1, 2)), paired.any(1))


def class_distillation(text_logits: Tensor, click_logits: Tensor, paired: Tensor) -> Term:
    teacher = click_logits.detach().sigmoid()
    entropy = functional.binary_cross_entropy_with_logits(text_logits, teacher, reduction="none")
    return scene_mean(entropy.mean(2), paired)


def mask_distillation(generic: Tensor, clicked: Tensor, objects: Tensor, known: Tensor) -> Term:
    """Generic masks follow click masks (both [B, P, M]) on the tenth of superpoints where a click is surest.

    `objects` [B, P] and `known` [B, M] say which rows and superpoints exist.
    """
    best, which = clicked.detach().masked_fill(~(objects[..., None] & known[:, None]), -torch.inf).max(1)
    rank = best.argsort(dim=1, descending=True).argsort(1)
    chosen = (rank < known.sum(1, keepdim=True) // 10) & objects.any(1, keepdim=True)
    student = generic.gather(1, which[:, None])[:, 0]
    return scene_mean(functional.binary_cross_entropy_with_logits(student, best.sigmoid(), reduction="none"), chosen)
