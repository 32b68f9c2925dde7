"""What `segment` returns: labels that can be saved, exported and loaded again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.core.labels import Box, Labels, SceneObject, group_rows
from sceneseg.core.palette import Coloring
from sceneseg.core.scan import Scan
from sceneseg.geometry.boxes import fit_box
from sceneseg.structure import Opening, Relation, Room, Storey, Structure, Wall, room_of, structure_of


@dataclass(frozen=True, eq=False)
class Result(Labels):
    """Labels that can be saved and exported, with the building that they show."""

    def __post_init__(self) -> None:
        super().__post_init__()
        # The objects find their rooms through a twin, because a reference to `self` would be a cycle, which
        # keeps a large scan in memory until the garbage collector comes by.
        values = {part.name: getattr(self, part.name) for part in fields(Labels) if part.init}
        values["objects"] = [replace(item, find_room=None) for item in self.objects]
        twin = Labels(**values)
        object.__setattr__(self, "derived", twin.derived)
        object.__setattr__(self, "objects", [replace(item, find_room=partial(room_of, twin)) for item in self.objects])

    @property
    def structure(self) -> Structure:
        """The storeys, rooms, walls, openings and relations, worked out from the labels on first use."""
        return structure_of(self)

    @property
    def storeys(self) -> list[Storey]:
        return self.structure.storeys

    @property
    def rooms(self) -> list[Room]:
        return self.structure.rooms

    @property
    def walls(self) -> list[Wall]:
        return self.structure.walls

    @property
    def openings(self) -> list[Opening]:
        return self.structure.openings

    @property
    def relations(self) -> list[Relation]:
        return self.structure.relations

    @classmethod
    def from_labels(
        cls,
        scan: Scan,
        frame: Frame,
        classes: Sequence[str],
        semantic: np.ndarray,
        instance: np.ndarray,
        *,
        names: Sequence[str] | Mapping[int, str] | None = None,
        scores: Sequence[float] | Mapping[int, float] | np.ndarray | None = None,
        boxes: Sequence[Box] | Mapping[int, Box] | None = None,
        embeddings: Mapping[int, np.ndarray | None] | None = None,
        reviewed: np.ndarray | None = None,
        face_semantic: np.ndarray | None = None,
        face_instance: np.ndarray | None = None,
    ) -> Self:
        """A result from a class and an object id (or -1) for each row.

        `names`, `scores`, `boxes` and `embeddings` are indexed by id. An object that they leave out is named after its
        commonest class, scores 1 and has its box fitted. Objects are in the order of `scores` if it has them all,
        else of their ids.
        """
        semantic = _checked("semantic", semantic, len(scan), len(classes))
        instance = _checked("instance", instance, len(scan), 2**31)
        rows, faces = group_rows(instance), {}
        if scan.faces is not None and face_semantic is not None and face_instance is not None:
            face_semantic = _checked("face_semantic", face_semantic, len(scan.faces), len(classes))
            face_instance = _checked("face_instance", face_instance, len(scan.faces), 2**31)
            faces = group_rows(face_instance)
        names_of, scores_of, boxes_of = _by_id(names), _by_id(scores), _by_id(boxes)
        objects, present = [], rows.keys() | faces.keys()
        for number in list(scores_of) if scores_of.keys() == present else sorted(present):
            own = extent = rows.get(number, np.empty(0, np.int32))
            votes = semantic[own]
            if not len(own) and scan.faces is not None and face_semantic is not None:  # it lies between vertices
                extent, votes = scan.faces[faces[number]].ravel(), face_semantic[faces[number]]
            name = names_of.get(number) or _commonest(votes, classes)
            box = boxes_of.get(number) or _fit(scan.points[extent], frame)
            score, embedding = float(scores_of.get(number, 1.0)), (embeddings or {}).get(number)
            objects.append(SceneObject(number, str(name), score, box, own, len(scan), features=embedding))
        reviewed = None if reviewed is None else _checked("reviewed", reviewed, len(scan), 2) > 0
        return cls(scan, frame, list(classes), semantic, instance, objects, reviewed, face_semantic, face_instance)

    @classmethod
    def from_objects(cls, scan: Scan, frame: Frame, objects: Sequence[SceneObject]) -> Self:
        """A result of what `find` or `click` gave. Where they overlap, the earlier one wins.

        They keep their ids, unless two share one; then they are numbered in order.
        """
        by_id = {item.id: item for item in objects}
        if len(by_id) < len(objects):
            by_id = dict(enumerate(objects))
        classes = list(dict.fromkeys(item.name for item in objects))
        semantic, instance = np.full((2, len(scan)), -1, np.int32)
        for number, item in reversed(by_id.items()):
            semantic[item.indices], instance[item.indices] = classes.index(item.name), number
        scores = {number: item.score for number, item in by_id.items()}
        boxes = {number: item.box for number, item in by_id.items()}
        embeddings = {number: item.embedding_at_hand for number, item in by_id.items()}
        return cls.from_labels(
            scan, frame, classes, semantic, instance, scores=scores, boxes=boxes, embeddings=embeddings
        )

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write labels.npz, labelled.ply, objects.json, objects.csv and preview.png: all of them or none.

        An earlier result in `folder` is replaced, unless someone has edited it and `overwrite` is false.
        """
        from sceneseg.io.folder import save_folder

        save_folder(self, Path(folder), overwrite=overwrite)
        return Path(folder)

    def export(
        self,
        path: str | PathLike[str],
        *,
        format: str | None = None,
        colors: Coloring = "true",
        classes: str | Iterable[str] | None = None,
        rooms: int | str | Iterable[int | str] | None = None,
        min_score: float = 0.0,
        structure_only: bool = False,
        overwrite: bool = False,
    ) -> Path:
        """Write one export. `format` is one of `sceneseg.io.exports.FORMATS`; by default the extension decides.

        It holds only what passes every filter given: `classes`, `rooms` (ids or names), the `min_score` of objects,
        and `structure_only` for walls, floors, ceilings, doors, windows, columns and stairs.
        """
        from sceneseg.io.exports import Selection, export

        export(self, Path(path), format, colors, Selection(classes, rooms, min_score, structure_only), overwrite)
        return Path(path)

    def to_dict(self) -> dict[str, Any]:
        """Plain types: the content of objects.json."""
        from sceneseg.io.exports.tables import describe

        return describe(self)


def load_result(folder: str | PathLike[str]) -> Result:
    """The result that was saved in `folder`, with its scan. Labels edited in its labelled.ply take precedence."""
    from sceneseg.io.restore import load_folder

    return load_folder(Path(folder), Result.from_labels)


def _checked(name: str, values: np.ndarray, count: int, limit: int) -> np.ndarray:
    values = np.asarray(values)
    if values.shape != (count,) or values.dtype.kind not in "iub":
        raise SceneSegError(f"`{name}` must be {count:,} whole numbers, not {values.dtype} {list(values.shape)}.")
    if count and not -1 <= int(values.min()) <= int(values.max()) < limit:
        raise SceneSegError(f"`{name}` must run from -1 to {limit - 1}, not from {values.min()} to {values.max()}.")
    return values.astype(np.int32, copy=False)


def _by_id(values: Sequence[Any] | Mapping[int, Any] | np.ndarray | None) -> Mapping[int, Any]:
    return values if isinstance(values, Mapping) else dict(enumerate(() if values is None else values))


def _commonest(votes: np.ndarray, classes: Sequence[str]) -> str:
    votes = votes[votes >= 0]
    return classes[int(np.bincount(votes).argmax())] if len(votes) else "object"


def _fit(points: np.ndarray, frame: Frame) -> Box:
    return fit_box(points[np.isfinite(points).all(1)], frame)
