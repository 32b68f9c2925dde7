"""How objects stand to each other, and to the walls, floors and ceilings."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from sceneseg.core.frame import Frame
from sceneseg.core.labels import Box, SceneObject, group_rows
from sceneseg.structure.points import Points, Role, kinds_of, role_of
from sceneseg.structure.types import Relation, Structure

_RESTING = 0.12  # metres between a thing and what it rests on
_STANDING = 0.25  # metres over the floor, under which a thing stands on it: thin legs are often not scanned
_BESIDE = 0.35  # metres between things that are next to each other
_AT_WALL = 0.15  # metres
_CONTAINERS = {"shelf", "cabinet", "counter", "box", "basket", "container", "bathtub", "sink", "refrigerator", "rack"}
_ON_LEGS = {"chair", "table", "sofa", "bed", "stool", "bench", "ottoman", "piano", "toilet", "bathtub", "refrigerator"}


@dataclass(frozen=True, eq=False)
class _Body:
    """An object in the frame of the structure."""

    item: SceneObject
    room: int  # -1 for none
    footprint: shapely.Polygon
    bottom: float
    top: float
    xyz: np.ndarray  # float32 [k, 3]


def footprint(box: Box, frame: Frame) -> np.ndarray:
    """float64 [4, 2]: the corners of a box in `frame`, seen from above."""
    halves = (box.axes[:2] @ frame.rotation.T)[:, :2] * np.maximum(box.size[:2, None], 0.01) / 2
    return frame.to_canonical(box.center)[:2] + np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) @ halves


def find_relations(objects: list[SceneObject], points: Points, structure: Structure) -> list[Relation]:
    """Sorted by subject. "next to" is listed both ways; doors and windows have only their wall and their neighbours."""
    if not objects:
        return []
    rooms, rows = structure.rooms_at(np.array([item.box.center for item in objects])), group_rows(points.instance)
    bodies = []
    for item, room in zip(objects, rooms.tolist(), strict=True):
        middle, half = structure.frame.to_canonical(item.box.center)[2], item.box.size[2] / 2
        shape = shapely.Polygon(footprint(item.box, structure.frame))
        xyz = points.xyz[rows.get(item.id, np.empty(0, int))]
        bodies.append(_Body(item, room, shape, middle - half, middle + half, xyz))
    index = shapely.STRtree([body.footprint for body in bodies])
    found: dict[tuple[int, int], str] = {}
    for a, b in index.query(index.geometries, "dwithin", _BESIDE).T.tolist():
        if a != b and bodies[a].room == bodies[b].room and (kind := _between(bodies[a], bodies[b])):
            found[a, b] = kind
    relations = [
        Relation(objects[a].id, kind, objects[b].id)
        for (a, b), kind in found.items()
        if kind != "next to" or found.get((b, a)) == kind
    ]
    supported = {a for (a, _), kind in found.items() if kind in ("on", "in")}
    relations += _to_building(bodies, supported, structure)
    return sorted(relations)


def _between(body: _Body, other: _Body) -> str | None:
    """How `body` stands to `other`, judged by the heights of the points of `other` over and under it."""
    things = all(role_of(each.item.name) not in (Role.DOOR, Role.WINDOW, Role.CURTAIN) for each in (body, other))
    shared = body.footprint.intersection(other.footprint).area / body.footprint.area
    if things and shared > 0.4:
        heights = other.xyz[shapely.contains_xy(body.footprint.buffer(0.08), *other.xyz[:, :2].T), 2]
        raised = body.bottom > other.bottom + min(_RESTING, (other.top - other.bottom) / 2)
        touches = (np.abs(heights - body.bottom) < _RESTING).any()
        enclosed = shared > 0.7 and body.top < other.top + 0.03 and body.bottom > other.bottom - 0.03
        if enclosed and _CONTAINERS.intersection(kinds_of(other.item.name)) and body.bottom < other.top - 0.05:
            return "in"
        if raised and touches and other.footprint.area > 0.5 * body.footprint.area and not _has_legs(body):
            return "on"
        if len(heights) and body.bottom > heights.max():
            return "above"
        if len(heights) and np.median(heights) > body.top + 0.02 and not (raised and touches):
            return "under"
    overlap = min(body.top, other.top) - max(body.bottom, other.bottom)
    return "next to" if overlap > 0.25 * min(body.top - body.bottom, other.top - other.bottom) else None


def _has_legs(body: _Body) -> bool:
    return bool(_ON_LEGS.intersection(kinds_of(body.item.name)))


def _to_building(bodies: list[_Body], supported: set[int], structure: Structure) -> Iterator[Relation]:
    """What holds each object that no other holds, and the wall that it stands against."""
    walls = shapely.STRtree([shapely.LineString(structure.plan(np.array([w.start, w.end]))) for w in structure.walls])
    for number, body in enumerate(bodies):
        if body.room < 0 or number in supported:
            continue
        room = structure.rooms[body.room]
        floor = structure.frame.to_canonical(room.center)[2]
        contacts = {}
        for wall in (structure.walls[index] for index in walls.query(body.footprint, "dwithin", 0.6)):
            if room.id in wall.rooms:
                zone = walls.geometries[wall.id].buffer(_AT_WALL + (wall.thickness or 0) / 2, cap_style="flat")
                contacts[wall.id] = zone.intersection(body.footprint).area
        touched = max((wall for wall in contacts if contacts[wall] > 0), key=contacts.__getitem__, default=None)
        fitted = role_of(body.item.name) in (Role.DOOR, Role.WINDOW, Role.CURTAIN)
        if not fitted and body.bottom - floor < (0.8 if _has_legs(body) else _STANDING):
            yield Relation(body.item.id, "on floor", room.id)
            if touched is not None:
                yield Relation(body.item.id, "against wall", touched)
        elif touched is not None:
            yield Relation(body.item.id, "on wall", touched)
        elif not fitted and room.height is not None and body.top - floor > room.height - _STANDING:
            yield Relation(body.item.id, "on ceiling", room.id)
