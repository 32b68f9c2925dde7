"""The objects' embeddings, for other programs."""

from pathlib import Path

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.labels import Labels


def write(labels: Labels, path: Path) -> None:
    """Arrays with a row for each object that has an embedding: ids, names, scores, centers and embeddings."""
    objects = [item for item in labels.objects if item.embedding is not None]
    if labels.objects and not objects:
        raise SceneSegError(
            "This result was saved without embeddings, as its names needed no image model. Segment the scan again "
            "with the default model and quality, or export from Python what `scene.segment()` returns."
        )
    np.savez(
        path,
        ids=np.array([item.id for item in objects], np.int32),
        names=np.array([item.name for item in objects], str),
        scores=np.array([item.score for item in objects], np.float32),
        centers=np.reshape([item.box.center for item in objects], (-1, 3)),
        embeddings=np.array([item.embedding for item in objects], np.float32) if objects else np.zeros((0, 0)),
    )
