"""The thinned cloud that the structure is read from, with the part that each point plays in a building."""

from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from sceneseg.core.frame import Frame
from sceneseg.core.labels import Labels
from sceneseg.core.segments import look_up
from sceneseg.core.vocabulary import kind_of, lineage
from sceneseg.geometry.cells import cell_keys, sort_into_runs
from sceneseg.geometry.floors import find_floors
from sceneseg.geometry.neighbours import find_neighbours
from sceneseg.geometry.normals import estimate_normals
from sceneseg.geometry.rows import valid_rows
from sceneseg.geometry.sampling import count_samples, large_faces, sample_faces
from sceneseg.structure.types import SLAB

SPACING = 0.04  # metres between the points that are kept
HEADROOM = 1.85  # metres above the floor: over it are lintels, beams and ceilings
_MAX_ROWS = 4_000_000
_MAX_AREA = 0.15**2  # square metres that one point may stand for, so that stray points count for little
_TALLEST_THING = 2.2  # metres: a taller object of unclear kind is a jutting piece of wall
_TILE = 0.25  # metres: the side of the squares by which points are looked up


class Role(IntEnum):
    NONE = 0  # no class
    WALL = 1  # and what lies flat on one
    FLOOR = 2
    CEILING = 3
    DOOR = 4
    WINDOW = 5
    CURTAIN = 6
    THING = 7


_ROLES = {
    **dict.fromkeys(("wall", "column", "picture", "mirror", "board", "beam"), Role.WALL),
    **dict.fromkeys(("shower curtain", "shower door", "bathroom stall door", "closet door"), Role.THING),
    **{"floor": Role.FLOOR, "ceiling": Role.CEILING, "door": Role.DOOR, "curtain": Role.CURTAIN},
    **{"window": Role.WINDOW, "blinds": Role.WINDOW},
}


def kinds_of(name: str) -> tuple[str, ...]:
    """The known classes that a user's name falls under, closest first: office chair, chair."""
    return lineage(kind_of(name) or name)


def role_of(name: str) -> Role:
    return next((_ROLES[kind] for kind in kinds_of(name) if kind in _ROLES), Role.THING)


@dataclass(frozen=True, eq=False)
class Points:
    """Points in metres with z up. In a storey, z is the height above its floor."""

    xyz: np.ndarray  # float32 [n, 3]
    normals: np.ndarray  # float32 [n, 3], of either sign
    areas: np.ndarray  # float32 [n], square metres
    roles: np.ndarray  # int8 [n], a `Role`
    instance: np.ndarray  # int32 [n]

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return type(self)(*(getattr(self, part.name).take(rows, 0) for part in fields(self)))

    @property
    def z(self) -> np.ndarray:
        return self.xyz[:, 2]

    @property
    def upright(self) -> np.ndarray:
        return np.abs(self.normals[:, 2]) < 0.4

    @property
    def level(self) -> np.ndarray:
        """bool [n]. Beside a wall the normals of a floor are bent, so its label counts too."""
        slope = np.abs(self.normals[:, 2])
        return (slope > 0.85) | (self.has_role(Role.FLOOR, Role.CEILING) & (slope > 0.4))

    @property
    def floor(self) -> np.ndarray:
        """bool [n], in a storey."""
        return self.level & (np.abs(self.z) < np.where(self.roles == Role.FLOOR, 0.5, 0.1))

    @property
    def ceiling(self) -> np.ndarray:
        """bool [n], in a storey."""
        return self.level & (self.z > HEADROOM) & (self.roles != Role.THING)

    def has_role(self, *roles: Role) -> np.ndarray:
        table = np.zeros(len(Role), bool)
        table[list(roles)] = True
        return table[self.roles]

    @cached_property
    def _tiles(self) -> tuple[np.ndarray, np.ndarray]:
        keys = _tile_keys(*np.floor(self.xyz[:, :2] / _TILE).astype(np.int64).T)
        order = np.argsort(keys, kind="stable")
        return keys[order], order

    def rows_within(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The rows that lie, seen from above, in the rectangle from `low` to `high` [2]; and some around it."""
        keys, order = self._tiles
        (left, bottom), (right, top) = np.floor(np.array([low, high]) / _TILE).astype(np.int64)
        columns = np.arange(left, right + 1)
        starts, stops = (np.searchsorted(keys, _tile_keys(columns, row)) for row in (bottom, top + 1))
        counts = stops - starts
        return order[np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)]

    def along(self, start: np.ndarray, end: np.ndarray, behind: float, ahead: float, margin: float = 0.0) -> Self:
        """The points beside a line, in its own frame: x runs from `start` to `end`, and y to the left of that."""
        length = float(np.hypot(*(end - start)))
        cos, sin = (end - start) / length
        axes = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]], np.float32)
        corners = (
            start + np.array([(x, y) for x in (-margin, length + margin) for y in (-behind, ahead)]) @ axes[:2, :2]
        )
        rows = self.rows_within(corners.min(0), corners.max(0))
        xyz = (self.xyz.take(rows, 0) - np.array([*start, 0], np.float32)) @ axes.T
        x, y = xyz[:, 0], xyz[:, 1]
        kept = np.flatnonzero((x >= -margin) & (x < length + margin) & (y > -behind) & (y < ahead))
        near = self[rows[kept]]
        return replace(near, xyz=xyz.take(kept, 0), normals=near.normals @ axes.T)


def _tile_keys(column: np.ndarray, row: np.ndarray | int) -> np.ndarray:
    return (column << 32) + row


def sample_points(labels: Labels) -> tuple[Points, Frame]:
    """The points, and the frame that they are in: that of the labels, turned so that most walls run along x and y."""
    scan, frame = labels.scan.visible(), labels.frame
    valid = valid_rows(scan.points, scan.faces)
    rows = np.flatnonzero(valid)
    if len(rows) > _MAX_ROWS:
        rows = rows[np.random.default_rng(0).random(len(rows), np.float32) < _MAX_ROWS / len(rows)]
    parts = [frame.to_canonical(scan.points[rows]).astype(np.float32), labels.semantic[rows], labels.instance[rows]]
    if scan.faces is not None:
        parts = [np.concatenate(pair) for pair in zip(parts, _face_samples(labels, valid), strict=True)]
    order, bounds = sort_into_runs(cell_keys(parts[0], SPACING))
    kept = np.minimum.reduceat(order, bounds[:-1]) if len(order) else order
    xyz, semantic, instance = (part.take(kept, 0) for part in parts)
    neighbours = find_neighbours(xyz, SPACING)
    roles = look_up(np.array([role_of(name) for name in labels.classes], np.int8), semantic, Role.NONE)
    unclear = [item.id for item in labels.objects if item.name == "object" and item.box.size[2] > _TALLEST_THING]
    roles[np.isin(instance, unclear)] = Role.WALL
    points = Points(
        xyz, estimate_normals(xyz, neighbours.indices), neighbours.areas.clip(0, _MAX_AREA), roles, instance
    )
    turn = _turn_to_walls(points)
    turned = replace(points, xyz=xyz @ turn.T.astype(np.float32), normals=points.normals @ turn.T.astype(np.float32))
    return turned, replace(frame, rotation=turn @ frame.rotation)


def _face_samples(labels: Labels, valid: np.ndarray) -> list[np.ndarray]:
    """Positions and labels spread over the faces that are too large for their corners to stand for them."""
    scan = labels.scan
    assert scan.faces is not None and labels.face_semantic is not None and labels.face_instance is not None
    xyz = labels.frame.to_canonical(scan.points).astype(np.float32)
    whole = np.flatnonzero(valid[scan.faces].all(1))
    large, lengths = large_faces(xyz, scan.faces[whole], 1.5 * SPACING)
    expected = 16 * (count_samples(lengths, 4 * SPACING) - len(large))
    owners, weights = sample_faces(lengths, SPACING * max(1, np.sqrt(expected / _MAX_ROWS)))
    faces = whole[large[owners]]
    places = np.einsum("nk,nkc->nc", weights, xyz[scan.faces[faces]])
    return [places, labels.face_semantic[faces], labels.face_instance[faces]]


def _turn_to_walls(points: Points) -> np.ndarray:
    """[3, 3]: the least turn about z that lays the commonest direction of the walls along x or y."""
    walls = points[points.upright & points.has_role(Role.WALL, Role.NONE)]
    phases = np.exp(4j * np.arctan2(walls.normals[:, 1], walls.normals[:, 0]))
    counts, edges = np.histogram(np.angle(phases), 36, (-np.pi, np.pi), weights=walls.areas)
    peak = np.exp(1j * (edges[(counts + np.roll(counts, 1)).argmax()]))
    for _ in range(3):  # the mean of the normals within five degrees of the peak
        close = (phases * peak.conjugate()).real > np.cos(np.radians(4 * 5))
        peak = np.exp(1j * np.angle((phases * walls.areas)[close].sum()))
    cos, sin = np.cos(np.angle(peak) / 4), np.sin(np.angle(peak) / 4)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def split_storeys(points: Points) -> list[tuple[float, Points]]:
    """The height of each floor, ascending, and the points from there to the next floor."""
    labelled = (points.roles == Role.FLOOR).any()
    upward = points.level & (points.roles == (Role.FLOOR if labelled else Role.NONE))
    floors = find_floors(points.z, upward, points.areas)
    floors[1:] = [_top_of_slab(points[points.level], level) for level in floors[1:]]
    storeys: list[tuple[float, Points]] = []
    for level, above in zip(floors, [*floors[1:], np.inf], strict=True):
        storey = points[(points.z > level - (SLAB / 4 if storeys else 0.5)) & (points.z < above - SLAB / 4)]
        storeys.append((float(level), replace(storey, xyz=storey.xyz - np.array([0, 0, level], np.float32))))
    return storeys


def _top_of_slab(level: Points, height: float) -> float:
    """A ceiling passes for a floor where labels do not tell them apart. The true floor then lies a little higher."""
    areas, edges = np.histogram(level.z, 7, (height - 0.05, height + 0.65), weights=level.areas)
    highest = np.flatnonzero(areas + np.append(areas[1:], 0) * (areas > 0) >= 0.5 * areas[0])[-1]
    if highest == 0:
        return height
    return float(np.median(level.z[(level.z >= edges[highest]) & (level.z < edges[highest] + 0.2)]))
