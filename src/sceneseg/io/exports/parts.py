"""A result cut into its objects, for the exports that keep them apart."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sceneseg.core.labels import Labels, group_rows


@dataclass(frozen=True, eq=False)
class Part:
    """An object, or all of one class that is in no object."""

    name: str
    semantic: int  # -1 for an object, and for what has no label
    instance: int
    rows: np.ndarray  # int [k], rising: its own points and the corners of its faces
    faces: np.ndarray | None  # int [f], among the scan's faces
    triangles: np.ndarray | None  # int [f, 3], among `rows`


def split_parts(result: Labels) -> Iterator[Part]:
    """Classes first, then objects. Every face and every finite point is in a part; border vertices are in several."""
    scan, first_object = result.scan, len(result.classes) + 1
    names = {first_object + item.id: item.name for item in result.objects}
    names |= enumerate(["unlabelled", *result.classes])

    def groups(semantic: np.ndarray, instance: np.ndarray, usable: np.ndarray) -> dict[int, np.ndarray]:
        return group_rows(np.where(usable, np.where(instance >= 0, instance + first_object, semantic + 1), -1))

    finite = np.isfinite(scan.points).all(1)
    rows_of, faces_of = groups(result.semantic, result.instance, finite), {}
    if scan.faces is not None and result.face_semantic is not None and result.face_instance is not None:
        faces_of = groups(result.face_semantic, result.face_instance, finite[scan.faces].all(1))
    for key in sorted(rows_of.keys() | faces_of.keys()):
        rows, faces, triangles = rows_of.get(key, np.empty(0, np.int32)), faces_of.get(key), None
        if faces is not None and scan.faces is not None:
            rows = np.union1d(rows, scan.faces[faces])
            triangles = np.searchsorted(rows, scan.faces[faces])
        semantic, instance = (key - 1, -1) if key < first_object else (-1, key - first_object)
        yield Part(names.get(key, "object"), semantic, instance, rows, faces, triangles)
