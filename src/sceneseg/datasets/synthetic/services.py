"""Building services and structure: pipes, ducts, tanks, machines, railings and stairs."""

import numpy as np

from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.casework import carcass
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.materials import Material
from sceneseg.datasets.synthetic.seating import four_legs
from sceneseg.datasets.synthetic.shape import Shape, near


def coating(d: Dice) -> Material:
    """The finish of plant: bare metal, lagging or paint."""
    return d.pick(m.metal, m.metal, m.white, m.plastic, m.plastic, m.black)(d)


def pipe_run(d: Dice, path: np.ndarray, radius: float, paint: Material) -> Shape:
    """A pipe through `path` [P, 3], with flanges here and there."""
    shape = Shape().pipe(path, radius, paint)
    for start, step in zip(path, np.diff(path, axis=0), strict=False):
        length = np.linalg.norm(step)
        for _ in range(d.arrays.poisson(0.3 * length)):
            middle = start + step * d(0.1, 0.9)
            shape.pipe([middle, middle + step / length * d(0.04, 0.15)], radius * d(1.3, 1.8), paint)
    return shape


def tank(d: Dice, tallest: float = 2.1) -> Shape:
    """A vessel with dished ends, upright or lying on saddles."""
    length, paint, lift = tallest * d(0.5, 0.85), coating(d), d.pick(0.0, d(0.1, 0.25))
    radius = length * d(0.17, 0.42)
    dish = radius * d(0.1, 0.5)
    angles = np.linspace(0, np.pi / 2, 5)
    end = np.column_stack([radius * np.sin(angles), dish * (1 - np.cos(angles))])
    body = Shape().lathe([*end, *(end[::-1] * (1, -1) + (0, length))], paint)
    if d.chance(0.7):
        legs = four_legs(radius * 1.4, radius * 1.4, lift + dish, 0.07, paint)
        return body.moved(z=lift).add(legs).drum(d(0.03, 0.15), (length, length + lift + 0.1), paint)
    body = body.scaled(1, 1, 1.4).tilted(np.pi / 2).moved(yaw=np.pi / 2).grounded().moved(z=lift)
    saddles = Shape().box(near(length * 0.4, 0.15), radius * 1.5, (0, lift + radius * 0.4), coating(d)).mirrored()
    return body.add(saddles).drum(radius * 0.3, (radius, 2 * radius + lift + 0.12), paint)


def machine(d: Dice) -> Shape:
    """A pump on its plinth, or a casing with attachments."""
    paint, size = coating(d), d(0.6, 1.7)
    if d.chance(0.45):
        axle = 0.15 + size * 0.2
        shape = Shape().box(size, size * 0.45, (0, 0.15), d.pick(paint, m.stone(d)))
        shape.pipe([(-size * 0.45, 0, axle), (0, 0, axle)], size * 0.17, paint)
        shape.pipe([(size * 0.15, 0, axle), (size * 0.35, 0, axle)], size * 0.21, paint)
        return shape.pipe([(0, 0, axle), (size * 0.25, 0, axle), (size * 0.25, 0, axle * 2.3)], size * 0.07, paint)
    depth, height = d(0.5, 1.0), d(0.8, 1.9)
    shape = carcass(d, size, depth, (0.05, height), paint)
    for _ in range(d.count(2, 6)):
        x, z = d(-0.4, 0.4) * size, d(0.3, 1.05) * height
        if d.chance(0.5):
            shape.soft(near(x, d(0.15, 0.5)), (0, depth / 2 + d(0.03, 0.25)), near(z, d(0.15, 0.4)), coating(d), 0.02)
        else:
            shape.pipe([(x, 0, z), (x, depth / 2 + 0.15, z), (x, depth / 2 + 0.15, 0.1)], d(0.025, 0.07), coating(d))
    return shape


def railing(d: Dice, length: float = 0, rise: float = 0) -> Shape:
    """Posts and rails along x, climbing by `rise` over their length."""
    length, height, radius = length or d(1.2, 3.2), d(0.9, 1.15), d(0.018, 0.03)
    balusters = d.chance(0.4)
    paint = d.pick(m.wood, m.white, m.plastic)(d) if balusters else coating(d)
    shape = Shape()
    for z in np.linspace(height, 0.1, 2 if balusters else d.count(3, 5))[: d.pick(-1, 9, 9) if not balusters else 9]:
        shape.pipe([(-length / 2, 0, z), (length / 2, 0, z + rise)], radius * (1.2 if z == height else 0.9), paint)
    for share in np.linspace(0, 1, 2 + int(length / (d(0.11, 0.16) if balusters else d(0.8, 1.5)))):
        x, z = (share - 0.5) * length, share * rise
        shape.box(near(x, radius * 1.6), radius * 1.6, (z, z + height), paint)
    return shape


def flight(d: Dice, steps: int, width: float) -> Shape:
    """Stairs that rise along x, 0.18 m for each 0.27: solid, or open treads between strings."""
    shape, paint, solid = Shape(), d.pick(m.wood, m.carpet, m.stone, m.metal)(d), d.chance(0.55)
    for step in range(steps):
        x, top = 0.27 * (step - steps / 2), 0.18 * (step + 1)
        shape.box((x, x + 0.29), width, (0 if solid else top - 0.04, top), paint)
    for y in () if solid else (-width / 2, width / 2):
        shape.tube([(-0.135 * steps, y, 0.05), (0.135 * steps, y, 0.18 * steps)], 0.09, paint)
    return shape


def vent(d: Dice) -> Shape:
    color = m.white(d).color
    slats = Material(color, m.shade(color, d(0.2, 0.7)), (0.5, 0.5, 30), sharpness=3, roughness=0.003)
    return Shape().box(d(0.25, 0.65), (0, d(0.015, 0.05)), (0, d(0.15, 0.45)), slats)


def air_conditioner(d: Dice) -> Shape:
    width, depth = d(0.7, 1.05), d(0.18, 0.26)
    shape = Shape().soft(width, depth, (0, d(0.26, 0.34)), m.white(d), d(0.02, 0.07))
    return shape.box(width * 0.85, near(depth / 2 - 0.02, 0.04), (0.01, 0.05), m.casing(d))
