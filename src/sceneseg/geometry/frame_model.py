"""A small network that reads a scan's cues: which way is up, how large the scan is, and whether it is a room.

`sceneseg.training.frame` fits it on generated scans.
"""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from sceneseg.geometry.cues import CUES, ONE_WAY, SHORTEST

STEP = 0.05  # between the natural logarithms of neighbouring sizes
_LENGTH_BINS = 120  # of a length in the scan, from SHORTEST times its size
_METRIC_BINS, _LEAST_METRES = 100, 0.1  # of a length in metres
# The log metres that `Cues.size` may stand for.
LOG_SIZES = np.log(_LEAST_METRES / SHORTEST) + STEP * np.arange(1 - _LENGTH_BINS, _METRIC_BINS)
_WIDTH, _SIDE_WIDTH = 64, 32
_RUN = ONE_WAY.index("run")
_HEIGHTS = [len(ONE_WAY) + ONE_WAY.index(name) for name in ("plane", "bound", "gap")]  # against the axis
_ROLES = 6  # kinds of point, such as table tops, for each of those heights and for the width
_PATTERNS, _KNOTS = 8, 23
_REVERSED = torch.cat([torch.arange(2 * len(ONE_WAY)).roll(len(ONE_WAY)), torch.arange(2 * len(ONE_WAY), CUES)])


class FrameNetwork(nn.Module):
    """Each point is embedded under each of the six ways up, in the same way whatever the heading.

    The mean embedding scores a way up. For the size, points take roles, and each role makes a histogram of its log
    heights. Scaling a scan only shifts those, so a convolution matches them with the heights that rooms have.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(CUES))
        self.register_buffer("deviation", torch.ones(CUES))
        self.sideways = nn.Linear(CUES, _SIDE_WIDTH)
        self.around = nn.Linear(_SIDE_WIDTH, _WIDTH)
        self.vertical = nn.Linear(CUES, _WIDTH)
        self.embedding = nn.Sequential(nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU())
        self.up = _layers(_WIDTH, _WIDTH, 1)
        self.context = _layers(_WIDTH, _WIDTH, _WIDTH)
        self.roles = _layers(_WIDTH, _WIDTH, (len(_HEIGHTS) + 1) * _ROLES)
        self.patterns = nn.Parameter(0.02 * torch.randn(_PATTERNS, (len(_HEIGHTS) + 1) * _ROLES, _METRIC_BINS))
        self.coarse = _layers(_WIDTH, _WIDTH, (_PATTERNS + 2) * _KNOTS)
        self.kinds = nn.Linear(_PATTERNS, 2)

    def up_chances(self, cues: np.ndarray) -> np.ndarray:
        """float64 [R * 6]: the chance that each direction is up, from the cues [R, 3, points, CUES] of R rival axes."""
        return self.up_logits(torch.from_numpy(cues)).flatten().double().softmax(0).numpy()

    def size_chances(self, cues: np.ndarray, up: int) -> np.ndarray:
        """float64 [2, LOG_SIZES]: the joint chance of kind and size, from one scan's cues [3, points, CUES]."""
        logits = self.size_logits(torch.from_numpy(cues)[None], torch.tensor([up]))
        return logits.flatten().double().softmax(0).view(2, -1).numpy()

    def up_logits(self, cues: Tensor) -> Tensor:
        """[B, 6]: how much each direction of the cues [B, 3, points, CUES] looks like up."""
        sides = self._sides(cues)
        around = self.around(sides.roll(1, 1) + sides.roll(2, 1))
        logits = [self.up(self.embedding(way + around).mean(2)) for way in self._both_ways(self.vertical, cues)]
        return torch.cat(logits, 2).flatten(1)

    def size_logits(self, cues: Tensor, up: Tensor) -> Tensor:
        """[B, 2, LOG_SIZES]: of each size for a room, then for anything else, if direction `up` [B] is up."""
        scans = torch.arange(len(cues))[:, None]
        vertical = cues[scans[:, 0], up // 2]
        vertical[up % 2 == 1] = vertical[up % 2 == 1][..., _REVERSED]
        level = cues[scans, (up[:, None] // 2 + torch.tensor([1, 2])) % 3]
        points = self.embedding(self._both_ways(self.vertical, vertical)[0] + self.around(self._sides(level).sum(1)))
        whole = points.mean(1)
        roles = functional.softplus(self.roles(points + self.context(whole)[:, None]))
        widths = torch.logaddexp(level[..., _RUN].float(), level[..., len(ONE_WAY) + _RUN].float()).amin(1)
        lengths = torch.cat([vertical[..., _HEIGHTS].float(), widths[..., None]], 2)
        matches = _convolve(_histograms(roles.float(), lengths).flip(2), self.patterns)
        knots = self.coarse(whole).unflatten(1, (-1, _KNOTS)).float()
        coarse = functional.interpolate(knots, len(LOG_SIZES), mode="linear", align_corners=True)
        return self.kinds(functional.softplus(matches + coarse[:, 2:]).mT).mT + 3 * coarse[:, :2]

    def _both_ways(self, layer: nn.Linear, cues: Tensor) -> list[Tensor]:
        """A layer of the standardised cues, looking along their axis and against it."""
        weight = layer.weight / self.deviation
        bias = layer.bias - (weight * self.mean).sum(1)
        return [functional.linear(cues, weights, bias) for weights in (weight, weight[:, _REVERSED])]

    def _sides(self, cues: Tensor) -> Tensor:
        """What each axis says if it is level, whichever way it points."""
        along, against = self._both_ways(self.sideways, cues)
        return along.relu() + against.relu()


def _convolve(signals: Tensor, kernels: Tensor) -> Tensor:
    """[B, O, LOG_SIZES]: the full convolution of [B, C, n] with [O, C, k], which is quicker by Fourier transform."""
    spectra = torch.einsum("bcf,ocf->bof", torch.fft.rfft(signals, 256), torch.fft.rfft(kernels, 256))
    return torch.fft.irfft(spectra)[..., : len(LOG_SIZES)]


def _layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def _histograms(roles: Tensor, lengths: Tensor) -> Tensor:
    """[B, L * roles, bins]: the smoothed weight of each role [B, points, L * roles] over its length [B, points, L]."""
    bins = ((lengths - np.log(SHORTEST)) / STEP).round().long()
    known = (bins > 0) & (bins < _LENGTH_BINS)
    weights = roles * known.repeat_interleave(_ROLES, 2)
    places = bins.clamp(0, _LENGTH_BINS - 1).repeat_interleave(_ROLES, 2)
    totals = weights.new_zeros(len(roles), _LENGTH_BINS, roles.shape[2]).scatter_add_(1, places, weights)
    padded = functional.pad(totals.transpose(1, 2), (1, 1))
    smoothed = padded[..., :-2] + 2 * padded[..., 1:-1] + padded[..., 2:]
    return torch.log1p(smoothed * (8 / roles.shape[1]))


@cache
def load_frame_network(path: Path) -> FrameNetwork:
    with torch.random.fork_rng(devices=[]):
        network = FrameNetwork()
    network.load_state_dict(load_file(path))
    return network.eval().requires_grad_(False)
