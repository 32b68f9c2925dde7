"""Corrective clicks, placed as a person would: deep inside the largest error."""

import torch
from torch import Tensor

from sceneseg.network.decoder import Memory
from sceneseg.network.uniseg3d import UniSeg3D, merge_clicks
from sceneseg.training.losses import true_masks
from sceneseg.training.targets import Targets


def meant_masks(targets: Targets) -> Tensor:
    """float32 [B, P, M]: what each prompt's clicks are meant to select."""
    truth, centers = true_masks(targets.owner, targets.clicked), targets.batch.centers
    with torch.autocast(truth.device.type, enabled=False):
        along = targets.cuts @ centers.mT
    side = along - (along * truth).sum(2, keepdim=True) / truth.sum(2, keepdim=True).clamp(min=1)
    clicked_side = side.gather(2, targets.clicks.clamp(min=0)[..., None])
    return truth * (side * clicked_side >= 0) + true_masks(targets.owner, targets.partners)


@torch.no_grad()
def simulate_clicks(network: UniSeg3D, memory: Memory, targets: Targets, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Superpoints (-1 for no click) and whether each click is negative, both [B, P, 1 + rounds]."""
    clicks = targets.clicks[..., None]
    negative = torch.zeros_like(clicks, dtype=torch.bool)
    for turn in range(targets.rounds):
        [answer] = network.decoder(memory, network.click_queries(memory, clicks, negative))
        said = merge_clicks(answer, clicks, negative).masks > 0
        errors = (said.to(torch.int8) - truth.to(torch.int8)) * (targets.weights > 0)[:, None]
        errors.scatter_(2, clicks.where(clicks >= 0, clicks[..., :1]).clamp(min=0), 0)  # clicks always take effect
        click, extra = deepest_error(errors, targets.neighbours, targets.distances)
        clicks = torch.cat([clicks, click.masked_fill(targets.budgets <= turn, -1)[..., None]], 2)
        negative = torch.cat([negative, extra[..., None]], 2)
    return clicks, negative


def deepest_error(errors: Tensor, neighbours: Tensor, distances: Tensor) -> tuple[Tensor, Tensor]:
    """The superpoint farthest from any with another error (-1 if there is no error), and whether it is an excess.

    `errors` [B, P, M] is 1 for excess, -1 for missed and 0 for right; `neighbours` and `distances` are [B, M, k].
    """
    index = neighbours.clamp(min=0).flatten(1)[:, None].expand(-1, errors.shape[1], -1)
    alike = errors.gather(2, index).unflatten(2, neighbours.shape[1:]) == errors[..., None]
    depth = torch.where(alike, distances[:, None, :, -1:], distances[:, None]).amin(3)
    deepest, click = depth.masked_fill(errors == 0, -1).max(2)
    return click.masked_fill(deepest < 0, -1), errors.gather(2, click[..., None])[..., 0] > 0
