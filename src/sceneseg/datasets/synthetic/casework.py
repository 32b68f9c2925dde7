"""Tables, desks, cupboards and shelving."""

from itertools import pairwise

import numpy as np

from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.materials import Material
from sceneseg.datasets.synthetic.seating import four_legs
from sceneseg.datasets.synthetic.shape import Shape, near


def carcass(
    d: Dice, width: float, depth: float, z: tuple[float, float], paint: Material, drawers: int = 0, column: float = 0.45
) -> Shape:
    """A closed box fronted with `drawers` rows of drawers, or with doors if that is 0."""
    front, gap, handle = depth / 2, d(0.003, 0.018), d.pick(m.metal(d), m.black(d), paint)
    shape = Shape().box(width, (-front, front - 0.02), z, paint)
    shape.box(width - 0.02, near(front - 0.02, 0.002), (z[0] + 0.01, z[1] - 0.01), m.plain(m.shade(paint.color, 0.55)))
    levels = np.linspace(*z, drawers + 1) if drawers else np.array(z)
    if not drawers and z[0] < 0.2 and d.chance(0.55):
        levels = np.array([z[0], z[1] - 0.17 if z[1] < 1.1 else z[1] * d.pick(0.2, 0.8), z[1]])
    columns, framed, grip = max(1, round(width / column)), d.chance(0.35), d.pick(0.03, d(0.08, 0.2))
    for low, high in pairwise(levels):
        wide, tall = width / columns - 2 * gap, (low + gap, high - gap)
        door = Shape().box(wide, (front - 0.02, front - 0.008 * framed), tall, paint)
        if framed and high - low > 0.3:
            door.add(frame(wide, tall, 0.055, (front - 0.01, front + 0.002), paint))
        if high - low < 0.4 or drawers:
            door.box(grip, (front, front + 0.028), near(low * 0.4 + high * 0.6, 0.02), handle)
        else:
            door.box(
                near(wide / 2 - 0.04, 0.02),
                (front, front + 0.028),
                near(min(max(1.05, low + 0.12), high - 0.12), grip),
                handle,
            )
        shape.add(
            *(door.scaled((-1) ** i, 1, 1).moved((i + 0.5) * width / columns - width / 2) for i in range(columns))
        )
    return shape


def frame(width: float, z: tuple[float, float], bar: float, y: tuple[float, float], paint: Material) -> Shape:
    """An upright rectangular border."""
    shape = Shape().box((-width / 2, bar - width / 2), y, z, paint).box((width / 2 - bar, width / 2), y, z, paint)
    return shape.box(width, y, (z[0], z[0] + bar), paint).box(width, y, (z[1] - bar, z[1]), paint)


def cupboard(
    d: Dice,
    width: float,
    depth: float,
    height: float,
    drawers: int = 0,
    column: float = 0.45,
    paint: Material | None = None,
) -> Shape:
    paint, foot = paint or m.panel(d), d.pick(0.02, 0.08, d(0.05, 0.2))
    shape = carcass(d, width, depth, (foot, height), paint, drawers, column)
    if d.chance(0.5):
        shape.box(
            width + 0.03,
            (-depth / 2, depth / 2 + 0.02),
            (height - 0.01, height + 0.02),
            d.pick(paint, paint, m.panel(d)),
        )
    if foot > 0.1:
        return shape.add(four_legs(width, depth - 0.02, foot, 0.045, paint))
    return shape.box(width - 0.01, (-depth / 2, depth / 2 - 0.05), (0, foot), paint)


def table_of(d: Dice, width: float, depth: float, height: float, rounded: bool = False) -> Shape:
    top, thick = m.polished(d, m.panel(d)), d(0.02, 0.06)
    paint, under, bar = d.pick(top, m.legs(d)), height - thick, d(0.03, 0.08)
    style = d.weighted({"legs": 6, "pedestal": 6 if rounded else 1, "trestle": 1.5, "panels": 1})
    if rounded:
        shape = Shape().drum(width / 2, (under, height), top, depth / width, 2 if width < 1.5 else d(2, 5))
    else:
        shape = Shape().box(width, depth, (under, height), top)
    inset = 0.7 if rounded else d(0.86, 0.99)
    x, y = width * inset / 2, depth * inset / 2
    if style == "legs":
        shape.add(four_legs(2 * x, 2 * y, under, bar, paint, d.pick(0, 0, 0.04)))
        if d.chance(0.55):
            shape.box(2 * x - 0.02, 2 * y - 0.02, (under - d(0.04, 0.1), under), paint)
        if height < 0.68 and d.chance(0.45):
            shape.box(2 * x, 2 * y, near(d(0.1, 0.2), 0.025), top)
    elif style == "pedestal":
        post = Shape().drum(d.pick(0.04, d(0.04, 0.2)), (0, under), paint)
        if d.chance(0.5):
            post.drum(min(y, 0.3), (0, 0.03), paint)
        else:
            post.box(1.8 * y, 0.06, (0, 0.05), paint).box(0.06, 1.8 * y, (0, 0.05), paint)
        shape.add(post.moved(width * 0.28).mirrored() if width > 1.4 else post)
    elif style == "trestle":
        end = Shape().box(bar, d(0.04, 0.15), (0, under), paint).box(bar, 2 * y, (0, 0.05), paint)
        shape.add(end.moved(x - 0.08).mirrored()).box(2 * x - 0.1, 0.04, near(under * d(0.3, 0.95), 0.06), paint)
    else:
        shape.add(Shape().box(near(x - 0.02, 0.04), 2 * y, (0, under), paint).mirrored())
    return shape


def table(d: Dice) -> Shape:
    if d.chance(0.25):
        width = d(0.7, 1.4)
        return table_of(d, width, width, d.pick(0.74, 0.74, d(0.7, 1.05)), rounded=True)
    return table_of(d, d(0.75, 2.1), d(0.55, 1.05), d(0.7, 0.79))


def coffee_table(d: Dice) -> Shape:
    width, rounded = d(0.65, 1.3), d.chance(0.25)
    if d.chance(0.1):
        return cupboard(d, width, d(0.5, 0.7), d(0.35, 0.48), 1)
    return table_of(d, width, width * 0.85 if rounded else d(0.45, 0.75), d(0.35, 0.5), rounded)


def end_table(d: Dice) -> Shape:
    width = d(0.38, 0.65)
    return table_of(d, width, width * d(0.85, 1), d(0.45, 0.66), d.chance(0.3))


def desk(d: Dice) -> Shape:
    width, depth, height, top = d(1.0, 2.3), d(0.55, 0.85), d(0.72, 0.78), m.polished(d, m.panel(d))
    paint, under, edge = d.pick(top, top, m.legs(d), m.plastic(d)), height - d(0.025, 0.045), width / 2
    if d.chance(0.25):
        shape = table_of(d, width, depth, height)
    else:
        shape = Shape().box(width, depth, (under, height), top)
        for side, odds in ((1, 0.6), (-1, 0.15)):
            if d.chance(odds):
                shape.add(
                    carcass(d, 0.4, depth - 0.04, (d.pick(0.02, 0.02, 0.3), under), paint, d.count(2, 4)).moved(
                        side * (edge - 0.21)
                    )
                )
            shape.box(near(side * (edge - 0.025), 0.03), depth - 0.04, (0, under), paint)
        if d.chance(0.6):
            shape.box(width - 0.04, near(0.05 - depth / 2, 0.02), (d(0.05, 0.45), under), paint)
        if d.chance(0.35):
            shape.box(width - 0.04, depth - 0.06, (under - 0.09, under), paint)
    if width > 1.4 and d.chance(0.3):
        reach = depth / 2 + d(0.6, 1.1)
        shape.box((edge - 0.55, edge), (depth / 2, reach), (under, height), top)
        shape.box((edge - 0.53, edge - 0.02), near(reach - 0.03, 0.03), (0, under), paint)
    elif d.chance(0.15):
        tall = d(0.5, 0.9)
        shape.add(open_case(width, 0.26, [tall * 0.6, tall], 1, top, d.chance(0.6)).moved(0, 0.13 - depth / 2, height))
    return shape.scaled(d.pick(-1, 1), 1, 1)


def open_case(width: float, depth: float, levels: list[float], bays: int, paint: Material, backed: bool) -> Shape:
    shape = Shape()
    for z in levels:
        shape.box(width, depth, (z - 0.025, z), paint)
    for x in np.linspace(0.012 - width / 2, width / 2 - 0.012, bays + 1):
        shape.box(near(x, 0.025), depth, (0, levels[-1]), paint)
    return shape.box(width, near(0.005 - depth / 2, 0.01), (0, levels[-1]), paint) if backed else shape


def cabinet(d: Dice) -> Shape:
    height = d.pick(d(0.6, 1.1), d(0.7, 1.1), d(1.2, 2.2))
    return cupboard(d, d.pick(d(0.45, 1.1), d(0.8, 2.2)), d(0.35, 0.62), height, d.pick(0, 0, 0, 3))


def wall_cabinet(d: Dice) -> Shape:
    return carcass(d, d(0.5, 2), d(0.22, 0.38), (0.0, d(0.4, 0.8)), m.panel(d))


def nightstand(d: Dice) -> Shape:
    width, depth, height = d(0.38, 0.62), d(0.35, 0.48), d(0.48, 0.72)
    if d.chance(0.6):
        return cupboard(d, width, depth, height, d.count(1, 3), 1)
    paint = m.panel(d)
    shape = carcass(d, width, depth, (height - 0.17, height), paint, 1, 1)
    return shape.add(
        four_legs(width, depth, height - 0.1, 0.04, paint)
        if d.chance(0.5)
        else open_case(width, depth, [0.1, height], 1, paint, True)
    )


def dresser(d: Dice) -> Shape:
    height = d(0.72, 1.3)
    return cupboard(d, d(0.7, 1.0 if height > 1 else 1.6), d(0.42, 0.58), height, round(height / 0.25), 0.75)


def wardrobe(d: Dice) -> Shape:
    return cupboard(d, d(0.75, 1.9), d(0.52, 0.66), d(1.75, 2.25), 0, d(0.45, 0.7))


def file_cabinet(d: Dice) -> Shape:
    drawers, paint = d.pick(2, 2, 2, 3, 4, 5), m.plain(m.hsv(0.12, d(0, 0.2), d(0.12, 0.85)))
    width, depth = d.pick((d(0.38, 0.46), d(0.5, 0.7)), (d(0.38, 0.46), d(0.5, 0.7)), (d(0.75, 1.05), 0.47))
    return carcass(
        d, width, depth, (0.02, drawers * d(0.29, 0.35)), paint, drawers + (drawers == 2 and d.chance(0.5)), 2
    )


def tv_stand(d: Dice) -> Shape:
    width, depth, height = d(0.9, 1.8), d(0.36, 0.52), d(0.4, 0.75)
    if d.chance(0.4):
        return cupboard(d, width, depth, height)
    shape = open_case(width, depth, [0.08, height * 0.55, height], d.count(1, 3), m.panel(d), d.chance(0.7))
    return shape.box(0.42, 0.3, (height * 0.55, height * 0.55 + 0.08), m.black(d))


def cart(d: Dice) -> Shape:
    width, depth, height, paint = d(0.55, 0.95), d(0.4, 0.55), d(0.75, 1.1), m.casing(d)
    shape = four_legs(width, depth, height, 0.03, paint)
    for z in np.linspace(0.15, height - 0.03, d.count(2, 3)):
        shape.box(width, depth, near(z, d(0.03, 0.07)), paint)
    return shape


def book_row(d: Dice, width: float, depth: float, height: float) -> Shape:
    """Upright books, a few to a block."""
    shape, x, tall = Shape(), -width / 2, min(height, d(0.2, 0.3))
    while x < width / 2 - 0.01:
        stop = min(x + d(0.03, 0.1), width / 2)
        shape.box((x, stop), (-depth / 2, depth / 2 - d(0, 0.05)), (0, tall * d(0.75, 1)), m.plastic(d))
        x = stop
    return shape


def shelving(d: Dice, hung: bool = False) -> tuple[Shape, list[float]]:
    """Empty shelves and the heights of their boards."""
    width, depth, paint = d.pick(d(0.55, 1.0), d(0.8, 2.0)), d(0.26, 0.45), m.panel(d)
    height = d(0.1, 1.0) if hung else d.pick(d(0.7, 1.3), d(1.4, 2.2), d(1.7, 2.2))
    levels = np.linspace(0.03 if hung else 0.09, height, round(height / d(0.3, 0.42)) + 1).tolist()
    if d.chance(0.5 if hung else 0.75):
        return open_case(
            width, depth, levels, max(1, round(width / d.pick(0.4, 0.8, 0.9))), paint, d.chance(0.75)
        ), levels
    posts = four_legs(width, depth, levels[-1], 0.03, m.legs(d))
    shape = posts.scaled(0.8, 0.05, 1).moved(0, -depth * 0.47) if hung else posts
    for z in levels:
        shape.box(width, depth, (z - 0.03, z), paint)
    return shape, levels
