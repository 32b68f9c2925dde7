"""Small things, and how they come to lie on, over and under furniture."""

from collections.abc import Mapping

import numpy as np
from scipy.ndimage import maximum_filter

from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.shape import Shape, lattice, near, turn
from sceneseg.datasets.synthetic.stock import Stock, Thing

Odds = Mapping[str, float]
ON_DESKS = {
    "paper": 4,
    "stuffed animal": 0.2,
    "storage bin": 0.4,
    "fan": 0.2,
    "clothes": 0.3,
    "book": 4,
    "object": 4,
    "cup": 2,
    "bottle": 2,
    "box": 1.5,
    "telephone": 1.5,
    "lamp": 1.2,
    "laptop": 1.5,
    "printer": 0.6,
    "plant": 0.5,
    "speaker": 0.6,
    "bag": 0.5,
    "backpack": 0.4,
    "tissue box": 0.5,
}
ON_TABLES = {
    "paper": 1.5,
    "plate": 1,
    "vase": 0.8,
    "lamp": 0.4,
    "book": 3,
    "object": 3,
    "cup": 1.5,
    "bottle": 1.5,
    "bowl": 1,
    "plant": 1,
    "box": 1,
    "laptop": 0.8,
    "bag": 0.6,
    "tissue box": 0.5,
    "telephone": 0.4,
}
ON_CABINETS = {
    "vase": 1,
    "paper": 0.6,
    "kettle": 0.3,
    "stuffed animal": 0.3,
    "towel": 0.3,
    "object": 4,
    "box": 3,
    "book": 2,
    "plant": 1,
    "lamp": 0.8,
    "bottle": 1,
    "printer": 0.8,
    "storage bin": 1,
    "bag": 0.7,
    "clothes": 0.5,
    "speaker": 0.5,
    "microwave": 0.4,
    "tv": 0.5,
    "fan": 0.2,
    "coffee maker": 0.3,
}
ON_BEDSIDES = {
    "lamp": 5,
    "object": 2,
    "book": 1.5,
    "telephone": 1,
    "bottle": 1,
    "tissue box": 1,
    "cup": 0.7,
    "plant": 0.4,
}
ON_SOFT = {
    "stuffed animal": 0.8,
    "paper": 0.3,
    "clothes": 3,
    "blanket": 2,
    "backpack": 1.2,
    "bag": 1,
    "towel": 1,
    "pillow": 1,
    "laptop": 0.4,
    "book": 0.5,
    "object": 0.6,
}
ON_SHELVES = {
    "vase": 0.6,
    "plant": 0.4,
    "paper": 0.7,
    "plate": 0.3,
    "speaker": 0.4,
    "clothes": 0.4,
    "box": 3,
    "object": 4,
    "book": 2,
    "storage bin": 1.5,
    "bottle": 1.5,
    "bag": 0.7,
    "towel": 0.6,
    "bowl": 0.5,
}
ON_BOXES = {"box": 3, "storage bin": 1, "bag": 1, "object": 1}
ON_SILLS = {"plant": 2, "object": 3, "bottle": 2, "book": 1, "cup": 1, "vase": 1}
UNDERNEATH = {"box": 3, "trash can": 3, "backpack": 1.5, "bag": 1, "storage bin": 1, "shoe": 1, "object": 1}
CLUTTER: dict[str, Odds] = {
    **dict.fromkeys(("table", "coffee table", "cart"), ON_TABLES),
    **dict.fromkeys(
        ("cabinet", "dresser", "file cabinet", "wardrobe", "refrigerator", "washing machine", "fireplace", "piano"),
        ON_CABINETS,
    ),
    **dict.fromkeys(("nightstand", "end table"), ON_BEDSIDES),
    **dict.fromkeys(("box", "storage bin"), ON_BOXES),
    **dict.fromkeys(("bench", "ottoman"), ON_SOFT),
}


def _covers(thing: Thing) -> np.ndarray:
    """The bounds [2, 3] of a child in its parent's frame."""
    return thing.shape.moved(*thing.position, thing.yaw).bounds


def rest(
    d: Dice,
    host: Thing,
    item: Thing,
    at: tuple[float, float] | None = None,
    yaw: float | None = None,
    below: float = np.inf,
) -> bool:
    """Lay `item` on a level, free part of `host` under the height `below`: `at` a place, or anywhere."""
    low, high = host.shape.bounds
    taken = [_covers(child) for child in host.children if not child.loose]
    (left, rear, _), (right, front, tall) = item.shape.bounds
    feet = np.array([(left, rear, 0), (left, front, 0), (right, rear, 0), (right, front, 0), (0, 0, 0)]) * 0.75
    yielding = host.name in ("bed", "couch", "armchair", "chair")
    for _ in range(1 if at else 8):
        angle = yaw if yaw is not None else d.pick(d.around(0.15), d.around(0.15), d.angle())
        x, y = at or (d(low[0], high[0]) * 0.9, low[1] + (high[1] - low[1]) * d(0.3, 0.95) ** 1.5)
        places = feet @ turn(angle).T + (x, y, 0)
        levels = host.shape.heights(places[:, :2], below)
        if levels.min() < 0.12 or np.ptp(levels) > (0.12 if yielding else 0.025):
            continue
        z = float(np.median(levels))
        start, stop = places.min(0) + np.array([0, 0, z + 0.02]), places.max(0) + np.array([0, 0, z + tall])
        if z + tall < 2.35 and not any((start < other[1]).all() and (stop > other[0]).all() for other in taken):
            host.attach(item, x, y, z, angle).resting = True
            return True
    return False


def strew(stock: Stock, host: Thing, odds: Odds, count: float, below: float = np.inf) -> Thing:
    """Try about `count` things on `host`, more or fewer as the room is messy or tidy."""
    for _ in range(stock.dice.arrays.poisson(count * stock.mess)):
        name = stock.dice.weighted(odds)
        rest(stock.dice, host, stock.make(name, (1.2 if name == "tv" else 0.6, 0.6, 0.8)), below=below)
    return host


def scatter_papers(d: Dice, host: Thing, count: int) -> None:
    """Pens, cables and scraps, too slight to be an object: it counts as part of `host`."""
    litter = Thing(host.name, host.shape)
    for _ in range(count):
        size = (d(0.04, 0.12), d(0.04, 0.15), d(0.01, 0.05))
        rest(
            d,
            litter,
            Thing("", Shape().box(size[0], size[1], (0, size[2]), d.pick(m.white, m.printed, m.plastic)(d))),
            below=1.15,
        )
    host.shape = Shape().add(host.shape, *(piece.shape.moved(*piece.position, piece.yaw) for piece in litter.children))


def throw_over(d: Dice, host: Thing, name: str) -> None:
    """Spread cloth over part of `host`, following its shape."""
    (low, high), size = host.shape.bounds, d(0.6, 1.8) if name == "blanket" else d(0.35, 0.6)
    steps = np.linspace(-size / 2, size / 2, 12)
    grid = lattice(steps[:, None], steps * d(0.5, 1), 0) @ turn(d.pick(0, d.angle())).T
    grid += 0.03 * d.waves(grid, 0.5)[..., None] + d.arrays.uniform(low * 0.6, high * 0.7)
    grid = grid.clip(low + 0.03, high - 0.03)
    levels = host.shape.heights(grid[..., :2].reshape(-1, 2), 1.1).reshape(12, 12)
    if levels.min() > 0.25:
        loft = np.pad(d(0.02, 0.05) * (1 + np.abs(d.waves(grid[1:-1, 1:-1], 0.3))), 1)
        grid[..., 2] = maximum_filter(levels, 2) + loft
        host.attach(Thing(name, Shape().sheet(grid, m.fabric(d, 0.5)), resting=True))


def hang_on_back(d: Dice, seat: Thing) -> None:
    """A jacket over the back of a chair."""
    points = seat.shape.arrays()[0]
    top = points[:, 2].max()
    crest = points[points[:, 2] > top - 0.15]
    low, high = crest.min(0), crest.max(0)
    across, through = (low[0] - 0.04, high[0] + 0.04), near((low[1] + high[1]) / 2, d(0.14, 0.2))
    jacket = Shape().soft(across, through, (top - d(0.35, 0.6), top + 0.04), m.fabric(d), 0.06)
    seat.attach(Thing("clothes", jacket.rumpled(d, 0.012, 0.25), resting=True))


def stow_under(stock: Stock, host: Thing, count: float) -> None:
    """Try about `count` things on the floor beneath `host`."""
    d, (low, high) = stock.dice, host.shape.bounds
    for _ in range(d.arrays.poisson(count * stock.mess)):
        item, place = (
            stock.make(d.weighted(UNDERNEATH), (0.5, 0.5, 0.55)),
            np.array([d(low[0], high[0]), d(low[1], high[1])]) * 0.8,
        )
        (x0, y0, _), (x1, y1, tall) = item.shape.bounds
        feet = np.array([(x0, y0), (x0, y1), (x1, y0), (x1, y1), (0, 0)]) + place
        if tall < high[2] - 0.1 and not np.isfinite(host.shape.heights(feet, tall + 0.05)).any():
            host.attach(item, *place, loose=True)
