"""Class heads. Those of queries give one logit for each of their classes, and a last one for "none"."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from sceneseg.network.config import Architecture
from sceneseg.network.decoder import Answer, Memory, mlp

LOGIT_SCALE = math.exp(4.6052)
_SHAPE_INPUTS = 11
_QUERY_WEIGHT = 0.7  # the queries are too sure to start from as they are


class TableHead(nn.Module):
    """Cosine between a mask's embedding and the text embeddings of the classes. "None" always scores zero."""

    table: Tensor  # [classes, prototypes, text width]

    def __init__(self, width: int, classes: int, prototypes: int, text_width: int) -> None:
        super().__init__()
        self.pool = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.embed = mlp(width, width, width, text_width)
        self.register_buffer("table", torch.zeros(classes, prototypes, text_width))

    def forward(self, answer: Answer, memory: Memory) -> Tensor:
        inside = (answer.masks > 0).float()
        pooled = (inside / (inside.sum(2, keepdim=True) + 1e-8)) @ memory.mask_features.float()
        embedding = functional.normalize(self.embed(answer.hidden + self.pool(pooled)).float(), dim=2)
        with torch.autocast(embedding.device.type, enabled=False):
            cosines = torch.einsum("bqd,cpd->bqcp", embedding, self.table).amax(3)
        return functional.pad(LOGIT_SCALE * cosines, (0, 1))


class LinearHead(nn.Module):
    """A class may have several rows, whose probabilities add up: a fine-tuned "chair" keeps each kind of chair."""

    def __init__(self, width: int, classes: int, prototypes: int, *, hidden: bool) -> None:
        super().__init__()
        self.prototypes = prototypes
        self.hidden = nn.Sequential(nn.Linear(width, width), nn.ReLU()) if hidden else nn.Identity()
        self.out = nn.Linear(width, (classes + 1) * prototypes)

    def forward(self, answer: Answer, memory: Memory) -> Tensor:
        logits = self.out(self.hidden(answer.hidden)).float()
        return logits if self.prototypes == 1 else logits.unflatten(2, (-1, self.prototypes)).logsumexp(3)


class ObjectHead(nn.Module):
    """The class of a mask, given that it is a whole object. `pipeline.masks.object_classes` makes its inputs."""

    mean: Tensor
    spread: Tensor

    def __init__(self, shape: Architecture, classes: int, width: int) -> None:
        super().__init__()
        inputs = shape.width + 3 * shape.channels[0] + classes + _SHAPE_INPUTS
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.layers = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(inputs, width), nn.ReLU(), nn.Dropout(0.2), nn.Linear(width, classes)
        )

    def forward(self, description: Tensor, pooled: Tensor) -> Tensor:
        """Logits [K, classes]: a correction to the `pooled` log probabilities of each mask's queries."""
        return self.layers((description - self.mean) / self.spread) + _QUERY_WEIGHT * pooled
