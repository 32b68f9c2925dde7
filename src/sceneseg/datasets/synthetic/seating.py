"""Chairs, stools, benches and sofas."""

import numpy as np

from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.materials import Material
from sceneseg.datasets.synthetic.shape import Shape, near


def four_legs(width: float, depth: float, height: float, bar: float, paint: Material, splay: float = 0) -> Shape:
    x, y = width / 2 - bar / 2, depth / 2 - bar / 2
    pair = Shape()
    for side in (-1, 1):
        pair.tube([(x + splay, side * (y + splay), 0), (x, side * y, height)], bar, paint)
    return pair.mirrored()


def star_base(d: Dice, height: float, paint: Material) -> Shape:
    shape, spokes, reach, start = (
        Shape().drum(d(0.022, 0.035), (0.08, height), paint),
        d.pick(4, 5, 5, 5),
        d(0.26, 0.34),
        d.angle(),
    )
    spoke = Shape().tube([(0, 0, d(0.1, 0.16)), (reach, 0, 0.075)], d(0.025, 0.045), paint)
    spoke.box(near(reach, 0.05), 0.045, (0, 0.06), paint)
    return shape.add(*(spoke.moved(yaw=start + 2 * np.pi * i / spokes) for i in range(spokes)))


def _chair_base(d: Dice, width: float, depth: float, height: float, bar: float, paint: Material) -> Shape:
    x, y = width / 2 - bar / 2, depth / 2
    style = d.weighted({"legs": 7, "sled": 1.5, "cantilever": 0.7, "folding": 0.6})
    if style == "sled":
        return Shape().tube([(x, y, height), (x, y, 0.01), (x, -y, 0.01), (x, -y * 0.8, height)], bar, paint).mirrored()
    if style == "cantilever":
        return Shape().tube([(x, y, height), (x, y, 0.01), (x, -y, 0.01), (0, -y, 0.01)], bar, paint).mirrored()
    if style == "folding":
        crossed = Shape().tube([(x, y, 0), (x, -y, height)], bar, paint)
        return crossed.tube([(x, -y, 0), (x, y * 0.6, height)], bar, paint).mirrored()
    base = four_legs(width, depth, height, bar, paint, d.pick(0, d(0, 0.05)))
    if d.chance(0.35):
        z = d(0.12, 0.28)
        base.add(Shape().tube([(x, -y + bar, z), (x, y - bar, z)], bar * 0.8, paint).mirrored())
        base.tube([(-x, 0, z), (x, 0, z)], bar * 0.8, paint)
    return base


def _chair_back(d: Dice, width: float, height: float, bar: float, frame: Material, cover: Material) -> Shape:
    back = Shape().box(near(width / 2 - bar / 2, bar), bar, (0, height - 0.02), frame).mirrored()
    style = d.weighted({"pad": 5, "full": 3, "ladder": 1.5, "slats": 1.5})
    if style == "pad":
        back.soft(width, d(0.025, 0.07), (height * d(0.2, 0.6), height), cover, d(0.02, 0.08))
    elif style == "full":
        back = Shape().soft(width, d(0.025, 0.09), (-0.03, height), cover, d(0.02, 0.12))
    elif style == "ladder":
        for z in np.linspace(height - 0.04, 0.15, d.count(2, 4)):
            back.soft(width, 0.025, near(z, d(0.04, 0.09)), frame, 0.01)
    else:
        count = d.pick(1, 3, 4, 5)
        back.soft(width, 0.03, (height - d(0.05, 0.12), height), frame, 0.02)
        for x in np.linspace(-width / 2, width / 2, count + 2)[1:-1]:
            back.box(near(x, 0.12 / count + 0.005), 0.018, (0, height - 0.03), frame)
    return back.bent(d(0, 1.1))


def chair(d: Dice) -> Shape:
    width, depth, height = d(0.4, 0.56), d(0.4, 0.52), d(0.42, 0.49)
    wooden = d.chance(0.45)
    frame, bar = (m.wood(d), d(0.03, 0.05)) if wooden else (m.legs(d), d(0.018, 0.03))
    cover = frame if wooden and d.chance(0.45) else m.fabric(d, 0.1)
    shape = _chair_base(d, width, depth, height - 0.02, bar, frame)
    shape.soft(width, depth, (height - d(0.03, 0.1), height), cover, d(0.015, 0.07))
    back = _chair_back(d, width * d(0.9, 1.02), d.pick(d(0.32, 0.45), d(0.35, 0.6)), bar, frame, cover)
    shape.add(back.tilted(d(0.04, 0.28)).moved(0, -depth / 2, height - 0.02))
    if d.chance(0.35):
        x, top = width / 2 + 0.015, height + d(0.17, 0.24)
        arm = Shape().tube([(x, depth * 0.42, height - 0.05), (x, depth * 0.42, top), (x, -depth / 2, top)], bar, frame)
        arm.box(near(x, d(0.03, 0.065)), (-depth * 0.4, depth * 0.45), near(top, 0.03), frame)
        if d.chance(0.08):  # a lecture chair's writing tablet
            shape.box((0, x + 0.05), (0.1, 0.45), near(top + 0.03, 0.02), m.panel(d))
        shape.add(arm.mirrored())
    return shape


def office_chair(d: Dice) -> Shape:
    width, depth, height = d(0.45, 0.55), d(0.44, 0.53), d(0.44, 0.56)
    frame, cover = m.black(d), m.black(d) if d.chance(0.5) else m.fabric(d, 0)
    shape = star_base(d, height - 0.05, d.pick(frame, frame, m.metal(d)))
    shape.soft(width, depth, (height - d(0.05, 0.12), height), cover, d(0.05, 0.14))
    shape.box(0.2, 0.25, (height - 0.14, height - 0.04), frame)
    gap, top, wide = d.pick(0, d(0.03, 0.2)), d(0.42, 0.72), width * d(0.82, 1.03)
    back = Shape().soft(wide, d(0.03, 0.11), (gap, top), d.pick(cover, cover, frame), d(0.05, 0.16))
    points, taper = back.arrays()[0].copy(), d(-0.1, 0.4)
    points[:, 0] *= 1 - taper * (points[:, 2] - 0.2)
    points[:, 1] += d(0, 0.03) * np.sin(points[:, 2] * 8)
    back = back.warped(points).bent(d(0.2, 1.3)).box(0.07, (-0.06, -0.02), (-0.08, gap + 0.15), frame)
    if d.chance(0.1):
        back.soft(0.27, 0.06, (top, top + 0.17), cover)
    shape.add(back.tilted(d(0.03, 0.3)).moved(0, -depth / 2, height))
    if d.chance(0.75):
        x, z = width / 2 + 0.04, height + d(0.16, 0.25)
        arm = Shape().soft(near(x, d(0.05, 0.09)), (-d(0.1, 0.24), d(0.1, 0.18)), near(z, 0.035), frame, 0.02)
        for y in d.pick((-0.03,), (0.12, -0.16)):
            arm.tube([(x - 0.1, y / 2, height - 0.07), (x, y / 2, height - 0.03), (x, y, z)], 0.035, frame)
        shape.add(arm.mirrored())
    return shape


def stool(d: Dice) -> Shape:
    width, height, frame = d(0.3, 0.42), d.pick(d(0.4, 0.5), d(0.58, 0.8), d(0.58, 0.8)), m.legs(d)
    shape = Shape().drum(width / 2, (height - d(0.03, 0.09), height), d.pick(frame, m.fabric(d)), 1, d.pick(2, 2, 6))
    if d.chance(0.25):
        return shape.drum(0.03, (0, height - 0.02), frame).drum(d(0.17, 0.22), (0, 0.03), frame)
    ring = np.array([(-1, -1, 0), (-1, 1, 0), (1, 1, 0), (1, -1, 0), (-1, -1, 0)]) * width * 0.4
    shape.tube(ring + np.array([0, 0, height * 0.35]), 0.022, frame)
    return shape.add(four_legs(width * 0.75, width * 0.75, height - 0.02, d(0.022, 0.04), frame, d(0.02, 0.07)))


def bench(d: Dice) -> Shape:
    width, depth, height, frame = d(0.9, 2), d(0.33, 0.5), d(0.4, 0.5), m.panel(d)
    top = d.pick(frame, m.fabric(d))
    shape = Shape().soft(width, depth, (height - d(0.04, 0.13), height), top, 0.02)
    if d.chance(0.3):
        shape.soft(width, near(-depth / 2, 0.06), (height + d(0, 0.15), height + d(0.35, 0.6)), top, 0.02)
    if d.chance(0.5):
        return shape.add(four_legs(width - 0.05, depth - 0.03, height - 0.03, 0.05, frame))
    return shape.add(
        Shape().box((d.pick(0, width / 2 - 0.08), width / 2 - 0.03), depth - 0.04, (0, height - 0.03), frame).mirrored()
    )


def ottoman(d: Dice) -> Shape:
    width, height, foot = d(0.4, 0.9), d(0.33, 0.47), d(0.01, 0.1)
    if d.chance(0.25):
        return Shape().lathe(
            [(width / 2, 0), (width / 2, height - 0.04), (width / 2 - 0.04, height), (0, height)], m.fabric(d)
        )
    depth = min(width, d(0.4, 0.7))
    shape = Shape().soft(width, depth, (foot, height), m.fabric(d), d(0.02, 0.08))
    return shape.add(four_legs(width - 0.06, depth - 0.06, foot + 0.02, 0.05, m.legs(d)))


def _upholstered(d: Dice, seats: int, seat_width: float, corner: bool = False) -> Shape:
    cover, radius = m.fabric(d, 0.12), d(0.02, 0.11)
    width, depth, seat, top = seats * seat_width, d(0.7, 1.0), d(0.39, 0.49), d(0.68, 0.98)
    foot, thick, rear, front = d.pick(0.02, d(0.04, 0.2)), d(0.1, 0.24), -depth / 2, depth / 2
    shape = Shape().soft(width + 0.04, (rear + 0.04, front - 0.02), (foot, seat - 0.1), cover, 0.03)
    back = Shape().soft(width + 0.1, (0, thick), (0, top - foot - d(0, 0.08)), cover, radius)
    shape.add(back.tilted(d(0, 0.13)).bent(d(0, 0.7) * (seats == 1)).moved(0, rear, foot))
    pieces, loose, lean, plump = d.pick(seats, seats, 1), d.chance(0.6), d(0.1, 0.35), d(0.12, 0.22)
    for x in (np.arange(pieces) + 0.5) * width / pieces - width / 2:
        shape.soft(
            near(x, width / pieces), (rear + thick * 0.7, front), (seat - 0.16, seat), cover, radius * 0.6 + 0.01
        )
        if loose:
            cushion = Shape().soft(width / pieces, plump, (0, top - seat + 0.04), cover, radius + 0.03)
            shape.add(cushion.tilted(lean + d.around(0.04)).moved(x, rear + thick + 0.06, seat - 0.02))
    style, arm_top, arm = d.weighted({"padded": 7, "frame": 1.5, "none": 1}), min(top, d(0.54, 0.76)), d(0.08, 0.26)
    frame, edge = m.legs(d) if d.chance(0.4) else m.wood(d), width / 2
    if style == "padded":
        side = Shape().soft((edge, edge + arm), (rear, front - d(0, 0.1)), (foot, arm_top), cover, radius)
        if d.chance(0.3):
            side.soft((edge - 0.02, edge + arm + 0.04), (rear, front), near(arm_top - 0.05, 0.17), cover, 0.09)
        shape.add(side.mirrored())
    elif style == "frame":
        path = [
            (edge + 0.03, y, z) for y, z in ((front - 0.05, 0), (front - 0.05, arm_top), (rear, arm_top), (rear, 0))
        ]
        side = Shape().tube(path, d(0.035, 0.07), frame)
        if d.chance(0.4):
            side.box(near(edge + 0.03, 0.035), (rear, front - 0.05), (foot, arm_top), frame)
        shape.add(side.mirrored())
    if corner:
        reach = front + d(0.55, 1.8)
        shape.soft((edge - d(0.65, 0.85), edge), (front - 0.05, reach), (foot, seat), cover, radius)
        if d.chance(0.65):
            shape.soft((edge - 0.1, edge + thick), (rear, reach), (foot, top), cover, radius)
    shape.add(four_legs(width, depth - 0.12, foot + 0.03, 0.05, frame))
    return shape.rumpled(d, d(0.001, 0.01), 0.45).scaled(d.pick(-1, 1), 1, 1)


def couch(d: Dice) -> Shape:
    seats = d.pick(2, 2, 3, 3, 3, 4)
    return _upholstered(d, seats, d(0.52, 0.74), corner=seats > 2 and d.chance(0.4))


def armchair(d: Dice) -> Shape:
    if d.chance(0.75):
        return _upholstered(d, 1, d(0.48, 0.65)).scaled(1, d(0.85, 1), 1)
    cover, radius, foot, top = m.fabric(d, 0.15), d(0.3, 0.4), d(0.02, 0.25), d(0.7, 0.88)
    angles = np.linspace(-2.1, 2.1, 15)[:, None]
    reach = radius - np.array([0, -0.02, 0.01, 0.06, 0.09, 0.1])
    rim = top - d(0, 0.05) * angles**2 - np.array([1, 0.04, 0, 0, 0.04, 1])
    shell = np.stack([reach * np.sin(angles), -reach * np.cos(angles), rim.clip(foot)], -1)
    shape = Shape().sheet(shell, cover).soft(radius * 1.7, radius * 1.8, (foot, d(0.42, 0.48)), cover, 0.1)
    return shape.add(four_legs(radius * 1.4, radius * 1.4, foot + 0.05, 0.035, m.legs(d), 0.02))
