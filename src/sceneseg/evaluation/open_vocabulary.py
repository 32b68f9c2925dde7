"""UniSeg3D's open-vocabulary AP: its class-free masks, named from photos by Open3DIS's point-wise classification."""

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.datasets.dataset import LabelSet
from sceneseg.evaluation.case import Case, Scores
from sceneseg.evaluation.closed import ap_scores
from sceneseg.evaluation.metrics import Detection, InstanceAP
from sceneseg.geometry.visibility import Sights
from sceneseg.papers.uniseg3d.detector import load_detector
from sceneseg.papers.uniseg3d.pointwise import PointFeatures, best_pairs
from sceneseg.papers.uniseg3d.segmenter import UniSeg3DSegmenter
from sceneseg.scene import Scene
from sceneseg.vision.encoder import load_encoder
from sceneseg.vision.sam import load_sam


def class_free_masks(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """bool [K, M] and confidences [K]: the paper's, for a paper model with an IoU head; else the model's proposals."""
    segmenter = scene.segmenter
    found = segmenter.class_free_masks() if isinstance(segmenter, UniSeg3DSegmenter) else segmenter.propose()
    return found.dense(), found.scores


class OpenVocabulary:
    """With `detections`, the first stage, which is all that UniSeg3D used; with `crops`, the second."""

    def __init__(self, labels: LabelSet, *, detections: bool = True, crops: bool = False) -> None:
        self._labels, self._metric = labels, InstanceAP(labels.things)
        self._detections, self._crops = detections, crops

    def add(self, case: Case) -> None:
        scene, things = case.scene, np.flatnonzero(self._labels.things)
        if scene.photos is None:
            raise SceneSegError("tasks: open-vocabulary masks are named from photos. Give --frames.")
        names, device = [self._labels.classes[index] for index in things], str(scene.segmenter.model.device)
        masks, confidences = class_free_masks(scene)
        features = PointFeatures(
            Sights(scene.working.oriented, scene.photos), load_encoder(scene.options.image_model, device)
        )
        if self._detections:
            features.add_detections(load_detector(None, device), load_sam(None, device), names)
        if self._crops:
            features.add_proposals(masks, confidences)
        chosen, labels = best_pairs(features.classify(masks, names))
        rows = {k: np.flatnonzero(np.append(masks[k], False)[scene.working.row_superpoints]) for k in set(chosen)}
        said = [Detection(int(things[label]), 1.0, rows[k]) for k, label in zip(chosen, labels, strict=True)]
        self._metric.add(case.semantic, case.room.instance, said)  # Open3DIS scores with every confidence at 1

    def scores(self) -> Scores:
        return ap_scores(self._metric, self._labels)
