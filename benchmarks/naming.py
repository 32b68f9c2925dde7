"""Naming on labelled rooms: how well a class that nothing knows is found, and the fit of `posterior.Weights`.

    python -m benchmarks.naming hidden [DATA]
    python -m benchmarks.naming fit [DATA]

DATA is any data set with objects that `sceneseg evaluate` reads. Without it, rooms are generated.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

import sceneseg
from sceneseg.core.segments import look_up
from sceneseg.core.vocabulary import (
    DEFAULT,
    KNOWN,
    SCANNET20,
    SCANNET200,
    STUFF,
    VAGUE,
    canonical,
    lineage,
    match_classes,
)
from sceneseg.datasets import open_dataset
from sceneseg.datasets.benchmarks import GROUPS_200
from sceneseg.datasets.room import Room
from sceneseg.datasets.synthetic import generate_room
from sceneseg.pipeline.default import DefaultSegmenter
from sceneseg.pipeline.naming import Namer
from sceneseg.pipeline.naming.candidates import Candidates
from sceneseg.pipeline.naming.labelling import CALIBRATION, object_scores
from sceneseg.pipeline.naming.posterior import Evidence, Posterior, Weights

# The fit hides each row's classes together, so unlike things share a row.
HIDDEN = (
    ("bed", "sink", "tv", "plant", "trash can", "door", "bookshelf"),
    ("chair", "toilet", "refrigerator", "picture", "backpack", "curtain", "keyboard"),
    ("sofa", "table", "monitor", "window", "pillow", "lamp", "whiteboard", "cabinet"),
)
TAIL = tuple(dict.fromkeys(canonical(SCANNET200[index]) for index in GROUPS_200["tail"]))
# Model-written words that no table holds.
OTHER_WORDS = {
    "chair": "Stuhl",
    "table": "Tisch",
    "sofa": "davenport",
    "bed": "cama",
    "door": "puerta",
    "window": "Fenster",
    "cabinet": "Schrank",
    "refrigerator": "frigo",
    "trash can": "bin",
    "pillow": "cushion",
    "tv": "telly",
    "toilet": "loo",
    "curtain": "Vorhang",
    "backpack": "knapsack",
    "picture": "wall art",
    "sink": "lavabo",
}
# Things that the rooms do not hold, and that no table knows.
ABSENT = ("giraffe", "tractor", "canoe", "pumpkin", "saxophone", "aquarium", "treadmill", "cat", "drill", "helmet")
FITTED = ("network", "size", "commonness", "rendering", "clay", "detail", "kernel_width", "unrelated", "abstention")
FITTED += ("other", "asked", "new", "synonym", "near_kind", "wording_image")
_RESTRAINT = 0.01  # the penalty on each weight's squared log ratio to the shipped one
_GENERATED = range(900_000, 900_012)  # seeds


@dataclass(frozen=True, eq=False)
class NamedRoom:
    namer: Namer
    superpoints: np.ndarray  # int [N], of each row; -1 for none
    classes: tuple[str, ...]
    semantic: np.ndarray  # int [N], the truth; -1 for unlabelled
    instance: np.ndarray

    @classmethod
    def of(cls, room: Room) -> "NamedRoom":
        scene = sceneseg.analyze(room.scan)
        assert isinstance(scene.segmenter, DefaultSegmenter)
        superpoints = scene.working.row_superpoints
        return cls(scene.segmenter.namer, superpoints, tuple(room.classes), room.semantic, room.instance)

    @cached_property
    def counts(self) -> np.ndarray:
        """int [M, classes]: the labelled rows of each superpoint."""
        counts = np.zeros((len(self.namer.surface.sizes), len(self.classes)), int)
        known = (self.superpoints >= 0) & (self.semantic >= 0)
        np.add.at(counts, (self.superpoints[known], self.semantic[known]), 1)
        return counts

    @cached_property
    def true_names(self) -> list[str]:
        """Of each object: the class of most of its rows; empty if there is none, or a vague one."""
        objects = self.namer.objects
        rows = np.bincount(look_up(objects.owner, self.superpoints) + 1, minlength=len(objects) + 1)[1:]
        counts = objects.masks @ self.counts
        names = [canonical(self.classes[index]) for index in counts.argmax(1)]
        is_clear = (2 * counts.max(1) > rows) & ~np.isin(names, VAGUE)
        return np.where(is_clear, names, "").tolist()

    @cached_property
    def is_whole(self) -> np.ndarray:
        """bool [K]: each object has an IoU over 0.5 with a true one."""
        owner = look_up(self.namer.objects.owner, self.superpoints)
        shared = np.zeros((len(self.namer.objects) + 1, self.instance.max() + 2))
        np.add.at(shared, (owner, self.instance), 1)
        ious = shared / (shared.sum(0) + shared.sum(1)[:, None] - shared).clip(min=1)
        return (ious[:-1, :-1] > 0.5).any(1)

    @cached_property
    def things(self) -> list[str]:
        """The canonical names of what is there."""
        present = {canonical(self.classes[index]) for index in np.unique(self.semantic[self.semantic >= 0])}
        return sorted(present - {*STUFF, *VAGUE})


def without(namer: Namer, hidden: Sequence[str], mistaken: bool = True) -> Namer:
    """The namer as if the network and the table of sizes had never heard of the `hidden` classes or their kinds.

    A `mistaken` network gives their probability to its next guesses. Otherwise it gives it to none of its classes, as
    one does that was trained to call unlisted things "object".
    """
    objects = namer.objects
    assert objects.probabilities is not None
    kept = np.array([set(hidden).isdisjoint(lineage(name)) for name in objects.classes])
    probabilities = objects.probabilities[:, kept]
    if mistaken:
        left = 1 - objects.probabilities[:, ~kept].sum(1)
        probabilities = probabilities / np.maximum(left, probabilities.sum(1))[:, None]
    objects = replace(objects, classes=tuple(np.array(objects.classes)[kept].tolist()), probabilities=probabilities)
    concepts = tuple(name for name in namer.concepts if set(hidden).isdisjoint(lineage(name)))
    return replace(namer, objects=objects, concepts=concepts)


def hidden_class(rooms: Sequence[NamedRoom], name: str, mistaken: bool) -> np.ndarray:
    """Labelled points that are [right, said, true], when `name` is hidden and asked for beside the default classes."""
    classes = [name, *(other for other in DEFAULT if name not in lineage(other))]
    totals = np.zeros(3)
    for room in rooms:
        is_true = np.array([name in lineage(other) for other in room.classes])
        said = room.counts[without(room.namer, [name], mistaken).name_objects(classes).semantic == 0]
        totals += said[:, is_true].sum(), said.sum(), room.counts[:, is_true].sum()
    return totals


def report_hidden(rooms: Sequence[NamedRoom], title: str, names: Sequence[str], mistaken: bool) -> None:
    present = {step for room in rooms for index in np.unique(room.semantic) for step in lineage(room.classes[index])}
    names = [name for name in names if name in present and name not in VAGUE]
    if not names:
        return
    right, said, true = np.array([hidden_class(rooms, name, mistaken) for name in names]).T
    recalls, precisions = right / true.clip(min=1), right / said.clip(min=1)
    for name, recall, precision in zip(names, recalls, precisions, strict=True):
        print(f"  {name:24} recall {recall:4.0%}   precision {precision:4.0%}")
    precision = right.sum() / max(said.sum(), 1)
    print(f"{title}, {len(names)} classes: mean recall {recalls.mean():.1%}, precision of points {precision:.1%}")


@dataclass(frozen=True, eq=False)
class Question:
    """Objects, a list of classes, and which of them each object is (-1 for none)."""

    evidence: Evidence
    candidates: Candidates
    classes: tuple[str, ...]
    answers: np.ndarray
    importance: np.ndarray

    def loss(self, weights: Weights) -> float:
        listed = Posterior.of(self.evidence, self.candidates, weights).among(self.classes).astype(np.float64)
        chances = np.column_stack([listed, 1 - listed.sum(1)])[np.arange(len(listed)), self.answers]
        return float(-self.importance @ np.log(chances + 1e-3))  # some labels are wrong


def ask(
    rooms: Sequence[NamedRoom],
    classes: Sequence[str],
    hidden: Sequence[str] = (),
    *,
    mistaken: bool = True,
    reworded: bool = False,
) -> Question:
    """A kind counts by the root of its number of objects in a room, and a mask by its quality."""
    namers = [without(room.namer, hidden, mistaken) for room in rooms]
    names = np.concatenate([room.true_names for room in rooms])
    alike = np.concatenate([[room.true_names.count(name) for name in room.true_names] for room in rooms])
    answers = np.array(match_classes([name or "?" for name in names], classes))
    kept = (answers >= 0) | np.isin(names, KNOWN) | (classes == ABSENT)
    importance = np.concatenate([namer.objects.scores for namer in namers]) / np.sqrt(alike)
    parts = [vars(namer.object_evidence()) for namer in namers]
    evidence = Evidence(**{name: np.concatenate([part[name] for part in parts])[kept] for name in parts[0]})
    words = tuple(OTHER_WORDS.get(name, name) if reworded else name for name in classes)
    return Question(evidence, namers[0].candidates(words, images=True), words, answers[kept], importance[kept])


def questions(rooms: Sequence[NamedRoom]) -> Iterator[tuple[float, Question]]:
    """Lists such as users give, each with its weight in the fit."""
    random = np.random.default_rng(0)
    for room in rooms:
        things = room.things
        absent = random.permutation([name for name in DEFAULT if name not in (*things, *STUFF, *VAGUE)]).tolist()
        yield 1, ask([room], [*STUFF, *things, *absent[: len(things) // 4]])
        yield 0.5, ask([room], [*things[::2], *absent[: len(things) // 2]])
    yield 0.5, ask(rooms, SCANNET200)
    yield 0.3, ask(rooms, SCANNET20)
    yield 0.3, ask(rooms, list(OTHER_WORDS), reworded=True)
    yield 0.5, ask(rooms, ABSENT)
    for hidden in HIDDEN:
        classes = [name for name in DEFAULT if name in hidden or set(hidden).isdisjoint(lineage(name))]
        for mistaken in (True, False):
            yield 0.15, ask(rooms, classes, hidden, mistaken=mistaken)


def fit(rooms: Sequence[NamedRoom], start: Weights, names: Sequence[str] = FITTED) -> tuple[Weights, float]:
    """The weights under which the true names are likeliest, and the mean of their negative log likelihood."""
    asked = list(questions([room for room in rooms if len(room.namer.objects)]))
    total = sum(weight * question.importance.sum() for weight, question in asked)

    def scaled(steps: np.ndarray) -> Weights:
        factors = zip(names, np.exp(steps).tolist(), strict=True)
        return replace(start, **{name: getattr(start, name) * factor for name, factor in factors})

    def loss(steps: np.ndarray) -> float:
        weights = scaled(steps)
        return sum(weight * question.loss(weights) for weight, question in asked) / total + _RESTRAINT * steps @ steps

    best = minimize(loss, np.zeros(len(names)), method="BFGS", options={"eps": 2e-3, "gtol": 3e-3, "maxiter": 20})
    return scaled(best.x), best.fun - _RESTRAINT * best.x @ best.x


def calibrate(rooms: Sequence[NamedRoom], weights: Weights) -> np.ndarray:
    """`labelling.CALIBRATION`, by maximum likelihood on the objects as each room's own list names them."""
    rows = []
    for room in rooms:
        classes, namer = (*STUFF, *room.things), room.namer
        listed = Posterior.of(namer.object_evidence(), namer.candidates(classes, True), weights).among(classes)
        answers = np.array(match_classes([name or "?" for name in room.true_names], classes))
        is_right = room.is_whole & (listed.argmax(1) == answers)
        judged = (answers >= 0) & (listed.argmax(1) >= len(STUFF))
        rows.append(np.column_stack([namer.objects.scores, listed.max(1), is_right])[judged])
    quality, chances, is_right = np.vstack(rows).T

    def loss(calibration: np.ndarray) -> float:
        scores = object_scores(quality, chances, calibration.tolist())
        return -np.log(np.where(is_right, scores, 1 - scores)).sum() + np.square(calibration - [1, 0, 1, 0]).sum()

    return minimize(loss, np.array(CALIBRATION)).x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["hidden", "fit"])
    parser.add_argument("data", nargs="?")
    arguments = parser.parse_args()
    labelled = open_dataset(arguments.data) if arguments.data else map(generate_room, _GENERATED)
    rooms = [NamedRoom.of(room) for room in labelled]
    if arguments.task == "hidden":
        for mistaken, network in ((True, "guesses again"), (False, "abstains")):
            report_hidden(rooms, f"The network {network}", [name for row in HIDDEN for name in row], mistaken)
            report_hidden(rooms, f"The network {network}, ScanNet200's tail", TAIL, mistaken)
    else:
        weights, loss = fit(rooms, Weights())
        print(*(f"{name} = {getattr(weights, name):.3g}" for name in FITTED), f"loss {loss:.3f}", sep="\n")
        print("CALIBRATION =", *calibrate(rooms, weights).round(2))


if __name__ == "__main__":
    main()
