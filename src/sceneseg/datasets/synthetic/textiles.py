"""Beds, and things of cloth."""

import numpy as np

from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.casework import carcass, frame
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.materials import Material
from sceneseg.datasets.synthetic.seating import four_legs
from sceneseg.datasets.synthetic.shape import Shape, lattice, near


def _creases(d: Dice, places: np.ndarray, amount: float) -> np.ndarray:
    """Heights, never negative, of cloth that lies in folds."""
    return amount * (np.abs(d.waves(places, 0.7)) + 0.6 * np.exp(-4 * d.waves(places, 0.45) ** 2))


def _duvet(d: Dice, width: float, length: float, top: float, cover: Material) -> Shape:
    """Cloth over a mattress, hanging down its sides and foot."""
    drop, start = min(d(0.12, 0.55), top - 0.03), d.pick(0.02, d(0.3, 0.6)) - length / 2
    flat = lattice(
        np.linspace(-width / 2 - drop, width / 2 + drop, 44)[:, None], np.linspace(start, length / 2 + drop, 48), 0
    )
    half = np.array([width / 2 - 0.03, length / 2 - 0.03, 1])
    inner = flat.clip(-half, half)
    beyond = np.linalg.norm(flat - inner, axis=-1) + 1e-9
    bulge = 0.07 * np.tanh(beyond / 0.07) + np.minimum(beyond, 0.3) * 0.1 * np.abs(d.waves(inner, 0.25))
    points = inner + (flat - inner) * (bulge / beyond)[..., None]
    fall = beyond - 0.06 * np.tanh(beyond / 0.06)
    points[..., 2] = (top + 0.015 + _creases(d, flat, d.pick(d(0.002, 0.012), d(0.01, 0.05))) - fall).clip(0.02)
    return Shape().sheet(points, cover)


def bed(d: Dice) -> Shape:
    width, length = d.pick(d(0.9, 1.1), d(1.35, 1.6), d(1.35, 2.0)), d(1.9, 2.1)
    top = d.pick(d(0.42, 0.68), d(0.5, 0.9 if width < 1.2 else 0.72))
    paint, base, head = m.panel(d), top - d(0.17, 0.28), -length / 2
    shape = Shape().soft(width, length, (base, top), d.pick(m.white(d), m.fabric(d)), 0.06)
    shape.box(width, length, (d.pick(0.02, base - 0.1), base), d.pick(paint, m.fabric(d)))
    shape.add(four_legs(width, length, base, 0.06, paint))
    if base > 0.45 and d.chance(0.5):
        shape.add(carcass(d, 0.9, 0.5, (0.02, base - 0.1), paint, 2, 1).moved(width / 2 - 0.25, 0, 0, -np.pi / 2))
    for y, tall, odds in ((head - 0.03, top + d(0.2, 0.75), 0.8), (0.1 - head, top + d(-0.05, 0.25), 0.25)):
        if d.chance(odds):
            if d.chance(0.65):
                shape.soft(width + 0.08, near(y, d(0.04, 0.1)), (0, tall), d.pick(paint, paint, m.fabric(d)), 0.03)
            else:
                shape.add(frame(width + 0.06, (0, tall), 0.06, near(y, 0.05), paint))
                shape.box(width, near(y, 0.025), near(tall - 0.2, 0.09), paint)
    if d.chance(0.92):
        shape.add(_duvet(d, width, length, top, m.white(d) if d.chance(0.3) else m.fabric(d, 0.5)))
    return shape


def pillow(d: Dice, width: float = 0, depth: float = 0, cover: Material | None = None) -> Shape:
    width, cover = width or d(0.35, 0.6), cover or m.fabric(d, 0.4)
    depth, thick = depth or width * d(0.7, 1), d(0.055, 0.1)
    u = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 11))
    u, v = u[:, None], u[None]
    puff = thick * ((1 - np.abs(u) ** 2.5) * (1 - np.abs(v) ** 2.5)).clip(0) ** 0.45
    x, y = width / 2 * u * (0.94 + 0.06 * v**2), depth / 2 * v * (0.94 + 0.06 * u**2)
    return (
        Shape()
        .sheet(lattice(x, y, puff), cover)
        .sheet(lattice(x, y, -puff), cover)
        .rumpled(d, d(0.003, 0.012), 0.4)
        .grounded()
    )


def heap(d: Dice, width: float, height: float, cover: Material) -> Shape:
    """Cloth dropped in a pile."""
    radii, angles = np.linspace(0, 1, 10)[:, None], np.linspace(0, 2 * np.pi, 25)
    ring = lattice(np.cos(angles), np.sin(angles) * d(0.5, 1), 0)
    points = ring * (radii * width / 2 * (1 + 0.15 * d.waves(ring, 2)))[..., None]
    points[..., 2] = (height * 0.6 + _creases(d, points * 2.5, height * 0.35)) * (1 - radii**4)
    return Shape().sheet(points, cover)


def clothes(d: Dice) -> Shape:
    return heap(d, d(0.35, 0.75), d(0.07, 0.24), m.fabric(d, 0.5))


def blanket(d: Dice) -> Shape:
    if d.chance(0.5):
        return heap(d, d(0.6, 1.1), d(0.08, 0.22), m.fabric(d, 0.5))
    return Shape().soft(d(0.45, 1.0), d(0.35, 0.5), (0, d(0.05, 0.14)), m.fabric(d, 0.5)).rumpled(d, 0.008)


def towel(d: Dice) -> Shape:
    return (
        Shape().soft(d(0.22, 0.4), d(0.18, 0.3), (0, d(0.05, 0.16)), d.pick(m.white(d), m.fabric(d))).rumpled(d, 0.004)
    )


def drape(d: Dice, width: float, height: float, cover: Material, fold: float, gather: float = 1.0) -> Shape:
    """Hanging cloth with folds `fold` deep, narrowed to the share `gather` at the top."""
    x, z = np.linspace(-width / 2, width / 2, int(width / 0.022) + 4)[:, None], np.linspace(0, 1, 7)
    flat = lattice(x, 0, z * height * 0.08)
    phase = x * 2 * np.pi / d.pick(d(0.11, 0.28), d(0.2, 0.5)) + 1.3 * d.waves(flat, 0.6)
    y = fold * (np.sin(phase) * (1 - 0.4 * z) + 0.5 * d.waves(flat, 0.8))
    return Shape().sheet(lattice(x * (1 - (1 - gather) * z**2), y, z * height), cover)


def hanging_towel(d: Dice) -> Shape:
    width, height, cover = d(0.25, 0.6), d(0.35, 0.8), d.pick(m.white(d), m.fabric(d))
    if d.chance(0.35):
        return drape(d, width * 0.7, height * 1.2, cover, 0.02, 0.25).soft(0.1, (-0.06, 0), (0.1, height), cover)
    return Shape().soft(width, d(0.05, 0.1), (0, height), cover, 0.025).rumpled(d, 0.006, 0.25)


def hanging_clothes(d: Dice) -> Shape:
    """A coat or a shirt, seen from the front."""
    width, height, cover = d(0.36, 0.52), d(0.6, 1.1), m.fabric(d)
    body = Shape().soft(width, d(0.08, 0.2), (0, height), cover, 0.1)
    body.add(Shape().soft(near(width / 2, 0.11), 0.1, (height - 0.62, height - 0.06), cover).mirrored())
    points = body.arrays()[0].copy()
    points[:, 0] *= 1 - d(0.2, 0.7) * (points[:, 2] / height).clip(0) ** 4
    return body.warped(points).rumpled(d, 0.015, 0.25)


def backpack(d: Dice) -> Shape:
    width, depth, height = d(0.28, 0.38), d(0.15, 0.26), d(0.38, 0.52)
    cover = d.pick(m.black(d), m.fabric(d))
    shape = Shape().soft(width, depth, (0, height), cover, d(0.08, 0.15))
    shape.soft(width * 0.75, near(depth / 2, 0.11), (0.03, height * d(0.5, 0.75)), d.pick(cover, m.fabric(d)), 0.05)
    strap = [(0.06, -depth / 2, height * 0.9), (0.1, -depth / 2 - 0.06, height / 2), (0.13, -depth / 2, 0.05)]
    shape.add(Shape().tube(strap, 0.04, cover).mirrored())
    return shape.rumpled(d, 0.012).tilted(d.pick(d(0, 0.4), d(0, 0.4), 1.5)).grounded()


def bag(d: Dice) -> Shape:
    width, depth, height = d(0.25, 0.58), d(0.13, 0.32), d(0.18, 0.42)
    cover = d.pick(m.fabric, m.fabric, m.white, m.printed, m.cardboard)(d)
    shape = Shape().soft(width, depth, (0, height), cover, d(0.03, 0.16))
    if d.chance(0.5):
        shape.tube(
            [(-0.09, 0, height - 0.02), (-0.05, 0, height + 0.1), (0.05, 0, height + 0.1), (0.09, 0, height - 0.02)],
            0.022,
            cover,
        )
    return shape.rumpled(d, d(0.006, 0.025), 0.25).grounded()


def suitcase(d: Dice) -> Shape:
    width, depth, height = d(0.35, 0.52), d(0.2, 0.32), d(0.5, 0.78)
    shape = Shape().soft(width, depth, (0.03, height), d.pick(m.black(d), m.fabric(d, 0)), d(0.03, 0.07))
    y, top = 0.03 - depth / 2, height + d.pick(0.03, 0.03, 0.3)
    shape.tube([(-0.08, y, height - 0.05), (-0.08, y, top), (0.08, y, top), (0.08, y, height - 0.05)], 0.02, m.black(d))
    return shape.rumpled(d, 0.004).tilted(d.pick(0, 0, np.pi / 2)).grounded()


def shoes(d: Dice) -> Shape:
    cover, length = m.fabric(d), d(0.24, 0.31)
    shoe = (
        Shape()
        .soft(0.1, length, (0, 0.065), cover)
        .soft(0.09, (-length / 2, 0.02), (0, d.pick(0.1, 0.11, 0.25)), cover)
    )
    return Shape().add(shoe.moved(-0.06), shoe.moved(d(0.06, 0.1), d.around(0.04), 0, d.around(0.25)))


def mat(d: Dice) -> Shape:
    return Shape().soft(d(0.55, 1), d(0.4, 0.6), (0, d(0.012, 0.028)), m.fabric(d), 0.05)
