"""A labelled room: what training and evaluation read, wherever it came from."""

from dataclasses import dataclass

import numpy as np

from sceneseg.core.scan import Scan


@dataclass(frozen=True)
class Description:
    instance: int
    text: str
    source: str = ""  # "scanrefer" or "nr3d"; empty for a data set's own
    paraphrase: bool = False  # a rewording of another description, which only training reads
    distractors: tuple[int, ...] = ()  # the other objects of its kind, where the source lists them


@dataclass(frozen=True, eq=False)
class Room:
    name: str
    scan: Scan
    classes: tuple[str, ...]
    semantic: np.ndarray  # int [N], index into `classes`; -1 for unlabelled
    instance: np.ndarray  # int [N], object id; -1 for stuff. An object may have an id and none of the classes
    descriptions: tuple[Description, ...] = ()
    superpoints: np.ndarray | None = None  # int [N], where the data set brings its own
    up: str | None = "z"  # None where it must be found from the points
    units: str | float | None = "m"  # a name, or the metres in one unit
    reviewed: np.ndarray | None = None  # bool [N]; where given, the labels of the other rows are never read
    pseudo: np.ndarray | None = None  # int [N], a class-free segment or -1, where the data set brings them

    @property
    def upright(self) -> bool:
        """Whether it is known to be in metres with z up."""
        return (self.up, self.units) == ("z", "m")
