"""Segment Anything through transformers: every mask of an image, or the mask in each box."""

import os
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from sceneseg.core import cache
from sceneseg.vision.checkpoints import Checkpoint
from sceneseg.vision.precision import Precision
from sceneseg.vision.pretrained import load_pretrained, locate

DEFAULT_SAM = "facebook/sam-vit-base"
_MEAN, _SPREAD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


@dataclass(frozen=True)
class SamSettings:
    """The defaults are those of SAM's automatic mask generator."""

    side: int = 1024  # pixels; SAM was trained at 1024, and multiples of 224 fill its attention windows
    grid: int = 32  # prompts along the image's longer side
    least_quality: float = 0.88  # the predicted IoU
    least_stability: float = 0.95
    same_mask: float = 0.7  # the IoU above which the worse of two masks is dropped


LIGHT = SamSettings(side=448, grid=12, least_quality=0.8, least_stability=0.82)  # for CPUs: about 1 s an image


def settings_for(device: str | torch.device) -> SamSettings:
    return LIGHT if torch.device(device).type == "cpu" else SamSettings()


class Sam:
    """Nothing is loaded until an image is met that the disk cache does not know."""

    def __init__(self, name: str, device: str, settings: SamSettings) -> None:
        self.name, self.device, self.settings = name, torch.device(device), settings
        self.dtype = Precision.fastest(self.device).dtype

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(self.name, locate(self.name))

    @cached_property
    def key(self) -> str:
        return cache.content_key(self._checkpoint.fingerprint, self.settings)

    @cached_property
    def model(self) -> Any:
        """With its grid of positions resampled for `settings.side`. Prompts' positions need float32."""
        from transformers import SamModel

        model = load_pretrained(SamModel, self._checkpoint.folder).to(self.device)
        encoder, prompts, side = model.vision_encoder, model.prompt_encoder, self.settings.side
        cells = side // model.config.vision_config.patch_size
        table = functional.interpolate(encoder.pos_embed.permute(0, 3, 1, 2), (cells, cells), mode="bicubic")
        encoder.pos_embed.data = table.permute(0, 2, 3, 1).contiguous()
        encoder.patch_embed.image_size, prompts.input_image_size = (side, side), side
        prompts.image_embedding_size = cells, cells
        model.config.prompt_encoder_config.image_embedding_size = cells
        encoder.to(self.dtype)
        model.mask_decoder.to(self.dtype)
        return model

    def _embed(self, image: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """The embedding [1, C, h, w] of the image without its padding, and the width and height that it was given."""
        side = self.settings.side
        patch = self.model.config.vision_config.patch_size
        size = (np.array(image.shape[1::-1]) * side / max(image.shape[:2]) / patch).round().clip(1).astype(int) * patch
        resized = np.array(Image.fromarray(image).resize(size.tolist(), Image.Resampling.BILINEAR), np.float32)
        pixels = torch.from_numpy((resized - _MEAN) / _SPREAD).permute(2, 0, 1)[None].to(self.device, self.dtype)
        padded = functional.pad(pixels, (0, side - size[0], 0, side - size[1]))
        return self.model.vision_encoder(padded)[0][..., : size[1] // patch, : size[0] // patch], size

    def _decode(self, embedding: Tensor, points: Tensor | None, boxes: Tensor | None) -> tuple[Tensor, Tensor]:
        """Logits [R, 4h, 4w] and predicted IoUs [R]: three for each of `points` [P, 2], one for each of `boxes`."""
        if points is not None:
            points = points[None, :, None].to(self.device)
        labels = None if points is None else torch.ones(points.shape[:3], dtype=torch.int, device=self.device)
        sparse, dense = self.model.prompt_encoder(points, labels, boxes if boxes is None else boxes[None], None)
        dense, places = (
            table[..., : embedding.shape[2], : embedding.shape[3]].to(self.dtype)
            for table in (dense, self.model.get_image_wide_positional_embeddings())
        )
        logits, quality = self.model.mask_decoder(embedding, places, sparse.to(self.dtype), dense, boxes is None)
        return logits.flatten(0, 2), quality.flatten().float()

    def everything(self, image: np.ndarray) -> np.ndarray:
        """uint8 [Q, h, w], best first: the probabilities (of 255) of each mask, over all of `image` [H, W, 3]."""
        key = cache.content_key(cache.code_key(__name__), self.key, image)
        if (arrays := cache.load("sam", key)) is None:
            cache.store("sam", key, arrays := {"masks": self._everything(image)})
        return arrays["masks"]

    @torch.inference_mode()
    def _everything(self, image: np.ndarray) -> np.ndarray:
        embedding, size = self._embed(image)
        settings, counts = self.settings, (self.settings.grid * size / size.max()).round().clip(1)
        axes = [(torch.arange(count) + 0.5) * length / count for count, length in zip(counts, size, strict=True)]
        found, scores = [], []
        for points in torch.cartesian_prod(*axes).float().split(4 if self.device.type == "cpu" else 64):
            logits, quality = self._decode(embedding, points, None)
            stability = (logits > 1).sum((1, 2)) / (logits > -1).sum((1, 2)).clamp(min=1)
            good = (quality > settings.least_quality) & (stability >= settings.least_stability)
            found.append(logits[good])
            scores.append(quality[good])
        logits = torch.cat(found)[torch.cat(scores).argsort(descending=True, stable=True)]
        inside = (logits > 0).flatten(1).float()
        shared = inside @ inside.T
        ious = shared / (shared.diag()[:, None] + shared.diag() - shared).clamp(min=1)
        return _probabilities(logits[suppress(ious.cpu().numpy(), settings.same_mask)])

    @torch.inference_mode()
    def inside(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """As `everything`, for each of `boxes` [Q, 4]: left, top, right and bottom, as shares of the image's size."""
        embedding, size = self._embed(image)
        corners = torch.from_numpy(boxes * np.tile(size, 2)).to(self.device, torch.float32)
        return _probabilities(torch.cat([self._decode(embedding, None, part)[0] for part in corners.split(16)]))


def _probabilities(logits: Tensor) -> np.ndarray:
    return (255 * logits.float().sigmoid()).round().byte().cpu().numpy()


def suppress(ious: np.ndarray, threshold: float) -> list[int]:
    """Non-maximum suppression, given the IoUs [Q, Q] of candidates that are ordered best first."""
    free, kept = np.ones(len(ious), bool), []
    for index, row in enumerate(ious):
        if free[index]:
            kept.append(index)
            free &= row <= threshold
    return kept


def load_sam(name: str | None = None, device: str = "cpu", settings: SamSettings | None = None) -> Sam:
    """SAM by its Hugging Face name or its folder; by default SCENESEG_SAM_MODEL, else ViT-B."""
    name = name or os.environ.get("SCENESEG_SAM_MODEL") or DEFAULT_SAM
    return _sam(name, str(device), settings or settings_for(device))


@lru_cache(maxsize=2)
def _sam(name: str, device: str, settings: SamSettings) -> Sam:
    return Sam(name, device, settings)
