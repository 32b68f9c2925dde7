"""Diff2Scene's inference: each point's class from the salient and geometric masks of every photo that shows it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from scipy.spatial import KDTree

from sceneseg.core.errors import SceneSegError
from sceneseg.core.progress import track
from sceneseg.core.segments import membership
from sceneseg.core.vocabulary import DEFAULT, canonical, match_classes
from sceneseg.geometry.visibility import Sights
from sceneseg.papers.diff2scene.student import Part, Student
from sceneseg.vision.teachers import SalientMasks, Teacher, lift_teacher_masks

BALANCE = 0.5  # the paper's lambda: the weight of salient masks against geometric ones
FILL_REACH = 0.5  # metres over which a point that no photo shows takes its neighbour's class
_LISTED_ODDS = 3.0
_POINTS_AT_ONCE = 1 << 16


class Ensemble:
    """The teacher and the network run once, when they are first needed. Any vocabulary is then cheap."""

    def __init__(self, sights: Sights, student: Student, teacher: Teacher, photos: int | None = None) -> None:
        self.sights, self.student, self.teacher, self._photos = sights, student, teacher, photos

    @cached_property
    def lessons(self) -> list[SalientMasks]:
        photos = track(self.sights.best(self._photos), "Finding masks in photos")
        found = [
            lesson for photo in photos if (lesson := lift_teacher_masks(self.teacher, self.sights, photo)).salient.size
        ]
        if not found:
            raise SceneSegError("frames: the teacher found no masks on the scan in any photo. Use another model.")
        return found

    @cached_property
    def geometric(self) -> list[np.ndarray]:
        """For each lesson, uint8 [Q, v]: probabilities of 255."""
        surface, masks = self.sights.surface, []
        for lesson in track(self.lessons, "Finding masks in the scan"):
            rgb = None if surface.rgb is None else surface.rgb[lesson.points]
            with torch.no_grad():
                [logits] = self.student([Part(surface.xyz[lesson.points], rgb, lesson.embeddings)])
            masks.append((255 * logits.sigmoid()).round().byte().cpu().numpy())
        return masks

    @cached_property
    def _views(self) -> np.ndarray:
        """int [n]: how many photos show each point."""
        points = np.concatenate([lesson.points for lesson in self.lessons])
        return np.bincount(points, minlength=len(self.sights.surface.xyz))

    def _classify(self, names: Sequence[str]) -> np.ndarray:
        embeddings, evidence = (
            np.vstack([vars(lesson)[k] for lesson in self.lessons]) for k in ("embeddings", "evidence")
        )
        return self.teacher.classify(embeddings, evidence, names)

    def _scores(self, probabilities: np.ndarray, balance: float) -> Iterator[np.ndarray]:
        """float32 [n, C], some rows at a time, from every mask's `probabilities` [Q in all, C]."""
        by_lesson = np.split(probabilities / 255, np.cumsum([len(lesson.salient) for lesson in self.lessons])[:-1])
        geometric = self.geometric if balance < 1 else [lesson.salient for lesson in self.lessons]
        for start in range(0, len(self._views), _POINTS_AT_ONCE):
            views = self._views[start : start + _POINTS_AT_ONCE]
            sums = np.zeros((len(views), probabilities.shape[1]), np.float32)
            for lesson, drawn, chances in zip(self.lessons, geometric, by_lesson, strict=True):
                span = slice(*np.searchsorted(lesson.points, [start, start + len(views)]))
                masks = np.float32(balance) * lesson.salient[:, span] + np.float32(1 - balance) * drawn[:, span]
                sums[lesson.points[span] - start] += masks.T @ chances
            yield sums / np.maximum(views, 1)[:, None].astype(np.float32)

    def label(
        self, classes: Sequence[str], balance: float = BALANCE, *, closed: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each point's class (int32 [n], -1 for none) and its share of the point's score.

        With `closed`, as in the paper, only `classes` compete. Otherwise the default vocabulary does too, so that
        what they do not name stays unlabelled.
        """
        own = [canonical(name) for name in classes]
        names = own if closed else list(dict.fromkeys([*own, *map(canonical, DEFAULT)]))
        targets = np.arange(len(own)) if closed else np.array(match_classes(names, classes))
        targets[targets < 0] = len(classes) + np.arange(np.count_nonzero(targets < 0))
        weights = np.where(np.arange(max(targets.max() + 1, len(classes))) < len(classes), _LISTED_ODDS, 1)
        probabilities = self._classify(names) @ membership(targets, len(weights)).T * weights.astype(np.float32)
        parts = [(s.argmax(1), s.max(1) / s.sum(1).clip(1e-20)) for s in self._scores(probabilities, balance)]
        labels, shares = (np.concatenate(column) for column in zip(*parts, strict=True))
        labels = np.where(labels < len(classes), labels, -1).astype(np.int32)
        source = self._stand_ins(shares > 0, np.inf if closed else FILL_REACH)
        return np.append(labels, np.int32(-1))[source], np.append(shares, 0)[source]

    def _stand_ins(self, known: np.ndarray, reach: float) -> np.ndarray:
        """int [n]: each point if it is `known`, else the nearest that is; n if none is within `reach`."""
        xyz, source = self.sights.surface.xyz, np.arange(len(known))
        nearest = KDTree(xyz[known], balanced_tree=False).query(xyz[~known], distance_upper_bound=reach)[1]
        source[~known] = np.append(np.flatnonzero(known), len(known))[nearest]
        return source

    def relevance(self, sentence: str, balance: float = BALANCE) -> np.ndarray:
        """float32 [n]: each point's score for a sentence, which competes with the default vocabulary."""
        probabilities = self._classify([sentence, *map(canonical, DEFAULT)])[:, :1]
        return np.concatenate(list(self._scores(probabilities, balance)))[:, 0]
