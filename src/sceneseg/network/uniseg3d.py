"""UniSeg3D: one backbone and one decoder for unified, click and text queries."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sceneseg.network.config import Architecture, ModelConfig
from sceneseg.network.correction import Correction
from sceneseg.network.decoder import CLOSED, Answer, Decoder, Memory, Queries, mlp, take
from sceneseg.network.heads import LinearHead, ObjectHead, TableHead
from sceneseg.network.inputs import INPUT_CHANNELS, Batch, mean_by
from sceneseg.network.unet import UNet

TEXT, CLICK, UNIFIED, NEGATIVE_CLICK = range(4)  # rows of the task table


def _class_head(shape: Architecture, classes: int, *, hidden: bool) -> nn.Module:
    if shape.class_head == "table":
        return TableHead(shape.width, classes, shape.prototypes, shape.text_width)
    return LinearHead(shape.width, classes, shape.prototypes, hidden=hidden)


class UniSeg3D(nn.Module):
    def __init__(self, config: ModelConfig, *, paper_heads: bool = False) -> None:
        """Only the paper's inference reads the instance head and the text query. `paper_heads` adds them regardless."""
        super().__init__()
        self.architecture = shape = config.architecture
        self.paper_heads = paper_heads or config.inference == "paper"
        channels, width = shape.channels[0], shape.width
        self.backbone = UNet(INPUT_CHANNELS[shape.inputs], shape.channels, shape.blocks)
        self.decoder = Decoder(shape)
        if self.paper_heads:
            self.instance_head = _class_head(shape, len(config.things), hidden=True)
        self.semantic_head = _class_head(shape, len(config.classes), hidden=False)
        if config.object_head:
            self.object_head = ObjectHead(shape, len(config.classes), config.object_head)
        self.corrections = nn.ModuleList(map(Correction, config.corrections))
        if shape.prompts:
            # On the "meta" device, where stored models are built, `randn` imports for half a second.
            self.tasks = nn.Parameter(torch.randn(4 if shape.joint_clicks else 3, channels, device="cpu"))
            self.iou_head = mlp(width, width, width, 1)
        if self.has_text_query:
            hidden = min(shape.text_width, 3 * width)
            self.text_adapter = nn.Sequential(
                nn.Linear(shape.text_width, hidden), nn.GELU(), nn.Linear(hidden, channels)
            )

    @property
    def has_text_query(self) -> bool:
        return self.paper_heads and self.architecture.prompts

    def encode(self, batch: Batch) -> Memory:
        return self.decoder.make_memory(self.superpoint_features(batch), batch.sizes, batch.centers)

    def superpoint_features(self, batch: Batch) -> Tensor:
        """[B, M, F]: the backbone's output, averaged over each superpoint's points."""
        voxel_features = self.backbone(batch.features, batch.pyramid)
        pooled = mean_by(voxel_features.index_select(0, batch.point_voxel), batch.point_slot, batch.sizes.numel())
        return pooled.view(*batch.sizes.shape, -1)

    def unified_queries(self, memory: Memory, superpoints: Tensor) -> Queries:
        """One query for each of `superpoints` [B, Q]; -1 is padding."""
        features = take(memory.features, superpoints)
        if self.architecture.prompts:
            features = features + self.tasks[UNIFIED]
        groups = (superpoints < 0).long() if self.architecture.joint_queries else None
        return Queries(features, superpoints, groups, unified=superpoints.shape[1])

    def click_queries(self, memory: Memory, superpoints: Tensor, negative: Tensor) -> Queries:
        """A query for each click. Both are [B, G objects, K clicks]; superpoint -1 is padding."""
        anchors = superpoints.flatten(1)
        features, groups = take(memory.features, anchors), None
        if self.architecture.joint_clicks:
            features = features + torch.where(
                negative.flatten(1)[..., None], self.tasks[NEGATIVE_CLICK], self.tasks[CLICK]
            )
            objects = torch.arange(anchors.shape[1], device=anchors.device) // superpoints.shape[2]
            groups = 2 * objects + (anchors < 0)
        elif self.architecture.prompts:
            features = features + self.tasks[CLICK]
        return Queries(features, anchors, groups)

    def text_queries(self, embeddings: Tensor) -> Queries:
        """A query for each of the sentence embeddings [B, T, text width]."""
        anchors = torch.full(embeddings.shape[:2], -1, device=embeddings.device)
        return Queries(self.text_adapter(embeddings).float() + self.tasks[TEXT], anchors, None)

    def predict_iou(self, answer: Answer) -> Tensor:
        """[B, Q]: the expected IoU of each mask; one where the network has no such head."""
        if not self.architecture.prompts:
            return torch.ones_like(answer.masks[..., 0])
        return self.iou_head(answer.hidden)[..., 0].float()


def join_queries(parts: Sequence[Queries]) -> Queries:
    """One sequence in which no part sees another. Unified queries come first."""
    groups, first = [], 0
    for part in parts:
        count = part.anchors.shape[1]
        own = torch.arange(count, device=part.anchors.device).expand_as(part.anchors)
        groups.append(first + (own if part.groups is None else part.groups))
        first += 2 * count
    return Queries(
        torch.cat([part.features for part in parts], 1),
        torch.cat([part.anchors for part in parts], 1),
        torch.cat(groups, 1),
        parts[0].unified,
    )


def merge_clicks(answer: Answer, superpoints: Tensor, negative: Tensor) -> Answer:
    """One answer for each object: what a positive click claims, unless a negative one claims it more strongly."""
    shape = superpoints.shape[1:]
    masks = answer.masks.unflatten(1, shape)
    wanted = masks.masked_fill(((superpoints < 0) | negative)[..., None], CLOSED).amax(2)
    refused = masks.masked_fill(((superpoints < 0) | ~negative)[..., None], CLOSED).amax(2)
    return Answer(answer.hidden.unflatten(1, shape)[:, :, 0], wanted - refused.relu())
