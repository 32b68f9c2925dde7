"""One pass over a data set before training: every room is read and checked, and the usable ones are split."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sceneseg.core.cache import content_key
from sceneseg.core.errors import SceneSegError
from sceneseg.core.progress import track
from sceneseg.datasets import Dataset, Description, Room


@dataclass(frozen=True, eq=False)
class Summary:
    key: str  # of everything that training reads
    counts: np.ndarray  # int [C]: the checked points of each class
    partial: bool  # some points were not reviewed
    sentences: tuple[Description, ...]
    has_pseudo_masks: bool

    @classmethod
    def of(cls, room: Room) -> "Summary":
        scan = room.scan
        checked = room.semantic if room.reviewed is None else room.semantic[room.reviewed]
        arrays = room.semantic, room.instance, room.reviewed, room.superpoints, room.pseudo
        return cls(
            content_key(
                scan.points, scan.colors, scan.faces, *arrays, room.classes, room.descriptions, room.up, room.units
            ),
            np.bincount(checked[checked >= 0], minlength=len(room.classes)),
            len(checked) < len(scan),
            room.descriptions,
            room.pseudo is not None,
        )


@dataclass(frozen=True, eq=False)
class Survey:
    training: Dataset
    validation: Dataset  # may be empty
    summaries: list[Summary]  # of the training rooms
    key: str


def survey(dataset: Dataset, validation_rooms: int | None, say: Callable[[str], None]) -> Survey:
    labelled = dataset.where(lambda entry: entry.labelled)
    training, validation = labelled.split("train"), labelled.split("val").spread(validation_rooms)
    if not len(training):
        training = labelled.where(lambda entry: entry.split is None)
    if not len(training) and len(labelled):
        say(f"note: {dataset.folder} has only held-out rooms, so they are trained on. Scores on them will be too high.")
        training, validation = labelled, labelled.spread(0)
    entries = [*training.entries, *validation.entries]
    found = {entry.name: Summary.of(entry.read()) for entry in track(entries, "Checking the rooms")}

    if empty := [entry for entry in entries if not found[entry.name].counts.any()]:
        training, validation = (part.where(lambda entry: entry not in empty) for part in (training, validation))
        if len(training):
            say(f"note: {len(empty):,} rooms have no labelled and reviewed point, such as {empty[0].path}.")
    if not len(training):
        cause = " that was reviewed" if any(summary.partial for summary in found.values()) else ""
        raise SceneSegError(f"{dataset.folder} has no labelled point{cause} to train on. Label some objects first.")
    summaries = [found[entry.name] for entry in training.entries]

    # A result lists its whole vocabulary. The model must not claim the classes that it never saw.
    present = np.sum([summary.counts for summary in summaries], 0) > 0
    if not dataset.labels.benchmark and not present.all():
        classes = [name for name, seen in zip(dataset.classes, present, strict=True) if seen]
        training, validation = training.with_classes(classes), validation.with_classes(classes)
        summaries = [replace(summary, counts=summary.counts[present]) for summary in summaries]
    return Survey(training, validation, summaries, content_key(*(summary.key for summary in found.values())))
