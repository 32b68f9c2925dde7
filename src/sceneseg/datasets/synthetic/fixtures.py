"""Appliances, plumbing and other things that are fixed in place."""

from dataclasses import replace

import numpy as np

from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.casework import carcass, frame
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.materials import Material
from sceneseg.datasets.synthetic.props import block
from sceneseg.datasets.synthetic.shape import Shape, near


def refrigerator(d: Dice) -> Shape:
    small, paint = d.chance(0.12), m.casing(d)
    width, depth, height = (
        (d(0.45, 0.55), d(0.45, 0.55), d(0.5, 0.9)) if small else (d(0.6, 0.92), d(0.62, 0.78), d(1.5, 2.0))
    )
    shape, front = (
        Shape().box(width, (-depth / 2, depth / 2 - 0.06), (0.02, height), d.pick(paint, paint, m.black(d))),
        depth / 2,
    )
    split = height * (1 if small else d.pick(0.68, 0.7, 0.35))
    for z in ((0.06, split - 0.008), (split + 0.008, height))[: 2 - small]:
        shape.soft(width, (front - 0.07, front), z, paint, d(0.01, 0.03))
        shape.box(
            near(width * 0.42, 0.03), (front, front + d(0.01, 0.05)), near(sum(z) / 2, (z[1] - z[0]) * 0.6), paint
        )
    for _ in range(d.pick(0, 0, 5)):
        shape.box(
            near(d(-0.25, 0.25) * width, d(0.06, 0.2)),
            near(front, 0.006),
            near(height * d(0.55, 0.85), d(0.08, 0.2)),
            m.printed(d),
        )
    return shape.scaled(d.pick(-1, 1), 1, 1)


def oven(d: Dice, width: float, z: tuple[float, float], paint: Material, window: bool = True) -> Shape:
    """A cooker's or, without its window, a dishwasher's body."""
    shape = (
        Shape()
        .box(width, (-0.3, 0.31), z, paint)
        .box(width, (0.3, 0.325), (z[1] - 0.11, z[1]), d.pick(paint, m.black(d)))
    )
    if window:
        shape.box(width * 0.7, near(0.31, 0.01), (z[0] * 0.65 + z[1] * 0.35, z[1] - 0.25), m.black(d))
    return shape.box(width * 0.85, (0.33, 0.36), near(z[1] - 0.17, 0.025), paint)


def stove(d: Dice, width: float = 0.76, height: float = 0.91) -> Shape:
    paint, iron = m.casing(d), m.black(d)
    shape = oven(d, width, (0.03, height), paint).box(width - 0.02, 0.58, near(height, 0.01), d.pick(paint, iron))
    burner = Shape().drum(d(0.08, 0.11), (height, height + d(0.01, 0.04)), iron, 1, d.pick(2, 6))
    shape.add(burner.moved(width / 4, 0.16).mirrored(), burner.moved(width / 4, -0.1).mirrored())
    return (
        shape.soft(width, (-0.3, -0.22), (height - 0.02, height + d(0.1, 0.26)), paint, 0.02)
        if d.chance(0.8)
        else shape
    )


def microwave(d: Dice) -> Shape:
    return block(d, (0.52, 0.37, 0.3), m.casing(d), m.screen(d))


def range_hood(d: Dice, width: float) -> Shape:
    paint = m.casing(d)
    return Shape().lathe(
        [(0, 0), (width / 2, 0), (width / 2, 0.05), (width * d(0.3, 0.48), 0.17), (0, 0.17)], paint, 0.48 / width, 12
    )


def washing_machine(d: Dice) -> Shape:
    width, height, paint = d(0.6, 0.7), d(0.85, 1.0), d.pick(m.white, m.white, m.metal)(d)
    shape = Shape().soft(width, 0.66, (0.01, height), paint, 0.025)
    if d.chance(0.35):
        return shape.soft(width, (-0.33, -0.19), (height - 0.03, height + 0.16), paint, 0.03)
    porthole = Shape().lathe([(0.24, 0), (0.22, 0.045), (0.17, 0.04)], m.casing(d)).drum(0.17, (0, 0.015), m.screen(d))
    return shape.add(porthole.tilted(-np.pi / 2).moved(0, 0.33, height * 0.52))


def water_cooler(d: Dice) -> Shape:
    shape = Shape().soft(0.32, 0.33, (0, 0.98), m.casing(d), 0.03).box(0.2, near(0.165, 0.01), (0.6, 0.85), m.black(d))
    jug = m.plain(m.hsv(0.58, 0.4, 0.6), 0.4, 0.01)
    return shape.lathe([(0.05, 0.97), (0.135, 1.06), (0.135, 1.38), (0, 1.4)], jug) if d.chance(0.7) else shape


def toilet(d: Dice) -> Shape:
    china, seat, radius, long = m.white(d), d(0.39, 0.46), d(0.175, 0.2), d(1.2, 1.4)
    outside = [
        (radius * 0.62, 0),
        (radius * 0.55, 0.16),
        (radius * 0.92, seat - 0.1),
        (radius, seat - 0.02),
        (radius * 0.97, seat),
    ]
    closed, tank = d.chance(0.5), d.chance(0.75)
    inside = [(0, seat + 0.025)] if closed else [(radius * 0.65, seat), (radius * 0.5, seat - 0.14), (0, seat - 0.2)]
    shape = (
        Shape()
        .lathe(outside + inside, china, long, 2.3)
        .moved(0, 0.1)
        .soft(0.22, (-0.33, 0), (0 if tank else 0.15, seat - 0.02), china)
    )
    if not tank:
        return shape.tube([(0, -0.27, seat - 0.03), (0, -0.27, 0.75), (0.1, -0.35, 0.72)], 0.05, m.metal(d))
    width, top = d(0.38, 0.5), d(0.7, 0.82)
    shape.soft(width, (-0.35, -0.16), (seat - 0.04, top), china).soft(
        width + 0.02, (-0.36, -0.15), near(top, 0.04), china, 0.02
    )
    if not closed:
        shape.add(
            Shape().drum(radius, 0.025, china, 1.15).tilted(np.pi / 2 + 0.08).moved(0, -0.13, seat + radius * 1.1)
        )
    return shape


def basin(
    d: Dice, width: float, depth: float, drop: float, paint: Material, squareness: float, bowls: int = 1
) -> Shape:
    """A bowl with a tap, let into a `width` by `depth` opening at z = 0."""
    radius, shape = width / bowls / 2, Shape()
    profile = [
        (radius + 0.015, 0),
        (radius + 0.01, 0.01),
        (radius - 0.02, 0.008),
        (radius - 0.04, -drop * 0.7),
        (radius * 0.6, -drop),
        (0, -drop),
    ]
    for x in (2 * np.arange(bowls) + 1 - bowls) * radius:
        shape.add(Shape().lathe(profile, paint, depth / radius / 2, squareness).moved(x))
    y, tall = -depth / 2 - 0.02, d(0.08, 0.17) + 0.1 * (drop > 0.15)
    shape.tube([(0, y, 0), (0, y, tall), (0, y + 0.14, tall * 0.9)], 0.028, m.metal(d))
    return shape.box(0.18, near(y, 0.04), (0, 0.045), m.metal(d))


def pierced_top(
    width: float, depth: float, hole: tuple[float, float, float], squareness: float, paint: Material
) -> Shape:
    """A flat `width` by `depth` surface at z = 0 around a rounded `hole` of (centre x, width, depth)."""
    x, wide, deep = hole
    patch = Shape().lathe([(wide / 2, 0), (wide / 2, 0)], paint, deep / wide, squareness)
    points = patch.arrays()[0].copy()
    outer = points[len(points) // 2 :]
    outer[:] /= np.abs(outer[:, :2] / (wide / 2, deep / 2)).max(1, keepdims=True)
    shape = patch.warped(points).moved(x)
    for span in ((-width / 2, x - wide / 2), (x + wide / 2, width / 2)):
        shape.box(span, depth, (-0.035, 0), paint)
    return shape.box(width, (deep / 2, depth / 2), (-0.035, 0), paint).box(
        width, (-depth / 2, -deep / 2), (-0.035, 0), paint
    )


def sink(d: Dice) -> Shape:
    """A wash basin on a pedestal or on brackets."""
    china, width, height, squareness = m.white(d), d(0.45, 0.65), d(0.8, 0.88), d(2.5, 8)
    shape = basin(d, width - 0.12, 0.3, 0.13, china, squareness).moved(0, 0.02, height)
    outside = [
        (width / 2 - 0.06, height),
        (width / 2, height),
        (width / 2, height - d(0.04, 0.13)),
        (0.12, height - 0.22),
    ]
    shape.lathe(outside, china, 0.45 / width, squareness).box(
        width * 0.9, (-0.24, -0.14), near(height - 0.02, 0.07), china
    )
    return (
        shape.drum(0.09, (0, height - 0.18), china)
        if d.chance(0.5)
        else shape.drum(0.025, (0.45, height - 0.18), m.metal(d))
    )


def bathtub(d: Dice, width: float = 1.52) -> Shape:
    china, depth, height, squareness = m.white(d), d(0.72, 0.8), d(0.36, 0.56), d(3.5, 7)
    radius, across = width / 2 - 0.07, depth - d(0.14, 0.2)
    shape = pierced_top(width, depth, (0, 2 * radius, across), squareness, china).moved(z=height)
    shape.lathe(
        [(radius, height), (radius - 0.04, height - 0.03), (radius - 0.12, 0.14), (radius - 0.25, 0.07), (0, 0.07)],
        china,
        across / radius / 2,
        squareness,
    )
    shape.add(Shape().box(near(width / 2 - 0.01, 0.02), depth, (0, height), china).mirrored())
    return shape.box(width, (depth / 2 - 0.04, depth / 2 - d(0, 0.015)), (0, height), china)


def shower(d: Dice) -> Shape:
    width, height, lining, trim = d(0.8, 1.1), d(1.85, 2.05), d.pick(m.white, m.tiles)(d), m.metal(d)
    shape = Shape().box(width, 0.85, (0, 0.05), lining).box(width, (0.35, 0.425), (0, 0.14), lining)
    shape.box(width, (-0.425, -0.4), (0, height), lining).add(
        Shape().box((width / 2 - 0.03, width / 2), 0.85, (0, height), lining).mirrored()
    )
    shape.tube([(0, -0.38, 1.1), (0, -0.38, height), (0, -0.2, height - 0.05)], 0.04, trim)
    if d.chance(0.5):
        shape.add(frame(width, (0.14, height), 0.04, (0.38, 0.42), trim)).box(
            width, (0.39, 0.4), (0.14, height), m.glass(d)
        )
    return shape


def radiator(d: Dice) -> Shape:
    width, height, paint = d(0.6, 1.7), d(0.5, 0.8), d.pick(m.white, m.white, m.metal, m.plastic)(d)
    style = d.pick("fins", "panel", "unit", "unit")
    if style == "unit":
        depth = d(0.12, 0.32)
        shape = Shape().soft(width, depth, (d(0, 0.12), height), paint, 0.025)
        return shape.box(width * 0.85, depth * 0.6, near(height, 0.006), m.plain(m.shade(paint.color, 0.5), 0, 0.004))
    shape, depth = Shape().box(width, 0.05, (0.12, height - 0.03), paint), d(0.12, 0.22) if style == "fins" else 0.08
    for x in np.arange(-width / 2, width / 2, d(0.055, 0.08)):
        shape.box((x, x + 0.035), depth, (0.08, height), paint)
    return shape


def mirror(d: Dice) -> Shape:
    """Its glass is mostly lost to a depth camera."""
    width, height = d(0.4, 1.2), d(0.55, 1.1)
    pane = replace(m.glass(d), color=m.wall_paint(d).color, dropout=d(0.2, 0.75), roughness=d(0.002, 0.012))
    shape = Shape().box(width, (0, 0.03), (0, height), pane)
    return shape.add(frame(width, (0, height), d(0.02, 0.07), (0, 0.045), m.panel(d)))


def fireplace(d: Dice) -> Shape:
    width, height, paint = d(1.2, 1.7), d(1.05, 1.35), d.pick(m.tiles, m.white, m.wood, m.stone)(d)
    shape = Shape().box((0.36, width / 2), 0.3, (0, height), paint).mirrored().box(width, 0.3, (0.72, height), paint)
    shape.box(0.72, (-0.15, -0.1), (0, 0.72), m.black(d)).box(width, (-0.15, 0.4), (0, d(0.02, 0.12)), m.stone(d))
    return shape.box(width + 0.12, (-0.15, 0.22), near(height, 0.06), d.pick(paint, m.wood(d)))


def rail(d: Dice) -> Shape:
    half = d(0.25, 0.6)
    return Shape().tube([(-half, 0, 0.02), (-half, 0.08, 0.02), (half, 0.08, 0.02), (half, 0, 0.02)], 0.035, m.metal(d))


def toilet_paper(d: Dice) -> Shape:
    return Shape().drum(d(0.05, 0.068), (0, 0.105), m.white(d))


def ceiling_light(d: Dice) -> Shape:
    if d.chance(0.5):
        return Shape().box(1.2, d(0.15, 0.6), (0, d(0.04, 0.12)), m.white(d))
    return Shape().lathe([(0, 0), (0.12, 0.02), (d(0.15, 0.25), 0.12)], m.white(d))


def lockers(d: Dice) -> Shape:
    return carcass(d, d(0.9, 2.4), 0.45, (0.0, d(1.6, 2.0)), m.plastic(d), 0, 0.33)
