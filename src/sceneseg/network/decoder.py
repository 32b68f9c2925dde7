"""The query decoder. Shapes: B scenes, M superpoints, Q queries, F backbone channels, W decoder width."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from sceneseg.network import cpu_inference
from sceneseg.network.config import Architecture
from sceneseg.network.cpu_inference import Linear, attend, dot_products

CLOSED = -1e4  # the mask logit of padding
SHAPE_FEATURES = 13
CHUNK = 512  # queries decoded at once on a CPU


@dataclass(frozen=True, eq=False)
class Memory:
    """Everything about a scene that no query changes."""

    features: Tensor  # [B, M, F]
    sizes: Tensor  # [B, M]: points in each superpoint; 0 in the padding
    centers: Tensor  # [B, M, 3]
    votes: Tensor  # [B, M, 3]: where each superpoint believes its object's centre to be
    mask_features: Tensor  # [B, M, W]
    keys_values: list[tuple[Tensor, Tensor]]  # for each layer, [B, heads, M, W / heads]
    padding: Tensor | None  # bool [B, 1, M]; None for a single scene


@dataclass(frozen=True, eq=False)
class Queries:
    features: Tensor  # [B, Q, F]
    anchors: Tensor  # int64 [B, Q]: the superpoint that each query comes from; -1 for a sentence
    groups: Tensor | None  # int64 [B, Q]: queries of one group see each other; None if each sees only itself
    unified: int = 0  # how many of the first queries are not prompts


@dataclass(frozen=True, eq=False)
class Answer:
    """One prediction set."""

    hidden: Tensor  # [B, Q, W]
    masks: Tensor  # float32 [B, Q, M], logits

    def __getitem__(self, rows: slice) -> "Answer":
        return Answer(self.hidden[:, rows], self.masks[:, rows])


def mlp(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def take(values: Tensor, indices: Tensor) -> Tensor:
    """Rows `indices` [B, Q] of `values` [B, M, C]. A negative index gives row 0."""
    return values.gather(1, indices.clamp(min=0)[..., None].expand(-1, -1, values.shape[2]))


class Attention(nn.Module):
    """Post-norm multi-head attention whose keys and values can be computed once and kept."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (Linear(width, width) for _ in range(4))
        self.norm = nn.LayerNorm(width)
        for projection in (self.query, self.key, self.value):
            nn.init.xavier_uniform_(projection.weight, gain=0.5**0.5)  # as one packed [3W, W] matrix
            nn.init.zeros_(projection.bias)
        nn.init.zeros_(self.out.bias)

    def keys_values(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self._split(self.key(x)), self._split(self.value(x))

    def forward(self, x: Tensor, keys_values: tuple[Tensor, Tensor], visible: Tensor | None) -> Tensor:
        mixed = attend(self._split(self.query(x)), *keys_values, visible)
        return self.norm(x + self.out(mixed.transpose(1, 2).flatten(2)))

    def alone(self, x: Tensor) -> Tensor:
        """Self-attention in which each query sees only itself."""
        return self.norm(x + self.out(self.value(x)))

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)


class Layer(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, hidden = architecture.width, architecture.hidden
        self.prompts_attend = architecture.prompts_attend
        self.to_scene = Attention(width, architecture.heads)
        self.to_queries = Attention(width, architecture.heads)
        self.feed = nn.Sequential(Linear(width, hidden), nn.GELU(), Linear(hidden, width))
        self.norm = nn.LayerNorm(width)
        nn.init.xavier_uniform_(self.to_scene.out.weight)

    def forward(
        self, x: Tensor, scene: tuple[Tensor, Tensor], visible: Tensor, queries: Queries, peers: Tensor | None
    ) -> Tensor:
        x = self.to_scene(x, scene, visible)
        if queries.groups is None:
            mixed = self.to_queries.alone(x)
        else:
            mixed = self.to_queries(x, self.to_queries.keys_values(x), peers)
        x = mixed if self.prompts_attend else torch.cat([mixed[:, : queries.unified], x[:, queries.unified :]], 1)
        return self.norm(x + self.feed(x))


class Locality(nn.Module):
    """Distance, which the released decoder never sees: masks fade with it, and queries learn their mask's extent."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.vote = mlp(channels, width, 3)
        self.fade = Linear(width, 2)
        self.shape = mlp(SHAPE_FEATURES, width, width)

    def distances(self, memory: Memory, anchors: Tensor) -> list[Tensor]:
        """[B, Q, M] from each query to every superpoint: between their centres, and between their votes."""
        placed = (anchors >= 0)[..., None]
        with torch.autocast(anchors.device.type, enabled=False):
            return [_distance(take(xyz, anchors), xyz) * placed for xyz in (memory.centers, memory.votes)]

    def faded(self, masks: Tensor, hidden: Tensor, distances: list[Tensor]) -> Tensor:
        rates = 2 * functional.softplus(self.fade(hidden).float())
        for rate, distance in zip(rates.split(1, 2), distances, strict=True):
            masks = torch.addcmul(masks, rate, distance, value=-1)
        return masks

    def describe(self, memory: Memory, anchors: Tensor, inside: Tensor) -> Tensor:
        """[B, Q, W]: an embedding of each mask's size, spread and place, and of how far its votes agree."""
        with torch.autocast(anchors.device.type, enabled=False), torch.no_grad():
            xyz = torch.cat([memory.centers, memory.votes], 2)
            moments = inside.float() @ torch.cat([xyz, xyz.square(), torch.ones_like(xyz[..., :1])], 2)
            count = moments[..., -1:].clamp(min=1)
            mean, square = (moments[..., :-1] / count).chunk(2, 2)
            spread = (square - mean.square()).clamp(min=1e-4).sqrt()
            offset = (mean[..., :3] - take(memory.centers, anchors)) * (anchors >= 0)[..., None]
            agreement = (mean[..., :3] - mean[..., 3:]).norm(dim=2, keepdim=True)
            shape = torch.cat([spread * 3, offset, mean[..., 2:3], agreement * 3], 2).clamp(-4, 4)
            shape = torch.cat([shape, count.log() / 2, (moments[..., -1:] > 0).float()], 2)
        return self.shape(shape)


def _distance(a: Tensor, b: Tensor) -> Tensor:
    """[B, Q, M] between points [B, Q, 3] and [B, M, 3], rounded off at zero so that it has a gradient there."""
    a = torch.cat([-2 * a, a.square().sum(2, keepdim=True) + 1e-3, torch.ones_like(a[..., :1])], 2)
    b = torch.cat([b, torch.ones_like(b[..., :1]), b.square().sum(2, keepdim=True)], 2)
    return (a @ b.mT).clamp(min=5e-4).sqrt()


class Decoder(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        channels, width = architecture.channels[0], architecture.width
        self.to_memory = nn.Sequential(Linear(channels, width), nn.LayerNorm(width), nn.ReLU())
        self.to_mask_features = mlp(channels, width, width)
        self.to_query = mlp(channels, width, width)
        self.layers = nn.ModuleList(Layer(architecture) for _ in range(architecture.layers))
        self.norm = nn.LayerNorm(width)
        self.locality = Locality(channels, width) if architecture.spatial else None

    def make_memory(self, features: Tensor, sizes: Tensor, centers: Tensor) -> Memory:
        memory = self.to_memory(features)
        return Memory(
            features,
            sizes,
            centers,
            centers + self.locality.vote(features).float() if self.locality else centers,
            self.to_mask_features(features),
            [layer.to_scene.keys_values(memory) for layer in self.layers if isinstance(layer, Layer)],
            (sizes == 0)[:, None] if len(sizes) > 1 else None,
        )

    def forward(self, memory: Memory, queries: Queries, *, every_layer: bool = False) -> list[Answer]:
        """The last prediction set or, for deep supervision, the one before each layer too."""
        if queries.groups is not None or every_layer or not cpu_inference.applies(queries.features):
            return self._decode(memory, queries, every_layer)
        # Queries that do not see each other are decoded a few at a time, so that their masks stay in cache.
        answers = []
        for first in range(0, queries.anchors.shape[1], CHUNK):
            features, anchors = (part[:, first : first + CHUNK] for part in (queries.features, queries.anchors))
            answers += self._decode(memory, Queries(features, anchors, None, max(queries.unified - first, 0)), False)
        return [Answer(torch.cat([one.hidden for one in answers], 1), torch.cat([one.masks for one in answers], 1))]

    def _decode(self, memory: Memory, queries: Queries, every_layer: bool) -> list[Answer]:
        distances = self.locality.distances(memory, queries.anchors) if self.locality else []
        peers = None
        if queries.groups is not None and (memory.padding is not None or queries.unified < queries.groups.shape[1]):
            peers = queries.groups[:, :, None] == queries.groups[:, None]
        x = self.to_query(queries.features)
        answers = [self._answer(x, memory, distances)]
        for layer, scene in zip(self.layers, memory.keys_values, strict=True):
            inside = answers[-1].masks >= 0
            if self.locality:
                x = x + self.locality.describe(memory, queries.anchors, inside)
            empty = inside.view(torch.uint8).amax(2, keepdim=True) == 0  # much faster than `any` on a CPU
            visible = inside | (empty if memory.padding is None else empty & ~memory.padding)
            x = layer(x, scene, visible, queries, peers)
            answers = [*(answers if every_layer else []), self._answer(x, memory, distances)]
        return answers

    def _answer(self, x: Tensor, memory: Memory, distances: list[Tensor]) -> Answer:
        hidden = self.norm(x)
        masks = dot_products(hidden, memory.mask_features).float()
        if self.locality:
            masks = self.locality.faded(masks, hidden, distances)
        return Answer(hidden, masks if memory.padding is None else masks.masked_fill(memory.padding, CLOSED))
