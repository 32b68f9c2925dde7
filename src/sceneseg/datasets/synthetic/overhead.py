"""What runs under a room's ceiling and up its walls: beams, slopes, pipes, ducts and lights."""

import numpy as np

from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic import services
from sceneseg.datasets.synthetic.materials import Material
from sceneseg.datasets.synthetic.plan import Plan
from sceneseg.datasets.synthetic.shape import Shape, lattice, near
from sceneseg.datasets.synthetic.stock import Stock, Thing

HEADROOM = 2.1  # metres that beams and services leave free


def _depth_from(plan: Plan, pose: tuple[float, float, float, float]) -> float:
    """How far the room reaches from a place on a wall, square to it."""
    steps = np.arange(0.05, 30, 0.05)
    inward = np.array([-np.sin(pose[3]), np.cos(pose[3])])
    return float(steps[plan.contains(pose[:2] + steps[:, None] * inward).argmin()])


def add_slope(plan: Plan) -> None:
    """An attic's ceiling, which comes down to a knee wall. Nothing tall is placed under it afterwards."""
    d = plan.dice
    if not (wall := plan.some_wall(2.5)) or wall.openings:
        return
    knee, reach = d(0.9, 1.7), d(0.8, 1.8)
    slope = lattice(np.array([[0], [wall.length]]), (0, reach), (knee, plan.height))
    tops = [(out, knee + (plan.height - knee) * out / reach) for out in np.linspace(0.15, reach, 4)]
    extents = [np.array([(0, 0, z), (wall.length, out, plan.height)]) for out, z in tops]
    paint = d.pick(m.white, m.white, m.wall_paint, m.wood)(d)
    plan.add(Thing("ceiling", Shape().sheet(slope, paint), extents=extents), wall.pose(0))


def add_beams(plan: Plan, paint: Material) -> None:
    """One along the top of a wall, or several across the room."""
    d = plan.dice
    if not (wall := plan.some_wall(2)):
        return
    z = (max(HEADROOM, plan.height - d(0.2, 0.65)), plan.height)
    if d.chance(0.6):
        gap = d.pick(0, 0, 0, d(0.1, 0.8))
        plan.add(Thing("beam", Shape().box((0, wall.length), (gap, gap + d(0.12, 0.6)), z, paint)), wall.pose(0))
        return
    width, paint = d(0.12, 0.45), d.pick(paint, paint, m.wood(d), m.metal(d))
    for along in np.arange(d(0.4, 1.9), wall.length - 0.3, d.pick(d(0.8, 1.5), d(2, 5))):
        pose = wall.pose(along)
        plan.add(Thing("beam", Shape().box(width, (0, _depth_from(plan, pose)), z, paint)), pose)


def add_pipes(plan: Plan, thickest: float) -> None:
    """Side by side: up a wall, then along it or out across the room."""
    d = plan.dice
    if not (wall := plan.some_wall(1.5)):
        return
    radius, paint = d(0.025, thickest), services.coating(d)
    pitch, along, out = 2 * radius + d(0.05, 0.25), d(0.1, 0.9) * wall.length, radius + d.pick(0.03, d(0.05, 0.5))
    top, across, rises = plan.height - radius - d(0.05, 0.3 + (plan.height - 2.4) / 2), d.chance(0.5), d.chance(0.6)
    if thickest > 0.1 and not across:
        top = d(0.4, top)
    for index in range(d.pick(1, 1, 2, 3)):
        x, z = along + index * pitch, top - index * pitch * (not across)
        if across:
            path = [(x, out if rises else 0, z), (x, _depth_from(plan, wall.pose(x)) + 0.1, z)]
        else:
            path = [(x if rises else 0, out, z), (wall.length, out, z)]
        if x > wall.length - 0.1 or z < 0.3:
            break
        if rises and not any(left - 0.1 < x < right + 0.1 for left, right, _, _ in wall.openings):
            path = [(*path[0][:2], 0), *path]
        shape = services.pipe_run(d, np.array(path), radius, paint)
        plan.add(Thing("pipe", shape), wall.pose(0), solid=False)


def add_duct(plan: Plan) -> None:
    d = plan.dice
    if not (wall := plan.some_wall(2)):
        return
    size, paint = d(0.2, min(0.7, plan.height - HEADROOM + 0.1)), d.pick(m.metal, m.metal, m.white)(d)
    out, z = size + d(0, 1.2), plan.height - size / 2 - d(0.03, 0.15)
    if d.chance(0.5):
        shape = services.pipe_run(d, np.array([(0, out, z), (wall.length, out, z)]), size / 2, paint)
    else:
        shape = Shape().box((0, wall.length), near(out, size * 1.5), near(z, size), paint)
        for x in np.arange(0.5, wall.length, 1.25):
            shape.box(near(x, 0.04), near(out, size * 1.5 + 0.06), near(z, size + 0.06), paint)
    plan.add(Thing("duct", shape), wall.pose(0), solid=False)


def add_lights(plan: Plan, stock: Stock, domestic: bool) -> None:
    """A lamp or two in a home. Elsewhere rows of flush panels or hanging strips, and a vent."""
    d, low, high = plan.dice, plan.corners.min(0), plan.corners.max(0)
    if domestic:
        for _ in range(d.pick(0, 1, 1, 2)):
            light = stock.make("ceiling light", (1.3, 1.3, 0.9))
            x, y = low + (high - low) * d.arrays.uniform(0.25, 0.75, 2)
            plan.try_add(light, (x, y, plan.height - light.shape.size[2], 0))
        return
    glow = m.plain(m.hsv(0.12, d(0, 0.1), d.pick(1.0, 1.0, d(0.5, 0.9))), d(0, 0.3), d(0, 0.008))
    if plan.height > 2.6 and d.chance(0.5):
        length, drop = d(1.1, 2.4), d(0.25, min(0.9, plan.height - 2.2))
        shape = Shape().soft(length, d(0.1, 0.3), (0, d(0.05, 0.1)), d.pick(glow, m.metal(d)))
        shape.add(Shape().box(near(length * 0.4, 0.012), 0.012, (0, drop), m.metal(d)).mirrored())
    else:
        shape = Shape().box(d.pick(0.6, 1.2, 1.2), d.pick(0.2, 0.3, 0.6), (0, d.pick(0.012, d(0.02, 0.1))), glow)
    yaw, pitch = d.pick(0, np.pi / 2), d(1.8, 3)
    for x in np.arange(low[0] + d(0.8, 1.4), high[0] - 0.5, pitch):
        for y in np.arange(low[1] + 1.3, high[1] - 0.5, pitch):
            plan.try_add(Thing("ceiling light", shape), (x, y, plan.height - shape.size[2], yaw))
    for x, y in d.arrays.uniform(low, high, (d.count(0, 2), 2)):
        grille = services.vent(d).tilted(-np.pi / 2).grounded()
        plan.try_add(Thing("vent", grille), (x, y, plan.height - grille.size[2], yaw))
