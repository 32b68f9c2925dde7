"""The part of a result that an export is asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.labels import Labels, SceneObject
from sceneseg.core.scan import Scan
from sceneseg.core.segments import look_up
from sceneseg.core.vocabulary import VOCABULARIES, match_classes, resolve_classes, spelling_key
from sceneseg.geometry.cells import cell_keys
from sceneseg.structure import Structure, structure_of

STRUCTURAL = ("wall", "floor", "ceiling", "door", "window", "column", "beam", "stairs")
Rooms = int | str | Iterable[int | str]


@dataclass(frozen=True)
class Selection:
    """What passes every filter that is given is kept."""

    classes: str | Iterable[str] | None = None  # with the classes that fall under them
    rooms: Rooms | None = None  # ids or names
    min_score: float = 0.0  # of objects
    structure_only: bool = False


def select(labels: Labels, selection: Selection, cut_scan: bool) -> Labels:
    """`labels` with fewer objects and rooms and, if `cut_scan`, fewer rows. Ids and measures stay as they are."""
    if selection == Selection():
        return labels
    if not 0 <= selection.min_score <= 1:
        raise SceneSegError(f"The least score must be from 0 to 1, not {selection.min_score}.")
    structure = structure_of(labels)
    rooms = None if selection.rooms is None else _room_ids(structure, selection.rooms)
    wanted = _wanted([*labels.classes, *(item.name for item in labels.objects)], selection)
    classes, named = np.split(wanted, [len(labels.classes)])
    objects = [
        item
        for item, is_wanted in zip(labels.objects, named, strict=True)
        if is_wanted and item.score >= selection.min_score and (rooms is None or item.room in rooms)
    ]
    whole = labels.scan, labels.frame, labels.classes, labels.semantic, labels.instance
    part = Labels(*whole, objects, labels.reviewed, labels.face_semantic, labels.face_instance)
    if cut_scan:
        unlabelled = selection.classes is None and not selection.structure_only
        part = _cut(part, np.append(classes, unlabelled), structure, rooms)
    part.derived["structure"] = _part_of(structure, objects, rooms)
    return part


def _wanted(names: list[str], selection: Selection) -> np.ndarray:
    """bool, for each of the names of a result's classes and objects."""
    wanted = np.ones(len(names), bool)
    if selection.structure_only:
        wanted &= np.array(match_classes(names, STRUCTURAL)) >= 0
    if selection.classes is not None:
        asked = resolve_classes(selection.classes)
        wanted &= np.array(match_classes(names, asked)) >= 0
        is_vocabulary = tuple(asked) in VOCABULARIES.values()  # of which a result need not have every class
        for name in () if is_vocabulary else asked:
            if max(match_classes(names, [name]), default=-1) < 0:
                known = ", ".join(list(dict.fromkeys(names))[:80])
                raise SceneSegError(f"This result has no class {name!r}. Its classes are {known}.")
    return wanted


def _room_ids(structure: Structure, rooms: Rooms) -> set[int]:
    ids: set[int] = set()
    for word in rooms if isinstance(rooms, Iterable) and not isinstance(rooms, str) else [rooms]:
        key = spelling_key(str(word))
        found = {room.id for room in structure.rooms if key in (str(room.id), spelling_key(room.name))}
        found = found or {room.id for room in structure.rooms if key in map(spelling_key, room.uses)}
        if not found or str(word).startswith("-"):
            known = ", ".join(f"{room.id} ({room.name})" for room in structure.rooms)
            raise SceneSegError(
                f"There is no room {word!r}. " + (f"Give one of {known}." if known else "None was found.")
            )
        ids |= found
    return ids


def _part_of(structure: Structure, objects: Sequence[SceneObject], rooms: set[int] | None) -> Structure:
    ids = {item.id for item in objects}
    relations = [r for r in structure.relations if r.subject in ids and (r.target in ids or r.target_type != "object")]
    if rooms is None:
        return replace(structure, relations=relations)
    kept = [room for room in structure.rooms if room.id in rooms]
    walls = [wall for wall in structure.walls if rooms.intersection(wall.rooms)]
    openings = [opening for opening in structure.openings if rooms.intersection(opening.rooms)]
    return replace(structure, rooms=kept, walls=walls, openings=openings, relations=relations)


def _cut(labels: Labels, classes: np.ndarray, structure: Structure, rooms: set[int] | None) -> Labels:
    """The rows and faces of its objects, and of the rest those in `rooms` whose class is wanted.

    `classes` is bool [C + 1]; its last entry is for what has no class.
    """
    scan, ids = labels.scan, [item.id for item in labels.objects]

    def kept(semantic: np.ndarray, instance: np.ndarray, places: np.ndarray) -> np.ndarray:
        stuff = classes[semantic] & (instance < 0)
        if rooms is not None:
            stuff &= np.isfinite(places).all(1)
            keys = cell_keys(labels.frame.to_canonical(places[stuff]), 0.04)
            _, first, cell = np.unique(keys, return_index=True, return_inverse=True)
            stuff[stuff] = np.isin(structure.rooms_at(places[stuff][first]), list(rooms))[cell]
        return stuff | np.isin(instance, ids)

    rows = kept(labels.semantic, labels.instance, scan.points)
    faces = None
    if scan.faces is not None and labels.face_semantic is not None and labels.face_instance is not None:
        faces = kept(labels.face_semantic, labels.face_instance, scan.points[scan.faces].mean(1))
        rows[scan.faces[faces]] = True
    if not rows.any():
        raise SceneSegError("No point of the result passes these filters.")
    numbers = np.where(rows, np.cumsum(rows) - 1, -1).astype(np.int32)
    objects = [replace(item, indices=numbers[item.indices], scan_size=int(rows.sum())) for item in labels.objects]
    instance = np.where(np.isin(labels.instance, ids), labels.instance, -1)  # a face's corner may be another's
    by_row = labels.semantic[rows], instance[rows], objects, _take(labels.reviewed, rows)
    by_face = _take(labels.face_semantic, faces), _take(labels.face_instance, faces)
    return Labels(_cut_scan(scan, rows, faces, numbers), labels.frame, labels.classes, *by_row, *by_face)


def _cut_scan(scan: Scan, rows: np.ndarray, faces: np.ndarray | None, numbers: np.ndarray) -> Scan:
    texture = scan.texture
    if texture is not None:
        texture = replace(texture, image=texture.image[faces], uv=texture.uv[faces])
    return replace(
        scan,
        points=scan.points[rows],
        colors=_take(scan.colors, rows),
        normals=_take(scan.normals, rows),
        intensity=_take(scan.intensity, rows),
        fields={name: values[rows] for name, values in scan.fields.items()},
        faces=None if scan.faces is None else look_up(numbers, scan.faces[faces]),
        texture=texture,
    )


def _take(values: np.ndarray | None, kept: np.ndarray | None) -> np.ndarray | None:
    return None if values is None or kept is None else values[kept]
