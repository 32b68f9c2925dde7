"""UniSeg3D's whole training loss: one pass of the decoder for every task, and the weighted terms."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from sceneseg.core.errors import SceneSegError
from sceneseg.network.decoder import Answer, Memory, take
from sceneseg.network.uniseg3d import UniSeg3D, join_queries, merge_clicks
from sceneseg.training import losses
from sceneseg.training.clicks import meant_masks, simulate_clicks
from sceneseg.training.losses import Term, cross_entropy, mask_losses, scene_mean, true_masks
from sceneseg.training.matching import by_query, match_hungarian, match_inside
from sceneseg.training.recipe import Losses
from sceneseg.training.targets import Targets

Terms = Iterator[tuple[str, Term]]
CLASS_COST = 0.5


@dataclass(frozen=True, eq=False)
class _Set:
    """One prediction set, split by task."""

    unified: Answer
    clicks: Answer
    texts: Answer
    logits: tuple[Tensor, Tensor, Tensor] | None  # of the instance head, in the same order
    last: bool


@dataclass(frozen=True, eq=False)
class _Matched:
    """Unified queries beside their true masks."""

    answer: Answer  # [B, P, ...]
    truth: Tensor  # [B, P, M]
    present: Tensor  # bool [B, P]
    targets: Tensor  # [B, Q]: each query's mask, or -1


def pick(values: Tensor, indices: Tensor) -> Tensor:
    """`values` [B, M] at `indices` [B, Q]; -1 where the index is."""
    return values.gather(1, indices.clamp(min=0)).masked_fill(indices < 0, -1)


class Objective(nn.Module):
    def __init__(self, network: UniSeg3D, weights: Losses, *, freeze_norms: bool = False) -> None:
        """`freeze_norms` keeps the backbone's statistics, which a small batch would spoil."""
        super().__init__()
        if weights.instance_class and not network.paper_heads:
            raise SceneSegError("losses.instance_class trains a head that this kind of model lacks. Leave it at 0.")
        self.network, self.weights, self.freeze_norms = network, weights, freeze_norms
        self.log_scale = nn.Parameter(torch.tensor(math.log(weights.contrastive_scale)))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.network.backbone.train(mode and not self.freeze_norms)
        return self

    def forward(self, targets: Targets) -> dict[str, Term]:
        memory = self.network.encode(targets.batch)
        meant = meant_masks(targets), true_masks(targets.owner, targets.described)
        sets = self._decode(memory, targets, meant[0])
        semantic = self.network.semantic_head(sets[-1].unified, memory)
        ious = [self.network.predict_iou(one.unified) for one in sets]
        terms: dict[str, Term] = {}
        with torch.autocast(memory.sizes.device.type, enabled=False):
            parts = [self._of_set(one, iou, targets, meant) for one, iou in zip(sets, ious, strict=True)]
            for part in [*parts, self._of_scene(semantic, memory, targets)]:
                for name, term in part:
                    terms[name] = terms[name] + term if name in terms else term
        return terms

    def _decode(self, memory: Memory, targets: Targets, clicked_masks: Tensor) -> list[_Set]:
        network, weights = self.network, self.weights
        # Without gradients, autocast would cache weights that the pass below could not train.
        device = memory.sizes.device.type
        with torch.autocast(device, torch.get_autocast_dtype(device), torch.is_autocast_enabled(device), False):
            clicks, negative = simulate_clicks(network, memory, targets, clicked_masks)
        parts = [network.unified_queries(memory, targets.queries), network.click_queries(memory, clicks, negative)]
        if network.has_text_query:
            parts.append(network.text_queries(targets.sentences))
        first_click = targets.queries.shape[1]
        first_text = first_click + clicks[0].numel()
        answers = network.decoder(memory, join_queries(parts), every_layer=weights.deep_supervision)
        sets = []
        for answer in answers:
            unified, texts = answer[:first_click], answer[first_text:]
            clicked = merge_clicks(answer[first_click:first_text], clicks, negative)
            logits = None
            if weights.instance_class:
                head = network.instance_head
                logits = (head(unified, memory), head(clicked, memory), head(texts, memory))
            sets.append(_Set(unified, clicked, texts, logits, answer is answers[-1]))
        return sets

    def _of_set(self, one: _Set, iou: Tensor, targets: Targets, meant: tuple[Tensor, Tensor]) -> Terms:
        """`meant` holds the true masks of the click and the text prompts."""
        weights, exists = self.weights, targets.queries >= 0
        class_costs = None
        if one.logits:
            labels = targets.labels.clamp(min=0)[:, None].expand(-1, exists.shape[1], -1)
            class_costs = -CLASS_COST * one.logits[0].detach().softmax(2).gather(2, labels)
        real = self._match(one.unified, targets, targets.owner, targets.labels >= 0, exists, class_costs)
        yield "mask", self._mask_term(real.answer.masks, real.truth, real.present, targets, one.last)
        matched = [real]
        if weights.pseudo:
            fake = self._match(
                one.unified, targets, targets.pseudo, targets.pseudo_ids >= 0, exists & (real.targets < 0)
            )
            yield "pseudo", self._mask_term(fake.answer.masks, fake.truth, fake.present, targets, True) * weights.pseudo
            matched.append(fake)
            exists = exists & (fake.targets < 0)
        if one.logits:
            nothing = real.targets < 0
            labels = pick(targets.labels, real.targets).masked_fill(nothing, one.logits[0].shape[2] - 1)
            emphasis = exists * torch.where(nothing, weights.no_object, 1.0)
            yield "class", scene_mean(cross_entropy(one.logits[0], labels), emphasis) * weights.instance_class
        if self.network.architecture.prompts:
            yield "iou", self._iou_term(iou, matched, targets) * weights.iou
            yield "click", self._prompt_term(one, 1, meant[0], targets.clicked, targets) * weights.click
        if self.network.has_text_query:
            yield "text", self._prompt_term(one, 2, meant[1], targets.described, targets) * weights.text
            if one.last and weights.inter_task:
                yield from ((name, term * weights.inter_task) for name, term in self._between_tasks(one, real, targets))

    def _match(
        self, answer: Answer, targets: Targets, owner: Tensor, masks: Tensor, free: Tensor, extra: Tensor | None = None
    ) -> _Matched:
        """Match `free` queries to the `masks` (bool [B, G]) that `owner` draws, at an `extra` cost."""
        own = pick(owner, targets.queries).masked_fill(~free, -1)
        if self.weights.matching == "every":
            return _Matched(answer, true_masks(owner, own), own >= 0, own)
        ids = torch.arange(masks.shape[1], device=masks.device).expand_as(masks)
        truth = true_masks(owner, ids)
        costs = losses.mask_costs(answer.masks.detach(), truth, targets.weights) + (0 if extra is None else extra)
        if self.weights.matching == "inside":
            matches = match_inside(costs, own[..., None] == ids[:, None])
        else:
            matches = match_hungarian(costs, free, truth.any(2))
        chosen = Answer(take(answer.hidden, matches), take(answer.masks, matches))
        return _Matched(chosen, truth, matches >= 0, by_query(matches, free.shape[1]))

    def _mask_term(self, logits: Tensor, truth: Tensor, present: Tensor, targets: Targets, last: bool) -> Term:
        entropy, dice = mask_losses(logits, truth, targets.weights)
        weights = self.weights
        return scene_mean(weights.bce * entropy + (weights.dice if last else weights.early_dice) * dice, present)

    def _iou_term(self, predicted: Tensor, matched: list[_Matched], targets: Targets) -> Term:
        errors, present = [], []
        for pairs in matched:
            actual = losses.mask_iou(pairs.answer.masks, pairs.truth, targets.weights)
            errors.append(predicted - (actual if self.weights.matching == "every" else pick(actual, pairs.targets)))
            present.append(pairs.targets >= 0)
        term = scene_mean(torch.cat(errors, 1).square(), torch.cat(present, 1))
        return Term(term.values, torch.ones_like(term.present))

    def _prompt_term(self, one: _Set, task: int, truth: Tensor, objects: Tensor, targets: Targets) -> Term:
        answer = (one.unified, one.clicks, one.texts)[task]
        term = self._mask_term(answer.masks, truth, objects >= 0, targets, one.last)
        if one.logits:
            entropy = cross_entropy(one.logits[task], pick(targets.labels, objects))
            term = term + scene_mean(entropy, objects >= 0) * self.weights.instance_class
        return term

    def _between_tasks(self, one: _Set, real: _Matched, targets: Targets) -> Terms:
        weights, clicked = self.weights, targets.clicked >= 0
        same = (targets.described[..., None] == targets.clicked[:, None]) & clicked[:, None]
        paired, partner = same.max(2)
        similarity = losses.similarities(take(one.clicks.hidden, partner), one.texts.hidden)
        yield "contrastive", losses.contrastive(similarity, paired, self.log_scale.exp()) * weights.contrastive
        yield "ranking", losses.ranking(similarity, paired) * weights.ranking
        if one.logits:
            taught = losses.class_distillation(one.logits[2], take(one.logits[1], partner), paired)
            yield "click_to_text", taught * weights.click_to_text
        if weights.matching != "every":
            # As in the release, a scene with an unmatched object takes no part.
            complete = (real.present.gather(1, targets.clicked.clamp(min=0)) | ~clicked).all(1, keepdim=True)
            generic = take(real.answer.masks, targets.clicked)
            taught = losses.mask_distillation(generic, one.clicks.masks, clicked & complete, targets.weights > 0)
            yield "click_to_generic", taught * weights.click_to_generic

    def _of_scene(self, logits: Tensor, memory: Memory, targets: Targets) -> Terms:
        weights, labels = self.weights, pick(targets.semantic, targets.queries)
        emphasis = torch.where((labels >= 0) & (pick(targets.owner, targets.queries) < 0), weights.stuff, 1.0)
        if weights.unlabelled_is_none:
            entropy = cross_entropy(logits, labels.masked_fill(labels < 0, logits.shape[2] - 1))
            emphasis = emphasis * (targets.queries >= 0)
        else:
            entropy, emphasis = cross_entropy(logits[..., :-1], labels), emphasis * (labels >= 0)
        yield "semantic", scene_mean(entropy, emphasis) * weights.semantic
        if weights.vote and self.network.architecture.spatial:
            ids = torch.arange(targets.labels.shape[1], device=labels.device).expand_as(targets.labels)
            members = true_masks(targets.owner, ids) * memory.sizes[:, None]
            centers = members @ memory.centers / members.sum(2, keepdim=True).clamp(min=1)
            misses = (memory.votes - take(centers, targets.owner)).abs().sum(2)
            yield "vote", scene_mean(misses, targets.owner >= 0) * weights.vote
