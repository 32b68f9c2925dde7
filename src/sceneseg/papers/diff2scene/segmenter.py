"""The segmenter of distilled models."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from sceneseg.core.cache import content_key
from sceneseg.core.errors import SceneSegError
from sceneseg.core.labels import group_rows
from sceneseg.core.options import Options
from sceneseg.core.segments import Segments
from sceneseg.core.vocabulary import is_stuff, resolve_classes
from sceneseg.geometry.visibility import Sights
from sceneseg.network.folder import model_folder
from sceneseg.network.stored import StoredModel
from sceneseg.papers.diff2scene.ensemble import BALANCE, Ensemble
from sceneseg.papers.diff2scene.student import load_student
from sceneseg.papers.diff2scene.teachers import TeacherSettings, load_teacher
from sceneseg.pipeline.default import DefaultSegmenter

_FAST_PHOTOS = 24


class Diff2SceneSegmenter(DefaultSegmenter):
    """Diff2Scene labels points and knows no objects. Those, clicks and `find` come from the default model."""

    def __init__(self, folder: Path, options: Options) -> None:
        if options.frames is None:
            raise SceneSegError(f"{folder} is a distilled model, which names a scan from its photos. Give --frames.")
        super().__init__(StoredModel(model_folder(None), options.device), options)
        self.student = load_student(folder, options.device)
        self.teacher = load_teacher(TeacherSettings.stored(self.student.config.teacher), str(self.model.device), folder)
        if self.teacher.space != self.student.config.space:
            raise SceneSegError(
                f"{folder} was distilled from another image model than the one that its config.json now leads to. "
                "Put that model's name or folder there, under teacher."
            )

    @property
    def digest(self) -> str:
        weights = (tensor.cpu().numpy() for tensor in self.student.state_dict().values())
        return content_key(self.source.digest, self.student.config, *weights)

    @cached_property
    def ensemble(self) -> Ensemble:
        assert self.photos is not None
        count = _FAST_PHOTOS if self.options.quality == "fast" else None
        return Ensemble(Sights(self.working.oriented, self.photos), self.student, self.teacher, count)

    def segment(self, classes: Sequence[str] | None, *, balance: float = BALANCE, closed: bool = False) -> Segments:
        """Each of the default model's objects is cut down to the points of its commonest class.

        Args:
            balance: 1 uses the teacher's salient masks alone, and 0 the network's geometric masks alone.
            closed: give every point one of `classes`, as the paper does, even if none of them fits.
        """
        if not 0 <= balance <= 1:
            raise SceneSegError(f"balance: give a number from 0 to 1, not {balance!r}.")
        names = resolve_classes(classes)
        semantic, shares = self.ensemble.label(names, balance, closed=closed)
        found = []
        for number, points in group_rows(self.objects.owner[self.working.surface.superpoints]).items():
            label = np.bincount(semantic[points] + 1).argmax() - 1
            if label >= 0 and not is_stuff(names[label]):
                agreeing = points[semantic[points] == label]
                score = self.objects.scores[number] * shares[agreeing].sum() / len(points)
                found.append((score, label, agreeing))
        found.sort(key=lambda entry: -entry[0])
        owner = np.full(len(semantic), -1)
        for number, (_, _, points) in enumerate(found):
            owner[points] = number
        scores, labels = np.array([entry[0] for entry in found]), np.array([entry[1] for entry in found], int)
        return Segments.from_owner(owner, scores, tuple(names), labels=labels, semantic=semantic, on_points=True)

    def relevance(self, sentence: str) -> np.ndarray:
        """By the paper's rule; 0 where no photo shows a point."""
        return self.ensemble.relevance(sentence)
