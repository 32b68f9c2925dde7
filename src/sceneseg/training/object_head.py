"""Fitting the object head of a trained network to its own masks. The rest of the network stays as it is."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sceneseg.core.segments import membership
from sceneseg.network.heads import ObjectHead
from sceneseg.network.inputs import Cloud
from sceneseg.network.model import Model
from sceneseg.pipeline.masks.candidates import find_candidates
from sceneseg.pipeline.masks.encoding import encode_cloud
from sceneseg.pipeline.masks.evidence import Evidence
from sceneseg.pipeline.masks.object_classes import head_inputs
from sceneseg.training.augment import augment
from sceneseg.training.example import Example
from sceneseg.training.recipe import PRETRAIN

WIDTH = 256
LEAST_IOU = 0.35  # of a mask with the object whose class it is taught
_AUGMENTATION = replace(PRETRAIN.augmentation, turn=0, scale=(0.85, 1.15), stretch=0.12, color_drop=0.04)
_BATCH, _EPOCHS, _RATE, _DECAY = 192, 14, 3e-3, 0.3

Samples = tuple[Tensor, Tensor, Tensor, Tensor]  # `head_inputs`; then each mask's class, and its weight


def samples_of(model: Model, example: Example, rng: np.random.Generator) -> Samples | None:
    """The candidates that overlap an object in a changed copy of a room. Each object's weights add up to one."""
    cloud = augment(Cloud.of(example.surface, model.device), example.middle, example.reach, _AUGMENTATION, rng)
    scanned = slice(example.sizes.sum())  # the points that fill gaps come last
    xyz, normals = (values[scanned].cpu().numpy() for values in (cloud.xyz, cloud.normals))
    rgb = None if cloud.rgb is None else cloud.rgb[scanned].byte().cpu().numpy()
    superpoints = example.surface.superpoints[scanned]
    surface = replace(example.surface, xyz=xyz, rgb=rgb, normals=normals, superpoints=superpoints, shade=None)
    encoded = encode_cloud(model, surface, cloud)
    evidence = Evidence.of(encoded)

    masks, truth = find_candidates(evidence), membership(example.owner, len(example.classes))
    shared = (masks * example.sizes @ truth.T).toarray()
    ious = shared / ((masks @ example.sizes)[:, None] + truth @ example.sizes - shared)
    rows = np.flatnonzero(ious.max(1, initial=0) > LEAST_IOU)
    if not len(rows):
        return None
    objects, weights = ious[rows].argmax(1), ious[rows].max(1) ** 2
    weights /= np.bincount(objects, weights)[objects]
    description, pooled = (part.cpu() for part in head_inputs(encoded, evidence, masks[rows]))
    return description, pooled, torch.tensor(example.classes[objects]), torch.tensor(weights)


@torch.enable_grad()
def fit_head(head: ObjectHead, samples: Samples) -> None:
    """Minimise the weighted cross-entropy, in place."""
    description, pooled, classes, weights = samples
    head.mean.copy_(description.mean(0))
    head.spread.copy_(description.std(0) + 0.03)
    steps = max(int(_EPOCHS * weights.sum() / _BATCH), 100)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, total_steps=steps)
    head.train()
    for batch in torch.multinomial(weights, steps * _BATCH, replacement=True).view(steps, _BATCH):
        optimizer.zero_grad()
        functional.cross_entropy(head(description[batch], pooled[batch]), classes[batch]).backward()
        optimizer.step()
        schedule.step()
    head.eval()


def with_object_head(model: Model, examples: Iterable[Example]) -> Model:
    """`model`, which is changed, with a head that is fitted to `examples`."""
    rng, one_grid = np.random.default_rng(0), replace(model, config=replace(model.config, grids=1))
    model.network.eval()
    found = [samples for example in examples if (samples := samples_of(one_grid, example, rng))]
    if not found:
        return model
    description, pooled, classes, weights = (torch.cat(column) for column in zip(*found, strict=True))
    head = ObjectHead(model.config.architecture, len(model.config.classes), WIDTH)
    fit_head(head, (description, pooled, classes, weights))
    model.network.object_head = head.to(model.device)
    return replace(model, config=replace(model.config, object_head=WIDTH))
