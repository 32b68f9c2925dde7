"""Scoring a model on a data set."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from sceneseg.core.errors import SceneSegError
from sceneseg.core.options import Options
from sceneseg.core.progress import track
from sceneseg.datasets.dataset import Dataset, LabelSet
from sceneseg.datasets.room import Room
from sceneseg.evaluation import closed, diff2scene, prompted
from sceneseg.evaluation.case import Case, Task
from sceneseg.evaluation.open_vocabulary import OpenVocabulary
from sceneseg.evaluation.report import Report
from sceneseg.evaluation.submission import write_submission
from sceneseg.io.writing import staging
from sceneseg.network.model import Model
from sceneseg.scene import Scene, analyze
from sceneseg.segmenters import load_segmenter

TASKS: dict[str, Callable[[LabelSet], Task]] = {
    "semantic": closed.Semantic,
    "instance": closed.Instance,
    "panoptic": closed.Panoptic,
    "click": prompted.Click,
    "refine": prompted.Refine,
    "click-distance": prompted.ClickDistance,
    "refer": prompted.Refer,
    "ground": diff2scene.Grounding,
    "ablation": diff2scene.Ablation,
    "open-vocabulary": OpenVocabulary,
    "open-vocabulary-crops": partial(OpenVocabulary, detections=False, crops=True),
    "open-vocabulary-both": partial(OpenVocabulary, crops=True),
}
DEFAULT_TASKS = ("semantic", "instance", "panoptic", "click", "refer")


def evaluate(
    dataset: Dataset,
    tasks: Iterable[str] = DEFAULT_TASKS,
    *,
    model: Model | str | Path | None = None,
    device: str | None = None,
    frames: Path | None = None,
    submission: Path | None = None,
    check: bool = True,
    **options: Any,
) -> Report:
    """Score `model` on every labelled room of `dataset`.

    Args:
        tasks: names from `TASKS`.
        frames: a folder that holds each room's posed photos, in a folder of the room's name.
        submission: a folder for the ScanNet benchmark's files, which unlabelled rooms get too.
        check: read every room first, so that a damaged one stops the run before the long work.
        options: more of `analyze`'s keywords.
    """
    scorers = {name: _task(name)(dataset.labels) for name in tasks}
    if submission:
        _check_submission(submission, dataset)
    elif not len(dataset := dataset.where(lambda entry: entry.labelled)):
        raise SceneSegError(f"{dataset.folder} has no labelled rooms to score. For test rooms, give --submission.")
    photos = [frames and dataset.photos_of(entry.name, frames) for entry in dataset.entries]
    _ = load_segmenter(Options(model=model, device=device, frames=frames)).model  # a bad model stops the run here
    for entry in track(dataset.entries if check and len(dataset) > 1 else (), "Checking the rooms"):
        entry.read()

    with staging(submission) if submission else nullcontext() as draft:
        for entry, folder in track(list(zip(dataset.entries, photos, strict=True)), "Evaluating"):
            room = entry.read()
            case = Case(room, dataset.labels, analyze_room(room, model, device=device, frames=folder, **options))
            for scorer in scorers.values() if entry.labelled else ():
                scorer.add(case)
            if draft:
                write_submission(draft, room.name, dataset.labels.ids or (), case.said_semantic, case.detections)
        for part in list(draft.iterdir()) if draft else ():
            part.replace(part.parents[1] / part.name)
    scored = tuple(entry.name for entry in dataset.entries if entry.labelled)
    return Report(dataset.classes, scored, {name: scorer.scores() for name, scorer in scorers.items() if scored})


def analyze_room(room: Room, model: Model | str | Path | None, **options: Any) -> Scene:
    """A paper model gets a benchmark's room as it was trained on it: unturned, with the data set's superpoints."""
    settings: dict[str, Any] = {"up": room.up, "units": room.units}
    if load_segmenter(Options(model=model, **options)).config.spacing is None:
        settings |= {"level": not room.upright, "superpoints": room.superpoints}
    return analyze(room.scan, model=model, **settings | {k: v for k, v in options.items() if v is not None})


def _task(name: str) -> Callable[[LabelSet], Task]:
    if name not in TASKS:
        raise SceneSegError(f"tasks: {name!r} is not known. Give some of {', '.join(TASKS)}.")
    return TASKS[name]


def _check_submission(folder: Path, dataset: Dataset) -> None:
    if dataset.labels.ids is None or dataset.layout == "VoteNet":
        raise SceneSegError(
            f"submission: the benchmark wants a label for every vertex of ScanNet's meshes, which this "
            f"{dataset.layout} data does not hold. Give the raw scans."
        )
    if taken := [folder / name for name in ("semantic", "instance") if (folder / name).exists()]:
        raise SceneSegError(f"submission: {taken[0]} exists already. Choose another folder.")
