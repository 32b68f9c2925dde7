"""Building one storey of a flat: its walls, doors, passages and windows, and the furniture of each room."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from sceneseg.datasets.synthetic import layout, shell
from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.assets import Model
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.flats_layout import Cell
from sceneseg.datasets.synthetic.materials import Material
from sceneseg.datasets.synthetic.plan import Placed, Plan, Pose, Wall
from sceneseg.datasets.synthetic.settings import WASHING
from sceneseg.datasets.synthetic.shape import Shape, near
from sceneseg.datasets.synthetic.stock import Stock
from sceneseg.structure.types import OpeningKind

_OUTER = 0.42  # metres: the thickness of outer walls
_DOOR_LINING, _WINDOW_LINING = 0.015, 0.005  # metres that `shell` lays inside a hole, on each side


class _RoomPlan(Plan):
    """A plan whose next openings can be confined to one stretch of wall, and in which nothing hangs across them."""

    def __init__(self, d: Dice, corners: np.ndarray, height: float) -> None:
        super().__init__(d, corners, height)
        self.confined: Wall | None = None
        self.holes = Plan(d, corners, height)  # keeps clear the space just before each opening

    def is_free(self, bounds: np.ndarray, pose: Pose, loose: bool = False) -> bool:
        return super().is_free(bounds, pose, loose) and (not loose or self.holes.is_free(bounds, pose))

    def some_wall(self, length: float, built: bool = True) -> Wall | None:
        return self.confined or super().some_wall(length, built)


@dataclass(frozen=True, eq=False)
class Space:
    cell: Cell
    plan: _RoomPlan
    inset: float  # metres from the cell's edge to the face of its walls
    stock: Stock


@dataclass(frozen=True, eq=False)
class Stretch:
    """A straight piece of wall between two spaces, or between one and the outside."""

    wall: Wall  # along the face in the first space
    spaces: tuple[Space, ...]
    faces: tuple[Wall, ...]  # the wall of each space that it is part of
    thickness: float
    # Each one's kind, its middle along the wall, its clear width, and its bottom and top.
    openings: list[tuple[OpeningKind, float, float, float, float]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Floor:
    whole: shapely.Polygon
    spaces: list[Space]  # the corridor first
    stretches: list[Stretch]
    ground: Placed  # what open doors show outside

    @property
    def things(self) -> list[Placed]:
        return [*(thing for space in self.spaces for thing in space.plan.things), self.ground]


def build_floor(
    d: Dice, models: dict[str, list[Model]], whole: shapely.Polygon, cells: list[Cell], height: float
) -> Floor:
    spaces = []
    for cell in cells:
        inset, lowered = d.pick(d(0.04, 0.07), d(0.04, 0.07), d(0.07, 0.14)), cell.kind in ("hallway", "bathroom")
        inner = shapely.orient_polygons(cell.polygon.simplify(1e-6).buffer(-inset, join_style="mitre").simplify(1e-4))
        plan = _RoomPlan(d, np.array(inner.exterior.coords[:-1]), max(2.35, height - lowered * d.pick(0, d(0.1, 0.35))))
        spaces.append(Space(cell, plan, inset, Stock(d, models, d(0.2, 1.0))))
    stretches = _stretches(whole, spaces)
    _add_doorways(d, spaces, stretches)
    for stretch in stretches:
        [space, *others] = stretch.spaces
        if not others and d.chance(0.75 if layout.KINDS[space.cell.kind].setting is not WASHING else 0.4):
            _add_windows(stretch)
    for space in spaces:
        kind = layout.KINDS[space.cell.kind]
        kind.furnish(space.plan, space.stock)
        layout.fill(space.plan, space.stock, kind.setting)
        _close(space, [stretch.faces[0] for stretch in stretches if stretch.spaces == (space,)])
    left, bottom, right, top = whole.bounds
    ground = Shape().box((left - 3, right + 3), (bottom - 3, top + 3), (-0.1, -0.02), m.stone(d))
    return Floor(whole, spaces, stretches, Placed("floor", ground))


def _ends(wall: Wall, out: float = 0.0) -> np.ndarray:
    return np.array([wall.pose(along, out)[:2] for along in (0, wall.length)])


def _along(wall: Wall, places: np.ndarray) -> np.ndarray:
    return (places - wall.start) @ (np.cos(wall.yaw), np.sin(wall.yaw))


def _stretches(whole: shapely.Polygon, spaces: list[Space]) -> list[Stretch]:
    """A wall between two spaces belongs to the later one, so that doors are hung from the rooms."""
    stretches = []
    for number, space in enumerate(spaces):
        earlier = [(other, back) for other in spaces[:number] for back in other.plan.walls]
        for wall in space.plan.walls:
            line = shapely.LineString(_ends(wall, -space.inset))
            if whole.exterior.distance(line.centroid) < 1e-3:
                stretches.append(Stretch(Wall(wall.start, wall.length, wall.yaw), (space,), (wall,), _OUTER))
            for other, back in earlier:
                first, last = _along(wall, _ends(back)[::-1]).clip(0, wall.length)
                is_behind = line.distance(shapely.LineString(_ends(back, -other.inset))) < 1e-3
                if is_behind and np.cos(wall.yaw - back.yaw) < -0.9999 and last - first > 0.1:
                    shared = Wall(np.array(wall.pose(first)[:2]), float(last - first), wall.yaw)
                    stretches.append(Stretch(shared, (space, other), (wall, back), space.inset + other.inset))
    return stretches


def _add_doorways(d: Dice, spaces: list[Space], stretches: list[Stretch]) -> None:
    """A front door, a way into each room (from the corridor if it can), and a few more between rooms."""
    paint = d.pick(m.wood, m.white, m.white)(d)
    trim = d.pick(paint, m.white(d))
    _add_door(next(stretch for stretch in stretches if stretch.spaces == (spaces[0],)), paint, trim)
    for space in spaces[1:]:
        own = [stretch for stretch in stretches if stretch.spaces[0] is space and len(stretch.spaces) > 1]
        own.sort(key=lambda stretch: (stretch.spaces[1] is not spaces[0], -stretch.wall.length))
        entered = False
        for stretch in own:
            is_open_plan = all(
                each.cell.kind in ("hallway", "living room", "kitchen", "lounge") for each in stretch.spaces
            )
            if not entered or d.chance(0.5 if is_open_plan else 0.06):
                entered |= (is_open_plan and d.chance(0.5) and _add_passage(stretch)) or _add_door(stretch, paint, trim)


def _cut(stretch: Stretch, kind: OpeningKind, lining: float) -> None:
    """Pass the holes that were just made in a stretch on to the walls of its spaces."""
    for left, right, bottom, top in stretch.wall.openings[len(stretch.openings) :]:
        ends = np.array([stretch.wall.pose(along)[:2] for along in (left, right)])
        for space, face in zip(stretch.spaces, stretch.faces, strict=True):
            first, last = np.sort(_along(face, ends)).tolist()
            face.openings.append((first, last, bottom, top))
            space.plan.holes.keep_clear(np.array([(first, -0.05, bottom), (last, 0.1, top)]), face.pose(0))
            if kind != "window":
                space.plan.keep_clear(np.array([(first - 0.1, 0, 0), (last + 0.1, 0.9, top + 0.1)]), face.pose(0))
        stretch.openings.append(
            (kind, (left + right) / 2, right - left - 2 * lining, bottom + lining * (bottom > 0), top - lining)
        )


def _add_door(stretch: Stretch, paint: Material, trim: Material) -> bool:
    plan, height = stretch.spaces[0].plan, stretch.spaces[0].plan.height
    plan.confined, plan.thickness = stretch.wall, stretch.thickness
    plan.height = min(space.plan.height for space in stretch.spaces)
    for _ in range(6):
        if not stretch.wall.openings:
            shell.add_door(plan, paint, trim)
    plan.confined, plan.height = None, height
    _cut(stretch, "door", _DOOR_LINING)
    return bool(stretch.openings)


def _add_passage(stretch: Stretch) -> bool:
    d, length = stretch.spaces[0].plan.dice, stretch.wall.length
    if length < 1.5:
        return False
    width = d(1.2, min(2.4, length - 0.25))
    stretch.wall.openings.append((*near(d(width / 2 + 0.1, length - width / 2 - 0.1), width), 0, d(2.0, 2.25)))
    _cut(stretch, "passage", 0)
    return True


def _add_windows(stretch: Stretch) -> None:
    [space] = stretch.spaces
    space.plan.confined, before = stretch.wall, len(stretch.openings)
    for _ in range(3):
        if len(stretch.wall.openings) == before:
            count = 1 + int(stretch.wall.length * space.plan.dice(0, 0.35))
            shell.add_windows(space.plan, space.stock, count, layout.KINDS[space.cell.kind].setting.curtains)
    space.plan.confined = None
    _cut(stretch, "window", _WINDOW_LINING)


def _slab(polygon: shapely.Polygon, z: float, material: Material) -> Shape:
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(polygon))
    corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3].reshape(-1, 2)
    vertices = np.column_stack([corners, np.full(len(corners), z)])
    return Shape((vertices, np.arange(len(corners)).reshape(-1, 3), np.tile(material.row, (len(triangles), 1))))


def _close(space: Space, outer: list[Wall]) -> None:
    """Give a furnished room its half of each wall, its floor and its ceiling."""
    plan, walls = space.plan, Shape()
    d, is_wet = plan.dice, layout.KINDS[space.cell.kind].setting is WASHING
    paint, bands = m.wall_paint(d), shell.wall_bands(d, is_wet)
    for wall in plan.walls:
        plan.thickness = _OUTER if wall in outer else space.inset
        walls.add(shell.wall_shape(wall, plan, paint, bands).moved(*wall.pose(0)))
    flooring = (m.tiles if is_wet else d.pick(m.carpet, m.wood, m.wood, m.tiles))(d)
    floor, ceiling = _slab(space.cell.polygon, 0, flooring), _slab(space.cell.polygon, plan.height, m.white(d))
    plan.things += [Placed("wall", walls), Placed("floor", floor), Placed("ceiling", ceiling)]
