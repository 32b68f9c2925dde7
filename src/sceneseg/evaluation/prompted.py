"""The protocols that prompt for one object at a time, with clicks or a sentence.

Plain figures use the true boundaries and nothing that the model could not know. Those that start with `paper_` follow
UniSeg3D: the truth is snapped to the model's superpoints, and click AP ranks by the probability of the true class.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from sceneseg.datasets.dataset import LabelSet
from sceneseg.evaluation.case import Case, Scores, Target
from sceneseg.evaluation.metrics import mean
from sceneseg.evaluation.prompts import CLICK_AP_THRESHOLDS, by_distance, click_ap, clicks_needed, iou
from sceneseg.papers.uniseg3d.inference import click_classes
from sceneseg.papers.uniseg3d.segmenter import UniSeg3DSegmenter

CLICK_BUDGET = 20
REPORTED_CLICKS = (1, 2, 3, 5, 10, 15)
GOALS = (50, 65, 80, 85, 90)  # per cent IoU


def _clickable(case: Case) -> Iterator[tuple[Target, np.ndarray, int]]:
    """Each object of a thing class that the simulated user can see, its mask, and the row of its first click."""
    for target in case.objects.values():
        mask = case.mask(target.rows)
        if target.label >= 0 and (first := case.clicker.next_click(mask)):
            yield target, mask, first[0]


def true_class_probability(case: Case, row: int, label: int) -> float | None:
    """What the click query's own class head gives to the true class; None unless a paper model has that class."""
    segmenter = case.scene.segmenter
    if case.own_classes is None or not isinstance(segmenter, UniSeg3DSegmenter) or len(segmenter.network.tiles) > 1:
        return None
    probabilities = click_classes(segmenter.network.encoded[0], int(case.scene.working.row_superpoints[row]))
    return float(probabilities[case.own_classes[segmenter.model.config.things] == label].sum())


@dataclass
class _Answers:
    """The IoU and confidence of single clicks, both ways."""

    plain: list[tuple[float, float]] = field(default_factory=list)
    paper: list[tuple[float, float]] = field(default_factory=list)

    def add(self, case: Case, row: int, label: int, mask: np.ndarray, snapped: np.ndarray) -> None:
        found = case.scene.click([case.room.scan.points[row]])
        leaked = true_class_probability(case, row, label)
        self.plain.append((iou(found.mask, mask), found.score))
        self.paper.append((iou(found.mask, snapped), found.score if leaked is None else leaked))

    def figures(self) -> dict[str, float]:
        figures = {}
        for prefix, answers in (("", self.plain), ("paper_", self.paper)):
            ious, scores = np.reshape(answers, (-1, 2)).T
            figures[f"{prefix}miou"] = mean(ious)
            figures[f"{prefix}ap"] = mean([click_ap(ious, scores, threshold) for threshold in CLICK_AP_THRESHOLDS])
            figures |= {f"{prefix}ap{share}": click_ap(ious, scores, share / 100) for share in (50, 25)}
        return figures


class Click:
    """One click deep inside each object."""

    def __init__(self, labels: LabelSet) -> None:
        self._answers = _Answers()

    def add(self, case: Case) -> None:
        for target, mask, row in _clickable(case):
            self._answers.add(case, row, target.label, mask, case.snapped(mask))

    def scores(self) -> Scores:
        return Scores(self._answers.figures(), counts={"objects": len(self._answers.plain)})


class ClickDistance:
    """One click at each tenth of the way from an object's centre to its farthest point, and one at random."""

    def __init__(self, labels: LabelSet) -> None:
        self._answers: dict[str, _Answers] = defaultdict(_Answers)

    def add(self, case: Case) -> None:
        for target, mask, _ in _clickable(case):
            rows, snapped = target.rows[case.scene.working.rows[target.rows] >= 0], case.snapped(mask)
            places = {f"{tenth / 10}": by_distance(case.xyz[rows], tenth / 10) for tenth in range(11)}
            places["random"] = int(np.random.default_rng(len(rows)).integers(len(rows)))
            for name, place in places.items():
                self._answers[name].add(case, int(rows[place]), target.label, mask, snapped)

    def scores(self) -> Scores:
        rows = ((place, answers.figures()) for place, answers in self._answers.items())
        return Scores({f"{name}@{place}": value for place, figures in rows for name, value in figures.items()})


class Refine:
    """Corrective clicks on each object, as AGILE3D's simulated user gives them."""

    def __init__(self, labels: LabelSet) -> None:
        self._ious: list[list[float]] = []

    def add(self, case: Case) -> None:
        for _, mask, row in _clickable(case):
            sides: dict[bool, list[np.ndarray]] = {True: [], False: []}
            ious: list[float] = []
            click: tuple[int, bool] | None = row, True
            while click and len(ious) < CLICK_BUDGET:
                sides[click[1]].append(case.room.scan.points[click[0]])
                said = case.scene.click(sides[True], sides[False]).mask
                ious.append(iou(said, mask))
                click = case.clicker.next_click(mask, said)
            self._ious.append(ious + ious[-1:] * (CLICK_BUDGET - len(ious)))

    def scores(self) -> Scores:
        ious = np.reshape(self._ious, (-1, CLICK_BUDGET))
        needed = {f"noc{goal}": mean(clicks_needed(ious, goal / 100)) for goal in GOALS}
        return Scores(
            {f"iou{k}": mean(ious[:, k - 1]) for k in REPORTED_CLICKS}, counts=needed | {"objects": len(ious)}
        )


class Refer:
    """`find`'s best answer to each description. Each source of descriptions is scored apart."""

    def __init__(self, labels: LabelSet) -> None:
        self._ious: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def add(self, case: Case) -> None:
        for description in case.room.descriptions:
            if not description.paraphrase and description.instance in case.objects:
                mask, found = case.mask(case.objects[description.instance].rows), case.scene.find(description.text)
                said = found[0].mask if found else np.zeros_like(mask)
                self._ious[description.source].append((iou(said, mask), iou(said, case.snapped(mask))))

    def scores(self) -> Scores:
        figures, counts = {}, {}
        for source, pairs in sorted(self._ious.items()):
            suffix = f"@{source}" if source else ""
            counts[f"descriptions{suffix}"] = float(len(pairs))
            for prefix, ious in zip(("", "paper_"), np.transpose(pairs), strict=True):
                figures[f"{prefix}miou{suffix}"] = mean(ious)
                figures |= {f"{prefix}acc{share}{suffix}": mean(ious > share / 100) for share in (25, 50)}
        return Scores(figures, counts=counts)
