"""Walls, floor and ceiling, with their doors and windows."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from sceneseg.datasets.synthetic import accessories, overhead
from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.casework import frame
from sceneseg.datasets.synthetic.clutter import ON_SHELVES, ON_SILLS, strew
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.groups import clothes_rail
from sceneseg.datasets.synthetic.materials import Material
from sceneseg.datasets.synthetic.plan import Placed, Plan, Wall, compose
from sceneseg.datasets.synthetic.shape import Shape, lattice, near
from sceneseg.datasets.synthetic.stock import Stock, Thing
from sceneseg.datasets.synthetic.textiles import drape

WIDEST_COLUMN = 0.8  # metres


def _cut_opening(
    plan: Plan, width: float, z: tuple[float, float], front: float, wall: Wall | None = None
) -> tuple[Wall, float] | None:
    """Open a free stretch of wall, and keep `front` metres before it clear."""
    d, space = plan.dice, np.array([(-width / 2 - 0.07, 0, z[0]), (width / 2 + 0.07, front, z[1])])
    for _ in range(12):
        if not (chosen := wall or plan.some_wall(width + 0.2)) or chosen.length < width + 0.2:
            break
        first, last = width / 2 + 0.1, chosen.length - width / 2 - 0.1
        along = d.pick(first, last) if z[0] == 0 and d.chance(0.5) else d(first, last)
        if plan.is_free(space, chosen.pose(along)) and not plan.contains(np.array([chosen.pose(along, -0.7)]))[0]:
            chosen.openings.append((*near(along, width), *z))
            plan.keep_clear(space, chosen.pose(along))
            return chosen, along
    return None


def _door_leaf(d: Dice, width: float, height: float, paint: Material) -> Shape:
    """Hinged on the z axis, reaching along +x."""
    style, trim = d.weighted({"flush": 5, "panelled": 3, "glazed": 1.5}), m.metal(d)
    leaf = Shape().box(width - 0.01, 0.042 if style == "flush" else 0.022, (0.01, height), paint)
    if style == "glazed":
        sill = d.pick(0.2, 1.0)
        leaf = Shape().box(width, 0.042, (0.01, sill), paint).box(width - 0.1, 0.01, (sill, height - 0.1), m.glass(d))
    if style != "flush":
        leaf.add(frame(width, (0.01, height), d(0.1, 0.2), (-0.022, 0.022), paint)).box(
            width, 0.044, near(0.95, 0.14), paint
        )
    if d.chance(0.12):
        leaf.box(width * 0.85, 0.14, near(1.0, 0.06), trim)
    if d.chance(0.2):
        leaf.box(d(0.2, 0.4), 0.048, near(1.5, 0.3), d.pick(m.white, m.printed)(d))
    return leaf.soft((width / 2 - d(0.11, 0.18), width / 2 - 0.05), 0.16, near(0.98, 0.05), trim).moved(width / 2)


def add_door(plan: Plan, paint: Material, trim: Material, closet: bool = False) -> None:
    """A shut door is one object with its frame; an open one stands apart from it."""
    d, double = plan.dice, plan.dice.chance(0.6 if closet else 0.1)
    width, height = d(0.7, 1.0) * (1 + double), min(d.pick(d(1.98, 2.2), d(1.98, 2.2), d(2.1, 2.5)), plan.height - 0.12)
    if not (found := _cut_opening(plan, width, (0, height), 0.7)):
        return
    pose, bar, back = found[0].pose(found[1]), d(0.03, 0.11), -plan.thickness - 0.015
    casing = Shape().box((width / 2 - 0.015, width / 2 + bar), (back, d(0.005, 0.03)), (0, height), trim).mirrored()
    casing.box(width + 2 * bar, (back, 0.02), (height - 0.015, height + bar), trim)
    leaf, side = _door_leaf(d, width / (1 + double), height, paint), d.pick(-1, 1)
    state = "shut" if double or closet else d.weighted({"shut": 5, "inward": 3.5, "outward": 1, "none": 1})
    if state in ("inward", "outward"):
        angle = d.pick(d(0.3, 1.4), d(1.35, 1.6), d(1.35, 1.6), d(1.6, 3.0)) * (1 if state == "inward" else -1)
        hinge = compose(pose, (-side * width / 2, 0.05 if state == "inward" else back, 0, side * angle))
        door = Thing("door", leaf.scaled(side, 1, 1))
        if state == "outward" or plan.is_free(door.shape.bounds * (1, 0.2, 1), hinge, loose=True):
            plan.add(door, hinge)
        else:
            state = "shut"
    if state == "shut":
        leaf = leaf.moved(-width / 2, d.pick(-0.025, -0.025, back + 0.04))
        casing.add(leaf.mirrored() if double else leaf.scaled(side, 1, 1))
    plan.add(Thing("door" if state == "shut" else "doorframe", casing), pose, solid=False)


def add_closet(plan: Plan, stock: Stock, paint: Material, trim: Material) -> None:
    """A recess with clothes under a shelf, half hidden by a sliding door."""
    d, width = plan.dice, plan.dice(0.9, 1.9)
    if not (found := _cut_opening(plan, width, (0, 2.03), 0.5)):
        return
    rear, lining, clothes = -plan.thickness - 0.62, m.wall_paint(d), clothes_rail(stock)
    sides = Shape().box((width / 2 + 0.1, width / 2 + 0.2), (rear, -plan.thickness), (0, plan.height), lining)
    recess = Thing("wall", sides.mirrored().box(width + 0.4, (rear - 0.1, rear), (0, plan.height), lining))
    recess.attach(Thing("doorframe", frame(width + 0.12, (-0.1, 2.09), 0.07, (-plan.thickness, 0.02), trim)))
    recess.attach(Thing("clothes", clothes.shape.scaled(min(1, width / clothes.shape.size[0]), 1, 1)), 0, rear + 0.3)
    recess.attach(
        strew(stock, Thing("shelf", Shape().box(width + 0.2, 0.4, (1.7, 1.73), m.white(d))), ON_SHELVES, 5),
        0,
        rear + 0.2,
    )
    for x in np.arange(0.25 - width / 2, width / 2, 0.5):
        recess.attach(
            stock.make(d.pick("shoe", "box", "laundry basket", "suitcase", "bag"), (0.5, 0.5, 0.7)), x, rear + 0.3
        )
    if d.chance(0.6):
        recess.attach(Thing("door", _door_leaf(d, width / 2, 2.02, paint).scaled(d.pick(-1, 1), 1, 1)), 0, -0.05)
    plan.add(recess, found[0].pose(found[1]), solid=False)


def _blinds(d: Dice, width: float, z: tuple[float, float]) -> Shape:
    color = d.pick(m.white, m.white, m.white, m.panel)(d).color
    paint = Material(
        color, m.shade(color, 0.7), d.pick((0.5, 0.5, 25), (14, 14, 0.3)), dropout=d(0, 0.35), roughness=d(0.002, 0.012)
    )
    x, levels = np.linspace(-width / 2, width / 2, 2 if d.chance(0.7) else int(width / 0.045)), np.linspace(*z, 24)
    ripple = 0.018 * (np.arange(len(x))[:, None] % 2) if len(x) > 2 else d(0, 0.012) * (np.arange(24) % 2)
    return Shape().sheet(lattice(x[:, None], ripple, levels), paint).box(width, 0.05, (z[1] - 0.05, z[1]), paint)


def _window(d: Dice, width: float, z: tuple[float, float], recess: float, covered: bool) -> Thing:
    paint, bar = d.pick(m.white, m.white, m.panel, m.metal)(d), d(0.035, 0.08)
    sash = (-recess, 0.045 - recess)
    shape = frame(width, z, bar, sash, paint).box(width, near(-recess, 0.01), z, m.glass(d))
    shape.add(frame(width + 0.02, (z[0] - 0.01, z[1] + 0.01), 0.015, (-recess, 0.002), d.pick(paint, m.white(d))))
    for x in np.linspace(-width / 2, width / 2, max(1, round(width / d(0.5, 1.2))) + 1)[1:-1]:
        shape.box(near(x, bar * 1.3), sash, z, paint)
    if d.chance(0.55):
        shape.box(width, sash, near(z[0] + (z[1] - z[0]) * d.pick(0.5, 0.5, 0.3), bar), paint)
    if d.chance(0.5):
        shape.add(frame(width + 0.14, (z[0] - 0.07, z[1] + 0.07), 0.07, (0, 0.02), paint))
    if d.chance(0.5):
        shape.box(width + 0.1, (-recess, d(0.03, 0.1)), (z[0] - 0.025, z[0] + 0.01), paint)
    window = Thing("window", shape)
    if covered:
        lowered = d.pick(1, d(0.15, 0.9))
        blinds = _blinds(d, width - 0.03, (z[1] - (z[1] - z[0]) * lowered, z[1])).moved(
            0, d.pick(0.04, 0.08 - recess, 0.08 - recess)
        )
        if lowered < 0.6 or d.chance(0.4):
            shape.add(blinds)
        else:
            window.attach(Thing("blinds", blinds))
    return window


def _curtains(d: Dice, width: float, z: tuple[float, float]) -> list[Shape]:
    cover, fold, height = m.fabric(d, 0.35), d(0.015, 0.06), z[1] - z[0]
    if d.chance(0.08):  # a valance
        return [drape(d, width, 0.45, cover, fold).moved(0, 0.12, z[1] - 0.45)]
    if d.chance(0.5):
        return [drape(d, width, height, cover, fold).moved(0, 0.12, z[0])]
    panels = [(side, width * d(0.15, 0.42)) for side in (-1, 1)]
    return [drape(d, wide, height, cover, fold).moved(side * (width - wide) / 2, 0.12, z[0]) for side, wide in panels]


def add_windows(plan: Plan, stock: Stock, count: int, curtained: float) -> None:
    """Up to `count` windows of one design, mostly in one wall."""
    d, wall = plan.dice, None
    width, sill = (
        d.pick(d(0.6, 1.3), d(0.8, 1.6), d(1.5, 3.2), min(d(2, 5), 0.8 * max(wall.length for wall in plan.walls))),
        d.pick(d(0.7, 1.1), d(0.7, 1.1), d(0.15, 1.4)),
    )
    z, recess = (sill, min(plan.height - 0.15, max(sill + 0.6, d(1.9, 2.5)))), d.pick(d(0.06, 0.18), d(0.1, 0.4))
    curtains, covered, heated = d.chance(curtained), d.chance(0.4), d.chance(0.35) and sill > 0.7
    for _ in range(count):
        if not (found := _cut_opening(plan, width, (z[0] + 0.12, z[1]), 0.1, wall if d.chance(0.8) else None)):
            continue
        wall, along = found
        wall.openings[-1] = (*near(along, width), *z)
        window = _window(d, width, z, recess, covered)
        plan.add(strew(stock, window, ON_SILLS, 6 * recess, sill + 0.05), wall.pose(along), solid=False)
        if curtains:
            span = min(width + d.pick(d(0.2, 0.9), d(0.5, 3)), 2 * along, 2 * (wall.length - along))
            for panel in _curtains(d, span, (d.pick(0.04, 0.04, max(0.04, sill - 0.2)), min(plan.height, z[1] + 0.15))):
                plan.add(Thing("curtain", panel, extents=[panel.bounds * (1, 0.7, 1)]), wall.pose(along))
        elif heated:
            radiator = stock.make("radiator", (2, 0.4, sill))
            plan.try_add(radiator, wall.pose(along, 0.03 - radiator.shape.bounds[0, 1]))


def wall_shape(
    wall: Wall, plan: Plan, paint: Material, bands: list[tuple[tuple[float, float], float, Material]]
) -> Shape:
    """The wall around its openings. Each of `bands` is a strip's heights, thickness and finish."""
    shape, back = Shape(), (-plan.thickness, 0.0)
    for x in pairwise(sorted({0.0, wall.length, *(edge for opening in wall.openings for edge in opening[:2])})):
        holes = sorted(opening[2:] for opening in wall.openings if opening[0] < sum(x) / 2 < opening[1])
        levels = [0.0, *(level for hole in holes for level in hole), plan.height]
        for low, high in zip(levels[::2], levels[1::2], strict=True):
            if high > low:
                shape.box((x[0] + 1e-4, x[1] - 1e-4), back, (low, high), paint)
            for (bottom, top), thick, finish in bands:
                if min(top, high) > max(bottom, low):
                    shape.box(x, (0, thick), (max(bottom, low), min(top, high)), finish)
    return shape


def _column_faces(plan: Plan) -> list[list[Wall]]:
    """Runs of short walls around corners that jut into the room: columns that are built into a wall."""
    runs: list[list[Wall]] = []
    for before, wall in pairwise([plan.walls[-1], *plan.walls]):
        if np.sin(wall.yaw - before.yaw) < -0.5 and max(wall.length, before.length) < WIDEST_COLUMN:
            if not runs or runs[-1][-1] is not before:
                runs.append([before])
            runs[-1].append(wall)
    return runs


def _add_wall_plates(plan: Plan, wall: Wall) -> None:
    """Switches beside doors, and sockets low down."""
    d = plan.dice
    places = [("light switch", right + d(0.15, 0.3), d(1.0, 1.3)) for _, right, low, _ in wall.openings if low == 0]
    places += [
        ("power outlet", d(0.1, wall.length), d.pick(0.3, 0.3, 1.05)) for _ in range(int(wall.length * d(0, 0.6)))
    ]
    for name, x, z in places:
        if not any(left - 0.1 < x < right + 0.1 for left, right, _, _ in wall.openings):
            plan.try_add(Thing(name, accessories.wall_plate(d)), wall.pose(x, 0.001, z), loose=True)


def add_rug(plan: Plan) -> None:
    """Under the furniture, wholly inside the room."""
    d, low, high = plan.dice, plan.corners.min(0), plan.corners.max(0)
    for _ in range(4):
        width, depth = np.minimum((high - low) * d.arrays.uniform(0.25, 0.65, 2), 3.5).clip(0.55)
        middle = low + (high - low) * d.arrays.uniform(0.25, 0.75, 2)
        rug = accessories.rug(d, width, depth).moved(middle[0], middle[1], 0, d.around(0.03))
        if plan.contains(rug.arrays()[0]).all():
            plan.things.append(Placed("rug", rug))
            return


def wall_bands(d: Dice, tiled: bool) -> list[tuple[tuple[float, float], float, Material]]:
    """A skirting board, tiles or panelling, and a dado rail, as `wall_shape` takes them."""
    bands = [((0.0, d(0.07, 0.16)), d(0.006, 0.022), d.pick(m.white, m.black, m.wood)(d))] * d.chance(0.8)
    if tiled or d.chance(0.1):
        bands.append(((0.0, d(0.9, 2.2 if tiled else 1.2)), 0.005, m.tiles(d) if tiled else m.panel(d)))
    if d.chance(0.25):
        bands.append((near(d(0.4, 1.1), d(0.05, 0.12)), d(0.015, 0.05), m.panel(d)))
    return bands


def add_shell(plan: Plan, flooring: Material, tiled: bool, beamed: float = 0, rugs: float = 0.3) -> None:
    """Close the furnished room, and lay a corridor around it for open doors to show.

    `beamed` and `rugs` are the chances of beams and of a rug.
    """
    d, (low, high) = plan.dice, (plan.corners.min(0), plan.corners.max(0))
    paint = replace(m.wall_paint(d), roughness=d.pick(0, d(0, 0.003), d(0, 0.008)))
    bands, shapes = wall_bands(d, tiled), {}
    for wall in (wall for wall in plan.walls if not wall.absent):
        shape = wall_shape(wall, plan, m.wall_paint(d) if wall.length > 1 and d.chance(0.15) else paint, bands)
        if wall.length > 2.5 and not wall.openings and d.chance(0.15):  # a step in the wall
            shape.box(near(d(0.6, wall.length - 0.6), d(0.9, 1.6)), (0, d(0.02, 0.1)), (0, plan.height), paint)
        shapes[wall] = shape.moved(*wall.pose(0))
        _add_wall_plates(plan, wall)
    for run in _column_faces(plan):
        if faces := [shapes.pop(wall) for wall in run if wall in shapes]:
            plan.things.append(Placed("column", Shape().add(*faces)))
    if d.chance(beamed):
        overhead.add_beams(plan, paint)
    if d.chance(rugs):
        add_rug(plan)
    margin = d(3, 5) if any(wall.absent for wall in plan.walls) else d(1.1, 3.5)
    spans = (low[0] - margin, high[0] + margin), (low[1] - margin, high[1] + margin)
    walls = Shape().add(*shapes.values()).box(*spans, (-0.5, plan.height + 0.5), paint)
    floor = Shape().box(*spans, (-0.1, 0), flooring)
    plaster = m.white(d)
    if d.chance(0.3):  # a grid of tiles
        plaster = Material(plaster.color, m.shade(plaster.color, d(0.7, 0.95)), (1.65, d.pick(0.82, 1.65), 0), m.TILES)
    ceiling = Shape().box(*spans, (plan.height, plan.height + 0.1), plaster)
    plan.things += [Placed("wall", walls), Placed("floor", floor), Placed("ceiling", ceiling)]
