"""Electronics, containers and other movable things."""

import numpy as np

from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.casework import book_row, carcass, frame
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.materials import Material
from sceneseg.datasets.synthetic.seating import four_legs
from sceneseg.datasets.synthetic.shape import Shape, lattice, near


def flat_screen(d: Dice, width: float) -> Shape:
    height, body = width * d(0.56, 0.72 if width < 0.7 else 0.6), m.black(d) if d.chance(0.85) else m.casing(d)
    shape = Shape().box(width, (-d(0.02, 0.05), 0), (0, height), body)
    shape.soft(width * 0.7, (-d(0.05, 0.09), -0.01), (height * 0.15, height * 0.85), body)
    return shape.box(width - 0.04, (0, 0.002), (0.025, height - 0.02), m.screen(d))


def _screen_on_foot(d: Dice, width: float, lift: float, pitch: float) -> Shape:
    paint = m.black(d)
    shape = flat_screen(d, width).tilted(pitch).moved(z=lift).box(0.07, (-0.08, -0.04), (0, lift + 0.15), paint)
    return shape.add(Shape().drum(width * 0.22, (0, 0.02), paint, min(0.8, 0.5 / width), d(2, 6)).moved(0, -0.03))


def monitor(d: Dice) -> Shape:
    return _screen_on_foot(d, d(0.38, 0.66), d(0.07, 0.2), d(0, 0.15))


def tv(d: Dice) -> Shape:
    return _screen_on_foot(d, d(0.7, 1.3), d(0.04, 0.1), 0)


def keyboard(d: Dice) -> Shape:
    return Shape().box(d(0.36, 0.47), d(0.13, 0.19), (0, d(0.022, 0.038)), m.black(d) if d.chance(0.8) else m.white(d))


def laptop(d: Dice) -> Shape:
    width, depth, paint = d(0.3, 0.38), d(0.21, 0.26), m.casing(d)
    lid = Shape().box(width, 0.012, (0, depth), paint).box(width - 0.02, (0, 0.008), (0.01, depth - 0.01), m.screen(d))
    return (
        Shape()
        .box(width, depth, (0, 0.022), paint)
        .add(lid.tilted(d.pick(d(0.1, 0.5), d(0.1, 0.5), -1.55)).moved(0, -depth / 2, 0.025))
    )


def block(d: Dice, size: tuple[float, float, float], paint: Material, face: Material | None = None) -> Shape:
    """A rounded box within a fifth of `size`, perhaps with a panel on its front."""
    width, depth, height = (length * d(0.8, 1.2) for length in size)
    shape = Shape().soft(width, depth, (0, height), paint, d(0.006, 0.025))
    if face:
        shape.box((-width * 0.44, width * d(0.2, 0.44)), near(depth / 2, 0.008), (height * 0.15, height * 0.85), face)
    return shape


def printer(d: Dice) -> Shape:
    width, depth, height, paint = d(0.38, 0.52), d(0.33, 0.46), d(0.18, 0.42), m.casing(d)
    shape = Shape().soft(width, depth, (0, height * 0.65), paint, 0.02)
    shape.soft(width * 0.9, (-depth / 2, depth * d(-0.1, 0.2)), (0.05, height), d.pick(paint, m.black(d)), 0.02)
    if d.chance(0.5):
        shape.soft(width, depth * 0.9, (height * 0.85, height + 0.04), paint, 0.02)
    return shape.box(width * 0.55, (0, depth / 2 + d(0, 0.12)), near(height * 0.25, 0.025), paint)


def copier(d: Dice) -> Shape:
    width, depth, height, paint, trim = d(0.58, 0.8), d(0.6, 0.74), d(0.95, 1.1), m.white(d), m.casing(d)
    shape = carcass(d, width, depth, (0.04, height - 0.3), paint, 3, 2)
    shape.box((-width * d(0.1, 0.5), width / 2), (-depth / 2, depth * 0.35), (height - 0.3, height - 0.1), trim)
    shape.soft(width, depth, (height - 0.12, height), paint, 0.02).soft(
        width * 0.85, depth * 0.7, (height, height + d(0.05, 0.15)), trim
    )
    shape.box(0.35, near(depth / 2 + 0.03, 0.16), near(height - 0.05, 0.05), trim)
    return shape.box((-width / 2 - d(0.1, 0.45), 0), depth * 0.7, (d.pick(0.05, 0.62), 0.68), paint)


def telephone(d: Dice) -> Shape:
    paint = d.pick(m.black, m.black, m.white)(d)
    shape = Shape().soft(0.2, 0.19, (0, 0.05), paint, 0.015).soft((-0.11, -0.05), 0.21, (0.04, 0.09), paint, 0.02)
    return shape.tilted(-d(0.1, 0.6)).grounded()


def lamp(d: Dice, standing: bool = False) -> Shape:
    height, paint, shade = (
        d(1.35, 1.8) if standing else d(0.38, 0.75),
        m.legs(d),
        d.pick(m.white(d), m.white(d), m.fabric(d)),
    )
    shape, radius = Shape().drum(d(0.07, 0.1) + 0.05 * standing, (0, 0.03), paint), d(0.11, 0.22)
    if d.chance(0.25):
        head = Shape().lathe([(0.08, -0.07), (0.06, 0.02), (0, 0.06)], paint).tilted(0.4).moved(0, 0.17, height - 0.05)
        return shape.tube([(0, 0, 0), (0, -0.08, height * 0.6), (0, 0.15, height)], 0.022, paint).add(head)
    belly, low = 0.014 if standing else d(0.015, 0.09), height - d(0.16, 0.3)
    shape.lathe([(0.02, 0), (belly, low * 0.3), (belly * 0.8, low * 0.6), (0.012, low + 0.05)], paint)
    if standing and d.chance(0.35):
        return shape.lathe([(0.02, low), (radius * 0.7, low + 0.04), (radius, low + 0.11)], shade)
    return shape.lathe([(radius, low), (radius * d(0.5, 1), height)], shade)


def vessel(
    radius: float, height: float, paint: Material, taper: float, fill: float, depth: float = 1, squareness: float = 2
) -> Shape:
    """An open container, filled to the share `fill` of its height."""
    wall, level = min(0.015, radius * 0.15), radius * (taper + (1 - taper) * fill)
    profile = [
        (0, 0),
        (radius * taper, 0),
        (radius, height),
        (radius - wall, height),
        (level - wall, height * fill),
        (0, height * fill),
    ]
    return Shape().lathe(profile, paint, depth, squareness)


def trash_can(d: Dice) -> Shape:
    height = d.pick(d(0.26, 0.42), d(0.28, 0.45), d(0.5, 0.9))
    radius, depth, squareness = 0.06 + height * d(0.2, 0.33), *d.pick((1, 2), (d(0.6, 0.9), 5), (d(0.6, 0.9), 6))
    paint = d.pick(m.black(d), m.plastic(d), m.casing(d), m.plain(m.hsv(0.61, d(0.6, 0.85), d(0.35, 0.75))))
    shape = vessel(radius, height, paint, d(0.72, 0.97), d(0.05, 0.8), depth, squareness)
    if d.chance(0.25):
        shape.lathe(
            [(radius + 0.01, height - 0.03), (radius * 0.85, height + d(0.01, 0.08)), (0, height + 0.06)],
            paint,
            depth,
            squareness,
        )
    elif d.chance(0.55):  # a liner
        rim = [
            (radius + 0.004, height - d(0.05, 0.15)),
            (radius + 0.012, height + 0.01),
            (radius - 0.03, height),
            (radius * 0.6, height * 0.5),
        ]
        shape.add(Shape().lathe(rim, d.pick(m.white, m.black)(d), depth, squareness).rumpled(d, 0.006, 0.15))
    return shape


def storage_bin(d: Dice) -> Shape:
    radius, height, depth = d(0.17, 0.32), d(0.16, 0.42), d(0.6, 0.8)
    shape = vessel(radius, height, m.plastic(d), 0.88, d(0.2, 0.9), depth, 8)
    return shape.drum(radius + 0.01, near(height, 0.03), m.plastic(d), depth, 8) if d.chance(0.65) else shape


def laundry_basket(d: Dice) -> Shape:
    radius, height, depth = d(0.19, 0.3), d(0.28, 0.68), d(0.65, 1)
    shape = vessel(radius, height, d.pick(m.white, m.fabric)(d), 0.82, 0.3, depth, d(2, 6))
    load = Shape().soft(radius * 1.5, radius * depth * 1.5, (0.1, height * d(0.7, 1.15)), m.fabric(d, 0.8), 0.12)
    return shape.add(load.rumpled(d, 0.018, 0.2))


def box(d: Dice) -> Shape:
    width, paint = d(0.2, 0.58), d.pick(m.cardboard, m.cardboard, m.printed, m.white)(d)
    depth, height = width * d(0.55, 1), width * d(0.3, 1)
    if d.chance(0.7):
        return Shape().box(width, depth, (0, height), paint)
    shape = frame(width, (0, depth), 0.01, (-height, 0), paint).tilted(-np.pi / 2).grounded()
    shape.box(width - 0.02, depth - 0.02, (0, height * d(0.1, 0.9)), m.printed(d))
    flap = Shape().box(width, 0.008, (0, depth / 2), paint)
    return shape.add(*(flap.tilted(d(-1, 2.4)).moved(0, -depth / 2, height).moved(yaw=yaw) for yaw in (0, np.pi)))


def book(d: Dice) -> Shape:
    if d.chance(0.25):
        return book_row(d, d(0.12, 0.4), 0.2, 0.3)
    shape, z = Shape(), 0.0
    for _ in range(d.pick(1, 1, 2, 3, 5)):
        thick = d(0.025, 0.05)
        shape.add(
            Shape()
            .box(d(0.15, 0.23), d(0.22, 0.3), (z, z + thick), d.pick(m.printed, m.plastic, m.white)(d))
            .moved(yaw=d.around(0.15))
        )
        z += thick
    return shape


def bottle(d: Dice) -> Shape:
    radius, height = d(0.03, 0.052), d(0.17, 0.31)
    profile = [(radius, 0), (radius, height * d(0.55, 0.8)), (0.016, height * 0.88), (0.016, height), (0, height)]
    return Shape().lathe(profile, d.pick(m.plastic, m.printed, m.white)(d))


def plant(d: Dice) -> Shape:
    size = d.pick(d(0.25, 0.5), d(0.3, 0.8))
    pot, green = size * d(0.3, 0.45), m.plain(m.hsv(d(0.2, 0.36), d(0.35, 0.7), d(0.2, 0.5)), 0.1, 0.006)
    shape, along = vessel(pot * 0.55, pot, m.plastic(d), 0.7, 0.9), np.linspace(0, 1, 5)[:, None]
    for _ in range(d.count(14, 40)):
        length, broad = size * d(0.25, 0.55), size * d(0.03, 0.08)
        leaf = lattice(np.sin(along * np.pi) * broad * np.array([-1, 1]), along * length, -(along**2) * length * 0.5)
        shape.add(Shape().sheet(leaf, green).tilted(d(0.3, 1.5)).moved(0, 0, d(pot, size), d.angle()))
    return shape.drum(0.012, (0, size), green)


def coffee_maker(d: Dice) -> Shape:
    width, depth, height, paint = d(0.17, 0.28), d(0.22, 0.32), d(0.28, 0.4), m.casing(d)
    shape = Shape().box(width, depth, (0, 0.04), paint).box(width, (-depth / 2, -0.02), (0, height - 0.02), paint)
    shape.soft(width, depth, (height * 0.68, height), paint)
    return shape.add(Shape().drum(0.065, (0.04, height * 0.55), m.black(d)).moved(0, 0.04))


def _disc(radius: float, thickness: float, paint: Material) -> Shape:
    """Upright, facing +y."""
    return Shape().drum(radius, thickness, paint).tilted(np.pi / 2)


def clock(d: Dice) -> Shape:
    radius = d(0.12, 0.2)
    return _disc(radius, 0.045, m.legs(d)).add(_disc(radius - 0.025, 0.05, m.white(d))).grounded()


def fan(d: Dice) -> Shape:
    paint, height = m.casing(d), d.pick(d(0.3, 0.4), d(0.8, 1.1))
    shape = Shape().drum(0.17, (0, 0.04), paint)
    if d.chance(0.3):
        return shape.drum(d(0.07, 0.1), (0, d(0.75, 1.05)), paint)
    return shape.drum(0.022, (0, height), paint).add(_disc(d(0.16, 0.23), 0.1, paint).moved(0, 0.06, height))


def guitar(d: Dice) -> Shape:
    paint, thick = d.pick(m.wood, m.wood, m.black)(d), d(0.06, 0.12)
    shape = _disc(0.19, thick, paint).moved(z=0.19).add(_disc(0.145, thick, paint).moved(z=0.4))
    return shape.box(0.06, (0, thick / 2), (0.5, d(0.95, 1.08)), m.wood(d)).tilted(d(0.1, 0.25))


def bicycle(d: Dice) -> Shape:
    paint, rubber, angles = m.plastic(d), m.black(d), np.linspace(0, 2 * np.pi, 17)
    wheel = Shape().tube(lattice(0.52 + 0.32 * np.cos(angles), 0, 0.34 + 0.32 * np.sin(angles)), 0.045, rubber)
    rear, crank, saddle, head = (-0.52, 0, 0.34), (-0.08, 0, 0.3), (-0.22, 0, 0.82), (0.36, 0, 0.85)
    shape = wheel.mirrored().tube([saddle, rear, crank, saddle, head, crank], 0.04, paint)
    shape.tube([(0.52, 0, 0.34), (0.33, 0, 1.0)], 0.04, paint).box(near(0.34, 0.035), 0.55, near(1.0, 0.035), rubber)
    return shape.soft(near(-0.24, 0.27), 0.14, (0.86, 0.95), rubber).tilted(d(0, 0.12))


def piano(d: Dice) -> Shape:
    width, paint = d(1.3, 1.5), d.pick(m.wood, m.black)(d)
    shape = (
        Shape().box(width, (-0.3, 0.05), (d.pick(0, 0, 0.6), d(0.85, 1.3)), paint).box(width, 0.6, (0.62, 0.73), paint)
    )
    return shape.box(width - 0.12, (0.13, 0.28), (0.7, 0.745), m.white(d)).add(
        four_legs(width, 0.58, 0.65, 0.06, paint)
    )


def ladder(d: Dice) -> Shape:
    height, paint = d(0.8, 1.9), m.casing(d)
    side = Shape().box(near(0.21, 0.03), 0.06, (0, height), paint).mirrored()
    for z in np.arange(0.25, height, 0.28):
        side.box(0.42, 0.08, near(z, 0.03), paint)
    side = side.tilted(0.22).moved(0, height * 0.22)
    return side.add(side.moved(yaw=np.pi))


def oddment(d: Dice) -> Shape:
    """Something nameless, of a few random parts."""
    size, shape, paint = d.pick(d(0.1, 0.22), d(0.15, 0.42)), Shape(), d.pick(m.plastic, m.printed, m.casing)(d)
    for _ in range(d.count(1, 4)):
        width, height, part = size * d(0.35, 1), size * d(0.25, 1.2), Shape()
        if d.chance(0.35):
            part.lathe([*((width * d(0.15, 0.55), z) for z in np.linspace(0, height, 4)), (0, height)], paint)
        else:
            part.soft(width, size * d(0.25, 0.9), (0, height), paint, d.pick(0.01, size * 0.4))
        shape.add(part.tilted(d.pick(0, 0, d.around(0.5))).moved(d.around(size / 5), d.around(size / 5), 0, d.angle()))
        paint = d.pick(paint, m.plastic(d))
    return shape.grounded()


def picture(d: Dice) -> Shape:
    width = d.pick(d(0.22, 0.6), d(0.4, 1.2))
    height, thick, border = min(1.0, width * d(0.6, 1.4)), d(0.008, 0.045), d.pick(0.0, 0.03, d(0.04, 0.1))
    shape = Shape().box(width, (0, thick), (0, height), m.white(d))
    shape.box(width - 2 * border, (0, thick + 0.002), (border, height - border), m.printed(d))
    return (
        shape.add(frame(width, (0, height), d(0.015, 0.05), (0, thick + 0.01), m.panel(d))) if d.chance(0.7) else shape
    )


def board(d: Dice, face: Material, notes: int) -> Shape:
    """A framed board on a wall, with a tray, or with `notes` pinned sheets."""
    width, height, trim = d(0.7, 1.6 if notes else 3.2), d(0.7, 1.25), d.pick(m.metal, m.metal, m.wood)(d)
    shape = Shape().box(width, (0, 0.018), (0, height), face).add(frame(width, (0, height), 0.025, (0, 0.028), trim))
    for _ in range(notes):
        shape.box(
            near(d(-1, 1) * (width / 2 - 0.14), 0.21),
            (0, d(0.02, 0.024)),
            near(d(0.17, height - 0.17), 0.28),
            d.pick(m.white, m.printed)(d),
        )
    return shape if notes else shape.box(width * d(0.4, 1), (0, d(0.04, 0.08)), (0, 0.02), trim)


def whiteboard(d: Dice) -> Shape:
    return board(
        d, Material(m.white(d).color, m.hsv(0.6, 0.1, d(0.65, 0.9)), (9, 9, 16), sharpness=2, roughness=0.002), 0
    )
