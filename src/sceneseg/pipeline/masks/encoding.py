"""A surface as the network sees it: computed once, then shared by every task."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sceneseg.core.surface import Surface
from sceneseg.geometry.gaps import fill_gaps
from sceneseg.network.decoder import Memory
from sceneseg.network.inputs import Cloud, make_batch
from sceneseg.network.model import Model

_GRID_SHIFT = 7 / 3  # voxels, so that the grids' borders differ at every level


@dataclass(frozen=True, eq=False)
class Prediction:
    """The answer of each superpoint's own query. The last semantic logit is "none"."""

    masks: Tensor  # [M, M], logits
    hidden: Tensor  # [M, W], the queries after the last layer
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
            answer.hidden[0],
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
        return cls(model, surface, model.network.decoder.make_memory(**tensors))


def encode(model: Model, surface: Surface) -> Encoded:
    return encode_cloud(model, surface, Cloud.of(fill_gaps(surface), model.device))


def _runs_in_bfloat16(model: Model) -> bool:
    """Where the processor has it. Its error, about 0.2% of a feature, is far less than moving the grid makes."""
    from sceneseg.sparse.simd import PACKED_PRODUCTS

    return PACKED_PRODUCTS and model.device.type == "cpu" and model.config.inference == "default"


@torch.no_grad()
def encode_cloud(model: Model, surface: Surface, cloud: Cloud) -> Encoded:
    """The backbone's features of `cloud`, whose superpoints are those of `surface`: one pass for each voxel grid."""
    network, passes = model.network, []
    for grid in range(model.config.grids):
        batch = make_batch([cloud], network.architecture, grid * _GRID_SHIFT)
        with torch.autocast("cpu", torch.bfloat16, enabled=_runs_in_bfloat16(model)):
            passes.append(network.superpoint_features(batch))
    features = torch.stack(passes).mean(0)
    sizes = torch.tensor(surface.sizes, dtype=torch.float32, device=model.device)[None]
    return Encoded(model, surface, network.decoder.make_memory(features, sizes, batch.centers))
