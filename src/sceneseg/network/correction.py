"""What teaching adds to a frozen network: a kernel classifier that shifts the log odds of the user's classes."""

import torch
from torch import Tensor, nn

from sceneseg.network.config import CorrectionConfig


def kernel(features: Tensor, landmarks: Tensor) -> Tensor:
    """[M, L]: exp(-|feature - landmark|^2 / 2)."""
    return torch.exp(-torch.cdist(features, landmarks).square() / 2)


class Correction(nn.Module):
    """C classes, L landmarks, D features. Far from every landmark it changes nothing."""

    scale: Tensor  # [D], the factor of each feature
    landmarks: Tensor  # [L, D], scaled features of labelled superpoints
    weights: Tensor  # [L, C]
    least_areas: Tensor  # [C], square metres: a smaller region of the class is no object

    def __init__(self, config: CorrectionConfig) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(config.features))
        self.register_buffer("landmarks", torch.zeros(config.landmarks, config.features))
        self.register_buffer("weights", torch.zeros(config.landmarks, len(config.classes)))
        self.register_buffer("least_areas", torch.zeros(len(config.classes)))

    def forward(self, features: Tensor) -> Tensor:
        """[M, C]: what is added to each class's log odds, from `features` [M, D]."""
        return kernel(features.to(self.scale) * self.scale, self.landmarks) @ self.weights
