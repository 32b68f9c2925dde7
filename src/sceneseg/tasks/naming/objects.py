"""From a grouping to named objects and a class for every superpoint."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sceneseg.geometry.measures import membership
from sceneseg.geometry.surface import Surface
from sceneseg.tasks.naming.judge import Judge, NetworkJudge
from sceneseg.tasks.naming.regroup import regroup
from sceneseg.vision.appearance import Appearance
from sceneseg.vocabulary import canonical, is_stuff, resolve_classes

if TYPE_CHECKING:
    from sceneseg.tasks.grouping import Grouping

LISTED_ODDS = 2.0  # that the user listed a class is evidence that it is there
LEAST_PROBABILITY = 0.08
LEAST_SCORE = 0.2  # a weaker fragment keeps its class, but is not listed as an object


@dataclass(frozen=True, eq=False)
class Naming:
    classes: list[str]
    semantic: np.ndarray  # int32 [M], index into `classes`; -1 for none
    owner: np.ndarray  # int32 [M], the object of each superpoint; -1 for stuff and none
    labels: np.ndarray  # int32 [K], index into `classes`
    scores: np.ndarray  # float32 [K], falling: the mask's quality times the root of the name's probability


def choose_judge(
    surface: Surface, grouping: "Grouping", appearance: Appearance, classes: Sequence[str], *, trusted: bool
) -> NetworkJudge:
    """A network that was trained on real labels needs no help with its own classes."""
    if trusted and set(map(canonical, classes)) <= set(map(canonical, grouping.classes)):
        return NetworkJudge(surface, grouping)
    return Judge(surface, grouping, appearance, classes, trusted=trusted)


def name_objects(
    surface: Surface, grouping: "Grouping", appearance: Appearance, classes: Sequence[str] | None, *, trusted: bool
) -> Naming:
    """What is not among `classes` stays unlabelled. None means a trusted model's classes, else the default ones."""
    names = list(grouping.classes) if classes is None and trusted else resolve_classes(classes)
    judge = choose_judge(surface, grouping, appearance, names, trusted=trusted)
    groups = regroup(judge)
    targets = judge.match(names)
    labels, chances = decide(groups.objects, targets, judge)
    semantic = np.full(len(groups.owner), -1, np.int32)
    owned = groups.owner >= 0
    semantic[owned] = labels[groups.owner[owned]]
    semantic[~owned] = decide(groups.pieces[~owned], targets, judge)[0]

    scores = (groups.quality * np.sqrt(chances)).astype(np.float32)
    is_thing = np.array([*(not is_stuff(name) for name in names), False])
    kept = np.flatnonzero(is_thing[labels] & (scores >= (0 if trusted else LEAST_SCORE)))
    kept = kept[np.argsort(-scores[kept], kind="stable")]
    numbers = np.full(len(labels) + 1, -1, np.int32)
    numbers[kept] = np.arange(len(kept))
    return Naming(names, semantic, numbers[groups.owner], labels[kept].astype(np.int32), scores[kept])


def decide(probabilities: np.ndarray, targets: np.ndarray, judge: NetworkJudge) -> tuple[np.ndarray, np.ndarray]:
    """For each row of [R, C], the user's class (-1 for none) and its probability. `targets` is from `judge.match`."""
    listed = probabilities @ membership(targets, max(targets.max(), 0) + 1).T
    unlisted = probabilities @ membership(np.where(targets < 0, judge.families, -1), len(targets)).T
    labels, chances = listed.argmax(1), listed.max(1)
    wins = (chances * LISTED_ODDS >= unlisted.max(1)) & (chances >= LEAST_PROBABILITY)
    return np.where(wins, labels, -1), chances
