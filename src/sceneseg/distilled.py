"""The scene that `analyze` gives for a distilled model."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from sceneseg.errors import SceneSegError
from sceneseg.geometry.visibility import Sights
from sceneseg.geometry.working import WorkingCopy
from sceneseg.network.student import DistilledModel
from sceneseg.objects import SceneObject
from sceneseg.result import Result, group_rows
from sceneseg.scene import Scene
from sceneseg.tasks.ensemble import BALANCE, Ensemble
from sceneseg.vision.teachers import TeacherSettings, load_teacher
from sceneseg.vocabulary import is_stuff, resolve_classes

_FAST_PHOTOS = 24


class DistilledScene(Scene):
    """`segment` labels points by Diff2Scene. That knows no objects, so they, clicks and `find` are the mask model's."""

    def __init__(self, working: WorkingCopy, model: DistilledModel, **options: Any) -> None:
        self._student, folder = model.student, model.home
        self._teacher = load_teacher(TeacherSettings(**self._student.config.teacher), str(model.device), folder)
        if self._teacher.space != self._student.config.space:
            raise SceneSegError(
                f"{folder} was distilled from another image model than the one that its config.json now leads to. "
                "Put that model's name or folder there, under teacher."
            )
        super().__init__(working, model, **options)

    @cached_property
    def ensemble(self) -> Ensemble:
        assert self.photos is not None
        count = _FAST_PHOTOS if self._quality == "fast" else None
        return Ensemble(Sights(self.surface, self.photos), self._student, self._teacher, count)

    def segment(
        self, classes: str | Iterable[str] | None = None, *, balance: float = BALANCE, closed: bool = False
    ) -> Result:
        """As `Scene.segment`.

        Args:
            balance: 1 uses the teacher's salient masks alone, and 0 the network's geometric masks alone.
            closed: give every point one of `classes`, as the paper does, even if none of them fits.
        """
        if not 0 <= balance <= 1:
            raise SceneSegError(f"balance: give a number from 0 to 1, not {balance!r}.")
        names = resolve_classes(classes)
        labels, shares = self.ensemble.label(names, balance, closed=closed)
        found = []
        for number, points in group_rows(self.grouping.owner[self.surface.superpoints]).items():
            label = np.bincount(labels[points] + 1).argmax() - 1
            if label >= 0 and not is_stuff(names[label]):
                agreeing = points[labels[points] == label]
                found.append((self.grouping.quality[number] * shares[agreeing].sum() / len(points), label, agreeing))
        owner, objects = np.full(len(labels) + 1, -1, np.int32), []
        for number, (score, label, points) in enumerate(sorted(found, key=lambda entry: -entry[0])):
            owner[points] = number
            superpoints = np.bincount(self.surface.superpoints[points], minlength=len(self.surface.sizes)) > 0
            rows, box = self.working.extent(superpoints, owner[:-1] == number)
            objects.append(SceneObject(number, names[label], float(score), box, rows, len(self.scan)))
        rows = self.working.rows
        return Result(self.scan, self.frame, names, np.append(labels, np.int32(-1))[rows], owner[rows], objects)

    def relevance(self, sentence: str) -> np.ndarray:
        """float32 [N]: how well each row fits a sentence, by the paper's rule; 0 where no photo shows it."""
        return np.append(self.ensemble.relevance(sentence), np.float32(0))[self.working.rows]
