"""Any task of the network, on a surface of any size. A room is one tile."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from sceneseg.core import cache
from sceneseg.core.progress import track
from sceneseg.core.segments import Segments, membership
from sceneseg.core.surface import Surface
from sceneseg.network.model import Model
from sceneseg.pipeline.masks.encoding import Encoded
from sceneseg.pipeline.masks.tiling import Tile, gather, join

Task = Callable[[Encoded], Segments]
ClickTask = Callable[[Encoded, Sequence[int], Sequence[int]], tuple[np.ndarray, float]]


class TiledNetwork:
    """Every tile passes through `encode` once, or is read from the disk cache."""

    def __init__(
        self, model: Model, surface: Surface, tiles: Sequence[Tile], encode: Callable[[Model, Surface], Encoded]
    ) -> None:
        self.surface, self.tiles = surface, tiles
        self.encoded: list[Encoded] = []
        self._points: list[np.ndarray] = []
        code = cache.code_key("network", "sparse", "geometry.gaps", Encoded.__module__, encode.__module__)
        for tile in track(tiles, "Reading the shapes"):
            part, points = tile.cut(surface)
            key = cache.content_key(code, part.digest, model.digest, model.config.grids, model.device.type)
            if arrays := cache.load("encoding", key):
                self.encoded.append(Encoded.from_arrays(model, part, arrays))
            else:
                self.encoded.append(encode(model, part))
                cache.store("encoding", key, self.encoded[-1].arrays())
            self._points.append(points)
        self._homes = gather(tiles, [np.full(len(tile.core), number) for number, tile in enumerate(tiles)])

    def _each(self, task: Task) -> list[Segments]:
        """`task` of every tile. Of several, each gets a fresh copy, so that its large prediction is not kept."""
        alone = len(self.tiles) == 1
        return [task(part if alone else replace(part)) for part in track(self.encoded, "Finding objects")]

    def joined(self, task: Task) -> Segments:
        """For a task whose masks do not overlap. Masks on which tiles agree become one."""
        parts = self._each(task)
        if len(parts) == 1:
            return parts[0]
        owners, scores = [part.owner for part in parts], [part.scores for part in parts]
        owner, chosen = join(self.tiles, owners, scores, self.surface.sizes)
        return self._combined(parts, membership(owner, len(chosen)), chosen)

    def stacked(self, task: Task) -> Segments:
        """For a task whose masks may overlap. Each tile gives those that lie mostly in its core; the best are first."""
        parts, count = self._each(task), len(self.surface.sizes)
        masks, at_home = [], []
        for tile, part in zip(self.tiles, parts, strict=True):
            sizes = self.surface.sizes[tile.superpoints]
            at_home.append(2 * (part.masks @ (sizes * tile.core)) >= part.masks @ sizes)
            masks.append(part.masks @ membership(tile.superpoints, count).T)
        kept = np.flatnonzero(np.concatenate(at_home))
        scores = np.concatenate([part.scores for part in parts])
        chosen = kept[np.argsort(-scores[kept], kind="stable")]
        return self._combined(parts, sparse.vstack(masks, "csr")[chosen], chosen)

    def _combined(self, parts: Sequence[Segments], masks: sparse.csr_array, chosen: np.ndarray) -> Segments:
        """`masks`, with the values of the `chosen` among all the tiles' masks, and those of each superpoint."""
        values: dict[str, Any] = {}
        for name in ("scores", "labels"):
            if getattr(parts[0], name) is not None:
                values[name] = np.concatenate([getattr(part, name) for part in parts])[chosen]
        for name in ("probabilities", "semantic"):
            if getattr(parts[0], name) is not None:
                values[name] = gather(self.tiles, [getattr(part, name) for part in parts])
        return replace(parts[0], masks=masks, **values)

    def click(self, task: ClickTask, positive: Sequence[int], negative: Sequence[int]) -> tuple[np.ndarray, float]:
        """A mask over the working points, and its score. Each tile that is clicked answers the clicks that it holds."""
        mask, scores = np.zeros(len(self.surface.xyz), bool), []
        waiting = list(positive)
        while waiting:
            number = self._homes[self.surface.superpoints[waiting[0]]]
            points = self._points[number]
            wanted, refused = _positions(points, positive), _positions(points, negative)
            part, score = task(self.encoded[number], wanted, refused)
            mask[points[part]] = True
            scores.append(score)
            waiting = [point for point in waiting if point not in points[wanted]]
        return mask, min(scores)

    def surest(self, task: Callable[[Encoded], np.ndarray]) -> np.ndarray:
        """float32 [M]: a task's mask probabilities in the tile where they peak; zero elsewhere."""
        answers = [task(part) for part in self.encoded]
        best = int(np.argmax([answer[tile.core].max() for tile, answer in zip(self.tiles, answers, strict=True)]))
        probabilities = np.zeros(len(self.surface.sizes), np.float32)
        probabilities[self.tiles[best].superpoints] = answers[best]
        return probabilities


def _positions(points: np.ndarray, clicks: Sequence[int]) -> list[int]:
    """Where those of `clicks` that are among the rising `points` stand there."""
    found = np.searchsorted(points, np.array(clicks, int)).clip(max=len(points) - 1)
    return found[points[found] == clicks].tolist()
