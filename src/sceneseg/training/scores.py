"""The score that ends every run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sceneseg.evaluation.run import evaluate
from sceneseg.training.survey import Survey

VALIDATION = "on the validation rooms"
LEFT_OUT = "on rooms that were left out in turn"
TRAINING = "on the training rooms (other rooms will score lower)"
LEAST_IOU = 0.1  # of a class that was learned
LEAST_GAIN = 0.01
_TRAINING_ROOMS = 5  # that are scored where there are no others
_MOST_LISTED = 25


@dataclass(frozen=True)
class ClassScore:
    name: str
    basis: str  # the rooms that it was measured on, as one of the phrases above
    iou: float
    before: float | None = None  # the first model's, where it was measured
    with_images: bool = False  # in use, the image model has a say too

    @property
    def is_gain(self) -> bool:
        """A class that now does without the images has gained even if the network's own score stays."""
        return self.iou >= max(LEAST_IOU, (self.before or 0) + LEAST_GAIN if self.with_images else 0)


def score_model(folder: Path, data: Survey, device: str | None) -> list[ClassScore]:
    """The saved model's IoU for each class, on the validation rooms or else on a few training rooms."""
    held_out = len(data.validation) > 0
    rooms = data.validation if held_out else data.training.spread(_TRAINING_ROOMS)
    ious = evaluate(rooms, ["semantic"], model=folder, device=device, check=False).tasks["semantic"].per_class["iou"]
    basis = VALIDATION if held_out else TRAINING
    return [ClassScore(name, basis, float(iou)) for name, iou in zip(rooms.classes, ious, strict=True) if iou >= 0]


def report(scores: Sequence[ClassScore], data: Survey, folder: Path, say: Callable[[str], None]) -> None:
    points = " of reviewed points" if any(summary.partial for summary in data.summaries) else ""
    for basis in (VALIDATION, LEFT_OUT, TRAINING):
        if listed := [score for score in scores if score.basis == basis]:
            say(f"IoU{points} in percent, {basis}:")
            for line in _table(listed):
                say(line)
    if any(score.with_images for score in scores):
        say("  * Scored without the image model, which helps to name this class in use.")

    if not any(score.is_gain for score in scores):
        advice = "Check the labels, or label more examples."
        if scores and all(score.iou >= LEAST_IOU for score in scores):
            advice = "No class scores higher than with the first model."
        say(f"Wrote {folder}, but it learned nothing. {advice}")
        return
    if failed := [score.name for score in scores if score.iou < LEAST_IOU and not score.with_images]:
        names = ", ".join(failed[:8]) + (f" and {len(failed) - 8:,} more" if len(failed) > 8 else "")
        say(f"note: not learned: {names}. Check the labels, or label more examples.")
    say(f"Wrote {folder}. Use it with --model {folder}")


def _table(scores: Sequence[ClassScore]) -> list[str]:
    rows = list(scores) if len(scores) <= _MOST_LISTED else []
    if len(scores) > 1:
        before = None if scores[0].before is None else float(np.mean([score.before or 0 for score in scores]))
        rows.append(ClassScore(f"mean of {len(scores):,}", "", float(np.mean([s.iou for s in scores])), before))
    width = max(len(row.name) for row in rows)
    return [
        f"  {row.name:<{width}}  {'' if row.before is None else f'{100 * row.before:5.1f} -> '}{100 * row.iou:5.1f}"
        + " *" * row.with_images
        for row in rows
    ]
