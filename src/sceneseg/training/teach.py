"""Teaching: a correction for the data's classes, fitted on a frozen network. M superpoints, C classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from sceneseg.core.cache import content_key
from sceneseg.core.errors import SceneSegError
from sceneseg.core.progress import track
from sceneseg.core.segments import Segments, look_up
from sceneseg.core.surface import Surface
from sceneseg.core.vocabulary import CATCH_ALL, DEFAULT, KNOWN, canonical, match_classes
from sceneseg.datasets import Dataset, Room
from sceneseg.datasets.dataset import LabelSet
from sceneseg.evaluation.case import Case
from sceneseg.evaluation.run import analyze_room
from sceneseg.geometry.measures import measure
from sceneseg.io.writing import staging
from sceneseg.network.config import CorrectionConfig, ModelConfig
from sceneseg.network.correction import Correction
from sceneseg.network.folder import WEIGHTS, read_config
from sceneseg.network.model import Model, save_model
from sceneseg.pipeline.default import DefaultSegmenter
from sceneseg.pipeline.masks import taught
from sceneseg.training.kernel_fit import Fit, Samples, fit_correction
from sceneseg.training.scores import LEFT_OUT, TRAINING, VALIDATION, ClassScore, report
from sceneseg.training.start import provenance, same_classes
from sceneseg.training.survey import Survey, survey

MOST_ROOMS, MOST_VALIDATION_ROOMS = 50, 20
FOLDS = 5
_BLOCK_WEIGHTS = np.array([1, 1, 1, 0.3])  # of `feature_blocks` in the kernel's squared distance
_LEAST_COLOR_SPREAD = 0.1  # so that rooms of one colour do not make colour decide everything
_GOOD_IOU, _CLEAR_GAIN = 0.5, 0.2
_SMALLEST_OBJECT = 0.15  # of the area of a class's usual example


@dataclass(frozen=True, eq=False)
class LabelledRoom:
    """What the first model makes of a room, beside its labels."""

    surface: Surface
    found: Segments
    blocks: list[np.ndarray]  # from `feature_blocks`
    counts: np.ndarray  # [M, C + 1]: labelled points of each class, then of none of them
    partial: bool  # only some points were reviewed

    @classmethod
    def of(cls, room: Room, labels: LabelSet, classes: Sequence[str], start: Model) -> "LabelledRoom":
        scene = analyze_room(room, start, quality="fast")  # the network alone
        segmenter = scene.segmenter
        assert isinstance(segmenter, DefaultSegmenter)
        surface, superpoints = segmenter.network.surface, scene.working.row_superpoints
        columns = [classes.index(name) if name in classes else len(classes) for name in room.classes]
        truth = look_up(np.array([*columns, len(classes)]), Case(room, labels, scene).semantic)
        known = (truth >= 0) & (superpoints >= 0)
        counts = np.zeros((len(surface.sizes), len(classes) + 1), np.float32)
        np.add.at(counts, (superpoints[known], truth[known]), 1)
        partial = room.reviewed is not None and not room.reviewed.all()
        return cls(surface, segmenter.objects, taught.feature_blocks(segmenter.network), counts, partial)

    def samples(self, config: CorrectionConfig, scale: np.ndarray) -> Samples:
        assert self.found.probabilities is not None
        before = taught.grouped(self.found.probabilities, config.groups, len(config.classes))
        unreviewed = (self.counts.sum(1) == 0) & self.partial
        return Samples(np.hstack(self.blocks) * scale, before, self.counts, measure(self.surface).areas, unreviewed)


def teach(dataset: Dataset, folder: Path, start: Model, say: Callable[[str], None]) -> None:
    """Write `start`, with a correction for the data's classes, to `folder`. `start` is changed."""
    with staging(folder):  # it can be written to
        pass
    data = survey(dataset, MOST_VALIDATION_ROOMS, say)
    key = content_key(data.key, start.digest)
    _refuse_another_model(folder, key)
    training, classes = _chosen_rooms(data), _classes_with_examples(data)
    of_all = f" of {len(data.training):,}" if len(training) < len(data.training) else ""
    say(f"Rooms: {len(training):,}{of_all} to learn from, {len(data.validation):,} to validate on.")

    entries = track([*training.entries, *data.validation.entries], "Reading the rooms")
    rooms = [LabelledRoom.of(entry.read(), training.labels, classes, start) for entry in entries]
    own, held_out = rooms[: len(training)], rooms[len(training) :]
    config, correction, scores = learn(own, held_out, classes, start.config)

    config = replace(config, vocabulary=training.classes, key=key)
    settings = replace(start.config, corrections=(*start.config.corrections, config), **provenance(start, training))
    start.network.corrections.append(correction)
    save_model(Model(settings, start.network), folder)
    report(scores, data, folder, say)


def learn(
    rooms: Sequence[LabelledRoom], held_out: Sequence[LabelledRoom], classes: tuple[str, ...], first: ModelConfig
) -> tuple[CorrectionConfig, Correction, list[ClassScore]]:
    """A correction, and each class's score on the best evidence that there is for it."""
    scale, least_areas = _scale(rooms), _least_areas(rooms)
    config = _layout(rooms[0].found.classes, classes)
    samples = [room.samples(config, scale) for room in rooms]
    fit = fit_correction(Samples.joined(samples))

    rooms_with = np.sum([room.counts[:, :-1].any(0) for room in rooms], 0)
    trials = {TRAINING: [(room, fit.shifts(own.features)) for room, own in zip(rooms, samples, strict=True)]}
    if (rooms_with > 1).any():
        trials[LEFT_OUT] = list(zip(rooms, _left_out_shifts(samples), strict=True))
    bases = [LEFT_OUT if count > 1 else TRAINING for count in rooms_with]
    gains = _scores(trials, bases, replace(config, taught=classes), least_areas)
    alone = [score.name for score in gains if _decides_alone(score, config, first)]
    config = replace(config, taught=tuple(alone), landmarks=len(fit.landmarks), features=len(scale))

    if held_out:
        trials[VALIDATION] = [(room, fit.shifts(room.samples(config, scale).features)) for room in held_out]
        validated = np.any([room.counts[:, :-1].any(0) for room in held_out], 0)
        bases = [VALIDATION if there else basis for there, basis in zip(validated, bases, strict=True)]
    return config, _correction(config, fit, scale, least_areas), _scores(trials, bases, config, least_areas)


def _refuse_another_model(folder: Path, key: str) -> None:
    """Repeating a command is harmless, as it writes the same model again."""
    if (folder / WEIGHTS).exists() and [each.key for each in read_config(folder).corrections[-1:]] != [key]:
        raise SceneSegError(f"{folder} already holds a model. Choose another folder, so that it is not lost.")


def _classes_with_examples(data: Survey) -> tuple[str, ...]:
    """A class such as "clutter" is left out. It holds things of any kind, which must keep their own names."""
    counts = np.sum([summary.counts for summary in data.summaries], 0)
    listed = zip(data.training.classes, counts, strict=True)
    if not (classes := tuple(name for name, count in listed if count and canonical(name) != CATCH_ALL)):
        raise SceneSegError(
            f"{data.training.folder} labels things only as {data.training.classes[0]!r}, which stands for a thing of "
            "any kind. Give the class a name of its own."
        )
    return classes


def _chosen_rooms(data: Survey) -> Dataset:
    """At most `MOST_ROOMS`. Each in turn is the one that adds most to the classes with the fewest rooms so far."""
    holds = np.array([summary.counts > 0 for summary in data.summaries])
    chosen = np.zeros(len(holds), bool)
    for _ in range(min(MOST_ROOMS, len(holds))):
        worth = holds @ (1 / (0.1 + holds[chosen].sum(0)) ** 2)
        chosen[np.where(chosen, -1, worth).argmax()] = True
    return replace(data.training, entries=tuple(data.training.entries[k] for k in np.flatnonzero(chosen)))


def _layout(old: Sequence[str], classes: tuple[str, ...]) -> CorrectionConfig:
    """Which of the `old` classes each of `classes` is or covers. One that is none of them is added."""
    groups, own, added = match_classes(old, classes), [], []
    for index, name in enumerate(classes):
        if same := [k for k in same_classes(name, old) if groups[k] == index]:
            own.append(same[0])
        else:
            own.append(len(groups))
            groups.append(index)
            added.append(name)
    return CorrectionConfig(classes, tuple(added), tuple(groups), tuple(own))


def _scale(rooms: Sequence[LabelledRoom]) -> np.ndarray:
    """float32 [D]: the factors that give each block of features its share of a total variance of one."""
    blocks = [np.vstack(parts) for parts in zip(*(room.blocks for room in rooms), strict=True)]
    spreads = np.sqrt([block.var(0).sum() + 1e-12 for block in blocks])
    spreads[-1] = max(spreads[-1], _LEAST_COLOR_SPREAD)
    factors = np.sqrt(_BLOCK_WEIGHTS / _BLOCK_WEIGHTS.sum()) / spreads
    return np.repeat(factors, [block.shape[1] for block in blocks]).astype(np.float32)


def _least_areas(rooms: Sequence[LabelledRoom]) -> np.ndarray:
    """[C], square metres. A class's examples are its connected parts, so that no object labels are needed."""
    examples: list[list[float]] = [[] for _ in range(rooms[0].counts.shape[1] - 1)]
    for room in rooms:
        labels = np.where(room.counts.any(1), room.counts.argmax(1), -1)
        for index in set(labels.tolist()) - {-1, len(examples)}:
            examples[index].extend(taught.regions(room.surface, labels == index) @ measure(room.surface).areas)
    return _SMALLEST_OBJECT * np.array([np.median(areas or [0]) for areas in examples])


def _left_out_shifts(samples: Sequence[Samples]) -> list[np.ndarray]:
    """Each room's shifts [M, C], from a fit to the rooms of the other folds.

    Rooms are dealt out in the order of their classes, so that a rare class is spread over the folds.
    """
    holds = np.array([room.counts.any(0) for room in samples])
    order = np.lexsort(holds[:, np.argsort(-holds.sum(0), kind="stable")].T)
    folds = np.argsort(order) % FOLDS
    shifts: dict[int, np.ndarray] = {}
    for fold in track(np.unique(folds), "Scoring"):
        fit = fit_correction(Samples.joined([samples[k] for k in np.flatnonzero(folds != fold).tolist()]))
        shifts |= {k: fit.shifts(samples[k].features) for k in np.flatnonzero(folds == fold).tolist()}
    return [shifts[k] for k in range(len(samples))]


def _scores(
    trials: dict[str, list[tuple[LabelledRoom, np.ndarray]]],
    bases: Sequence[str],
    config: CorrectionConfig,
    least_areas: np.ndarray,
) -> list[ClassScore]:
    """Each class's IoU before and after, in the rooms of its basis. `trials` has those rooms, with their shifts."""
    ious = {}
    for basis in set(bases):
        rooms = [room for room, _ in trials[basis]]
        after = [taught.apply(room.found, room.surface, config, shifts, least_areas) for room, shifts in trials[basis]]
        ious[basis] = _iou(rooms, after, config), _iou(rooms, [room.found for room in rooms], config)
    return [
        ClassScore(name, basis, float(ious[basis][0][k]), float(ious[basis][1][k]), name not in config.taught)
        for k, (name, basis) in enumerate(zip(config.classes, bases, strict=True))
    ]


def _iou(rooms: Sequence[LabelledRoom], answers: Sequence[Segments], config: CorrectionConfig) -> np.ndarray:
    """[C], where each object, and each superpoint outside the objects, takes its likeliest class."""
    count = len(config.classes)
    confusion = np.zeros((count + 1, count + 1))  # [said, true]
    for room, found in zip(rooms, answers, strict=True):
        assert found.probabilities is not None
        of_objects = taught.grouped(found.pool(found.masks, room.surface.sizes), config.groups, count).argmax(1)
        of_pieces = taught.grouped(found.probabilities, config.groups, count).argmax(1)
        np.add.at(confusion, np.where(found.owner < 0, of_pieces, look_up(of_objects, found.owner)), room.counts)
    hits = confusion.diagonal()
    return (hits / (confusion.sum(0) + confusion.sum(1) - hits).clip(min=1))[:-1]


def _decides_alone(score: ClassScore, config: CorrectionConfig, first: ModelConfig) -> bool:
    """Whether a class does without the image model.

    The images are good at the usual classes, which keep them unless other rooms show a clear gain. Any other class
    drops them if its name is unknown, or if the corrected network does well.
    """
    name, before = canonical(score.name), score.before or 0
    if first.taught is None or name in map(canonical, first.taught_classes):  # it had no images before either
        return True
    gains = before < _GOOD_IOU and score.iou >= before + _CLEAR_GAIN
    if name in map(canonical, DEFAULT):
        return gains and score.basis != TRAINING
    return gains or score.iou >= _GOOD_IOU or (name not in KNOWN and score.name in config.added)


def _correction(config: CorrectionConfig, fit: Fit, scale: np.ndarray, least_areas: np.ndarray) -> Correction:
    correction = Correction(config)
    arrays = {"scale": torch.from_numpy(scale), "least_areas": torch.from_numpy(least_areas)}
    correction.load_state_dict(arrays | {"landmarks": fit.landmarks, "weights": fit.weights})
    return correction
