"""SAM and SAM 2 from transformers, resized for a smaller image and behind one interface."""

from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from sceneseg.vision.pretrained import load_pretrained


class SamNetwork(Protocol):
    model: Any

    def image_size(self, width: int, height: int) -> tuple[int, int]:
        """The width and height at which it reads such an image."""

    def embed(self, pixels: Tensor) -> list[Tensor]:
        """Feature maps of normalised `pixels` [1, 3, h, w], the coarsest last."""

    def decode(self, features: list[Tensor], prompts: Tensor, dense: Tensor, several: bool) -> tuple[Tensor, Tensor]:
        """Logits [1, P, k, h / 4, w / 4] and predicted IoUs [1, P, k]; k is 3 if `several`, else 1."""


class Sam1:
    """It keeps an image's shape and pads it. Its grid of positions is resampled for `side`."""

    def __init__(self, folder: Path, side: int) -> None:
        from transformers import SamModel

        self.model, self._side = load_pretrained(SamModel, folder), side
        encoder, prompts = self.model.vision_encoder, self.model.prompt_encoder
        self._patch = self.model.config.vision_config.patch_size
        cells = side // self._patch
        table = functional.interpolate(encoder.pos_embed.permute(0, 3, 1, 2), (cells, cells), mode="bicubic")
        encoder.pos_embed.data = table.permute(0, 2, 3, 1).contiguous()
        encoder.patch_embed.image_size, prompts.input_image_size = (side, side), side
        prompts.image_embedding_size = cells, cells
        self.model.config.prompt_encoder_config.image_embedding_size = cells

    def image_size(self, width: int, height: int) -> tuple[int, int]:
        scale = self._side / max(width, height) / self._patch
        return max(round(width * scale), 1) * self._patch, max(round(height * scale), 1) * self._patch

    def embed(self, pixels: Tensor) -> list[Tensor]:
        height, width = pixels.shape[2:]
        padded = functional.pad(pixels, (0, self._side - width, 0, self._side - height))
        return [self.model.vision_encoder(padded)[0][..., : height // self._patch, : width // self._patch]]

    def decode(self, features: list[Tensor], prompts: Tensor, dense: Tensor, several: bool) -> tuple[Tensor, Tensor]:
        [image] = features
        tables = dense, self.model.get_image_wide_positional_embeddings()
        dense, places = (table[..., : image.shape[2], : image.shape[3]].to(image.dtype) for table in tables)
        return self.model.mask_decoder(image, places, prompts, dense, several)[:2]


class Sam2:
    """It stretches every image to a square, whose side is a multiple of 256."""

    def __init__(self, folder: Path, side: int) -> None:
        from transformers import Sam2Config, Sam2Model

        self._side = side = 256 * max(round(side / 256), 1)
        config = Sam2Config.from_dict(Sam2Config.get_config_dict(folder)[0])  # the hub's files describe its video model
        config.prompt_encoder_config.image_size = side
        config.vision_config.backbone_feature_sizes = [[side // stride] * 2 for stride in (4, 8, 16)]
        self.model = load_pretrained(Sam2Model, folder, config=config)

    def image_size(self, width: int, height: int) -> tuple[int, int]:
        return self._side, self._side

    def embed(self, pixels: Tensor) -> list[Tensor]:
        return [level.to(pixels.dtype) for level in self.model.get_image_embeddings(pixels)]

    def decode(self, features: list[Tensor], prompts: Tensor, dense: Tensor, several: bool) -> tuple[Tensor, Tensor]:
        *fine, image = features
        places = self.model.get_image_wide_positional_embeddings().to(image.dtype)
        return self.model.mask_decoder(image, places, prompts, dense.to(image.dtype), several, fine)[:2]


def load_network(folder: Path, kind: str, side: int, device: torch.device, dtype: torch.dtype) -> SamNetwork:
    """`kind` is the `model_type` of its settings. Prompts' positions stay in float32."""
    network: SamNetwork = Sam2(folder, side) if kind.startswith("sam2") else Sam1(folder, side)
    network.model.to(device)
    network.model.vision_encoder.to(dtype)
    network.model.mask_decoder.to(dtype)
    return network
