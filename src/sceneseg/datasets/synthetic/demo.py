"""The room of `sceneseg demo`: a living and dining room with a fixed arrangement."""

import numpy as np

from sceneseg.datasets.room import Room
from sceneseg.datasets.synthetic import casework, groups, scanning, shell
from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.generate import labelled
from sceneseg.datasets.synthetic.lighting import light
from sceneseg.datasets.synthetic.plan import Plan
from sceneseg.datasets.synthetic.stock import Stock, Thing

SEED = 81
CAREFUL = scanning.Scanner(
    focal=130,
    reach=4.5,
    grazing=0.1,
    noise=0.003,
    drift=0.002,
    voxel=0.018,
    band=0.045,
    carving=0.3,
    window=1,
    support=0.1,
    top=1.5,
    thorough=1,
)
OAK = m.Material((0.72, 0.56, 0.38), (0.62, 0.46, 0.3), (1.5, 12, 1))


def _arranged(d: Dice) -> Plan:
    plan, stock = Plan(d, np.array([(0, 0), (5.6, 0), (5.6, 4.2), (0, 4.2)]), 2.6), Stock(d, {}, mess=0.7)
    south, east, north, west = plan.walls
    plant = stock.make("plant").shape
    against_walls = [
        (groups.sofa_set(stock), north, 3.7, 0),
        (groups.tv_set(stock), south, 1.9, 0),
        (groups.shelves(stock, "bookshelf"), north, 1.1, 0),
        (groups.dressed(stock, "floor lamp"), west, 0.3, 0),
        (Thing("plant", plant.scaled(*[1.1 / plant.size[2]] * 3)), south, 0.5, 0),
        (stock.make("trash can"), east, 0.35, 0),
        (stock.make("picture"), north, 3.7, 1.25),
    ]
    plan.add(
        groups.table_set(stock, stock.make("chair"), casework.table_of(d, 1.4, 0.85, 0.75)), (4.3, 1.9, 0, np.pi / 2)
    )
    for thing, wall, along, z in against_walls:
        plan.add(thing, wall.pose(along, 0.02 - thing.shape.bounds[0, 1], z))
    shell.add_windows(plan, stock, 2, curtained=0)
    shell.add_door(plan, m.wood(d), m.white(d), closet=True)
    shell.add_shell(plan, OAK, tiled=False, rugs=0)
    return plan


def demo_room() -> Room:
    """Always the same well-lit, carefully scanned room."""
    plan = _arranged(Dice(SEED))
    stage = scanning.Stage(plan)
    cloud = scanning.handheld(plan, stage, CAREFUL)
    cloud = cloud[cloud.points[:, 2] < plan.height - 0.1]
    return labelled("demo", plan, cloud.points, light(plan, cloud, harshness=0), stage.owners[cloud.faces])
