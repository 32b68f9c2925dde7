"""The network's own answer to clicks, which the paper's models give."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sceneseg.network.decoder import Answer
from sceneseg.network.uniseg3d import merge_clicks
from sceneseg.pipeline.masks.encoding import Encoded

MASK_THRESHOLD = 0.4  # UniSeg3D's


def mask_scores(logits: Tensor) -> Tensor:
    """The mean probability inside each mask."""
    inside = logits > 0
    return (logits.sigmoid() * inside).sum(1) / (inside.sum(1) + 1e-6)


@torch.no_grad()
def ask_network(encoded: Encoded, positive: np.ndarray, negative: np.ndarray) -> tuple[Answer, Tensor, Tensor]:
    """The answer to each clicked superpoint, with the clicks [1, 1, K] and which of them are negative."""
    network, device = encoded.model.network, encoded.model.device
    superpoints = torch.tensor(np.concatenate([positive, negative]), device=device).long()[None, None]
    refused = torch.arange(superpoints.shape[2], device=device)[None, None] >= len(positive)
    [answer] = network.decoder(encoded.memory, network.click_queries(encoded.memory, superpoints, refused))
    return answer, superpoints, refused


def decode_clicks(encoded: Encoded, positive: Sequence[int], negative: Sequence[int]) -> tuple[np.ndarray, float]:
    """The network's mask over the working points, and its score. Clicks are indices of working points."""
    surface = encoded.surface
    answer, superpoints, refused = ask_network(
        encoded, surface.superpoints[list(positive)], surface.superpoints[list(negative)]
    )
    logits = merge_clicks(answer, superpoints, refused).masks[0]
    mask = (logits[0].sigmoid() > MASK_THRESHOLD).cpu().numpy()[surface.superpoints]
    return mask, float(mask_scores(logits)[0])


def click(encoded: Encoded, positive: Sequence[int], negative: Sequence[int] = ()) -> tuple[np.ndarray, float]:
    """As `decode_clicks`, but the mask holds every positive click and no negative one."""
    mask, score = decode_clicks(encoded, positive, negative)
    enforce_clicks(mask, encoded.surface.xyz, encoded.surface.superpoints, positive, negative)
    return mask, score


def enforce_clicks(
    mask: np.ndarray, xyz: np.ndarray, regions: np.ndarray, positive: Sequence[int], negative: Sequence[int]
) -> None:
    """Give each point of a clicked region (`regions` is int [n]) the sign of the nearest click in that region."""
    points = np.array([*positive, *negative], int)
    members = np.flatnonzero(np.isin(regions, regions[points], kind="table"))
    distances = np.linalg.norm(xyz[members, None] - xyz[points], axis=2)
    distances[regions[members, None] != regions[points]] = np.inf
    mask[members] = distances.argmin(1) < len(positive)
