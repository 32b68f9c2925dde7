"""People, and small or flat things."""

import numpy as np

from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.casework import frame
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.materials import Material
from sceneseg.datasets.synthetic.props import vessel
from sceneseg.datasets.synthetic.shape import Shape, near


def _sphere(radius: float, paint: Material) -> Shape:
    """Centred on the origin."""
    angles = np.linspace(0, np.pi, 9)
    return Shape().lathe(radius * np.column_stack([np.sin(angles), -np.cos(angles)]), paint)


def _figure(d: Dice, skin: Material, top: Material, trousers: Material, head: float, seated: bool) -> Shape:
    """A body of adult size, with a head of that radius."""
    hip = 0.52 if seated else 0.9
    shape = Shape().soft(d(0.34, 0.44), d(0.2, 0.28), (hip - 0.05, hip + 0.57), top, 0.09)
    shape.add(_sphere(head, skin).moved(0, 0.02, hip + 0.58 + head))
    for side in (-1, 1):
        knee = (side * 0.11, 0.42, hip) if seated else (side * 0.11, d.around(0.08), 0.5)
        shape.pipe([(side * 0.1, 0, hip), knee, (side * 0.12, knee[1] + d.around(0.06), 0)], 0.072, trousers)
        elbow = np.array([side * d(0.24, 0.3), d.around(0.06), hip + 0.22])
        hand = elbow + d.pick((0, 0.05, -0.3), (-side * 0.1, 0.28, 0))
        shape.pipe([(side * 0.2, 0, hip + 0.5), elbow, hand], 0.045, top)
    return shape


def person(d: Dice, seated: bool = False) -> Shape:
    skin = m.plain(m.hsv(d(0.04, 0.08), d(0.25, 0.55), d(0.25, 0.85)))
    return _figure(d, skin, m.fabric(d), m.fabric(d, 0), 0.105, seated).rumpled(d, 0.008, 0.25)


def stuffed_animal(d: Dice) -> Shape:
    fur, size = m.fabric(d, 0.1), d(0.18, 0.4)
    return _figure(d, fur, fur, fur, 0.24, True).scaled(size * 1.6, size * 1.4, size).grounded()


def ball(d: Dice) -> Shape:
    return _sphere(d.pick(d(0.09, 0.13), d(0.1, 0.33)), d.pick(m.plastic, m.printed)(d)).grounded()


def plate(d: Dice) -> Shape:
    return vessel(d(0.1, 0.15), d.pick(0.025, d(0.03, 0.12)), d.pick(m.white, m.white, m.plastic)(d), 0.75, 0.7)


def kettle(d: Dice) -> Shape:
    radius, height, paint = d(0.07, 0.11), d(0.16, 0.26), m.casing(d)
    shape = Shape().lathe([(radius, 0), (radius, height * 0.4), (radius * 0.7, height * 0.9), (0, height)], paint)
    handle = [(radius * 0.6, 0, height * 0.9), (radius + 0.05, 0, height * 0.85), (radius + 0.02, 0, 0.04)]
    return shape.tube(handle, 0.025, m.black(d)).tube([(0, 0, 0.05), (-radius - 0.03, 0, height * 0.85)], 0.03, paint)


def vase(d: Dice) -> Shape:
    height = d.pick(d(0.16, 0.35), d(0.2, 0.6))
    profile = [(height * d(0.1, 0.3), z) for z in np.linspace(0, height, 5)]
    return Shape().lathe(profile, d.pick(m.plastic, m.white, m.printed)(d))


def bucket(d: Dice) -> Shape:
    return vessel(d(0.13, 0.17), d(0.22, 0.38), d.pick(m.plastic, m.white)(d), 0.8, d(0.05, 0.5))


def paper(d: Dice) -> Shape:
    """A few loose sheets, or a pile."""
    shape, z = Shape(), 0.0
    for _ in range(d.count(1, 4)):
        thick = d.pick(0.002, d(0.003, 0.03))
        sheet = Shape().box(0.21, 0.297, (z, z + thick), d.pick(m.white, m.white, m.white, m.printed)(d))
        shape.add(sheet.moved(d.around(0.03), d.around(0.03), 0, d.around(0.25)))
        z += thick
    return shape


def rug(d: Dice, width: float = 0, depth: float = 0) -> Shape:
    """Round or square, often with a border."""
    width, depth, thick = width or d(0.9, 2.6), depth or d(0.7, 2.0), d(0.004, 0.02)
    if d.chance(0.12):
        return Shape().drum(min(width, depth) / 2, (0, thick), m.fabric(d, 0.6))
    shape, border = Shape().box(width, depth, (0, thick), m.fabric(d, 0.5)), d(0.15, 0.45)
    if d.chance(0.45):
        shape.box(width - border, depth - border, (0, thick + 0.001), m.fabric(d, 0.8))
    return shape


def wall_plate(d: Dice) -> Shape:
    """The cover of a switch or a socket."""
    width, height = d.pick(0.085, 0.12, 0.16), d.pick(0.085, 0.12)
    shape = Shape().box(width, (0, d.pick(0.01, d(0.01, 0.04))), (0, height), d.pick(m.white, m.white, m.casing)(d))
    return shape.box(width * 0.45, (0, 0.016), near(height / 2, 0.04), m.casing(d))


def sign(d: Dice) -> Shape:
    width, height, thick = d(0.18, 0.5), d(0.14, 0.4), d.pick(0.004, d(0.005, 0.06))
    shape = Shape().box(width, (0, thick), (0, height), d.pick(m.white, m.plastic)(d))
    return shape.box(width * 0.75, (0, thick + 0.001), near(height / 2, height * d(0.3, 0.7)), m.printed(d))


def poster(d: Dice) -> Shape:
    """A picture with no relief."""
    width, height, margin = d(0.3, 1.0), d(0.35, 1.1), d.pick(0, d(0.02, 0.08))
    shape = Shape().box(width, (0, 0.003), (0, height), d.pick(m.white, m.plastic)(d))
    return shape.box(width - 2 * margin, (0, 0.004), (margin, height - margin), m.printed(d))


def wall_lamp(d: Dice) -> Shape:
    radius, height, glow = d(0.06, 0.13), d(0.12, 0.25), m.white(d)
    if d.chance(0.35):
        return Shape().soft(d(0.15, 0.6), (0, d(0.07, 0.13)), (0, d(0.07, 0.2)), glow)
    shade = Shape().lathe([(radius, 0), (radius * d(0.5, 1.3), height)], glow).moved(0, radius + 0.06, 0.08)
    arm = [(0, 0, 0.05), (0, radius + 0.06, 0.03), (0, radius + 0.06, 0.12)]
    return shade.tube(arm, 0.025, m.metal(d)).box(0.09, (0, 0.025), (0, 0.12), m.metal(d))


def projector_screen(d: Dice) -> Shape:
    width, height = d(1.5, 2.6), d(1.0, 1.6)
    shape = Shape().box(width, near(0.08, 0.006), (0, height), m.white(d))
    shape.add(frame(width, (0, height), d(0.01, 0.06), near(0.08, 0.012), m.black(d)))
    return shape.soft(width + 0.15, (0, 0.14), (height, height + 0.11), m.casing(d))


def speaker(d: Dice) -> Shape:
    """From a desk's to one that stands on the floor."""
    height = d.pick(d(0.18, 0.35), d(0.25, 0.6), d(0.5, 1.0))
    width = min(0.4, height * d(0.3, 0.65))
    depth = width * d(0.9, 1.3)
    shape = Shape().box(width, depth, (0, height), d.pick(m.black, m.black, m.wood)(d))
    shape.box(width - 0.02, (0, depth / 2 + 0.004), (0.01, height - 0.01), m.black(d))
    for radius, z in ((0.36 * width, 0.35 * height), (0.17 * width, 0.78 * height))[: d.pick(0, 2, 2)]:
        shape.add(Shape().drum(radius, 0.02, m.casing(d)).tilted(np.pi / 2).moved(0, depth / 2, z))
    return shape


def vacuum_cleaner(d: Dice) -> Shape:
    paint = m.plastic(d)
    shape = (
        Shape().soft(0.3, 0.28, (0, 0.1), paint).soft(d(0.14, 0.22), (-0.14, 0.04), (0.08, d(0.55, 0.8)), paint, 0.07)
    )
    return shape.tube([(0, -0.08, 0.5), (0, -0.12, d(1.0, 1.15))], 0.035, m.black(d))


def dish_rack(d: Dice) -> Shape:
    shape = vessel(d(0.18, 0.24), d(0.08, 0.13), m.casing(d), 0.95, 0.2, 0.75, 8)
    for x in np.linspace(-0.12, 0.12, d.count(2, 6)):
        shape.add(plate(d).scaled(0.85, 0.85, 0.4).tilted(1.3).grounded().moved(x, 0, 0.02, np.pi / 2))
    return shape
