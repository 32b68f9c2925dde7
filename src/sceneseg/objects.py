"""Named objects and the labels of a scan, in the user's own coordinates and row order."""

from dataclasses import dataclass, field

import numpy as np

from sceneseg.geometry.frame import Frame
from sceneseg.scan import Scan


@dataclass(frozen=True, eq=False)
class Box:
    """An upright box, turned about the vertical to fit its object."""

    center: np.ndarray  # float64 [3], in the file's coordinates and units
    size: np.ndarray  # float64 [3]: length, width, height, in metres
    axes: np.ndarray  # float64 [3, 3]: unit rows along length, width and up, in the file's axes


@dataclass(frozen=True, eq=False)
class SceneObject:
    id: int
    name: str
    score: float  # 0 to 1
    box: Box = field(repr=False)
    indices: np.ndarray = field(repr=False)  # int [k], the object's rows of the scan, rising
    scan_size: int = field(repr=False)

    @property
    def mask(self) -> np.ndarray:
        """bool [N], built on each use."""
        mask = np.zeros(self.scan_size, bool)
        mask[self.indices] = True
        return mask


@dataclass(frozen=True, eq=False)
class Labels:
    """A class and an object for every row of a scan."""

    scan: Scan = field(repr=False)
    frame: Frame = field(repr=False)
    classes: list[str]
    semantic: np.ndarray = field(repr=False)  # int32 [N], index into `classes`; -1 for none
    instance: np.ndarray = field(repr=False)  # int32 [N], object id; -1 for stuff and none
    objects: list[SceneObject]  # never overlapping
    reviewed: np.ndarray | None = field(default=None, repr=False)  # bool [N], rows that a person has checked
