"""Straight pieces of wall, from the sides of the rooms: two sides that stand back to back are one wall."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import shapely

from sceneseg.structure.faces import Face, Line
from sceneseg.structure.points import Points, Role
from sceneseg.structure.profiles import COLUMN, count_columns, cover, runs

THICKEST = 0.6  # metres
_THINNEST = 0.04  # metres; closer faces are one sheet, seen from both sides
_ON_FACE = 0.1  # metres from a face within which a side was seen
_UNSEEN = 1.5  # metres of side that may be unseen at the end of a wall; more is the edge of the scan
_PARALLEL = np.cos(np.radians(8))


@dataclass(frozen=True, eq=False)
class Piece(Line):
    """A stretch of one face of a wall, with its room to the left of the way from `start` to `end`."""

    rooms: tuple[int, ...]  # its own, then the one behind
    seen: np.ndarray  # bool [columns]
    top: float  # metres above the floor, to which it was seen
    depth: float | None = None  # metres to the face behind
    measured: bool = False  # whether both faces were seen
    free: bool = False  # whether it is no side of a room's outline

    @property
    def normal(self) -> np.ndarray:
        return self.direction[::-1] * (-1, 1)

    @property
    def thickness(self) -> float | None:
        return self.depth if self.measured and self.depth is not None and self.depth >= _THINNEST else None

    def part(self, first: float, last: float) -> "Piece":
        """From `first` to `last` metres along it."""
        column = min(round(first / COLUMN), len(self.seen) - 1)
        start, end = self.start + first * self.direction, self.start + last * self.direction
        return replace(self, start=start, end=end, seen=self.seen[column : column + count_columns(last - first)])


class SeenWalls:
    """Tells where along a line a wall was seen."""

    def __init__(self, faces: list[Face]) -> None:
        self.stretches = [(stretch, face) for face in faces for stretch in face.stretches()]
        self._index = shapely.STRtree([shapely.LineString(stretch) for stretch, _ in self.stretches])

    def sides(self, polygon: shapely.Polygon, room: int) -> list[Piece]:
        rings = (np.array(ring.coords) for ring in shapely.get_rings(polygon))
        return [self.side(a, b, room) for ring in rings for a, b in pairwise(ring) if np.hypot(*(b - a)) > 1e-3]

    def side(self, start: np.ndarray, end: np.ndarray, room: int = 0) -> Piece:
        side = Piece(start, end, (room,), np.zeros(count_columns(np.hypot(*(end - start))), bool), 0.0)
        places, top = np.linspace(start, end, 2 * len(side.seen) + 1)[1::2], 0.0
        for number in self._index.query(shapely.LineString([start, end]), "dwithin", _ON_FACE):
            (first, last), face = self.stretches[number]
            if abs(face.direction @ side.direction) > 0.95:
                along, across = np.array([face.direction, face.direction[::-1] * (-1, 1)]) @ (places - first).T
                close = (
                    (along > -COLUMN) & (along < (last - first) @ face.direction + COLUMN) & (abs(across) < _ON_FACE)
                )
                side.seen[close] = True
                top = max(top, face.top * close.any())
        return replace(side, top=top)


def find_walls(polygons: list[shapely.Polygon], seen: SeenWalls, points: Points) -> list[Piece]:
    """The walls of a storey's rooms. `Piece.rooms` index `polygons`."""
    sides = [side for room, polygon in enumerate(polygons) for side in seen.sides(polygon, room)]
    sides += _free_sides(polygons, seen)
    index = shapely.STRtree([shapely.LineString([side.start, side.end]) for side in sides])
    spans, pieces = [list[tuple[float, float]]() for _ in sides], []
    pairs = [
        (overlap, a, b)
        for a, b in index.query(index.geometries, "dwithin", THICKEST).T
        if a < b and sides[a].rooms and (overlap := _overlap(sides[a], sides[b]))
    ]
    for (depth, first, last), a, b in sorted(pairs, key=lambda pair: (sides[pair[2]].free, pair[0][0])):
        front, back = sides[a], sides[b]
        for low, high in _uncovered(first, last, spans[a], 0.25):
            piece = front.part(low, high)
            span = (np.array([piece.end, piece.start]) - back.start) @ back.direction
            if not _uncovered(span[0], span[1], spans[b], 0.6 * (high - low)):
                continue
            behind = back.part(*span.clip(0, back.length))
            spans[a].append((low, high))
            spans[b].append(tuple(span))
            rooms, measured = tuple(dict.fromkeys(front.rooms + back.rooms)), piece.seen.any() and behind.seen.any()
            both = piece.seen | np.resize(behind.seen[::-1], len(piece.seen))
            top = max(front.top, back.top)
            pieces.append(replace(piece, rooms=rooms, seen=both, top=top, depth=max(depth, 0), measured=bool(measured)))
    for side, taken in zip(sides, spans, strict=True):
        # What is left of a shared side, up to a wall's thickness, is where another wall meets it from behind.
        for low, high in _uncovered(0, side.length, taken, 0.3 if taken else 0) if not side.free else ():
            pieces += _without_open_ends(side.part(low, high), points)
    return pieces


def _free_sides(polygons: list[shapely.Polygon], seen: SeenWalls) -> list[Piece]:
    """The faces that bound no room: those of partitions, and the outsides of outer walls. Those in rooms come first."""
    rooms, sides = shapely.STRtree(polygons), []
    rims = shapely.buffer(shapely.boundary(polygons), 0.6 * _ON_FACE)
    for stretch, face in seen.stretches:
        line = shapely.LineString(stretch)
        if not face.divides or line.length < 0.5:
            continue
        for rim in rims[rooms.query(line, "dwithin", _ON_FACE)]:
            line = line.difference(rim)
        for part in (part for part in shapely.get_parts(line) if part.length >= 0.5):
            start, end = np.array(part.coords)[[0, -1]]
            within = tuple(rooms.query(part.centroid, "within").tolist())
            if within and polygons[within[0]].boundary.distance(part.centroid) < 0.25:
                continue  # a poorly tracked scan shows a wall twice
            whole = np.ones(count_columns(part.length), bool)
            for ends in ((start, end), (end, start))[: 1 if face.sided else 2]:
                sides.append(Piece(*ends, within, whole, face.top, free=True))
    return sorted(sides, key=lambda side: not side.rooms)


def _overlap(front: Piece, back: Piece) -> tuple[float, float, float] | None:
    """If two sides stand back to back: their distance, and the metres along `front` between which they do."""
    if front.direction @ back.direction > -_PARALLEL:
        return None
    along, across = np.array([front.direction, front.normal]) @ (np.array([back.end, back.start]) - front.start).T
    first, last = max(along[0], 0), min(along[1], front.length)
    depth = -np.interp((first + last) / 2, along, across)
    if back.free and (depth < 1.5 * _THINNEST or depth > (THICKEST if not back.rooms else 0.35)):
        return None
    if back.free and back.rooms and (not front.free or front.rooms != back.rooms):
        return None
    if not back.rooms:  # the outside of a wall gives the thickness of all of it, or else is something beyond it
        first, last = (0, front.length) if last - first > 0.6 * front.length else (0, 0)
    return (float(depth), first, last) if last - first >= 0.25 and -0.02 < depth <= THICKEST else None


def _uncovered(first: float, last: float, spans: list[tuple[float, float]], least: float) -> list[tuple[float, float]]:
    """The parts longer than `least` of the span from `first` to `last` that are in none of `spans`."""
    parts = []
    for low, high in [*sorted(spans), (last, last)]:
        if min(low, last) - first > least:
            parts.append((first, min(low, last)))
        first = max(first, high)
    return parts


def _without_open_ends(side: Piece, points: Points) -> list[Piece]:
    """The stretches of a side that were seen or that tall furniture hides, and short gaps next to them."""
    if side.seen.all():
        return [side]
    near, pieces = points.along(side.start, side.end, 0.2, 0.9), []
    screens = near.upright & near.has_role(Role.THING, Role.CURTAIN, Role.WINDOW) & (near.z > 0.9)
    hidden = cover(near, screens, len(side.seen), 9) > 0.35
    for first, last in runs(side.seen | hidden, gap=2 * _UNSEEN, least=min(0.3, side.length / 2)):
        low, high = first * COLUMN, last * COLUMN
        reach = min(_UNSEEN, 1.5 * (high - low))
        pieces.append(side.part(0 if low < reach else low, side.length if side.length - high < reach else high))
    return pieces or ([side] if side.length < THICKEST else [])
