"""The segmenter of models that follow the UniSeg3D paper."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sceneseg.core.segments import Segments
from sceneseg.papers.uniseg3d import inference
from sceneseg.pipeline.default import DefaultSegmenter
from sceneseg.pipeline.masks import tiling
from sceneseg.pipeline.masks.tiled import TiledNetwork
from sceneseg.vision.encoder import load_encoder


class UniSeg3DSegmenter(DefaultSegmenter):
    """Gives the paper's own results. Other classes, and sentences without a text query, go the default way."""

    @cached_property
    def network(self) -> TiledNetwork:
        surface = self.working.surface
        fits = tiling.fits_one_tile(surface.sizes)  # then it needs no normals, which tiling would compute
        tiles = [tiling.whole_tile(surface)] if fits else tiling.split(self.working.oriented)
        return TiledNetwork(self.model, surface, tiles, inference.encode)

    @cached_property
    def objects(self) -> Segments:
        return self.network.joined(inference.panoptic)

    def segment(self, classes: Sequence[str] | None) -> Segments:
        return self.objects if classes is None else super().segment(classes)

    def propose(self) -> Segments:
        return self.network.stacked(inference.instances)

    def class_free_masks(self) -> Segments:
        """The masks of the paper's open-vocabulary protocol. It needs an IoU head, which comes with the prompts."""
        has_iou = self.model.config.architecture.prompts
        return self.network.stacked(inference.open_vocabulary_masks) if has_iou else self.propose()

    def click(self, positive: Sequence[int], negative: Sequence[int]) -> Segments:
        return self._with_network_name(*self.network.click(inference.click, positive, negative))

    def find(self, sentence: str) -> Segments:
        if not self._has_text_query:
            return super().find(sentence)
        probabilities = self.refer(sentence)
        mask = probabilities > inference.MASK_THRESHOLD
        if not mask.any():
            return Segments.from_masks(np.zeros((0, len(mask)), bool), np.zeros(0), labels=np.zeros(0, int))
        return self._with_network_name(mask[self.working.surface.superpoints], probabilities[mask].mean())

    def relevance(self, sentence: str) -> np.ndarray:
        if not self._has_text_query:
            return super().relevance(sentence)
        return self.refer(sentence)[self.working.surface.superpoints]

    @property
    def _has_text_query(self) -> bool:
        return bool(self.model.text_encoder) and self.model.config.architecture.prompts

    def refer(self, sentence: str) -> np.ndarray:
        """float32 [M]: the text query's mask probabilities."""
        [embedding] = load_encoder(self.model.text_encoder, str(self.model.device)).embed_texts([sentence])
        return self.network.surest(lambda encoded: inference.refer(encoded, embedding))
