"""Fitted kitchens and bathrooms."""

from dataclasses import dataclass

import numpy as np

from sceneseg.datasets.synthetic import clutter, fixtures, groups, textiles
from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.casework import carcass
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.materials import Material
from sceneseg.datasets.synthetic.shape import Shape, near
from sceneseg.datasets.synthetic.stock import Stock, Thing

ON_COUNTERS = {
    "kettle": 1.2,
    "plate": 1.2,
    "dish rack": 0.8,
    "towel": 0.4,
    "object": 4,
    "bottle": 3,
    "microwave": 1.5,
    "coffee maker": 1.5,
    "toaster": 1.3,
    "bowl": 1.2,
    "cup": 1.2,
    "paper towel roll": 1.2,
    "box": 1,
    "bag": 0.5,
    "plant": 0.3,
}
ON_WORKTOPS = {"printer": 2, "box": 3, "object": 3, "book": 2, "storage bin": 1, "telephone": 0.5}
ON_VANITIES = {
    "bottle": 4,
    "object": 2,
    "cup": 1,
    "towel": 1,
    "tissue box": 0.7,
    "soap dispenser": 0.7,
    "toilet paper": 0.5,
}
DEPTH = 0.6


@dataclass(frozen=True)
class Units:
    """The look that one kitchen's units share."""

    name: str
    paint: Material
    worktop: Material
    height: float
    upper: tuple[float, float] | None  # the heights of the wall units

    @classmethod
    def roll(cls, d: Dice, name: str) -> "Units":
        upper = (d(1.35, 1.55), d(2.05, 2.34)) if d.chance(0.7) else None
        return cls(name, m.panel(d), m.polished(d, d.pick(m.stone, m.stone, m.panel)(d)), d(0.86, 0.94), upper)

    def base(self, d: Dice, width: float, hollow: bool = False) -> Shape:
        top = self.height - 0.035
        shape = carcass(d, width, DEPTH, (0.1, top), self.paint, 4 * (width < 0.6 and d.chance(0.4)))
        if hollow:  # pull the body's top down, to leave space for a basin
            points = shape.arrays()[0].copy()
            points[:8, 2] = points[:8, 2].clip(max=top - 0.22)
            shape = shape.warped(points).add(
                Shape().box((width / 2 - 0.02, width / 2), DEPTH - 0.02, (0.1, top), self.paint).mirrored()
            )
        return shape.box(width, (-DEPTH / 2, DEPTH / 2 - 0.08), (0, 0.1), d.pick(self.paint, m.black(d)))


def _stretch(stock: Stock, units: Units, width: float, sink: bool, odds: clutter.Odds, leg: float = 0) -> Thing:
    """An unbroken counter over its cabinets, with a return `leg` metres long at its +x end."""
    d, z = stock.dice, units.height
    counter, below = Thing("counter", Shape()), Shape()
    washer = sink and width > 1.7 and d.chance(0.5)
    span = width - 0.6 * washer
    below.add(units.base(d, span, sink).moved(0.3 * washer))
    if washer:
        counter.attach(
            Thing("dishwasher", fixtures.oven(d, 0.6, (0.08, z - 0.04), m.casing(d), False)), 0.3 - width / 2
        )
    if sink:
        wide, bowls = d.pick((d(0.42, 0.65), 1), (d(0.7, 0.8), 2))
        x = 0.3 * washer + d(-1, 0 if leg else 1) * max(0, span / 2 - wide / 2 - 0.1)
        counter.shape.add(fixtures.pierced_top(width, DEPTH + 0.05, (x, wide, 0.42), 8, units.worktop).moved(z=z))
        counter.attach(
            Thing("sink", fixtures.basin(d, wide, 0.42, d(0.16, 0.2), d.pick(m.metal, m.metal, m.white)(d), 8, bowls)),
            x,
            0,
            z,
        )
    else:
        counter.shape.box(width, DEPTH + 0.05, (z - 0.035, z), units.worktop)
    if d.chance(0.6):
        counter.shape.box(width, (-DEPTH / 2 - 0.02, 0.02 - DEPTH / 2), (z, z + 0.1), units.worktop)
    if leg:
        counter.shape.box(
            (width / 2 - DEPTH - 0.03, width / 2), (DEPTH / 2, DEPTH / 2 + leg), (z - 0.035, z), units.worktop
        )
        below.add(units.base(d, leg).moved(width / 2 - DEPTH / 2, DEPTH / 2 + leg / 2, 0, np.pi / 2))
    clutter.strew(stock, counter, odds, 2.2 * (width + leg))
    counter.attach(Thing(units.name, below))
    return counter


def kitchen_run(stock: Stock, units: Units, length: float, sink: bool, cooker: bool, leg: float = 0) -> Thing:
    """Counters, a cooker and wall units along `length` metres of wall."""
    d, odds = stock.dice, ON_COUNTERS if units.name == "kitchen cabinet" else ON_WORKTOPS
    cooker = cooker and length > 1.9
    rest = d.pick(0, d(0.35, length / 2 - 0.5)) if cooker else 0
    main = length - rest - 0.76 * cooker
    run = _stretch(stock, units, main, sink and main > 0.95, odds, leg)
    left, middle = main / 2 - length, -main / 2 - 0.38
    if cooker:
        run.attach(
            clutter.strew(stock, Thing("stove", fixtures.stove(d, 0.75, units.height)), {"bowl": 1, "object": 1}, 0.6),
            middle,
            0.02,
        )
        if rest:
            run.attach(_stretch(stock, units, rest, False, odds), left + rest / 2)
    if units.upper:
        y, (low, high), above = 0.16 - DEPTH / 2, units.upper, Shape()
        for width, x, bottom in ((main, 0, low), (0.76 * cooker, middle, low + 0.38), (rest, left + rest / 2, low)):
            if width:
                above.add(carcass(d, width, 0.33, (bottom, high), units.paint).moved(x, y))
        run.attach(Thing(units.name, above))
        if d.chance(0.3):  # a soffit
            run.attach(Thing("wall", Shape().box((left, main / 2), near(y, 0.35), (high, 3.2), m.wall_paint(d))))
        if cooker and d.chance(0.5):
            run.attach(Thing("range hood", fixtures.range_hood(d, 0.75)), middle, y + 0.08, low + 0.2)
        elif cooker:
            oven = fixtures.microwave(d)
            run.attach(
                Thing("microwave", oven.scaled(*np.array([0.75, 0.4, 0.4]) / oven.size)), middle, y + 0.04, low - 0.02
            )
    run.extents = [
        np.array([(left, -DEPTH / 2 - 0.02, 0), (main / 2, DEPTH / 2, units.upper[1] if units.upper else units.height)])
    ]
    if leg:
        run.extents.append(np.array([(main / 2 - DEPTH, DEPTH / 2, 0), (main / 2, DEPTH / 2 + leg, units.height)]))
    if cooker or (sink and d.chance(0.5)):
        fridge = groups.dressed(stock, "refrigerator")
        run.attach(
            fridge, left - fridge.shape.size[0] / 2 - 0.02, fridge.shape.size[1] / 2 - DEPTH / 2 + 0.02, loose=True
        )
    return run


def island(stock: Stock, units: Units) -> Thing:
    d, width = stock.dice, stock.dice(1.1, 2.2)
    counter = Thing(
        "counter",
        Shape().box(
            width + 0.06,
            (-DEPTH / 2 - d(0.05, 0.3), DEPTH / 2 + 0.03),
            (units.height - 0.04, units.height),
            units.worktop,
        ),
    )
    clutter.strew(stock, counter, ON_COUNTERS, 3).attach(Thing(units.name, units.base(d, width)))
    stool = stock.make("stool").shape
    for x in np.arange(0.3 - width / 2, width / 2 - 0.2, 0.55)[: d.count(0, 4)]:
        counter.attach(Thing("stool", stool), x, -DEPTH / 2 - d(0.25, 0.5), 0, d.around(0.3), loose=True)
    counter.extents = [counter.shape.bounds * [(1, 1, 0), (1, 1, 1)]]
    return counter


def oven_tower(stock: Stock, units: Units) -> Thing:
    d = stock.dice
    tower = Thing(units.name, units.base(d, 0.7).add(carcass(d, 0.7, DEPTH, (0.8, 2.15), units.paint)))
    tower.attach(Thing("oven", fixtures.oven(d, 0.62, (0.75, d(1.35, 1.7)), m.casing(d))), 0, 0.02)
    return tower


def vanity(stock: Stock, public: bool = False) -> Thing:
    """Basins in a top over a cabinet or an apron, under a mirror."""
    d, count = stock.dice, stock.dice.count(2, 3) if public else 1
    units = Units("bathroom vanity", m.panel(d), d.pick(m.white, m.stone)(d), d(0.8, 0.88), None)
    width, z, wide, squareness = d.pick(d(0.6, 0.9), d(0.7, 1.4)), units.height, d(0.4, 0.5), d.pick(2, 2, 5)
    top, basins = Shape(), []
    for x in (np.arange(count) - (count - 1) / 2) * width:
        top.add(fixtures.pierced_top(width, 0.58, (0, wide, 0.34), squareness, units.worktop).moved(x, 0, z))
        basins.append(fixtures.basin(d, wide, 0.34, 0.14, m.white(d), squareness).moved(x, 0, z))
    top.box(width * count, (-0.29, -0.27), (z, z + 0.1), units.worktop)
    if public or d.chance(0.2):
        thing = Thing("counter", top.box(width * count, (0.26, 0.29), (z - d(0.08, 0.2), z - 0.01), units.worktop))
    elif width < 0.85 and d.chance(0.7):  # a small top is all sink
        thing = Thing("sink", top.add(basins.pop()))
        thing.attach(Thing(units.name, units.base(d, width - 0.03, True).scaled(1, 0.9, 1)))
    elif d.chance(0.5):
        thing = Thing("counter", top)
        thing.attach(Thing(units.name, units.base(d, width - 0.03, True).scaled(1, 0.9, 1)))
    else:
        thing = Thing(units.name, top.add(units.base(d, width - 0.03, True).scaled(1, 0.9, 1)))
    cabinets, thing.children = thing.children, [Thing("sink", shape) for shape in basins]
    clutter.strew(stock, thing, ON_VANITIES, 5 * width).children += cabinets
    thing.extents = [np.array([(-width * count / 2, -0.29, 0), (width * count / 2, 0.29, 1.9)])]
    return with_mirror(stock, thing, width * count)


def with_mirror(stock: Stock, thing: Thing, width: float) -> Thing:
    d, rear = stock.dice, thing.shape.bounds[0, 1]
    if d.chance(0.15):
        thing.attach(Thing("cabinet", carcass(d, min(width, 0.7), 0.14, (1.2, 1.9), m.panel(d))), 0, rear + 0.07)
    elif d.chance(0.9):
        mirror = fixtures.mirror(d)
        thing.attach(Thing("mirror", mirror.scaled(width * d(0.7, 1) / mirror.size[0], 1, 1)), 0, rear, d(1.0, 1.15))
    return thing


def bath(stock: Stock, width: float) -> Thing:
    d = stock.dice
    tub = Thing("bathtub", stock.model("bathtub", (width, 0.95, 0.8)) or fixtures.bathtub(d, width))
    (left, _, _), (right, front, _) = tub.shape.bounds
    clutter.strew(stock, tub, {"bottle": 1}, 4)
    if d.chance(0.8):
        wide, bottom, top = (right - left) * d.pick(d(0.2, 0.5), d(0.5, 0.98)), d(0.1, 0.4), d(1.85, 2.05)
        cloth = textiles.drape(d, wide, top - bottom, d.pick(m.white(d), m.fabric(d, 0.6)), d(0.02, 0.05))
        tub.attach(
            Thing("shower curtain", cloth),
            d.pick(-1, 1) * (right - wide / 2),
            front + d.pick(0.04, 0.04, -0.12),
            bottom,
        )
        tub.attach(Thing("rail", Shape().box((left, right), near(front, 0.03), near(top + 0.02, 0.03), m.metal(d))))
    tub.extents = [tub.shape.bounds + np.array([(0, 0, 0), (0, 0, 1.3)])]
    return tub


def toilet_set(stock: Stock) -> Thing:
    d, toilet = stock.dice, stock.make("toilet")
    side, rear = d.pick(-1, 1), toilet.shape.bounds[0, 1]
    if d.chance(0.7):
        toilet.attach(
            Thing("toilet paper", fixtures.toilet_paper(d).tilted(np.pi / 2).moved(yaw=np.pi / 2).grounded()),
            side * d(0.35, 0.5),
            rear + 0.08,
            d(0.55, 0.8),
            loose=True,
        )
    if d.chance(0.5):
        toilet.attach(
            Thing("trash can", stock.make("trash can").shape.scaled(0.8, 0.8, 0.8)),
            -side * d(0.38, 0.5),
            rear + d(0.2, 0.4),
            loose=True,
        )
    if d.chance(0.3):
        clutter.rest(
            d, toilet, stock.make(d.pick("toilet paper", "tissue box", "bottle")), (d.around(0.06), rear + 0.1), 0
        )
    toilet.extents = [toilet.shape.bounds + np.array([(-0.14, 0, 0), (0.14, 0, 0)])]
    return toilet


def stalls(stock: Stock, count: int) -> Thing:
    d, width, depth, z = stock.dice, stock.dice(0.9, 1.3), stock.dice(1.4, 1.6), (0.28, stock.dice(1.75, 2))
    paint, thing, toilet = (
        d.pick(m.plastic, m.metal, m.panel)(d),
        Thing("bathroom stall", Shape()),
        stock.make("toilet").shape,
    )
    for x in np.arange(count + 1) * width:
        thing.shape.box(near(x, 0.03), (0, depth), z, paint).box(near(x, 0.2), near(depth, 0.03), (0, z[1]), paint)
    for x in np.arange(count) * width:
        thing.attach(Thing("toilet", toilet), x + width / 2, -toilet.bounds[0, 1])
        thing.attach(
            Thing("door", Shape().box((0, width - 0.22), 0.03, z, paint)),
            x + 0.11,
            depth,
            0,
            d.pick(0, -1.45, d(1.2, 1.8)),
        )
    return thing
