"""From a grouping to named objects and a class for every superpoint."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sceneseg.core.segments import Segments, look_up, membership
from sceneseg.core.surface import Surface
from sceneseg.core.vocabulary import STUFF, canonical, is_stuff, resolve_classes
from sceneseg.pipeline.naming.judge import Judge, NetworkJudge
from sceneseg.pipeline.naming.regroup import regroup
from sceneseg.vision.appearance import Appearance

Masks = np.ndarray | sparse.csr_array  # [R, M], bool or 0 and 1
LISTED_ODDS = 2.0  # that the user listed a class is evidence that it is there
LEAST_PROBABILITY = 0.08
LEAST_SCORE = 0.2  # a weaker fragment keeps its class, but is not listed as an object


@dataclass(frozen=True, eq=False)
class Namer:
    """Names a surface's objects, or any other masks, with any vocabulary."""

    surface: Surface
    objects: Segments
    appearance: Appearance
    trusted: bool  # the network was trained on real labels, and needs no help with its own classes

    def judge(self, classes: Sequence[str] = ()) -> NetworkJudge:
        if self.trusted and set(map(canonical, classes)) <= set(map(canonical, self.objects.classes)):
            return NetworkJudge(self.surface, self.objects)
        return Judge(self.surface, self.objects, self.appearance, classes, trusted=self.trusted)

    def name_objects(self, classes: Sequence[str] | None) -> Segments:
        """Best first, scored by the mask's quality times the root of the name's probability.

        What is not among `classes` stays unlabelled. None means a trusted model's classes, else the default ones.
        """
        names = self.objects.classes if classes is None and self.trusted else tuple(resolve_classes(classes))
        judge = self.judge(names)
        groups = regroup(judge)
        targets = judge.match(names)
        labels, chances = decide(groups.objects, targets, judge)
        semantic = look_up(labels, groups.owner)
        free = groups.owner < 0
        semantic[free] = decide(groups.pieces[free], targets, judge)[0]

        scores = (groups.quality * np.sqrt(chances)).astype(np.float32)
        is_thing = look_up(np.array([not is_stuff(name) for name in names]), labels, False)
        kept = np.flatnonzero(is_thing & (scores >= (0 if self.trusted else LEAST_SCORE)))
        kept = kept[np.argsort(-scores[kept], kind="stable")]
        masks = membership(groups.owner, len(labels))[kept]
        return Segments(masks, scores[kept], names, labels=labels[kept], semantic=semantic)

    def object_probabilities(self, names: Sequence[str]) -> np.ndarray:
        """float32 [K, T]: `name_probabilities` of `objects`."""
        return self.name_probabilities(self.objects.masks, names)

    def likeliest_names(self, masks: Masks) -> list[str]:
        """The name of each mask when none is asked for."""
        judge = self.judge()
        return [judge.names[index] for index in _probabilities(judge, masks).argmax(1)]

    def stuff(self) -> np.ndarray:
        """int [M]: the index in `STUFF` of each superpoint that is wall, floor or ceiling; else -1."""
        semantic = self.name_objects(STUFF).semantic
        assert semantic is not None
        return semantic

    def relevance(self, name: str) -> np.ndarray:
        """float32 [M]: the chance that each superpoint, seen alone, is a part of such a thing."""
        judge = Judge(self.surface, self.objects, self.appearance, [name], trusted=self.trusted)
        return (judge.of_pieces(np.arange(len(self.surface.sizes))) @ (judge.match([name]) == 0)).astype(np.float32)

    def image_logits(self, masks: Masks, phrases: Sequence[str], *, close: bool = False) -> np.ndarray:
        """float32 [R, T]: the images' log odds for each noun phrase, against the scan's usual part."""
        return self.appearance.look(self.objects.owner).score(masks, [f"a photo of a {each}." for each in phrases])

    def name_probabilities(self, masks: Masks, names: Sequence[str], *, close: bool = False) -> np.ndarray:
        """float32 [R, T]: the chance that each mask [R, M] is each name, or a kind of it.

        The names do not compete: an office chair counts in full for both "office chair" and "chair".
        """
        judge = self.judge(names)
        found = _probabilities(judge, masks)
        rivals = np.arange(len(judge.names)) < judge.unasked
        columns = np.zeros((masks.shape[0], len(names)), np.float32)
        for column, name in enumerate(names):
            meant = judge.match([name]) == 0
            columns[:, column] = found @ meant / (found @ (meant | rivals)).clip(min=1e-12)
        return columns

    def suggest_names(self, mask: np.ndarray, count: int = 5) -> list[tuple[str, float]]:
        """The likeliest names for a mask (bool [M]), with their probabilities, best first."""
        judge = self.judge()
        found = _probabilities(judge, mask[None])[0]
        best = np.argsort(-found, kind="stable")[: max(count, 0)]
        return [(judge.names[index], float(found[index])) for index in best if found[index] > 0]


def _probabilities(judge: NetworkJudge, masks: Masks) -> np.ndarray:
    """[R, C] for masks [R, M]; zero for an empty one."""
    members = sparse.csr_array(masks, dtype=np.float32)
    found, filled = np.zeros((members.shape[0], len(judge.names)), np.float32), np.flatnonzero(members.sum(1))
    if len(filled):
        found[filled] = judge.of_objects(members[filled])
    return found


def decide(probabilities: np.ndarray, targets: np.ndarray, judge: NetworkJudge) -> tuple[np.ndarray, np.ndarray]:
    """For each row of [R, C], the user's class (-1 for none) and its probability. `targets` is from `judge.match`."""
    listed = probabilities @ membership(targets, max(targets.max(), 0) + 1).T
    unlisted = probabilities @ membership(np.where(targets < 0, judge.families, -1), len(targets)).T
    labels, chances = listed.argmax(1), listed.max(1)
    wins = (chances * LISTED_ODDS >= unlisted.max(1)) & (chances >= LEAST_PROBABILITY)
    return np.where(wins, labels, -1), chances
