"""From labels to their structure, a storey at a time."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from sceneseg.core.labels import Labels, SceneObject
from sceneseg.structure.faces import find_faces
from sceneseg.structure.names import room_uses
from sceneseg.structure.openings import Gap, find_gaps
from sceneseg.structure.outlines import Outline, fit_outlines
from sceneseg.structure.points import Points, Role, sample_points, split_storeys
from sceneseg.structure.regions import find_regions
from sceneseg.structure.relations import find_relations
from sceneseg.structure.types import Opening, Room, Storey, Structure, Wall
from sceneseg.structure.walls import Piece, SeenWalls, find_walls

_NARROWEST = 0.6  # metres across a room
_ROOFED = 0.15  # the share of a room over which its ceiling must be seen to be measured


@dataclass(frozen=True, eq=False)
class _Space:
    """What may be a room. Heights are in metres above the storey's floor."""

    polygon: shapely.Polygon
    middle: np.ndarray  # float64 [2], of the widest circle in it
    width: float  # of that circle
    floor: float | None
    ceiling: float | None
    scanned: float  # the share of it that holds any points
    walled: float  # the share of its outline along which a wall was seen


def build_structure(labels: Labels) -> Structure:
    points, frame = sample_points(labels)
    structure = Structure(frame)
    if len(points) and frame.is_room:
        labelled = bool(points.areas[points.roles == Role.WALL].sum() > 0.25 * points.areas[points.upright].sum())
        for level, storey in split_storeys(points):
            _add_storey(structure, level, storey, labelled)
        _name_rooms(structure, labels.objects)
    structure.relations.extend(find_relations(labels.objects, points, structure))
    return structure


def _add_storey(structure: Structure, level: float, points: Points, labelled: bool) -> None:
    faces = find_faces(points, labelled)
    if not faces or (regions := find_regions(points, faces)) is None:
        return
    seen, plainly = SeenWalls(faces), SeenWalls([face for face in faces if not face.hidden])
    spaces = _rooms_among([_measure(outline, points, seen) for outline in fit_outlines(regions, faces)])
    if not spaces:
        return
    storey, first = Storey(len(structure.storeys), level), len(structure.rooms)
    structure.storeys.append(storey)
    for space in spaces:
        structure.rooms.append(_room(structure, storey, space))
    for piece in find_walls([space.polygon for space in spaces], seen, points):
        floor, ceiling = spaces[piece.rooms[0]].floor or 0.0, spaces[piece.rooms[0]].ceiling
        top = ceiling if ceiling is not None else piece.top or max(face.top for face in faces)
        line = np.array([piece.start, piece.end]) - piece.normal * (piece.thickness or 0) / 2
        start, end = _in_file(structure, line, level + floor)
        rooms = tuple(first + room for room in piece.rooms)
        number = len(structure.walls)
        share = float((piece if piece.measured else plainly.side(piece.start, piece.end)).seen.mean())
        wall = Wall(number, storey.id, start, end, piece.length, top - floor, piece.thickness, rooms, share)
        structure.walls.append(wall)
        for gap in find_gaps(points, piece):
            structure.openings.append(_opening(structure, wall, piece, gap, floor))


def _measure(outline: Outline, points: Points, seen: SeenWalls) -> _Space:
    polygon = outline.polygon
    near = points[points.rows_within(*np.reshape(polygon.bounds, (2, 2)))]
    near = near[near.level]
    near = near[shapely.contains_xy(polygon, *near.xyz[:, :2].T)]
    floor, ceiling = (
        float(np.quantile(near.z[part], 0.5, weights=near.areas[part], method="inverted_cdf"))
        if near.areas[part].sum() > share * polygon.area
        else None
        for part, share in ((near.floor, 0.03), (near.ceiling, _ROOFED))
    )
    radius = shapely.maximum_inscribed_circle(polygon, 0.02)
    walled = sum(side.seen.mean() * side.length for side in seen.sides(polygon, 0)) / polygon.length
    return _Space(polygon, np.array(radius.coords[0]), 2 * radius.length, floor, ceiling, outline.scanned, walled)


def _rooms_among(spaces: list[_Space]) -> list[_Space]:
    """Leave out shafts, the ground outside, and what was only glimpsed through a door.

    The largest room may be scanned in part. The others need walls on most sides, the more so the smaller they are,
    and if it has a ceiling and they have none.
    """
    spaces = [space for space in spaces if space.width >= _NARROWEST and space.scanned > 0.4 and space.walled > 0.2]
    main = max(spaces, key=lambda space: space.polygon.area * space.walled**3, default=None)

    def is_room(space: _Space) -> bool:
        assert main is not None
        outdoors = main.ceiling is not None and space.ceiling is None
        return space is main or space.walled >= (0.8 if outdoors else 0.45 if space.polygon.area > 8 else 0.65)

    return [space for space in spaces if is_room(space)]


def _in_file(structure: Structure, xy: np.ndarray, z: float) -> np.ndarray:
    return structure.frame.to_file(np.concatenate([xy, np.full((*xy.shape[:-1], 1), z)], -1))


def _room(structure: Structure, storey: Storey, space: _Space) -> Room:
    z = storey.level + (space.floor or 0.0)
    outline, *holes = (_in_file(structure, np.array(ring.coords[:-1]), z) for ring in shapely.get_rings(space.polygon))
    height = None if space.floor is None or space.ceiling is None else space.ceiling - space.floor
    number, center = len(structure.rooms), _in_file(structure, space.middle, z)
    area, seen = space.polygon.area, float(space.walled)
    return Room(number, "room", storey.id, area, height, outline, tuple(holes), center, (), seen)


def _opening(structure: Structure, wall: Wall, piece: Piece, gap: Gap, floor: float) -> Opening:
    """`floor` is the height of the wall's foot above that of its storey."""
    level = structure.storeys[wall.storey].level
    sill = None if gap.bottom is None else max(gap.bottom - floor, 0.0) * (gap.kind == "window")
    height = None if sill is None or gap.top is None else gap.top - floor - sill
    middle = (sill or 0.0) + height / 2 if height is not None else 1.5 if gap.kind == "window" else 1.0
    place = structure.plan(wall.start) + (gap.left + gap.right) / 2 * piece.direction
    center, leaf = _in_file(structure, place, level + floor + middle), None
    if gap.leaf is not None:
        leaf = _in_file(structure, piece.start + gap.leaf @ np.array([piece.direction, piece.normal]), level + floor)
    number, width = len(structure.openings), gap.right - gap.left
    return Opening(number, gap.kind, center, width, height, sill, wall.id, wall.rooms, gap.inferred, leaf)


def _name_rooms(structure: Structure, objects: list[SceneObject]) -> None:
    held: list[list[SceneObject]] = [[] for _ in structure.rooms]
    rooms = structure.rooms_at(np.reshape([item.box.center for item in objects], (-1, 3)))
    for item, number in zip(objects, rooms, strict=True):
        if number >= 0:
            held[number].append(item)
    joined = [room for opening in structure.openings if opening.kind != "window" for room in opening.rooms]
    doorways = np.bincount(np.array(joined, int), minlength=len(held))
    for room in structure.rooms:
        width = 2 * structure.polygon(room).boundary.distance(shapely.Point(structure.plan(room.center)))
        uses = room_uses(held[room.id], room.area, width, int(doorways[room.id]))
        structure.rooms[room.id] = replace(room, name=uses[0], uses=uses)
