"""The protocols that score every point against a list of classes."""

import numpy as np

from sceneseg.datasets.benchmarks import GROUPS_200, LABELS_200
from sceneseg.datasets.dataset import LabelSet
from sceneseg.evaluation.case import Case, Scores
from sceneseg.evaluation.metrics import Confusion, InstanceAP, PanopticQuality, mean

FREQUENCIES = ("head", "common", "tail")


def by_group(name: str, values: np.ndarray, labels: LabelSet, groups: tuple[str, ...]) -> dict[str, float]:
    """The mean of `values` [C] in each of ScanNet200's `groups`; nothing for other classes."""
    if labels.classes != LABELS_200.classes:
        return {}
    return {f"{name}_{group}": mean(values[GROUPS_200[group]]) for group in groups}


def ap_scores(metric: InstanceAP, labels: LabelSet) -> Scores:
    table = {"ap": metric.averaged(), "ap50": metric.at(0.5), "ap25": metric.at(0.25)}
    figures = {f"m{name}": mean(values) for name, values in table.items()}
    return Scores(figures | by_group("map", table["ap"], labels, (*FREQUENCIES, "base", "novel")), table)


class Semantic:
    def __init__(self, labels: LabelSet) -> None:
        self._labels, self._metric = labels, Confusion(len(labels.classes))

    def add(self, case: Case) -> None:
        self.count(case.semantic, case.said_semantic)

    def count(self, truth: np.ndarray, said: np.ndarray) -> None:
        self._metric.add(truth, said)

    def scores(self) -> Scores:
        iou, accuracy = np.where(self._metric.present(), self._metric.iou(), np.nan), self._metric.accuracy()
        figures = {"miou": mean(iou), "macc": mean(accuracy)} | by_group("miou", iou, self._labels, FREQUENCIES)
        return Scores(figures, {"iou": iou, "acc": accuracy})


class Instance:
    def __init__(self, labels: LabelSet) -> None:
        self._labels, self._metric = labels, InstanceAP(labels.things)

    def add(self, case: Case) -> None:
        self._metric.add(case.semantic, case.room.instance, case.detections)

    def scores(self) -> Scores:
        return ap_scores(self._metric, self._labels)


class Panoptic:
    def __init__(self, labels: LabelSet) -> None:
        self._things, self._metric = labels.things, PanopticQuality(labels.things)

    def add(self, case: Case) -> None:
        self._metric.add(case.semantic, case.room.instance, *case.said_segments)

    def scores(self) -> Scores:
        metric = self._metric
        pq, sq, rq = np.where(metric.present(), [metric.quality(), metric.segmentation(), metric.recognition()], np.nan)
        figures = {"pq": pq, "sq": sq, "rq": rq, "pq_things": pq[self._things], "pq_stuff": pq[~self._things]}
        return Scores({name: mean(values) for name, values in figures.items()}, {"pq": pq})
