"""Named objects and the labels of a scan, in the user's own coordinates and row order."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sceneseg.core.frame import Frame
from sceneseg.core.scan import Scan


@dataclass(frozen=True, eq=False)
class Box:
    """An upright box, turned about the vertical to fit its object."""

    center: np.ndarray  # float64 [3], in the file's coordinates and units
    size: np.ndarray  # float64 [3]: length, width, height, in metres
    axes: np.ndarray  # float64 [3, 3]: unit rows along length, width and up, in the file's axes

    def to_dict(self) -> dict[str, Any]:
        """Plain types, as in objects.json."""
        return {"center": rounded(self.center, 6), "size": rounded(self.size, 4), "axes": rounded(self.axes, 8)}


@dataclass(frozen=True, eq=False)
class SceneObject:
    id: int
    name: str
    score: float  # 0 to 1
    box: Box = field(repr=False)
    indices: np.ndarray = field(repr=False)  # int [k], the object's rows of the scan, rising
    scan_size: int = field(repr=False)
    find_room: Callable[["SceneObject"], int | None] | None = field(default=None, repr=False, kw_only=True)
    # Its embedding, or how to compute it where that has not needed the image model yet.
    features: np.ndarray | Callable[[], np.ndarray] | None = field(default=None, repr=False, kw_only=True)

    @property
    def embedding(self) -> np.ndarray | None:
        """float32 [D], unit, in the space of `Scene.embed`. None for an edited object, or one saved without it."""
        if callable(self.features):
            object.__setattr__(self, "features", self.features())
        return self.embedding_at_hand

    @property
    def embedding_at_hand(self) -> np.ndarray | None:
        """`embedding`, unless it has yet to be computed."""
        return self.features if isinstance(self.features, np.ndarray) else None

    def __getstate__(self) -> dict[str, Any]:
        """A copy leaves the analysed scan behind."""
        return vars(self) | {"features": self.embedding_at_hand, "find_room": partial(_same_room, self.room)}

    @property
    def room(self) -> int | None:
        """The id of the room that holds it, among `Result.rooms`."""
        return None if self.find_room is None else self.find_room(self)

    @property
    def mask(self) -> np.ndarray:
        """bool [N], built on each use."""
        mask = np.zeros(self.scan_size, bool)
        mask[self.indices] = True
        return mask

    def to_dict(self) -> dict[str, Any]:
        """Plain types, as in objects.json."""
        facts = {"id": int(self.id), "name": self.name, "score": rounded(self.score, 4), "points": len(self.indices)}
        return facts | {"box": self.box.to_dict(), "room": self.room}


def _same_room(room: int | None, item: SceneObject) -> int | None:
    return room


@dataclass(frozen=True, eq=False)
class Labels:
    """A class and an object for every row of a scan and, for a mesh, every triangle."""

    scan: Scan = field(repr=False)
    frame: Frame = field(repr=False)
    classes: list[str]
    semantic: np.ndarray = field(repr=False)  # int32 [N], index into `classes`; -1 for none
    instance: np.ndarray = field(repr=False)  # int32 [N], object id; -1 for stuff and none
    objects: list[SceneObject]  # never overlapping
    reviewed: np.ndarray | None = field(default=None, repr=False)  # bool [N], rows that a person has checked
    face_semantic: np.ndarray | None = field(default=None, repr=False)  # int32 [F]; from the corners if not given
    face_instance: np.ndarray | None = field(default=None, repr=False)
    derived: dict[str, Any] = field(default_factory=dict, init=False, repr=False)  # what was worked out from them

    def __post_init__(self) -> None:
        if self.scan.faces is not None and (self.face_semantic is None or self.face_instance is None):
            a, b, c = self.scan.faces.T
            agree = (self.instance[b] == self.instance[c]) & (self.semantic[b] == self.semantic[c])
            majority = np.where(agree, b, a)
            object.__setattr__(self, "face_semantic", self.semantic[majority])
            object.__setattr__(self, "face_instance", self.instance[majority])


def rounded(values: np.ndarray | float | None, digits: int) -> Any:
    """Plain floats, or lists of them, that print with at most `digits` decimals. None stays None."""
    if values is None:
        return None
    return (np.round(np.asarray(values, np.float64), digits) + 0.0).tolist()  # adding zero drops the sign of -0.0


def group_rows(labels: np.ndarray) -> dict[int, np.ndarray]:
    """The rising rows (int32) of each label from 0 up, in one sort."""
    rows = np.flatnonzero(labels >= 0).astype(np.int32)
    values = labels[rows]
    if not len(rows):
        return {}
    order = np.argsort(values.astype(np.uint16) if values.max() < 2**16 else values, kind="stable")  # a radix sort
    rows, values = rows[order], values[order]
    starts = np.flatnonzero(values[1:] != values[:-1]) + 1
    return dict(zip(values[np.append(0, starts)].tolist(), np.split(rows, starts), strict=True))
