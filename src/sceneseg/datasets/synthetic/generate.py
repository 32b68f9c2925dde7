"""From a seed to a labelled scan."""

from pathlib import Path

import numpy as np

from sceneseg.core.scan import Scan
from sceneseg.datasets.room import Room
from sceneseg.datasets.synthetic import scanning
from sceneseg.datasets.synthetic.assets import DEFAULT_PACK, load_assets
from sceneseg.datasets.synthetic.classes import CLASSES, STUFF
from sceneseg.datasets.synthetic.descriptions import Sighting, describe
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.layout import furnish
from sceneseg.datasets.synthetic.lighting import light
from sceneseg.datasets.synthetic.plan import Plan
from sceneseg.datasets.synthetic.scanning import Scanner, Stage

FEWEST_POINTS = 25  # an object that shows less than this is left unlabelled


def labelled(name: str, plan: Plan, points: np.ndarray, colors: np.ndarray, owners: np.ndarray) -> Room:
    """`owners` gives each point's row of `plan.things`, or -1."""
    semantic, instance, sightings = (
        np.full(len(points), -1, np.int32),
        np.full(len(points), -1, np.int32),
        list[Sighting](),
    )
    order = np.argsort(owners, kind="stable")
    for thing, rows in zip(
        plan.things, np.split(order, np.searchsorted(owners[order], range(len(plan.things))))[1:], strict=True
    ):
        if len(rows) < FEWEST_POINTS:
            continue
        semantic[rows] = CLASSES.index(thing.name)
        if thing.name not in STUFF:
            instance[rows] = len(sightings)
            bounds, support = (
                np.array([points[rows].min(0), points[rows].max(0)]),
                thing.support.name if thing.support else None,
            )
            sightings.append(Sighting(len(sightings), thing.name, bounds, np.median(colors[rows], 0) / 255, support))
    turns = np.sin(
        [wall.yaw - before.yaw for before, wall in zip([plan.walls[-1], *plan.walls], plan.walls, strict=False)]
    )
    corners = np.pad(plan.corners[turns > 0.5], ((0, 0), (0, 1)))
    return Room(name, Scan(points, colors), CLASSES, semantic, instance, describe(sightings, corners))


def room_name(seed: int) -> str:
    return f"room-{seed:06d}"


def generate_room(seed: int, assets: Path | str | None = None) -> Room:
    """A furnished, scanned and labelled room: metres, z up, the floor near z = 0. The same seed gives the same room.

    `assets` is a furniture pack written by `build_assets`; by default, the one in the package.
    """
    d = Dice(seed)
    plan = furnish(d, load_assets(Path(assets or DEFAULT_PACK)))
    stage, device = (
        Stage(plan),
        d.weighted({Scanner.structured_light: 0.62, Scanner.hasty: 0.22, Scanner.phone: 0.08, None: 0.08}),
    )
    cloud = scanning.handheld(plan, stage, device(d)) if device else scanning.tripod(plan, stage)
    points, colors, owners = cloud.points, light(plan, cloud), stage.owners[cloud.faces]
    if d.chance(0.07 if device else 0.6):
        false, sources = scanning.ghosts(plan, points)
        points, colors = np.concatenate([points, false]), np.concatenate([colors, colors[sources]])
        owners = np.concatenate([owners, np.full(len(false), -1)])
    return labelled(room_name(seed), plan, points, colors, owners)
