"""Objects for a room that has only a class for each point."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sceneseg.pipeline.masks.taught import regions
from sceneseg.training.example import CENTER_DRAWS, Example


def with_derived_objects(example: Example, things: Sequence[int]) -> Example:
    """Where none of a thing class's points is in an object, each connected part of the class becomes one."""
    centers, owner = example.surface.centers, example.owner.copy()
    classes, central = example.classes.tolist(), example.central.tolist()
    for label in np.setdiff1d(np.intersect1d(things, example.semantic), example.classes).tolist():
        parts = regions(example.surface, example.semantic == label)
        for members in np.split(parts.indices, parts.indptr[1:-1]):
            owner[members] = len(classes)
            offsets = centers[members] - np.average(centers[members], 0, example.sizes[members])
            central.append([members[np.square(offsets).sum(1).argmin()]] * CENTER_DRAWS)
            classes.append(label)
    return replace(
        example, owner=owner, classes=np.array(classes, int), central=np.array(central, int).reshape(-1, CENTER_DRAWS)
    )
