"""Furniture with what belongs on and around it."""

from itertools import pairwise

import numpy as np

from sceneseg.datasets.synthetic import accessories, casework, props, services, textiles
from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.clutter import (
    CLUTTER,
    ON_BEDSIDES,
    ON_CABINETS,
    ON_DESKS,
    ON_SHELVES,
    ON_SOFT,
    ON_TABLES,
    hang_on_back,
    rest,
    scatter_papers,
    stow_under,
    strew,
    throw_over,
)
from sceneseg.datasets.synthetic.shape import Shape
from sceneseg.datasets.synthetic.stock import Stock, Thing


def dressed(stock: Stock, name: str) -> Thing:
    """A piece of any class, with its usual company."""
    if name in GROUPS:
        return GROUPS[name](stock)
    thing = stock.make(name)
    width, depth, _ = thing.shape.size
    return strew(stock, thing, CLUTTER[name], 0.5 + 2.5 * width * depth) if name in CLUTTER else thing


def seat_at(stock: Stock, host: Thing, seat: Thing, x: float, y: float, yaw: float, disorder: float) -> None:
    """A copy of `seat` facing along `yaw` at the edge (x, y) of `host`: pushed under it, or pulled out and turned."""
    d, copy = stock.dice, Thing(seat.name, seat.shape)
    pulled = d.chance(disorder)
    away = d(0.15, 0.55) if pulled else d(-0.1, 0.16)
    twist = d.around(0.9 if seat.name == "office chair" else 0.45) if pulled else d.around(0.09)
    if d.chance(0.02):
        copy.attach(Thing("person", stock.model("seated person") or accessories.person(d, seated=True)), 0, 0.05)
    elif d.chance(0.06 * stock.mess):
        rest(d, copy, stock.make(d.pick("backpack", "clothes", "bag", "pillow")), (0, 0.06), below=0.62)
    elif d.chance(0.04 * stock.mess):
        hang_on_back(d, copy)
    host.attach(
        copy,
        x + away * np.sin(yaw) + d.around(0.025),
        y - away * np.cos(yaw) + d.around(0.025),
        0,
        yaw + twist,
        loose=True,
    )


def table_set(
    stock: Stock, seat: Thing, shape: Shape | None = None, sides: tuple[int, ...] = (-1, 1), clutter: float = 2.0
) -> Thing:
    """A table with seats along `sides`, and at its ends if it has both."""
    d = stock.dice
    table = Thing("table", shape) if shape else stock.make("table", (2.6, 1.5, 0.85))
    (width, depth, _), disorder, full = table.shape.size, d(0.05, 0.6), d.pick(1, 1, 1, d(0.7, 1))
    pitch = seat.shape.size[0] + d(0.02, 0.25)
    count = max(1, int((width - 0.08) / pitch))
    places = [
        ((i - (count - 1) / 2) * width * 0.94 / count, side * depth / 2, np.pi * (side > 0))
        for side in sides
        for i in range(count)
    ]
    if len(sides) == 2 and depth > 0.72:
        places += [(side * width / 2, 0, side * np.pi / 2) for side in (-1, 1) if d.chance(0.65)]
    if abs(width - depth) < 0.01:
        angles = np.linspace(0, 2 * np.pi, int(np.pi * width / pitch * d(0.65, 0.95)) + 1)[1:] + d.angle()
        places = [(np.sin(angle) * width / 2, -np.cos(angle) * width / 2, angle) for angle in angles]
    for x, y, yaw in places:
        if d.chance(full):
            seat_at(stock, table, seat, x, y, yaw, disorder)
    scatter_papers(d, table, d.pick(0, 0, 3))
    if d.chance(0.2):
        stow_under(stock, table, 1)
    return strew(stock, table, ON_TABLES, clutter)


def workplace(stock: Stock, seat: Thing | None = None, computer: float = 0.45, shape: Shape | None = None) -> Thing:
    d, desk = stock.dice, Thing("desk", shape) if shape else stock.make("desk", (2.3, 1.7, 1.6))
    (left, rear, _), (right, front, _) = desk.shape.bounds
    x, ys = d.around(0.1), np.arange(rear + 0.3, front + 0.1, 0.04)
    edge = float(ys[np.argmin(desk.shape.heights(np.stack([np.full_like(ys, x), ys], 1)) > 0.5)])
    if d.chance(computer):
        count, screen = d.pick(1, 1, 2, 2, 3), stock.make("monitor")
        for offset in (np.arange(count) - (count - 1) / 2) * (screen.shape.size[0] + 0.02):
            copy = Thing("monitor", screen.shape) if d.chance(0.6) else stock.make("monitor")
            rest(
                d,
                desk,
                copy,
                (x + offset, rear + d(0.18, 0.26) + abs(offset) * 0.15),
                offset * 0.6 + d.around(0.1),
                1.0,
            )
        rest(d, desk, stock.make("keyboard"), (x + d.around(0.08), edge - d(0.14, 0.25)), d.around(0.1), 1.0)
        if d.chance(0.35):
            desk.attach(
                stock.make("computer tower"), d.pick(left + 0.2, right - 0.2, right + 0.12), rear + 0.35, loose=True
            )
        elif d.chance(0.25):
            rest(d, desk, stock.make("computer tower"), yaw=0, below=1.0)
    strew(stock, desk, ON_DESKS, 7, 1.0)
    scatter_papers(d, desk, int(d(0, 6) * stock.mess))
    if d.chance(0.9):
        seat_at(stock, desk, seat or stock.make(d.pick("chair", "office chair")), x, edge, np.pi, 0.6)
    if d.chance(0.35):  # a drawer unit in the knee hole
        drawers, side = (
            casework.carcass(d, 0.4, 0.55, (0.03, d(0.52, 0.66)), m.panel(d), 3),
            d.pick(left + 0.3, right - 0.3),
        )
        if not np.isfinite(desk.shape.heights(np.array([(side, edge - 0.2)]), 0.6)).any():
            desk.attach(Thing("file cabinet", drawers), side, edge - d(0.15, 0.3), loose=True)
    stow_under(stock, desk, 1.5)
    if shape is None and d.chance(0.3):  # shelves on the wall behind
        above = shelves(stock, d.pick("shelf", "bookshelf"), hung=True)
        desk.attach(above, d.around(0.2), rear - above.shape.bounds[0, 1], d(1.25, 1.5), loose=True)
    if d.chance(0.15):
        desk.attach(stock.make("file cabinet", (0.5, 0.7, 0.75)), right + 0.25, rear + 0.36, loose=True)
    return desk


def _flank(stock: Stock, host: Thing, name: str, odds: float) -> None:
    """Matching pieces to the left and right of `host`, in line with its back."""
    d, shape, (low, high) = stock.dice, stock.make(name, (0.8, 0.7, 0.9)).shape, host.shape.bounds
    for side, edge in ((-1, low[0]), (1, high[0])):
        if d.chance(odds):
            piece = strew(stock, Thing(name, shape), ON_BEDSIDES, 2.5)
            host.attach(
                piece,
                edge + side * (shape.size[0] / 2 + d(0, 0.12)),
                low[1] + shape.size[1] / 2 + d(0.01, 0.1),
                loose=True,
            )


def bed_set(stock: Stock) -> Thing:
    d, model = stock.dice, stock.model("bed", (2.2, 2.4, 2.0))
    bed = Thing("bed", model or textiles.bed(d))
    (_, head, _), (width, _, _) = bed.shape.bounds[0], bed.shape.size
    if not model:
        top, across = float(bed.shape.heights(np.array([(0, head + 0.35)]))[0]), 1 + (width > 1.45)
        for row in range(d.pick(1, 1, 2, 2)):
            lean, cover, wide = (
                d.pick(d(0, 0.35), d(0.5, 1.2)),
                d.pick(m.white(d), m.fabric(d)),
                min(0.75, width / across - 0.12) - 0.12 * row,
            )
            for x in (np.arange(across) - (across - 1) / 2) * (width - 0.2) / 2:
                pillow = Thing(
                    "pillow", textiles.pillow(d, wide, d(0.38, 0.5), cover).tilted(-lean).grounded(), resting=True
                )
                bed.attach(
                    pillow,
                    x + d.around(0.04),
                    head + 0.33 - 0.13 * lean + 0.2 * row,
                    top - 0.03 + 0.07 * row * (lean < 0.4),
                    d.around(0.12),
                )
    if d.chance(0.55):
        throw_over(d, bed, d.pick("blanket", "blanket", "clothes", "towel"))
    _flank(stock, bed, "nightstand", 0.6)
    return strew(stock, bed, ON_SOFT, 2, 1.3)


def _cushion(stock: Stock, seat: Thing, x: float) -> None:
    """Lean a cushion on the back of `seat`."""
    d, (low, high) = stock.dice, seat.shape.bounds
    ys = np.arange(min(high[1], low[1] + 0.8) - 0.12, low[1], -0.03)
    levels = seat.shape.heights(np.stack([np.full_like(ys, x), ys], 1))
    if len(ys) and 0.25 < levels[0] < 0.6:
        cushion = Thing("pillow", textiles.pillow(d, d(0.36, 0.52)).tilted(-d(0.7, 1.3)).grounded(), resting=True)
        seat.attach(
            cushion, x, ys[np.argmax(levels > levels[0] + 0.16)] + 0.13, levels[0] - 0.02, d.around(0.2) + x * 0.4
        )


def sofa_set(stock: Stock) -> Thing:
    d, couch = stock.dice, stock.make("couch", (3.2, 2.6, 1.2))
    (left, rear, _), (right, front, _) = couch.shape.bounds
    for x in (left + 0.42, right - 0.42, 0.0)[: d.pick(0, 1, 2, 2, 3, 3)]:
        _cushion(stock, couch, x + d.around(0.04))
    if d.chance(0.35):
        throw_over(d, couch, d.pick("blanket", "clothes"))
    _flank(stock, couch, "end table", 0.3)
    if d.chance(0.7):
        table = dressed(stock, d.pick("coffee table", "coffee table", "coffee table", "ottoman"))
        x, y = d.around(0.15), min(front, rear + 1.0) + d(0.25, 0.5) + table.shape.size[1] / 2
        if np.isfinite(couch.shape.heights((table.shape.bounds[:, :2] * (1, 0)) + np.array([x, y - 0.2]))).any():
            y = front + 0.2 + table.shape.size[1] / 2
        couch.attach(table, x, y, 0, d.around(0.06), loose=True)
        chair = stock.make("armchair").shape
        for side in (-1, 1):
            if d.chance(0.35):
                couch.attach(
                    Thing("armchair", chair),
                    side * (right + d(0.1, 0.5)),
                    max(y, front + 0.5) + d(0, 0.4),
                    0,
                    side * d(1.4, 2.2),
                    loose=True,
                )
    return strew(stock, couch, ON_SOFT, 1.2, 0.62)


def armchair(stock: Stock) -> Thing:
    chair = stock.make("armchair")
    if stock.dice.chance(0.25):
        _cushion(stock, chair, 0)
    return chair


def tv_set(stock: Stock) -> Thing:
    d, stand = stock.dice, stock.make(stock.dice.pick("tv stand", "tv stand", "dresser", "cabinet"), (2.2, 0.7, 1.1))
    if stand.shape.size[2] < 1.3:
        stand.attach(stock.make("tv"), d.around(0.05), 0, stand.shape.size[2], d.around(0.08)).resting = True
    return strew(stock, stand, ON_CABINETS, 1.5)


def shelves(stock: Stock, name: str, hung: bool = False) -> Thing:
    """Filled shelves. Books often count as part of them, and other things seldom."""
    d, (shape, levels) = stock.dice, casework.shelving(stock.dice, hung)
    if not hung and (model := stock.model(name, (2.5, 0.6, 2.3))) and d.chance(0.4):
        return strew(stock, Thing(name, model), ON_SHELVES, 5, d(0.8, 2))
    (width, depth, _), thing = shape.size, Thing(name, shape)
    full, apart, books = d(0.4, 1), d.chance(0.4), d(0.7, 1) if name == "bookshelf" else d(0, 0.2)
    for z, above in pairwise([*levels, levels[-1] + 0.45]):
        x = 0.03 - width / 2
        while x < width / 2 - 0.12:
            kind = "book" if d.chance(books) else d.weighted(ON_SHELVES)
            row = kind == "book" and d.chance(0.85)
            item = (
                casework.book_row(d, min(d(0.2, 0.9), width / 2 - 0.03 - x), 0.2, 0.3)
                if row
                else stock.make(kind, (0.5, 0.4, 0.4)).shape
            )
            item = item.scaled(
                *np.minimum(1, np.array([width / 2 - x, depth, above - z - 0.05]) / item.size)
            ).grounded()
            wide, deep, _ = item.size
            if d.chance(full if z < levels[-1] else 0.3):
                item = item.moved(x + wide / 2, (depth - deep) * d(0, 0.5), z)
                if z == levels[-1] or apart or (kind != "book" and d.chance(0.6)):
                    thing.attach(Thing(kind, item, resting=True))
                else:
                    shape.add(item)
            x += wide + d(0, 0.08)
    return thing


def wall_unit(stock: Stock) -> Thing:
    """A built-in cabinet of several bays: doors, drawers, and niches with things in them."""
    d, paint, shape, x = stock.dice, m.panel(stock.dice), Shape(), 0.0
    height, waist, deep, niches = d(1.8, 2.33), d(0.55, 1.0), d(0.38, 0.65), []
    for _ in range(d.count(2, 4)):
        width, style, top = (
            d(0.5, 1.1),
            d.pick("doors", "doors", "niche", "shelves"),
            height - d.pick(0, 0, 0, d(0, 0.4)),
        )
        depth = deep * d.pick(1, 1, d(0.6, 0.9))
        bay = casework.carcass(d, width, deep, (0.02, waist), paint, d.pick(0, 0, 3)).moved(0, deep / 2)
        shut = {"doors": waist, "niche": waist + d(0.45, 0.75), "shelves": top}[style]
        if top - shut > 0.15:
            bay.add(casework.carcass(d, width, depth, (shut, top), paint).moved(0, depth / 2))
        if shut > waist:
            levels = np.linspace(0, shut - waist, 2 if style == "niche" else 4)[1:].tolist()
            bay.add(casework.open_case(width, depth, levels, 1, paint, True).moved(0, depth / 2, waist))
            niches += [(x + width / 2, depth * 0.6, waist + z, width - 0.1) for z in [0, *levels[:-1]]]
        shape.add(bay.moved(x + width / 2))
        x += width
    unit = Thing("cabinet", shape.moved(-x / 2, -deep / 2))
    for middle, y, z, width in niches:
        name = d.weighted(ON_SHELVES)
        item = stock.make(name, (width, 0.3, 0.3)).shape.moved(middle - x / 2 + d.around(0.05), y - deep / 2, z)
        if d.chance(0.2):
            unit.shape.add(item)
        else:
            unit.attach(Thing(name, item, resting=True))
    return unit


def built_in(stock: Stock) -> Thing:
    """A tall piece set flush into a boxed-out stretch of wall."""
    d, name = stock.dice, stock.dice.pick("cabinet", "cabinet", "refrigerator")
    piece = (
        stock.make(name)
        if name == "refrigerator"
        else Thing(name, casework.cupboard(d, d(0.6, 3), d(0.3, 0.6), d(1.8, 2.25)))
    )
    (left, rear, _), (right, front, top) = piece.shape.bounds
    paint, flank, y = m.wall_paint(d), d(0.08, 0.5), (rear, front - d(0.01, 0.08))
    surround = (
        Shape().box((right, right + flank), y, (0, 3.2), paint).mirrored().box((left, right), y, (top, 3.2), paint)
    )
    piece.attach(Thing("wall", surround))
    piece.extents = [np.array([(left - flank, rear, 0), (right + flank, front, 2.3)])]
    return piece


def bar(stock: Stock) -> Thing:
    """A high, narrow table with a close row of stools."""
    d, stool = stock.dice, stock.make("stool")
    return table_set(stock, stool, casework.table_of(d, d(1.4, 3), d(0.35, 0.6), d(0.9, 1.1)), (1,))


def stacked_chairs(stock: Stock) -> Thing:
    chair = stock.make("chair").shape
    return Thing("chair", Shape().add(*(chair.moved(0, 0.025 * i, 0.09 * i) for i in range(stock.dice.count(2, 6)))))


def leaning(stock: Stock) -> Thing:
    """Something flat, propped on the floor."""
    d, name = stock.dice, stock.dice.pick("picture", "box", "object", "mirror")
    slab = Shape().box(d(0.3, 0.9), d(0.03, 0.12), (0, d(0.5, 1.4)), d.pick(m.cardboard, m.plastic, m.panel)(d))
    return Thing(name, (slab if name in ("box", "object") else stock.make(name).shape).tilted(d(0.08, 0.25)))


def clothes_rail(stock: Stock) -> Thing:
    d, shape, width = stock.dice, Shape(), stock.dice(0.5, 1.4)
    for x in np.arange(-width / 2, width / 2, 0.1):
        garment = textiles.hanging_clothes(d).scaled(1, 0.6, 1)
        shape.add(garment.moved(x, 0, 1.65 - garment.size[2], np.pi / 2 + d.around(0.12)))
    return Thing("clothes", shape)


def row_of(stock: Stock, name: str, count: int) -> Thing:
    """Like pieces side by side."""
    d, first = stock.dice, stock.make(name)
    pitch, untidy = first.shape.size[0] + d(0, 0.08), 0.06 * ("chair" in name)
    for index in range(1, count):
        first.attach(Thing(name, first.shape), index * pitch, abs(d.around(untidy)), 0, d.around(untidy), loose=True)
    for piece in (*first.children, first) if name in CLUTTER else ():
        strew(stock, piece, CLUTTER[name], 0.8)
    return first


def staircase(stock: Stock) -> Thing:
    """A flight along x, with a railing on its open side."""
    d = stock.dice
    steps, width, side = d.count(4, 11), d(0.8, 1.3), d.pick(-1, 1)
    stairs = Thing("stairs", services.flight(d, steps, width).scaled(side, 1, 1))
    if d.chance(0.8):
        railing = services.railing(d, 0.27 * (steps - 1), 0.18 * (steps - 1))
        stairs.attach(Thing("railing", railing.scaled(side, 1, 1)), 0, width / 2 - 0.04, 0.18)
    return stairs


def low_table(stock: Stock) -> Thing:
    """A table to sit at on the floor, with cushions around it."""
    d = stock.dice
    table = Thing("coffee table", casework.table_of(d, d(0.7, 1.4), d(0.6, 0.9), d(0.28, 0.38)))
    cushion = textiles.pillow(d, d(0.45, 0.6)).scaled(1, 1, d(0.5, 0.9))
    for x, y in (table.shape.size[:2] / 2 + 0.38) * np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])[: d.count(1, 4)]:
        table.attach(Thing("pillow", cushion), x, y, 0, d.around(0.2), loose=True)
    return strew(stock, table, ON_TABLES, 3)


def floor_bed(stock: Stock) -> Thing:
    """A mattress without a frame."""
    d = stock.dice
    top = d(0.13, 0.28)
    bed = Thing("bed", Shape().soft(d(0.9, 1.5), 2.0, (0, top), d.pick(m.white, m.fabric)(d), 0.06).rumpled(d, 0.005))
    bed.attach(stock.make("pillow"), d.around(0.1), -0.7, top - 0.02).resting = True
    bed.attach(stock.make("blanket"), d.around(0.1), d(0, 0.5), top - 0.01).resting = True
    return bed


GROUPS = {
    "stairs": staircase,
    "low table": low_table,
    "floor bed": floor_bed,
    "armchair": armchair,
    "bed": bed_set,
    "bookshelf": lambda stock: shelves(stock, "bookshelf"),
    "shelf": lambda stock: shelves(stock, "shelf"),
    "couch": sofa_set,
    "desk": workplace,
    "tv stand": tv_set,
    "clothes rail": clothes_rail,
    "wall unit": wall_unit,
    "built-in": built_in,
    "bar": bar,
    "stools": lambda stock: row_of(stock, "stool", stock.dice.count(2, 4)),
    "stacked chairs": stacked_chairs,
    "leaning": leaning,
    "floor lamp": lambda stock: Thing("lamp", props.lamp(stock.dice, standing=True)),
    "chairs": lambda stock: row_of(
        stock, stock.dice.pick("chair", "chair", "chair", "armchair"), stock.dice.count(2, 5)
    ),
    "file cabinets": lambda stock: row_of(stock, "file cabinet", stock.dice.count(1, 3)),
    "trash cans": lambda stock: row_of(stock, "trash can", stock.dice.count(1, 3)),
    "washing machines": lambda stock: row_of(stock, "washing machine", stock.dice.count(2, 4)),
}
