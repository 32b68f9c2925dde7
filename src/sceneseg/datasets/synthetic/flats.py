"""Whole flats and office floors, scanned and labelled, with their true rooms, walls and openings."""

from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame
from sceneseg.datasets.room import Room
from sceneseg.datasets.synthetic import scanning
from sceneseg.datasets.synthetic.assets import DEFAULT_PACK, load_assets
from sceneseg.datasets.synthetic.classes import STUFF
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.flats_building import Floor, Space, build_floor
from sceneseg.datasets.synthetic.flats_layout import cut_into_cells, footprint
from sceneseg.datasets.synthetic.generate import labelled
from sceneseg.datasets.synthetic.lighting import light
from sceneseg.datasets.synthetic.plan import Placed, Plan
from sceneseg.datasets.synthetic.scanners import SCANNERS
from sceneseg.datasets.synthetic.shape import turn
from sceneseg.structure import Opening, Storey, Structure, Wall
from sceneseg.structure import Room as TrueRoom

FLAT_SCANNERS = ("laser", "phone", "panoramic", "structured light")
_AREA_OF_A_STATION = 9.0  # square metres


@dataclass(frozen=True, eq=False)
class Flat:
    """In metres with z up, turned at random. The lowest floor is at z = 0."""

    room: Room  # the scan and its labels
    truth: Structure  # without relations. A room's name is the kind that it was furnished as


def generate_flat(seed: int, assets: Path | str | None = None, *, scanner: str = "laser") -> Flat:
    """A flat, or in one case of six an office floor. A third have slanted walls, and a fifth two storeys.

    `scanner` is one of `FLAT_SCANNERS`; "laser" is the quickest. The same seed gives the same building with each.
    """
    if scanner not in FLAT_SCANNERS:
        raise SceneSegError(f"There is no scanner {scanner!r} for flats. Choose from: {', '.join(FLAT_SCANNERS)}.")
    d, models = Dice(seed), load_assets(Path(assets or DEFAULT_PACK))
    is_office, slanted, storeys = d.chance(1 / 6), d.chance(1 / 3), 1 + d.chance(1 / 5)
    whole, height, rotation = footprint(d, is_office, slanted), d(2.45, 3.0), turn(d.angle())
    levels = np.arange(storeys) * (height + d(0.2, 0.4))
    floors = [build_floor(d, models, whole, cut_into_cells(d, whole, is_office, slanted), height) for _ in levels]
    plan, parts = Plan(d, np.array(whole.exterior.coords[:-1]), height), []
    truth = Structure(Frame(np.zeros(3), rotation.T, 1.0))
    for floor, level in zip(floors, levels.tolist(), strict=True):
        _add_truth(truth, floor, level)
        rows = {thing: len(plan.things) + row for row, thing in enumerate(floor.things)}
        plan.things += floor.things
        for space in floor.spaces:
            points, colors, owners = _scan_space(floor, space, rows, scanner)
            parts.append((points + np.array([0, 0, level]), colors, owners))
    room = labelled(f"flat-{seed:06d}", plan, *map(np.concatenate, zip(*parts, strict=True)))
    return Flat(replace(room, scan=replace(room.scan, points=room.scan.points @ rotation.T)), truth)


def _scan_space(floor: Floor, space: Space, rows: dict[Placed, int], scanner: str) -> tuple[np.ndarray, ...]:
    """The points in one cell, and those seen from it outside the building; their colours; and their owners' `rows`."""
    plan = copy(space.plan)
    neighbours = (
        other for other in floor.spaces if other is not space and other.cell.polygon.distance(space.cell.polygon) < 0.1
    )
    shells = [
        thing for other in neighbours for thing in other.plan.things if thing.name in (*STUFF, "door", "doorframe")
    ]
    plan.things = [*space.plan.things, *shells, floor.ground]
    stage = scanning.Stage(plan)
    if scanner == "laser":
        stations = plan.area / _AREA_OF_A_STATION + 2 * (space.cell.kind == "hallway")
        cloud = scanning.tripod(plan, stage, count=max(2, round(stations)), side=150)
    else:
        cloud = SCANNERS[scanner][0](space.plan, stage)
    x, y = cloud.points[:, :2].T
    cloud = cloud[shapely.contains_xy(space.cell.polygon, x, y) | ~shapely.contains_xy(floor.whole, x, y)]
    points, colors = cloud.points, light(plan, cloud, 0.5)
    owners = np.array([rows[thing] for thing in plan.things])[stage.owners[cloud.faces]]
    if scanner == "laser" and plan.dice.chance(0.5):
        false, sources = scanning.ghosts(space.plan, points)
        points, colors = np.concatenate([points, false]), np.concatenate([colors, colors[sources]])
        owners = np.concatenate([owners, np.full(len(false), -1)])
    return points, colors, owners


def _add_truth(truth: Structure, floor: Floor, level: float) -> None:
    def lifted(xy: np.ndarray, z: float = 0.0) -> np.ndarray:
        return truth.frame.to_file(np.concatenate([xy, np.full((*xy.shape[:-1], 1), level + z)], -1))

    storey, ids = len(truth.storeys), {space: len(truth.rooms) + n for n, space in enumerate(floor.spaces)}
    truth.storeys.append(Storey(storey, level))
    for space, number in ids.items():
        plan, kind = space.plan, space.cell.kind
        middle = np.array(shapely.maximum_inscribed_circle(shapely.Polygon(plan.corners), 0.01).coords[0])
        outline, center = lifted(plan.corners), lifted(middle)
        truth.rooms.append(TrueRoom(number, kind, storey, plan.area, plan.height, outline, (), center, (kind,), 1.0))
    for stretch in floor.stretches:
        wall, rooms, number = stretch.wall, tuple(ids[space] for space in stretch.spaces), len(truth.walls)
        thickness = stretch.thickness if len(rooms) > 1 else None
        start, end = (lifted(np.array(wall.pose(x, -(thickness or 0) / 2)[:2])) for x in (0, wall.length))
        truth.walls.append(
            Wall(number, storey, start, end, wall.length, stretch.spaces[0].plan.height, thickness, rooms, 1.0)
        )
        for kind, along, width, bottom, top in stretch.openings:
            center = start + (end - start) * along / wall.length + np.array([0, 0, (bottom + top) / 2])
            truth.openings.append(
                Opening(len(truth.openings), kind, center, width, top - bottom, bottom, number, rooms, False)
            )
