"""From a seed to a labelled scan."""

from pathlib import Path

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.scan import Scan
from sceneseg.datasets.room import Room
from sceneseg.datasets.synthetic import scanning
from sceneseg.datasets.synthetic.assets import DEFAULT_PACK, load_assets
from sceneseg.datasets.synthetic.classes import CLASSES, STUFF
from sceneseg.datasets.synthetic.descriptions import SeenObject, describe
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.layout import furnish
from sceneseg.datasets.synthetic.lighting import light
from sceneseg.datasets.synthetic.plan import Plan
from sceneseg.datasets.synthetic.scanners import SCANNERS
from sceneseg.datasets.synthetic.scanning import Stage

FEWEST_POINTS = 15  # an object that shows less than this is left unlabelled
FEWEST_IN_A_SCAN = 5000


def labelled(name: str, plan: Plan, points: np.ndarray, colors: np.ndarray, owners: np.ndarray) -> Room:
    """`owners` gives each point's row of `plan.things`, or -1."""
    semantic, instance = np.full((2, len(points)), -1, np.int32)
    seen: list[SeenObject] = []
    order = np.argsort(owners, kind="stable")
    members = np.split(order, np.searchsorted(owners[order], range(len(plan.things))))[1:]
    for thing, rows in zip(plan.things, members, strict=True):
        if len(rows) < FEWEST_POINTS:
            continue
        semantic[rows] = CLASSES.index(thing.name)
        if thing.name not in STUFF:
            instance[rows] = len(seen)
            bounds = np.array([points[rows].min(0), points[rows].max(0)])
            support = thing.support.name if thing.support else None
            seen.append(SeenObject(len(seen), thing.name, bounds, np.median(colors[rows], 0) / 255, support))
    yaws = np.array([wall.yaw for wall in plan.walls])
    turns_left = np.sin(yaws - np.roll(yaws, 1)) > 0.5
    corners = np.pad(plan.corners[turns_left], ((0, 0), (0, 1)))
    return Room(name, Scan(points, colors), CLASSES, semantic, instance, describe(seen, corners))


def room_name(seed: int) -> str:
    return f"room-{seed:06d}"


def generate_room(seed: int, assets: Path | str | None = None, *, scanner: str | None = None) -> Room:
    """A furnished, scanned and labelled room: metres, z up, the floor near z = 0. The same seed gives the same room.

    `assets` is a furniture pack written by `build_assets`; by default, the one in the package. `scanner` is one of
    `SCANNERS`; by default, `scanner_of(seed)`.
    """
    scanner = scanner or scanner_of(seed)
    if scanner not in SCANNERS:
        raise SceneSegError(f"There is no scanner {scanner!r}. Choose from: {', '.join(SCANNERS)}.")
    d = Dice(seed)
    plan = furnish(d, load_assets(Path(assets or DEFAULT_PACK)))
    stage = Stage(plan)
    cloud = SCANNERS[scanner][0](plan, stage)
    if len(cloud.points) < FEWEST_IN_A_SCAN:  # the one view faced a wall or a cupboard from close by
        cloud = scanning.tripod(plan, stage)
    if d.chance(0.85 if scanner == "panoramic" else 0.3):  # a room cut from a building's scan
        places = cloud.points[:, :2]
        cloud = cloud[((places > plan.corners.min(0) - 0.25) & (places < plan.corners.max(0) + 0.25)).all(1)]
    harshness = 1.0 if scanner in ("structured light", "hasty", "depth frame") else d(0.3, 1)
    points, colors, owners = cloud.points, light(plan, cloud, harshness), stage.owners[cloud.faces]
    if d.chance({"laser": 0.6, "depth frame": 0}.get(scanner, 0.07)):
        false, sources = scanning.ghosts(plan, points)
        points, colors = np.concatenate([points, false]), np.concatenate([colors, colors[sources]])
        owners = np.concatenate([owners, np.full(len(false), -1)])
    return labelled(room_name(seed), plan, points, colors, owners)


def scanner_of(seed: int) -> str:
    """The kind of scanner that a seed's room gets."""
    return Dice(~seed).weighted({name: share for name, (_, share) in SCANNERS.items()})
