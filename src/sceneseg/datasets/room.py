"""A labelled room: what training and evaluation read, wherever it came from."""

from dataclasses import dataclass

import numpy as np

from sceneseg.scan import Scan


@dataclass(frozen=True)
class Description:
    instance: int
    text: str


@dataclass(frozen=True, eq=False)
class Room:
    name: str
    scan: Scan
    classes: tuple[str, ...]
    semantic: np.ndarray  # int [N], index into `classes`; -1 for unlabelled, which is ignored
    instance: np.ndarray  # int [N], object id; -1 for stuff and unlabelled
    descriptions: tuple[Description, ...] = ()
    superpoints: np.ndarray | None = None  # int [N], where the data set brings its own
    upright: bool = True  # known to be in metres with z up, so that no frame need be guessed
    reviewed: np.ndarray | None = None  # bool [N]; where given, training reads nothing into the other rows
