"""The network's tasks on a surface of any size. A room is one tile."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from sceneseg import cache
from sceneseg.geometry.surface import Surface
from sceneseg.network.model import Model
from sceneseg.progress import track
from sceneseg.tasks import paper
from sceneseg.tasks.click import click
from sceneseg.tasks.encoding import RECIPE, Encoded, encode
from sceneseg.tasks.grouping import Grouping, group, proposals
from sceneseg.tasks.refer import refer
from sceneseg.tasks.tiling import Tile, gather, join

T = TypeVar("T")


class TiledNetwork:
    """Every tile is encoded once, or read from the disk cache under `key`, which stands for the surface."""

    def __init__(self, model: Model, surface: Surface, tiles: Sequence[Tile], key: str) -> None:
        self.model, self.surface, self.tiles = model, surface, tiles
        self.encoded: list[Encoded] = []
        self._points: list[np.ndarray] = []
        for tile in track(tiles, "Reading the shapes"):
            part, points = tile.cut(surface)
            tile_key = cache.content_key(key, tile.superpoints, model.digest, model.device.type, RECIPE)
            if arrays := cache.load("encoding", tile_key):
                self.encoded.append(Encoded.from_arrays(model, part, arrays))
            else:
                self.encoded.append(encode(model, part))
                cache.store("encoding", tile_key, self.encoded[-1].arrays())
            self._points.append(points)
        self._homes = gather(tiles, [np.full(len(tile.core), number) for number, tile in enumerate(tiles)])

    def _each(self, task: Callable[[Encoded], T]) -> list[T]:
        """`task` of every tile. Of several, each gets a fresh copy, so that its large prediction is not kept."""
        return [
            task(part if len(self.tiles) == 1 else replace(part)) for part in track(self.encoded, "Finding objects")
        ]

    @cached_property
    def grouping(self) -> Grouping:
        parts = self._each(group)
        if len(parts) == 1:
            return parts[0]
        owner, chosen = join(self.tiles, [p.owner for p in parts], [p.quality for p in parts], self.surface.sizes)
        return replace(
            parts[0],
            owner=owner,
            quality=np.concatenate([p.quality for p in parts])[chosen],
            object_probabilities=np.concatenate([p.object_probabilities for p in parts])[chosen],
            probabilities=gather(self.tiles, [p.probabilities for p in parts]),
        )

    @cached_property
    def panoptic(self) -> paper.Panoptic:
        parts = self._each(paper.panoptic)
        if len(parts) == 1:
            return parts[0]
        owner, chosen = join(self.tiles, [p.owner for p in parts], [p.scores for p in parts], self.surface.sizes)
        labels = np.concatenate([p.labels for p in parts])[chosen]
        classes = gather(self.tiles, [p.segment_classes for p in parts])
        classes[owner >= 0] = labels[owner[owner >= 0]]
        scores = np.concatenate([p.scores for p in parts])[chosen]
        return paper.Panoptic(gather(self.tiles, [p.semantic for p in parts]), owner, labels, scores, classes)

    def proposals(self) -> Iterator[tuple[np.ndarray, int, float]]:
        """The superpoints, class and score of each tile's overlapping masks that lie mostly in its core."""
        for tile, part, found in zip(self.tiles, self.encoded, self._each(proposals), strict=True):
            for mask, label, score in zip(found.masks, found.labels, found.scores, strict=True):
                if 2 * part.surface.sizes[mask & tile.core].sum() >= part.surface.sizes[mask].sum():
                    yield tile.superpoints[mask], int(label), float(score)

    def click(self, positive: Sequence[int], negative: Sequence[int]) -> tuple[np.ndarray, float]:
        """A mask over the working points, and its score. Each tile that is clicked answers the clicks that it holds."""
        mask, scores = np.zeros(len(self.surface.xyz), bool), []
        waiting = list(positive)
        while waiting:
            number = self._homes[self.surface.superpoints[waiting[0]]]
            points = self._points[number]
            wanted, refused = _positions(points, positive), _positions(points, negative)
            part, score = click(self.encoded[number], wanted, refused)
            mask[points[part]] = True
            scores.append(score)
            waiting = [point for point in waiting if point not in points[wanted]]
        return mask, min(scores)

    def refer(self, embedding: np.ndarray) -> np.ndarray:
        """float32 [M]: the text query's mask probabilities, from the tile that is surest of its answer."""
        answers = [refer(part, embedding) for part in self.encoded]
        best = int(np.argmax([answer[tile.core].max() for tile, answer in zip(self.tiles, answers, strict=True)]))
        probabilities = np.zeros(len(self.surface.sizes), np.float32)
        probabilities[self.tiles[best].superpoints] = answers[best]
        return probabilities


def _positions(points: np.ndarray, clicks: Sequence[int]) -> list[int]:
    """Where those of `clicks` that are among the rising `points` stand there."""
    found = np.searchsorted(points, np.array(clicks, int)).clip(max=len(points) - 1)
    return found[points[found] == clicks].tolist()
