"""Bare points [n, 3] of the spaces that generated rooms leave out, and of things that are no rooms.

All are in metres with z up. They teach the frame network, which reads neither colours nor labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from sceneseg.datasets.room import Room
from sceneseg.datasets.synthetic.assets import load_assets
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.layout import furnish
from sceneseg.datasets.synthetic.scanning import Stage, tripod
from sceneseg.geometry.cells import cell_keys, thin
from sceneseg.geometry.sampling import large_faces, sample_faces

_SPACING = 0.045  # metres between the points of a room


@dataclass(frozen=True, eq=False)
class Interior:
    """A generated room, thinned, in its parts."""

    floor: np.ndarray
    walls: np.ndarray
    ceiling: np.ndarray
    things: np.ndarray

    @classmethod
    def of(cls, room: Room) -> "Interior":
        return cls._in_parts(room.scan.points, np.array([*room.classes, "unlabelled"]), room.semantic)

    @classmethod
    def quick(cls, seed: int) -> "Interior":
        """A room without light or sensor flaws, from a few coarse panoramas: several times quicker to make."""
        d = Dice(seed)
        plan = furnish(d, load_assets())
        stage = Stage(plan)
        cloud = tripod(plan, stage, d.count(3, 5), 110)
        slack = d.pick(0.25, 0.25, 1)
        places = cloud.points[:, :2]
        cloud = cloud[((places > plan.corners.min(0) - slack) & (places < plan.corners.max(0) + slack)).all(1)]
        return cls._in_parts(cloud.points, np.array([thing.name for thing in plan.things]), stage.owners[cloud.faces])

    @classmethod
    def _in_parts(cls, points: np.ndarray, names: np.ndarray, labels: np.ndarray) -> "Interior":
        _, rows = np.unique(cell_keys(points, _SPACING), return_index=True)
        shell = [(names == name)[labels[rows]] for name in ("floor", "wall", "ceiling")]
        return cls(*(points[rows[part]].astype(np.float32) for part in (*shell, ~np.any(shell, 0))))

    @property
    def points(self) -> np.ndarray:
        return np.vstack([self.floor, self.walls, self.ceiling, self.things])


def _sheet(d: Dice, corner: ArrayLike, u: ArrayLike, v: ArrayLike, spacing: float) -> np.ndarray:
    """Points on the parallelogram with the edges `u` and `v`."""
    edges = np.array([u, v], float)
    count = int(np.linalg.norm(np.cross(*edges)) / spacing**2) + 1
    return np.asarray(corner) + d.arrays.random((count, 2)) @ edges


def _box(d: Dice, low: ArrayLike, size: ArrayLike, spacing: float, bottom: bool = False) -> np.ndarray:
    corner, (x, y, z) = np.asarray(low, float), np.diag(size)
    sides = [(corner, x, z), (corner + y, x, z), (corner, y, z), (corner + x, y, z), (corner + z, x, y)]
    return np.vstack([_sheet(d, *side, spacing) for side in sides + [(corner, x, y)] * bottom])


def _tube(d: Dice, start: ArrayLike, axis: int, length: float, radius: float, spacing: float) -> np.ndarray:
    along, around, _ = _sheet(d, (0, 0, 0), (length, 0, 0), (0, 2 * np.pi * radius, 0), spacing).T
    return start + np.roll([along, radius * np.cos(around / radius), radius * np.sin(around / radius)], axis, 0).T


def _blob(d: Dice, center: ArrayLike, radii: ArrayLike, count: int) -> np.ndarray:
    rays = d.arrays.normal(size=(count, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    return center + rays * (1 + d(0, 0.15) * d.waves(rays, 2)[:, None]) * radii


def _shell(d: Dice, size: np.ndarray, spacing: float, doors: int, windows: int) -> np.ndarray:
    """The six sides of a room at the origin. Each door or window is a hole, or is set back into its wall."""
    points = _box(d, (0, 0, 0), size, spacing, bottom=True)
    door, sill, lintel = d(1.98, 2.15), d(0.7, 1.1), d(2, max(2.1, size[2] - 0.3))
    for bottom, top, width in [(0.01, door, d(0.75, 1.05))] * doors + [(sill, lintel, d(0.8, 2))] * windows:
        axis, side = d.count(0, 1), d.count(0, 1)
        start = d(0.1, max(0.1, size[1 - axis] - width - 0.1))
        along, z = points[:, 1 - axis], points[:, 2]
        opening = (np.abs(points[:, axis] - side * size[axis]) < 1e-6) & (z > bottom) & (z < top)
        opening &= (along > start) & (along < start + width)
        points[opening, axis] += (2 * side - 1) * d(0.05, 0.2)
        points = points[~opening] if d.chance(0.55) else points
    return points


def whole_room(d: Dice, rooms: Sequence[Interior]) -> Interior:
    """One with a good deal of its floor and walls, which a single depth frame has not."""
    return max((d.pick(*rooms) for _ in range(3)), key=lambda room: min(len(room.floor), len(room.walls) / 5, 1500))


def closed(d: Dice, room: Interior, height: float | None = None) -> np.ndarray:
    """The room with its walls carried up to a ceiling, as a tripod or a careful operator leaves it."""
    top = np.quantile(room.points[:, 2], 0.99)
    height = height or max(d.pick(d(2.3, 2.7), d(2.5, 3.2), d(2.5, 3.2), d(3, 4)), top)
    parts = [room.floor, *(part[part[:, 2] < height] for part in (room.walls, room.things))]
    _, (outline,) = thin(np.vstack(parts) * np.array([1, 1, 0], np.float32), _SPACING)
    parts.append(outline + np.array([0, 0, height]))
    columns, (feet,) = thin(room.walls * np.array([1, 1, 0], np.float32), _SPACING)
    np.maximum.at(feet[:, 2], columns, room.walls[:, 2])
    feet = feet[feet[:, 2] > 0.5 * top]
    added = np.repeat(feet, int(0.6 * height / _SPACING), 0)
    heights = d.arrays.uniform(0, height, len(added))
    parts.append(np.c_[added[:, :2], heights][heights > added[:, 2]])
    for x, y, _ in d.arrays.permutation(outline)[: d.pick(0, 0, d.count(1, 4))]:  # lamps and ducts
        size = d(0.2, 1.3), d(0.2, 1.3), d(0.05, 0.3)
        parts.append(_box(d, (x - 0.5, y - 0.5, height - d.pick(0, size[2], d(0.2, 0.6))), size, _SPACING, True))
    return np.vstack(parts)


def attic(d: Dice, rooms: Sequence[Interior]) -> np.ndarray:
    """A room under a roof with one or two slopes."""
    points = closed(d, whole_room(d, rooms), d.pick(d(2.3, 2.8), 6))[:, d.pick([0, 1, 2], [1, 0, 2])]
    low, high = np.quantile(points, [0.01, 0.99], 0)
    eaves, slope, ridge = d(0.4, 2.2), np.tan(np.radians(d(20, 55))), d.pick(high[0], *[(low[0] + high[0]) / 2] * 3)
    peak = eaves + slope * (ridge - low[0])
    roof = _sheet(d, low, (high[0] - low[0], 0, 0), (0, high[1] - low[1], 0), _SPACING * d(0.6, 1))
    roof[:, 2] = peak - slope * np.abs(roof[:, 0] - ridge)
    under = points[:, 2] < peak - slope * np.abs(points[:, 0] - ridge)
    under &= points[:, 2] < d.pick(d(1.2, 2), np.inf, np.inf)
    return np.vstack([points[under], roof[roof[:, 2] < high[2]]])


def building(d: Dice, rooms: Sequence[Interior]) -> np.ndarray:
    """Rows of rooms, perhaps with corridors between them, on one to four storeys."""
    storeys, height, roofed, parts = d.pick(1, 1, 1, 2, d.count(2, 4)), d(2.4, 3.4), d.chance(0.75), []
    rows, length = d.count(1, 1 + (storeys < 3)), d(3, 32 / storeys)
    for storey in range(storeys):
        place = np.array([0, 0, storey * (height + 0.3)])
        for _ in range(rows):
            place[0], depth = 0, 0
            while place[0] < length:
                room = whole_room(d, rooms)
                points = closed(d, room, height) if roofed else room.points
                low, high = np.quantile(points[::20], [0.01, 0.99], 0)
                parts.append(points[:: 1 + (length > 12)] - low * [1, 1, 0] + place)
                place[0], depth = place[0] + high[0] - low[0] + 0.15, max(depth, high[1] - low[1])
            place[1] += depth + 0.15
            if d.chance(0.5):
                size = np.array([place[0], d(1.2, 2.5), height])
                parts.append(_shell(d, size, 1.5 * _SPACING, int(length / 3), 0) + place * [0, 1, 1])
                place[1] += size[1] + 0.15
    return np.vstack(parts)


def hall(d: Dice, rooms: Sequence[Interior]) -> np.ndarray:
    """A tall, wide space: empty, furnished or full of racks and plant."""
    width = d(7, 25)
    size = np.array([width * d(1, 2.5), width, d(3, min(width, 12))])
    spacing = max(np.sqrt(size[0] * size[1] / 12_000), _SPACING)
    points = _shell(d, size, spacing, d.pick(0, d.count(1, 6)), d.pick(0, d.count(2, 12)))
    pitch = d.pick(0, 0, d(0.1, 0.6)) * (width / 2 - np.abs(points[:, 1] - width / 2))
    points[:, 2] += pitch * (points[:, 2] / size[2]) ** 8
    parts = [points, *_plant(d, size, spacing, d.pick(0, 0, d.count(3, 25)))]
    for _ in range(d.pick(0, d.count(1, 4), int(size[0] * size[1] / d(30, 90)))):
        things = d.pick(*rooms).things
        things = things[(things[:, 2] < 1.3) & (d.arrays.random(len(things)) < (_SPACING / spacing) ** 2)]
        parts.append(things + d.arrays.random(3) * (size - 6) * [1, 1, 0])
    if d.chance(0.4):
        bay, thick = d(4, 8), d(0.25, 0.7)
        for x in np.arange(bay, size[0] - 1, bay):
            parts += [_box(d, (x, y, 0), (thick, thick, size[2]), spacing) for y in np.arange(bay, width - 1, bay)]
            parts.append(_box(d, (x, 0, size[2] - 2 * thick), (thick, width, 2 * thick), spacing, True))
    return np.vstack(parts)


def _plant(d: Dice, size: np.ndarray, spacing: float, count: int) -> list[np.ndarray]:
    """Crates, tanks and pipes of any size."""
    parts = []
    for _ in range(count):
        place, axis, tall = d.arrays.random(3) * size * 0.85, d.count(0, 2), size[2] * d(0.1, 0.7)
        if d.chance(0.5):
            parts.append(_box(d, place * [1, 1, 0], size * [d(0.03, 0.15), d(0.03, 0.15), 0] + [0, 0, tall], spacing))
        elif axis == 2:
            parts.append(_tube(d, place * [1, 1, 0], 2, tall, d.pick(d(0.03, 0.15), d(0.2, 0.8)), spacing))
        else:
            parts.append(_tube(d, place * (np.arange(3) != axis), axis, size[axis], d(0.03, 0.2), spacing))
    return parts


def bare_room(d: Dice, rooms: Sequence[Interior]) -> np.ndarray:
    """A corridor or a room with nothing in it but doors, plant, or furniture drawn as plain boxes."""
    width = d.pick(d(1.1, 2.6), d(2.4, 6))
    size = np.array([max(width, 2) * d.pick(d(1, 1.8), d(1, 6) if width < 2.6 else 1), width, d(2.3, 3.3)])
    points = _shell(d, size, _SPACING, d.pick(0, 1, 1, 2, d.count(2, 5)), d.pick(0, 0, 1, 2))
    parts = [points[points[:, 2] < size[2] - 0.01] if d.chance(0.3) else points]
    if d.chance(0.15):
        parts += _plant(d, size, _SPACING, d.count(2, 12))
    elif d.chance(0.45):
        for _ in range(d.count(1, 6)):
            piece = np.array([d(0.4, 1.8), d(0.4, 1), d.pick(d(0.42, 0.55), d(0.72, 0.78), d(0.8, 0.95), d(0.3, 2))])
            place = np.clip(d.arrays.uniform(-0.3, 1.3, 3), 0, 1) * np.maximum(size - piece, 0) * [1, 1, 0]
            box = _box(d, place, piece, _SPACING)
            parts.append(box[box[:, 2] > piece[2] - 0.01] if d.chance(0.25) else box)
    return np.vstack(parts)


def stairwell(d: Dice, rooms: Sequence[Interior]) -> np.ndarray:
    """Flights that turn back at landings, between four walls."""
    rise, going, steps, wide, landing = d(0.15, 0.19), d(0.25, 0.31), d.count(7, 11), d(0.9, 1.5), d(0.9, 1.6)
    flights, spacing, risers, soffits = d.count(2, 7), 1.3 * _SPACING, d.chance(0.7), d.chance(0.5)
    size = np.array([steps * going + 2 * landing, 2 * wide + d(0, 0.3), flights * steps * rise + d.pick(0, 2.5)])
    parts = [_shell(d, size, spacing, d.count(0, 1), 0)]
    for flight in range(flights):
        stairs = [_sheet(d, (size[0] - landing, 0, steps * rise), (landing, 0, 0), (0, size[1], 0), spacing)]
        for step in range(steps):
            nose = landing + step * going, 0, (step + 1) * rise
            edges = [(going, 0, 0), (0, 0, -rise)][: 1 + risers]
            stairs += [_sheet(d, nose, edge, (0, wide, 0), spacing) for edge in edges]
        if soffits:
            stairs.append(_sheet(d, (landing, 0, -0.2), (steps * going, 0, steps * rise), (0, wide, 0), spacing))
        points = np.vstack(stairs) + np.array([0, 0, flight * steps * rise])
        points[:, :2] = size[:2] - points[:, :2] if flight % 2 else points[:, :2]
        parts.append(points[points[:, 2] >= 0])
    return np.vstack(parts)


def lone_object(d: Dice, rooms: Sequence[Interior]) -> np.ndarray:
    """A piece of furniture, a statue, a box, a sheet or a puff of points; perhaps on a patch of ground."""
    kind = d.weighted({"furniture": 4, "statue": 4, "boxes": 2, "sheet": 1, "puff": 0.5})
    size = np.exp(d(np.log(0.08), np.log(4))) * np.exp(d.arrays.normal(0, 0.3, 3))
    if kind == "furniture":
        model = d.pick(*d.pick(*load_assets().values()))
        step = np.ptp(model.vertices) / 60
        large, lengths = large_faces(model.vertices, model.faces, 0)
        owners, weights = sample_faces(lengths, step)
        points = np.einsum("sk,skc->sc", weights, model.vertices[model.faces[large[owners]]])
    elif kind == "statue":
        limbs = [_blob(d, 0, d.arrays.uniform(0.15, 0.7, 3), 4000) for _ in range(d.pick(1, d.count(2, 7)))]
        turns = Rotation.random(len(limbs), d.arrays).as_matrix()
        parts = [limb @ turn + d.arrays.normal(0, (0.2, 0.2, 0.5)) for limb, turn in zip(limbs, turns, strict=True)]
        parts += [_box(d, (-0.5, -0.5, -1.5), (1, 1, d(0.2, 1)), 0.03)] * d.count(0, 1)
        points = np.vstack(parts) * size / 2
    elif kind == "boxes":
        count = d.pick(1, 1, 2, 3)
        places = d.arrays.uniform(-1, 1, (count, 3)) * [1.5, 1.5, 0]
        boxes = [_box(d, place, d.arrays.uniform(0.6, 1.2, 3), 0.025, d.chance(0.7)) for place in places]
        points = np.vstack(boxes) * size.clip(max=2)
    elif kind == "sheet":
        points = _sheet(d, (0, 0, 0), (1, 0, 0), (0, d(0.4, 1), 0), 0.01)
        points[:, 2] = d.pick(0, 0.02) * d.waves(points, d(0.3, 2))
        points *= size[0] * d(1, 4)
    else:
        points = size * d.pick(d.arrays.normal(size=(9000, 3)), d.arrays.random((9000, 3)))[: d.count(400, 9000)]
    if kind in ("furniture", "statue") and d.chance(0.35):
        reach = np.ptp(points, axis=0).max() * d(0.5, 1.1)
        ground = _sheet(d, (-reach, -reach, 0), (2 * reach, 0, 0), (0, 2 * reach, 0), reach / 50)
        points = np.vstack([points, ground + np.r_[points[:, :2].mean(0), points[:, 2].min()]])
    return points


def landscape(d: Dice, rooms: Sequence[Interior]) -> np.ndarray:
    """Ground with hills, houses and trees, as seen from the air or from a street."""
    reach = np.exp(d(np.log(20), np.log(900)))
    spacing, walls = reach / d(70, 170), d.pick(0.03, 0.2, 1)
    parts = [_sheet(d, (0, 0, 0), (reach, 0, 0), (0, reach * d(0.4, 1), 0), spacing)]
    extent = parts[0].max(0)
    for _ in range(min(int(reach**2 / d.pick(1e9, 500, 3000)), 70)):
        size = np.array([d(6, 25), d(6, 14), d.pick(d(3, 9), d(6, 30))])
        house = _box(d, (0, 0, 0), size, spacing)
        house = house[(house[:, 2] > size[2] - 1e-6) | (d.arrays.random(len(house)) < walls)]
        house[:, 2] += d.pick(0, 0.7) * (size[1] / 2 - np.abs(house[:, 1] - size[1] / 2)) * house[:, 2] / size[2]
        place = d.arrays.random(3) * extent
        parts[0] = parts[0][((parts[0] < place) | (parts[0] > place + size))[:, :2].any(1)]
        parts.append(house + place)
    for _ in range(min(int(reach**2 / d.pick(1e9, 100, 800)), 120)):
        radius = d(1.5, 6)
        crown = d.arrays.normal(0, radius / 2, (int(5 * (radius / spacing) ** 2) + 3, 3))
        parts.append(crown + d.arrays.random(3) * extent + [0, 0, 2 * radius])
    points = np.vstack(parts)
    points[:, 2] += reach * d.pick(0, d(0, 0.01), d(0.01, 0.06)) * d.waves(points[:, :2], reach * d(0.5, 3))
    return points
