"""One object from positive and negative clicks."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sceneseg.core.surface import Surface
from sceneseg.network.uniseg3d import merge_clicks
from sceneseg.pipeline.masks.encoding import Encoded

MASK_THRESHOLD = 0.4  # UniSeg3D's


def mask_scores(logits: Tensor) -> Tensor:
    """The mean probability inside each mask."""
    inside = logits > 0
    return (logits.sigmoid() * inside).sum(1) / (inside.sum(1) + 1e-6)


@torch.no_grad()
def decode_clicks(encoded: Encoded, positive: Sequence[int], negative: Sequence[int]) -> tuple[np.ndarray, float]:
    """The network's mask over the working points, and its score. Clicks are indices of working points."""
    network, surface, device = encoded.model.network, encoded.surface, encoded.model.device
    superpoints = torch.tensor(surface.superpoints[[*positive, *negative]], device=device).long()[None, None]
    refused = torch.arange(superpoints.shape[2], device=device)[None, None] >= len(positive)
    [answer] = network.decoder(encoded.memory, network.click_queries(encoded.memory, superpoints, refused))
    logits = merge_clicks(answer, superpoints, refused).masks[0]
    mask = (logits[0].sigmoid() > MASK_THRESHOLD).cpu().numpy()[surface.superpoints]
    return mask, float(mask_scores(logits)[0])


def click(encoded: Encoded, positive: Sequence[int], negative: Sequence[int] = ()) -> tuple[np.ndarray, float]:
    """As `decode_clicks`, but the mask holds every positive click and no negative one."""
    mask, score = decode_clicks(encoded, positive, negative)
    points = np.array([*positive, *negative], int)
    _enforce_clicks(mask, encoded.surface, points, np.arange(len(points)) < len(positive))
    return mask, score


def _enforce_clicks(mask: np.ndarray, surface: Surface, points: np.ndarray, wanted: np.ndarray) -> None:
    """Give each point of a clicked superpoint the sign of the nearest click in it, cutting it where signs differ."""
    clicked = surface.superpoints[points]
    members = np.flatnonzero(np.isin(surface.superpoints, clicked))
    distances = np.linalg.norm(surface.xyz[members, None] - surface.xyz[points], axis=2)
    distances[surface.superpoints[members, None] != clicked] = np.inf
    mask[members] = wanted[distances.argmin(1)]
