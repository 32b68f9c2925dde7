"""Segment Anything: every mask of an image, the masks at given points, or the mask in each box."""

import os
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from sceneseg.core import cache
from sceneseg.vision.checkpoints import Checkpoint
from sceneseg.vision.precision import Precision
from sceneseg.vision.pretrained import locate
from sceneseg.vision.sam_models import SamNetwork, load_network

DEFAULT_SAM = "facebook/sam-vit-base"
_MEAN, _SPREAD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


@dataclass(frozen=True)
class SamSettings:
    """The defaults are those of SAM's automatic mask generator."""

    side: int = 1024  # pixels; SAM was trained at 1024. Multiples of 224 fill its windows, and SAM 2 takes 448 as 512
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
        self._batch = 4 if self.device.type == "cpu" else 64  # prompts

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(self.name, locate(self.name))

    @cached_property
    def key(self) -> str:
        return cache.content_key(self._checkpoint.fingerprint, self.settings)

    @cached_property
    def network(self) -> SamNetwork:
        kind = str(self._checkpoint.settings("config.json").get("model_type"))
        return load_network(self._checkpoint.folder, kind, self.settings.side, self.device, self.dtype)

    def _embed(self, image: np.ndarray) -> tuple[list[Tensor], Tensor]:
        """The image's features, and the width and height at which it was read."""
        size = self.network.image_size(image.shape[1], image.shape[0])
        resized = np.array(Image.fromarray(image).resize(size, Image.Resampling.BILINEAR), np.float32)
        pixels = torch.from_numpy((resized - _MEAN) / _SPREAD).permute(2, 0, 1)[None].to(self.device, self.dtype)
        return self.network.embed(pixels), torch.tensor(size, dtype=torch.float32, device=self.device)

    def _decode(self, features: list[Tensor], points: Tensor | None, boxes: Tensor | None) -> tuple[Tensor, Tensor]:
        """Logits [R, h, w] and predicted IoUs [R]: three for each of `points` [P, 2], one for each of `boxes`."""
        if points is not None:
            points = points[None, :, None]
        labels = None if points is None else torch.ones(points.shape[:3], dtype=torch.int, device=self.device)
        prompts, dense = self.network.model.prompt_encoder(points, labels, None if boxes is None else boxes[None], None)
        logits, quality = self.network.decode(features, prompts.to(self.dtype), dense, boxes is None)
        return logits.flatten(0, 2), quality.flatten().float()

    def everything(self, image: np.ndarray) -> np.ndarray:
        """As `at_points`, from a grid over all of the image."""
        size = np.array(image.shape[1::-1])
        counts = (self.settings.grid * size / size.max()).round().clip(1)
        across, down = ((np.arange(count) + 0.5) / count for count in counts)
        return self.at_points(image, np.array([(x, y) for x in across for y in down]))[0]

    def at_points(self, image: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The good and distinct masks at `places` [P, 2], which are shares of the size of `image` [H, W, 3].

        Returns their probabilities (uint8 [Q, h, w], of 255, over the whole image) and predicted IoUs, best first.
        """
        key = cache.content_key(cache.code_key(__name__, load_network.__module__), self.key, image, places)
        if (arrays := cache.load("sam", key)) is None:
            cache.store("sam", key, arrays := self._at_points(image, places))
        return arrays["masks"], arrays["scores"]

    @torch.inference_mode()
    def _at_points(self, image: np.ndarray, places: np.ndarray) -> dict[str, np.ndarray]:
        features, size = self._embed(image)
        settings, found, scores = self.settings, [], []
        for points in (size.new_tensor(places) * size).split(self._batch):
            logits, quality = self._decode(features, points, None)
            good = (quality > settings.least_quality) & (_stability(logits) >= settings.least_stability)
            found.append(logits[good])
            scores.append(quality[good])
        quality, order = torch.cat(scores).sort(descending=True, stable=True)
        logits = torch.cat(found)[order]
        inside = (logits > 0).flatten(1).float()
        shared = inside @ inside.T
        ious = shared / (shared.diag()[:, None] + shared.diag() - shared).clamp(min=1)
        kept = suppress(ious.cpu().numpy(), settings.same_mask)
        return {"masks": _probabilities(logits[kept]), "scores": quality[kept].cpu().numpy()}

    def inside(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """As `everything`, for each of `boxes` [Q, 4]: left, top, right and bottom, as shares of the image's size."""
        return self.in_boxes(image, boxes)[0]

    @torch.inference_mode()
    def in_boxes(self, image: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The masks of `inside`, and each one's predicted IoU times its stability [Q]."""
        features, size = self._embed(image)
        corners = size.new_tensor(boxes) * size.repeat(2)
        parts = [self._decode(features, None, part) for part in corners.split(self._batch)]
        logits, quality = map(torch.cat, zip(*parts, strict=True))
        return _probabilities(logits), (quality * _stability(logits)).cpu().numpy()


def _stability(logits: Tensor) -> Tensor:
    """[Q]: the IoU of a mask cut at a logit of 1 with the same cut at -1."""
    return (logits > 1).sum((1, 2)) / (logits > -1).sum((1, 2)).clamp(min=1)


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
    """SAM or SAM 2 by its Hugging Face name or its folder; by default SCENESEG_SAM_MODEL, else ViT-B."""
    name = name or os.environ.get("SCENESEG_SAM_MODEL") or DEFAULT_SAM
    return _sam(name, str(device), settings or settings_for(device))


@lru_cache(maxsize=2)
def _sam(name: str, device: str, settings: SamSettings) -> Sam:
    return Sam(name, device, settings)
