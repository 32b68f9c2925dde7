"""Diff2Scene's protocols: its two kinds of mask apart and together, and grounding among K candidates."""

import zlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.datasets.dataset import LabelSet
from sceneseg.evaluation.case import Case, Scores
from sceneseg.evaluation.closed import Semantic
from sceneseg.evaluation.metrics import mean
from sceneseg.papers.diff2scene.ensemble import BALANCE
from sceneseg.papers.diff2scene.segmenter import Diff2SceneSegmenter

VARIANTS = {"ensemble": BALANCE, "salient": 1.0, "geometric": 0.0}
CANDIDATES = (10, 15)


class Ablation:
    """Semantic segmentation by the paper's rule, under which every point takes one of the classes."""

    def __init__(self, labels: LabelSet) -> None:
        self._scorers = {name: Semantic(labels) for name in VARIANTS}

    def add(self, case: Case) -> None:
        if not isinstance(case.scene.segmenter, Diff2SceneSegmenter):
            raise SceneSegError("tasks: ablation compares the masks of a distilled model. Give one as --model.")
        for name, balance in VARIANTS.items():
            said = case.scene.segment(case.room.classes, balance=balance, closed=True)
            self._scorers[name].count(case.semantic, said.semantic)

    def scores(self) -> Scores:
        each = {name: scorer.scores() for name, scorer in self._scorers.items()}
        figures = {f"{key}@{name}": value for name, scores in each.items() for key, value in scores.figures.items()}
        return Scores(figures, {f"iou_{name}": scores.per_class["iou"] for name, scores in each.items()})


def candidates(target: int, distractors: Sequence[int], objects: Sequence[int], count: int, seed: int) -> list[int]:
    """The target, its distractors, and other `objects` at random, as far as there are any, up to `count` in all."""
    others = np.random.default_rng(seed).permutation(sorted(set(objects) - {target, *distractors})).tolist()
    return [target, *distractors, *others][:count]


class Grounding:
    """How often a description's answer matches its target better than every other candidate."""

    def __init__(self, labels: LabelSet) -> None:
        self._hits: dict[str, list[bool]] = defaultdict(list)

    def add(self, case: Case) -> None:
        for description in case.room.descriptions:
            distractors = [number for number in description.distractors if number in case.objects]
            if description.paraphrase or not distractors or description.instance not in case.objects:
                continue
            fits, seed = _fits(case, description.text), zlib.crc32(description.text.encode(errors="replace"))
            counts = {"distractors": 1 + len(distractors)} | {f"K={count}": count for count in CANDIDATES}
            for name, count in counts.items():
                target, *rivals = candidates(description.instance, distractors, list(case.objects), count, seed)
                self._hits[name].append(all(fits[target] > fits[rival] for rival in rivals))

    def scores(self) -> Scores:
        figures = {f"accuracy@{name}": mean(np.array(hits, float)) for name, hits in self._hits.items()}
        return Scores(figures, counts={f"descriptions@{name}": float(len(hits)) for name, hits in self._hits.items()})


def _fits(case: Case, sentence: str) -> dict[int, float]:
    """For each true object: its mean score under a distilled model, else its IoU with the best answer of `find`."""
    if isinstance(case.scene.segmenter, Diff2SceneSegmenter):
        relevance = case.scene.relevance(sentence)
        return {number: float(relevance[item.rows].mean()) for number, item in case.objects.items()}
    found = case.scene.find(sentence)
    said = case.mask(found[0].indices if found else np.zeros(0, int))
    shared, size = {number: said[item.rows].sum() for number, item in case.objects.items()}, said.sum()
    return {number: shared[number] / (size + len(item.rows) - shared[number]) for number, item in case.objects.items()}
