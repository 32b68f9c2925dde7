"""The kinds of room, and how each is furnished."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sceneseg.datasets.synthetic import (
    accessories,
    casework,
    clutter,
    fitted,
    groups,
    overhead,
    props,
    services,
    shell,
    textiles,
)
from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.assets import Model
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.groups import dressed
from sceneseg.datasets.synthetic.plan import Plan, outline
from sceneseg.datasets.synthetic.settings import COOKING, HOME, INDUSTRIAL, PUBLIC, SLEEPING, WASHING, WORK, Setting
from sceneseg.datasets.synthetic.shape import Shape
from sceneseg.datasets.synthetic.stock import Stock, Thing


def _back_to_wall(plan: Plan, make: Callable[[], Thing], front: float = 0.5, corner: float = 0.3) -> bool:
    """A piece that the room needs: several are tried."""
    return any(plan.against_wall(make(), front=front, corner=corner, gap=plan.dice(0.01, 0.08)) for _ in range(5))


def _bedroom(plan: Plan, stock: Stock) -> None:
    d, bed = plan.dice, dressed(stock, "bed")
    for _ in range(1 + (plan.area > 15 and d.chance(0.6))):
        if bed.shape.size[0] < 1.4 and d.chance(0.6):  # lengthwise along the wall
            bed = _turned(bed, d.pick(-1, 1) * np.pi / 2)
        if not plan.against_wall(bed, front=0.4, gap=0.02):
            _back_to_wall(plan, lambda: dressed(stock, "bed"), 0.3)
        bed = dressed(stock, "bed")
        if d.chance(0.7):
            _back_to_wall(plan, lambda: dressed(stock, "desk"))


def _turned(thing: Thing, yaw: float) -> Thing:
    turned = Thing(thing.name, thing.shape.moved(yaw=yaw), children=thing.children)
    for child in thing.children:
        x, y, z = child.position
        child.position, child.yaw = (
            (x * np.cos(yaw) - y * np.sin(yaw), x * np.sin(yaw) + y * np.cos(yaw), z),
            child.yaw + yaw,
        )
    return turned


def _living_room(plan: Plan, stock: Stock) -> None:
    d = plan.dice
    for _ in range(1 + int(plan.area * d(0, 0.06))):
        if d.chance(0.7) or not plan.in_the_open(dressed(stock, "couch"), 0.4):
            _back_to_wall(plan, lambda: dressed(stock, "couch"), 0.3)
    if d.chance(0.6):
        _back_to_wall(plan, lambda: dressed(stock, "tv stand"))
    if d.chance(0.5):
        _dining(plan, stock)


def _dining(plan: Plan, stock: Stock) -> None:
    d, seat = plan.dice, stock.make("chair")
    if d.chance(0.45) and plan.in_the_open(
        groups.table_set(stock, seat, casework.table_of(d, d(2, 4), d(0.9, 1.3), 0.76)), 0.5
    ):
        return
    if not any(plan.in_the_open(groups.table_set(stock, seat), 0.5) for _ in range(4)):
        plan.against_wall(groups.table_set(stock, seat), front=0.5)


def _counters(plan: Plan, stock: Stock, name: str = "kitchen cabinet") -> fitted.Units:
    d, cooking = plan.dice, name == "kitchen cabinet"
    units, length = (
        fitted.Units.roll(d, name),
        min(max(wall.length for wall in plan.walls) - d.pick(0, 0.9, 0.9), d(2.4, 5.5)),
    )
    for shrink in (1, 0.8, 0.6, 0.45):
        run = fitted.kitchen_run(
            stock,
            units,
            max(1, length * shrink),
            cooking or d.chance(0.5),
            cooking and d.chance(0.7),
            d.pick(0, d(0.7, 2.2)),
        )
        if plan.against_wall(run, front=0.7, corner=0.8):
            break
    if cooking and not any(thing.name == "refrigerator" for thing in plan.things):
        _back_to_wall(plan, lambda: dressed(stock, "refrigerator"))
    return units


def _kitchen(plan: Plan, stock: Stock) -> None:
    d, units = plan.dice, _counters(plan, stock)
    if d.chance(0.55):
        cooker = not any(thing.name == "stove" for thing in plan.things)
        _back_to_wall(plan, lambda: fitted.kitchen_run(stock, units, d(1, 2.8), False, cooker), 0.7, 0.7)
    if d.chance(0.15):
        plan.against_wall(fitted.oven_tower(stock, units), front=0.6)
    if d.chance(0.25):
        plan.in_the_open(fitted.island(stock, units), 0.65)
    if plan.area > 10 and d.chance(0.85):
        _dining(plan, stock)


def _studio(plan: Plan, stock: Stock) -> None:
    _counters(plan, stock)
    if plan.dice.chance(0.7):
        _bedroom(plan, stock)
    _living_room(plan, stock)
    if plan.dice.chance(0.4):
        _bathroom(plan, stock, private=True)


def _bathroom(plan: Plan, stock: Stock, private: bool = False) -> None:
    d, public = plan.dice, plan.area > 10 and not private
    if public:
        _back_to_wall(plan, lambda: fitted.stalls(stock, d.count(1, 3)), 0.7, 1)
    elif d.chance(0.75):
        span = min((wall.length for wall in plan.walls if 1.35 < wall.length < 1.9), default=1.52)
        _back_to_wall(plan, lambda: fitted.bath(stock, span), 0.4, 1)
    elif d.chance(0.7):
        _back_to_wall(plan, lambda: stock.make("shower"), 0.4, 1)
    if d.chance(0.2) or not _back_to_wall(plan, lambda: fitted.vanity(stock, public and d.chance(0.7)), 0.4):
        for _ in range(1 + public):
            _back_to_wall(plan, lambda: fitted.with_mirror(stock, stock.make("sink"), 0.6), 0.35)
    _back_to_wall(plan, lambda: fitted.toilet_set(stock), 0.3, 0.2)


def _desk_bank(plan: Plan, stock: Stock, seat: Thing) -> None:
    """Like desks side by side and face to face, perhaps with screens between them."""
    d, shape = plan.dice, casework.desk(plan.dice)
    (_, rear, _), width = shape.bounds[0], shape.size[0]
    first, screened = groups.workplace(stock, seat, 0.85, shape), d.chance(0.4)
    for column, facing in ((0, 1), (1, 0), (1, 1))[: d.count(1, 3)]:
        desk = groups.workplace(stock, seat, 0.85, shape)
        first.attach(
            desk, column * (width + 0.01), facing * (2 * rear - 0.06 * screened), 0, facing * np.pi, loose=True
        )
    if screened:
        first.attach(Thing("wall", Shape().box(width, (rear - 0.055, rear - 0.005), (0, d(1.1, 1.65)), m.fabric(d, 0))))
    plan.in_the_open(first, 0.75)


def _office(plan: Plan, stock: Stock) -> None:
    d, seat = plan.dice, stock.make("office chair")
    banked = plan.area > 15 and d.chance(0.45)
    if banked:
        _desk_bank(plan, stock, seat)
    for _ in range(max(1, round(plan.area / d(5, 11))) - 2 * banked):
        desk = groups.workplace(stock, seat if d.chance(0.6) else stock.make(d.pick("office chair", "chair")), 0.85)
        if d.chance(0.25) or not plan.against_wall(desk, front=0.6, gap=d(0.01, 0.1)):
            plan.in_the_open(desk, 0.3)
    if d.chance(0.2):
        _dining(plan, stock)


def _conference_room(plan: Plan, stock: Stock) -> None:
    d, seat, (width, depth) = (
        plan.dice,
        stock.make(plan.dice.pick("chair", "office chair")),
        np.ptp(plan.corners, axis=0),
    )
    for shrink in (1, 0.8, 0.6, 0.4):
        shape = casework.table_of(
            d, max(1.3, (max(width, depth) - d(2, 3)) * shrink), d(0.9, 1.5), 0.74, d.chance(0.25)
        )
        if plan.in_the_open(groups.table_set(stock, seat, shape), 0.65):
            break


def _classroom(plan: Plan, stock: Stock) -> None:
    """Rows of like tables."""
    d, seat, (low, high) = (
        plan.dice,
        stock.make(plan.dice.pick("chair", "chair", "office chair")),
        (plan.corners.min(0), plan.corners.max(0)),
    )
    sides = d.pick((-1,), (-1,), (-1, 1))
    shape = casework.table_of(d, d(0.7, 1.9), d(0.5, 0.65) + 0.25 * (len(sides) - 1), 0.74)
    width, depth, _ = shape.size
    computers, tables, aisle = d.chance(0.2), d.chance(0.85), d.pick(0.01, d(0.5, 1))
    for y in np.arange(low[1] + 1.3, high[1] - 1, depth + d(0.85, 1.2) * len(sides) if tables else 1.1):
        for x in np.arange(
            low[0] + d(0.5, 0.9) + width / 2, high[0] - 0.8, width + aisle if tables else seat.shape.size[0] + 0.08
        ):
            piece = groups.table_set(stock, seat, shape, sides, 0.3) if tables else Thing(seat.name, seat.shape)
            if computers and tables:
                clutter.rest(d, piece, stock.make("monitor"), (0, 0.1), np.pi)
                clutter.rest(d, piece, stock.make("keyboard"), (0, -0.15), np.pi)
            if len(plan.things) < 65:
                plan.try_add(piece, (x, y + d.around(0.02), 0, d.around(0.015)))


def _lounge(plan: Plan, stock: Stock) -> None:
    d, couch, chair = plan.dice, stock.make("couch", (2.6, 1.2, 1.2)), stock.make("armchair")
    for _ in range(max(1, round(plan.area / d(14, 25)))):
        table = dressed(stock, "coffee table")
        for yaw in np.arange(4) * np.pi / 2:
            seat = d.pick(couch, chair) if yaw % np.pi == 0 else chair
            reach = table.shape.size[int(yaw % np.pi == 0)] / 2 + seat.shape.size[1] / 2 + d(0.3, 0.65)
            if d.chance(0.75):
                table.attach(
                    Thing(seat.name, seat.shape),
                    reach * np.sin(yaw),
                    -reach * np.cos(yaw),
                    0,
                    yaw + d.around(0.1),
                    loose=True,
                )
        plan.in_the_open(table, 1.0)
    for _ in range(d.count(0, 2)):
        plan.against_wall(Thing(couch.name, couch.shape), front=0.4, gap=0.05)
    for _ in range(d.count(0, 3)):
        _dining(plan, stock)


def _library(plan: Plan, stock: Stock) -> None:
    d = plan.dice
    for _ in range(d.count(2, 5)):
        _back_to_wall(plan, lambda: dressed(stock, "bookshelf"), 0.7)
    for _ in range(d.count(0, 3)):
        stack = dressed(stock, "bookshelf")
        plan.in_the_open(
            Thing(
                "bookshelf",
                stack.shape.moved(0, stack.shape.size[1] / 2).add(
                    stack.shape.moved(0, -stack.shape.size[1] / 2, 0, np.pi)
                ),
            ),
            0.7,
        )
    _dining(plan, stock)


def _utility_room(plan: Plan, stock: Stock) -> None:
    for name in plan.dice.pick(
        ("copier", "copier"), ("copier",), ("washing machines",), ("shelf", "shelf", "shelf", "clothes rail")
    ):
        plan.against_wall(dressed(stock, name), front=0.6, gap=0.06)
    if plan.dice.chance(0.55):
        _counters(plan, stock, "cabinet")


def _floor_sitting_room(plan: Plan, stock: Stock) -> None:
    d = plan.dice
    plan.in_the_open(dressed(stock, "low table"), 0.3)
    if d.chance(0.5):
        plan.against_wall(dressed(stock, "floor bed"), front=0.2)
    if d.chance(0.6):
        couch = stock.make("couch", (2.2, 1.1, 1.1)).shape.scaled(1, 1, d(0.6, 0.8))
        plan.against_wall(clutter.strew(stock, Thing("couch", couch), clutter.ON_SOFT, 1.5), front=0.3)
    _back_to_wall(plan, lambda: dressed(stock, "tv stand"))


def _plant_room(plan: Plan, stock: Stock) -> None:
    """Tanks and machines, each with a pipe to the ceiling, among railings."""
    d = plan.dice
    for _ in range(2 + int(plan.area * d(0.04, 0.1))):
        piece = Thing("tank", services.tank(d, plan.height)) if d.chance(0.5) else stock.make("machine")
        top, reach = piece.shape.size[2], d(0.5, 1.5)
        bend = d(top, plan.height)
        path = np.array([(0, 0, top * 0.8), (0, 0, bend), (reach, 0, bend), (reach, 0, d.pick(0, plan.height))])
        piece.attach(Thing("pipe", services.pipe_run(d, path, d(0.04, 0.16), services.coating(d))))
        if d.chance(0.5) or not plan.against_wall(piece, front=0.5, gap=d(0.1, 0.6)):
            plan.in_the_open(piece, 0.4)
    for _ in range(d.count(1, 4)):
        plan.in_the_open(Thing("railing", services.railing(d, d(1.5, 4.5))), 0.2)
    for _ in range(d.count(3, 6)):
        overhead.add_pipes(plan, 0.2)


def _hall(plan: Plan, stock: Stock) -> None:
    d = plan.dice
    plan.against_wall(dressed(stock, "stairs"), front=0.5)
    for _ in range(d.count(0, 2)):
        plan.in_the_open(stock.make("railing"), 0.4)
    for _ in range(d.count(0, 4)):
        plan.in_the_open(stock.make("person"), square=False)
    d.pick(_lounge, _lounge, _classroom, _dining)(plan, stock)


@dataclass(frozen=True)
class Kind:
    share: float
    width: tuple[float, float]
    depth: tuple[float, float]
    furnish: Callable[[Plan, Stock], None]
    setting: Setting
    height: tuple[float, float] | None = None  # where it is not that of a home or an office


KINDS = {
    "bedroom": Kind(16, (3, 4.8), (3.4, 6.5), _bedroom, SLEEPING),
    "living room": Kind(13, (3.4, 5.5), (4, 7), _living_room, HOME),
    "studio apartment": Kind(7, (4.5, 7), (6, 8.5), _studio, HOME),
    "kitchen": Kind(13, (2.4, 5), (3.2, 7), _kitchen, COOKING),
    "bathroom": Kind(8, (1.55, 2.6), (2.6, 3.8), _bathroom, WASHING),
    "washroom": Kind(1, (2.8, 3.8), (3.5, 5.5), _bathroom, WASHING),
    "office": Kind(19, (2.7, 5.5), (3.4, 6.5), _office, WORK),
    "conference room": Kind(7, (3.4, 5.5), (4.2, 8), _conference_room, PUBLIC),
    "classroom": Kind(2, (4.5, 7), (5, 8), _classroom, PUBLIC),
    "lounge": Kind(5, (4, 7), (4.5, 8.5), _lounge, PUBLIC),
    "library": Kind(1.5, (4, 6), (4.5, 7.5), _library, WORK),
    "utility room": Kind(2.5, (2.2, 4), (3, 5.5), _utility_room, WORK),
    "hallway": Kind(3, (1.6, 2.8), (4, 10), lambda plan, stock: None, PUBLIC),
    "floor sitting room": Kind(2.5, (2.6, 4), (3.4, 5), _floor_sitting_room, HOME),
    "plant room": Kind(4, (4, 7), (5, 8.5), _plant_room, INDUSTRIAL, (2.8, 4.5)),
    "hall": Kind(1.5, (6, 8), (7, 10), _hall, PUBLIC, (3.2, 5)),
}


def _hang(plan: Plan, stock: Stock, name: str) -> None:
    d = plan.dice
    special = {
        "tv": lambda: (
            props.flat_screen(d, d(0.8, 1.7)).moved(0, 0.1).box(0.3, (d.pick(0, 0.02), 0.08), (0.15, 0.35), m.black(d))
        ),
        "towel": lambda: textiles.hanging_towel(d),
        "clothes": lambda: textiles.hanging_clothes(d),
        "cabinet": lambda: casework.wall_cabinet(d),
        "lamp": lambda: accessories.wall_lamp(d),
    }
    thing = (
        Thing(name, special[name]())
        if name in special
        else groups.shelves(stock, name, True)
        if name in ("shelf", "bookshelf")
        else stock.make(name, (0.6, 0.2, 0.7))
    )
    middle = {
        "clock": d(1.9, 2.2),
        "lamp": d(1.4, 2.1),
        "speaker": d(1.8, 2.2),
        "vent": d.pick(0.3, plan.height - 0.35),
        "air conditioner": plan.height - d(0.25, 0.45),
        "cabinet": d(1.65, 1.9),
        "towel": d(0.9, 1.4),
        "rail": d(0.85, 1.3),
        "clothes": d(1.2, 1.4),
    }.get(name, d(1.3, 1.7))
    for index in range(1, d.pick(1, 1, 2, 3) if name in ("picture", "towel", "sign") else 1):
        thing.attach(
            Thing(name, thing.shape) if d.chance(0.5) or name == "towel" else stock.make(name),
            index * (thing.shape.size[0] + d(0.04, 0.3)),
            0.002,
            d.pick(0, d.around(0.15)),
            loose=True,
        )
    plan.against_wall(thing, z=max(0.3, middle - thing.shape.size[2] / 2), front=0.2, corner=0, gap=0.002)


def fill(plan: Plan, stock: Stock, setting: Setting) -> None:
    d, perimeter = plan.dice, sum(wall.length for wall in plan.walls)
    pieces = [dressed(stock, d.weighted(setting.furniture)) for _ in range(round(perimeter * d(0.18, 0.65)))]
    for piece in sorted(pieces, key=lambda piece: -np.linalg.norm(piece.shape.size)):
        plan.against_wall(piece, front=0.35, gap=d.pick(0.02, d(0.02, 0.15)))
    for _ in range(round(plan.area * d(0, 0.09))):  # where the middle is still empty
        seat = stock.make(d.pick("chair", "chair", "office chair" if setting is WORK else "chair"))
        piece = (
            dressed(stock, d.pick("armchair", "coffee table", "ottoman", "couch", "desk"))
            if d.chance(0.4)
            else groups.table_set(stock, seat)
        )
        plan.in_the_open(piece, 0.5, square=d.chance(0.8))
    for _ in range(round(perimeter * d(0.18, 0.6))):
        _hang(plan, stock, d.weighted(setting.hung))
    for _ in range(round(perimeter * d(0.12, 0.45) * stock.mess)):
        name = d.weighted(setting.litter)
        thing = dressed(stock, name) if name in (*clutter.CLUTTER, "leaning") else stock.make(name, (1.2, 0.9, 1.5))
        if name == "leaning":
            plan.against_wall(thing, loose=True)
        elif d.chance(0.8 if "chair" in name else 0.2) or not plan.against_wall(
            _turned(thing, d.around(0.25)), gap=d(0.01, 0.15), loose=True
        ):
            plan.in_the_open(thing, square=False, loose=True)
    overhead.add_lights(plan, stock, setting in (HOME, SLEEPING, WASHING, COOKING))


def furnish(d: Dice, models: dict[str, list[Model]], name: str | None = None) -> Plan:
    """A furnished room of the kind `name`, or of any."""
    kind = KINDS[name or d.weighted({name: kind.share for name, kind in KINDS.items()})]
    domestic, wet = kind.setting in (HOME, SLEEPING, WASHING), kind.setting is WASHING
    framed = kind.setting in (WORK, PUBLIC, INDUSTRIAL)
    heights = kind.height or ((2.35, 2.75) if domestic else (2.45, 3.3))
    plan = Plan(d, outline(d, d(*kind.width), d(*kind.depth), framed), d(*heights))
    stock = Stock(d, models, d.pick(d(0.2, 0.7), d(0.5, 1.1), d(0.9, 2.0)))
    for _ in range(0 if wet else d.pick(0, 0, 0, 1, 1, 2)):
        d.pick(*plan.walls).absent = True
    leaf = d.pick(m.wood, m.wood, m.white, m.white, m.plastic)(d)
    trim = d.pick(leaf, leaf, m.white(d), m.plastic(d))
    for index in range(1 if wet else d.pick(1, 1, 2, 2, 3) + 3 * (kind is KINDS["hallway"])):
        shell.add_door(plan, leaf, trim, closet=index > 0 and domestic and d.chance(0.4))
    if kind.setting is SLEEPING and d.chance(0.35):
        shell.add_closet(plan, stock, leaf, trim)
    if domestic and d.chance(0.1):
        overhead.add_slope(plan)
    shell.add_windows(plan, stock, d.pick(0, 0, 0, 1) if wet else d.pick(0, 1, 1, 2, 2, 2, 3, 3), kind.setting.curtains)
    if plan.area > 18 and d.chance(0.15):  # a low dividing wall
        plan.in_the_open(Thing("wall", Shape().box(d(0.8, 2), 0.14, (0, d(0.9, 1.4)), m.wall_paint(d))))
    if d.chance(0.12):
        plan.against_wall(
            Thing("pipe", Shape().drum(d(0.025, 0.07), (0, plan.height), m.casing(d))), corner=0.7, gap=0.04
        )
    if plan.area > 25 and d.chance(0.25):
        column = Shape().drum(d(0.15, 0.33), (0, plan.height), m.wall_paint(d), 1, d.pick(2, 20))
        plan.in_the_open(Thing("column", column), square=False)
    kind.furnish(plan, stock)
    fill(plan, stock, kind.setting)
    if d.chance(0.2 if framed else 0.05):
        overhead.add_pipes(plan, 0.07)
    if plan.height > 2.7 and d.chance(0.6 if kind.setting is INDUSTRIAL else 0.12):
        overhead.add_duct(plan)
    hard = wet or kind.setting in (COOKING, INDUSTRIAL)
    shell.add_shell(
        plan,
        d.pick(m.tiles, m.tiles, m.stone, m.wood)(d)
        if hard
        else d.pick(m.carpet, m.carpet, m.carpet, m.wood, m.wood, m.tiles)(d),
        wet and d.chance(0.6),
        beamed=0.5 if framed else 0.12,
        rugs=0.5 if kind.setting in (HOME, SLEEPING) else 0.12,
    )
    return plan
