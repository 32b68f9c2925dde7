"""Any CLIP-like model, run by transformers. It is the reference that the fast towers are tested against."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torch.nn import functional

from sceneseg.vision.checkpoints import Checkpoint
from sceneseg.vision.pooling import Patches
from sceneseg.vision.pretrained import load_pretrained

_USUAL_SIZE = 224  # pixels, for a model that takes any size
_BATCH = 16


class ReferenceTowers:
    """Implements `ImageTower` and `TextTower`. It embeds whole images, so an image is a single patch."""

    grid = 1

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self.checkpoint, self.device = checkpoint, torch.device(device)
        self.model = load_pretrained(transformers.AutoModel, checkpoint.folder, dtype=torch.float32).to(device)
        if not hasattr(self.model, "get_text_features"):
            raise checkpoint.broken(f"it is of the type {checkpoint.family!r}, which does not embed texts")
        self.size = getattr(self.model.config.vision_config, "image_size", _USUAL_SIZE)

    def _load(self, kind: Any) -> Any:
        try:
            return kind.from_pretrained(self.checkpoint.folder, local_files_only=True, trust_remote_code=False)
        except Exception as error:  # the library raises anything on damaged files
            raise self.checkpoint.broken(" ".join(str(error).split())[:200]) from error

    @cached_property
    def _processor(self) -> Any:
        from transformers.models.auto.image_processing_auto import AutoImageProcessor

        return self._load(AutoImageProcessor)

    @cached_property
    def _tokenizer(self) -> Any:
        return self._load(transformers.AutoTokenizer)

    @cached_property
    def dimensions(self) -> int:
        return self.embed(["a wall"]).shape[1]

    @torch.inference_mode()
    def encode(self, images: np.ndarray) -> Patches:
        batches = []
        for start in range(0, len(images), _BATCH):
            pictures = [Image.fromarray(image) for image in images[start : start + _BATCH]]
            inputs = self._processor(images=pictures, return_tensors="pt").to(self.device)
            batches.append(self.model.get_image_features(**inputs).pooler_output)
        values = functional.normalize(torch.cat(batches))[:, None].half()
        return Patches(values.new_zeros(len(images), 1, 1), values, np.zeros((len(images), 0), np.float32))

    def project(self, pooled: torch.Tensor, residual: np.ndarray) -> np.ndarray:
        return functional.normalize(pooled).cpu().numpy()

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        # SigLIP was trained on text padded to the full length, and attends to its padding.
        reads_padding = self.checkpoint.family.startswith("siglip")
        inputs = self._tokenizer(
            [text.lower().encode(errors="replace").decode() for text in texts],
            padding="max_length" if reads_padding else True,
            truncation=True,
            max_length=self.model.config.text_config.max_position_embeddings,
            return_attention_mask=not reads_padding,
            return_tensors="pt",
        )
        return self.model.get_text_features(**inputs.to(self.device)).pooler_output.cpu().numpy()
