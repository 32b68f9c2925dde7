"""Grounding DINO through transformers: the boxes of named things in an image."""

import os
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image

from sceneseg.vision.pretrained import load_pretrained, locate
from sceneseg.vision.sam import suppress

DEFAULT_DETECTOR = "IDEA-Research/grounding-dino-tiny"
# Open3DIS's settings.
LEAST_SCORE, LARGEST_AREA, SAME_BOX = 0.4, 0.85, 0.5
_NAMES_AT_ONCE = 10  # its text is at most 256 tokens


class Detector:
    def __init__(self, name: str, device: str) -> None:
        self.name, self.device = name, device

    @cached_property
    def _parts(self) -> tuple[Any, Any, Any]:
        from transformers import AutoTokenizer, GroundingDinoForObjectDetection, GroundingDinoImageProcessorPil

        folder = locate(self.name, ("config.json", "model.safetensors", "preprocessor_config.json", "tokenizer.json"))
        model = load_pretrained(GroundingDinoForObjectDetection, folder).to(self.device)
        tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
        return model, tokenizer, GroundingDinoImageProcessorPil.from_pretrained(folder, local_files_only=True)

    @torch.no_grad()
    def boxes(self, image: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """float32 [Q, 4], best first: left, top, right and bottom, as shares of the image's size."""
        model, tokenizer, processor = self._parts
        pixels = processor(Image.fromarray(image), return_tensors="pt").to(self.device)
        found = []
        for start in range(0, len(names), _NAMES_AT_ONCE):
            text = " ".join(f"{name.lower()}." for name in names[start : start + _NAMES_AT_ONCE])
            tokens = tokenizer(text, truncation=True, max_length=model.config.max_text_len, return_tensors="pt")
            said = model(**pixels, **tokens.to(self.device))
            found.append(torch.column_stack([said.pred_boxes[0], said.logits[0].sigmoid().amax(1)]).cpu().numpy())
        return choose_boxes(np.vstack(found))


def choose_boxes(found: np.ndarray) -> np.ndarray:
    """The corners [Q, 4] of the sure, distinct and not too large among rows of centre, size and score."""
    found = found[(found[:, 4] > LEAST_SCORE) & (found[:, 2] * found[:, 3] < LARGEST_AREA)]
    found = found[np.argsort(-found[:, 4], kind="stable")]
    low, high = ((found[:, :2] + side * found[:, 2:4]).clip(0, 1) for side in (-0.5, 0.5))
    shared = (np.minimum(high[:, None], high) - np.maximum(low[:, None], low)).clip(min=0).prod(2)
    areas = shared.diagonal()
    return np.hstack([low, high])[suppress(shared / (areas[:, None] + areas - shared).clip(1e-12), SAME_BOX)]


def load_detector(name: str | None = None, device: str = "cpu") -> Detector:
    """By its Hugging Face name or its folder; by default SCENESEG_DETECTOR_MODEL, else the Swin-T release."""
    return _detector(name or os.environ.get("SCENESEG_DETECTOR_MODEL") or DEFAULT_DETECTOR, str(device))


@lru_cache(maxsize=1)
def _detector(name: str, device: str) -> Detector:
    return Detector(name, device)
