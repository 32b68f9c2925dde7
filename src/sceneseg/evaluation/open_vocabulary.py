"""UniSeg3D's open-vocabulary AP: its class-free masks, named from photos by Open3DIS's point-wise classification."""

import numpy as np

from sceneseg.datasets.dataset import LabelSet
from sceneseg.errors import SceneSegError
from sceneseg.evaluation.case import Case, Scores
from sceneseg.evaluation.closed import ap_scores
from sceneseg.evaluation.metrics import Detection, InstanceAP
from sceneseg.geometry.visibility import Sights
from sceneseg.scene import Scene
from sceneseg.tasks.paper import open_vocabulary_masks
from sceneseg.vision.detector import load_detector
from sceneseg.vision.pointwise import PointFeatures, best_pairs
from sceneseg.vision.sam import load_sam


def class_free_masks(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """bool [K, M] and confidences [K]: the paper's, for a paper model with an IoU head; else the model's proposals."""
    network, config = scene.network, scene.model.config
    if config.inference == "paper" and config.architecture.prompts and len(network.tiles) == 1:
        return open_vocabulary_masks(network.encoded[0])
    proposals = list(network.proposals())
    masks = np.zeros((len(proposals), len(network.surface.sizes)), bool)
    for mask, (members, _, _) in zip(masks, proposals, strict=True):
        mask[members] = True
    return masks, np.array([score for _, _, score in proposals], np.float32)


class OpenVocabulary:
    """With `detections`, the first stage, which is all that UniSeg3D used; with `crops`, the second."""

    def __init__(self, labels: LabelSet, *, detections: bool = True, crops: bool = False) -> None:
        self._labels, self._metric = labels, InstanceAP(labels.things)
        self._detections, self._crops = detections, crops

    def add(self, case: Case) -> None:
        scene, things = case.scene, np.flatnonzero(self._labels.things)
        if scene.photos is None:
            raise SceneSegError("tasks: open-vocabulary masks are named from photos. Give --frames.")
        names, device = [self._labels.classes[index] for index in things], str(scene.model.device)
        masks, confidences = class_free_masks(scene)
        features = PointFeatures(Sights(scene.surface, scene.photos), scene.appearance.encoder)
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
