"""One room under evaluation: its truth and the model's answers, each worked out once for all protocols."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from sceneseg.core.labels import SceneObject, group_rows
from sceneseg.core.segments import look_up
from sceneseg.core.vocabulary import canonical, match_classes
from sceneseg.datasets.dataset import LabelSet
from sceneseg.datasets.room import Room
from sceneseg.evaluation.metrics import Detection
from sceneseg.evaluation.prompts import Clicker, snap
from sceneseg.papers.uniseg3d.inference import panoptic_classes
from sceneseg.result import Result
from sceneseg.scene import Scene


@dataclass(frozen=True)
class Scores:
    """Shares from 0 to 1, but for the `counts`. NaN is undefined."""

    figures: dict[str, float]
    per_class: dict[str, np.ndarray] = field(default_factory=dict)  # each [C]
    counts: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Target:
    """A true object."""

    label: int
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Case:
    room: Room
    labels: LabelSet
    scene: Scene

    @cached_property
    def semantic(self) -> np.ndarray:
        """int [N]: the true classes, with -1 where ignored and C where known to be none of them."""
        room = self.room
        semantic = room.semantic
        if not self.labels.benchmark:
            background = (semantic < 0) & np.isfinite(room.scan.points).all(1)
            semantic = np.where(background, len(room.classes), semantic)
        return semantic if room.reviewed is None else np.where(room.reviewed, semantic, -1)

    @cached_property
    def objects(self) -> dict[int, Target]:
        """The true objects by id. One that is none of the classes has the label -1."""
        room = self.room
        ids = room.instance if room.reviewed is None else np.where(room.reviewed, room.instance, -1)
        return {
            number: Target(int(np.bincount(room.semantic[rows] + 1).argmax()) - 1, rows)
            for number, rows in group_rows(ids).items()
        }

    def mask(self, rows: np.ndarray) -> np.ndarray:
        """bool [N]"""
        mask = np.zeros(len(self.semantic), bool)
        mask[rows] = True
        return mask

    def snapped(self, mask: np.ndarray) -> np.ndarray:
        return snap(mask, self.scene.working.row_superpoints)

    @cached_property
    def xyz(self) -> np.ndarray:
        """[N, 3], in metres."""
        return self.room.scan.points * self.scene.frame.scale

    @cached_property
    def clicker(self) -> Clicker:
        return Clicker(self.xyz, self.scene.working.rows >= 0)

    @cached_property
    def own_classes(self) -> np.ndarray | None:
        """For a paper model that has exactly the data's classes, the data's index of each of its own; else None."""
        config, classes = self.scene.segmenter.model.config, self.room.classes
        same = sorted(map(canonical, config.classes)) == sorted(map(canonical, classes))
        return np.array(match_classes(config.classes, classes)) if same and config.inference == "paper" else None

    @cached_property
    def _result(self) -> Result:
        return self.scene.segment(self.room.classes if self.own_classes is None else None)

    def _relabelled(self, labels: np.ndarray) -> np.ndarray:
        return labels if self.own_classes is None else look_up(self.own_classes, labels)

    @cached_property
    def said_semantic(self) -> np.ndarray:
        return self._relabelled(self._result.semantic)

    @cached_property
    def said_segments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class and object. The paper's rule gives the rows outside objects to wall or floor."""
        if self.own_classes is None:
            return self.said_semantic, self._result.instance
        segmenter = self.scene.segmenter
        classes = panoptic_classes(segmenter.segment(None), segmenter.model.config.stuff)
        return self._relabelled(look_up(classes, self.scene.working.row_superpoints)), self._result.instance

    @cached_property
    def detections(self) -> list[Detection]:
        """The paper's overlapping proposals for a paper model on its own classes; else `segment`'s objects."""
        return self._detections(self._result.objects if self.own_classes is None else self.scene.proposals())

    def _detections(self, objects: Iterable[SceneObject]) -> list[Detection]:
        objects = list(objects)
        labels = match_classes([item.name for item in objects], self.room.classes)
        return [Detection(k, item.score, item.indices) for k, item in zip(labels, objects, strict=True) if k >= 0]


class Task(Protocol):
    """A protocol of evaluation. It is made from the data's `LabelSet`, and is shown every room in turn."""

    def add(self, case: Case) -> None: ...

    def scores(self) -> Scores: ...
