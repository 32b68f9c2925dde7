"""The default segmenter: the network's masks, named with the help of an image model."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sceneseg.core import cache
from sceneseg.core.options import Options
from sceneseg.core.segments import Segments
from sceneseg.geometry.detail import detail_of
from sceneseg.geometry.render import Detail
from sceneseg.geometry.views import Photos
from sceneseg.geometry.working import WorkingCopy
from sceneseg.network.stored import ModelSource
from sceneseg.pipeline.masks.edges import straighten
from sceneseg.pipeline.naming import Namer
from sceneseg.pipeline.proposals.choice import with_candidates, with_objects
from sceneseg.pipeline.proposals.salient import salient_masks
from sceneseg.vision.appearance import Appearance

if TYPE_CHECKING:
    from sceneseg.network.model import Model
    from sceneseg.pipeline.masks.tiled import TiledNetwork
    from sceneseg.pipeline.search.finder import Finder


class DefaultSegmenter:
    """Implements `Segmenter`. The network and torch are loaded only for what the disk cache does not hold."""

    def __init__(self, source: ModelSource, options: Options) -> None:
        self.source, self.config, self.options = source, source.config, options

    @cached_property
    def model(self) -> "Model":
        return self.source.load()

    @property
    def digest(self) -> str:
        return self.source.digest

    def encode(self, working: WorkingCopy, photos: Photos | None) -> None:
        self.working, self.photos = working, photos
        code = cache.code_key("geometry", "network", "sparse", "pipeline.masks", "weights.masks", __name__)
        self._key = cache.content_key(code, working.surface.digest, self.digest, self.config.grids, self.options.device)
        if not cache.holds("objects", self._key):
            _ = self.network

    @cached_property
    def network(self) -> "TiledNetwork":
        from sceneseg.pipeline.masks import encoding, tiled, tiling

        surface = self.working.oriented
        return tiled.TiledNetwork(self.model, surface, tiling.split(surface), encoding.encode)

    @cached_property
    def _masks(self) -> tuple[Segments, Segments]:
        """The network's objects and its candidates."""
        stored = cache.load("objects", self._key), cache.load("candidates", self._key)
        if stored[0] and stored[1]:
            return Segments.from_arrays(stored[0]), Segments.from_arrays(stored[1])
        from sceneseg.pipeline.masks import grouping, taught

        objects = taught.corrected(self.network.joined(grouping.group), self.model, self.network)
        candidates = self.network.stacked(grouping.candidates)
        cache.store("objects", self._key, objects.arrays())
        cache.store("candidates", self._key, candidates.arrays())
        return objects, candidates

    @cached_property
    def _detail(self) -> Detail | None:
        return detail_of(self.working)

    @cached_property
    def _salient(self) -> Segments:
        """The masks that images propose."""
        return salient_masks(
            self.working.oriented,
            *self._masks,
            photos=self.photos,
            detail=lambda: self._detail,
            detail_key=self.working.key,
            quality=self.options.quality,
            device=lambda: str(self.model.device),
        )

    @cached_property
    def objects(self) -> Segments:
        """The objects before any vocabulary is chosen, with the network's class probabilities."""
        return with_objects(self.working.oriented, self._masks[0], self._salient, self.config.taught_classes)

    @cached_property
    def candidates(self) -> Segments:
        """Overlapping masks, best first, each scored by the chance that it is a whole object."""
        return with_candidates(self._masks[1], self._salient)

    @cached_property
    def appearance(self) -> Appearance:
        return Appearance(
            self.working.oriented,
            self.objects,
            image_model=self.options.image_model,
            photos=self.photos,
            quality=self.options.quality,
            device=self.options.device or "auto",
            detail=lambda: self._detail,
            detail_key=self.working.key,
        )

    @cached_property
    def namer(self) -> Namer:
        return Namer(
            self.working.oriented,
            self.objects,
            self.appearance,
            taught=self.config.taught_classes,
            own=self.config.own_vocabulary,
            known_need_images=self.options.quality != "fast",
            is_room=self.working.frame.is_room,
        )

    @cached_property
    def finder(self) -> "Finder":
        from sceneseg.pipeline.search.finder import Finder

        return Finder(self.namer, lambda: self.candidates)

    def segment(self, classes: Sequence[str] | None) -> Segments:
        return straighten(self.working.oriented, self.namer.name_objects(classes))

    def propose(self) -> Segments:
        from sceneseg.pipeline.masks import grouping

        return self.network.stacked(grouping.propose)

    def click(self, positive: Sequence[int], negative: Sequence[int]) -> Segments:
        from sceneseg.pipeline.masks import correction

        return self._with_network_name(*self.network.click(correction.click, positive, negative))

    def find(self, sentence: str) -> Segments:
        return straighten(self.working.oriented, self.finder.find(sentence))

    def relevance(self, sentence: str) -> np.ndarray:
        return self.finder.relevance(sentence)[self.working.surface.superpoints]

    def embed_text(self, text: str) -> np.ndarray:
        return self.namer.embed_texts([text])[0]

    def embed_mask(self, mask: np.ndarray) -> np.ndarray:
        return self.namer.embed_masks(mask[None])[0]

    def suggest_names(self, mask: np.ndarray, count: int) -> list[tuple[str, float]]:
        return self.namer.suggest_names(mask, count)

    def _with_network_name(self, points: np.ndarray, score: float) -> Segments:
        """A mask of points (bool [n]) under the network's class for it, which needs no image model."""
        surface, name = self.working.surface, "nothing"
        if points.any():
            counts = np.bincount(surface.superpoints[points], minlength=len(surface.sizes))
            objects = self._masks[0]
            name = objects.classes[objects.pool(counts[None] > 0, counts).argmax()]
        return Segments.from_masks(points[None], np.array([score]), (name,), labels=np.zeros(1, int), on_points=True)
