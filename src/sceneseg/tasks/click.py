"""One object from positive and negative clicks."""

from collections.abc import Sequence

import numpy as np
import torch

from sceneseg.geometry.surface import Surface
from sceneseg.network.uniseg3d import merge_clicks
from sceneseg.tasks.encoding import Encoded
from sceneseg.tasks.paper import MASK_THRESHOLD, mask_scores


@torch.no_grad()
def click(encoded: Encoded, positive: Sequence[int], negative: Sequence[int] = ()) -> tuple[np.ndarray, float]:
    """A mask over the working points, and its score. Clicks are indices of working points."""
    network, surface, device = encoded.model.network, encoded.surface, encoded.model.device
    points = np.array([*positive, *negative], int)
    wanted = np.arange(len(points)) < len(positive)
    superpoints = torch.tensor(surface.superpoints[points], device=device).long()[None, None]
    refused = torch.tensor(~wanted, device=device)[None, None]
    [answer] = network.decoder(encoded.memory, network.click_queries(encoded.memory, superpoints, refused))
    logits = merge_clicks(answer, superpoints, refused).masks[0]
    mask = (logits[0].sigmoid() > MASK_THRESHOLD).cpu().numpy()[surface.superpoints]
    if len(points) > 1 or encoded.model.config.inference != "paper":
        _obey(mask, surface, points, wanted)
    return mask, float(mask_scores(logits)[0])


def _obey(mask: np.ndarray, surface: Surface, points: np.ndarray, wanted: np.ndarray) -> None:
    """Give each point of a clicked superpoint the sign of the nearest click in it, cutting it where signs differ."""
    clicked = surface.superpoints[points]
    members = np.flatnonzero(np.isin(surface.superpoints, clicked))
    distances = np.linalg.norm(surface.xyz[members, None] - surface.xyz[points], axis=2)
    distances[surface.superpoints[members, None] != clicked] = np.inf
    mask[members] = wanted[distances.argmin(1)]
