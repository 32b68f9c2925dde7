"""A surface as the network sees it: computed once, then shared by every task."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sceneseg.geometry.gaps import fill_gaps
from sceneseg.geometry.surface import Surface
from sceneseg.network.decoder import Memory
from sceneseg.network.inputs import Cloud, make_batch
from sceneseg.network.model import Model

# In voxels. Where a grid's borders fall is chance, so features are averaged over grids that differ at every level.
GRID_SHIFTS = 0.0, 7 / 3, 14 / 3
FILL_SPACING = 0.028  # metres
RECIPE = 1  # part of the cache's key: raise it when surfaces are encoded differently


@dataclass(frozen=True, eq=False)
class Prediction:
    """The answer of each superpoint's own query. The last logit of both heads is "none"."""

    masks: Tensor  # [M, M], logits
    class_logits: Tensor  # [M, things + 1]
    semantic_logits: Tensor  # [M, classes + 1]
    iou: Tensor  # [M]


@dataclass(frozen=True, eq=False)
class Encoded:
    model: Model
    surface: Surface
    memory: Memory

    @cached_property
    @torch.no_grad()
    def prediction(self) -> Prediction:
        network, memory = self.model.network, self.memory
        everything = torch.arange(memory.sizes.shape[1], device=self.model.device)[None]
        [answer] = network.decoder(memory, network.unified_queries(memory, everything))
        return Prediction(
            answer.masks[0],
            network.instance_head(answer, memory)[0],
            network.semantic_head(answer, memory)[0],
            network.predict_iou(answer)[0],
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """What `from_arrays` needs to skip the backbone."""
        return {name: getattr(self.memory, name).cpu().numpy() for name in ("features", "sizes", "centers")}

    @classmethod
    @torch.no_grad()
    def from_arrays(cls, model: Model, surface: Surface, arrays: Mapping[str, np.ndarray]) -> "Encoded":
        tensors = {name: torch.tensor(array, device=model.device) for name, array in arrays.items()}
        return cls(model, surface, model.network.decoder.remember(**tensors))


@torch.no_grad()
def encode(model: Model, surface: Surface) -> Encoded:
    network, voxel, features = model.network, model.config.architecture.voxel, []
    by_paper = model.config.inference == "paper"
    cloud = Cloud.of(surface if by_paper else fill_gaps(surface, FILL_SPACING), model.device)
    for shift in GRID_SHIFTS[: 1 if by_paper else None]:
        batch = make_batch([cloud], network.architecture, shift * voxel)
        features.append(network.superpoint_features(batch))
    sizes = torch.tensor(surface.sizes, dtype=torch.float32, device=model.device)[None]
    return Encoded(model, surface, network.decoder.remember(torch.stack(features).mean(0), sizes, batch.centers))
