"""The layout of a storey: a footprint cut into cells along the middle lines of its walls."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from sceneseg.datasets.synthetic.dice import Dice

_FAR = 100.0  # metres


@dataclass(frozen=True, eq=False)
class Cell:
    kind: str  # one of `layout.KINDS`
    polygon: shapely.Polygon


def footprint(d: Dice, is_office: bool, slanted: bool) -> shapely.Polygon:
    """A rectangle along x; if `slanted`, with one end askew or a corner cut off."""
    length, depth = (d(13, 22), d(8.5, 12)) if is_office else (d(9.5, 14), d(7.5, 10))
    end = [(length, 0.0), (length, depth)]
    if slanted:
        end = d.pick(
            [(length, 0.0), (length + d(1, 3), depth)],
            [(length, 0.0), (length, depth - 1.8), (length - d(1.2, 2.2), depth)],
        )
    return shapely.Polygon([(0, 0), *end, (0, depth)])


def cut_into_cells(d: Dice, whole: shapely.Polygon, is_office: bool, slanted: bool) -> list[Cell]:
    """A corridor along x with rooms on both sides. In a flat it ends at a large room; in an office it may branch."""
    length, depth = whole.exterior.coords[1][0], whole.bounds[3]
    width = d(1.4, 2.2) if is_office else d(1.15, 1.7)
    south = (depth - width) * d(0.42, 0.58)
    stop = _FAR if is_office and not slanted else length - d(3.6, 5)
    corridor, pieces = shapely.box(-1, south, stop, south + width), []
    for low, high in ((0, south), (south + width, depth)):
        row = _row(d, low, high, min(stop, length), is_office, slanted)
        if is_office and len(row) > 3 and d.chance(0.4):  # a branch takes a strip of the row
            left = row[2].bounds[0]
            branch = row[2].intersection(shapely.box(left, low, left + width, high))
            if row[2].bounds[2] - left > width + 2.2 and branch.area > 0.99 * width * (high - low):
                corridor, row[2] = corridor.union(branch), row[2].difference(branch)
        pieces += row
    large = [_end_room(d, whole, stop, is_office)] if stop < length else []
    pieces = sorted((piece.intersection(whole) for piece in pieces), key=lambda piece: piece.area)
    if is_office:
        kinds = [d.pick("washroom", "utility room"), *(_office_kind(d, piece.area) for piece in pieces[1:])]
    else:
        kinds = ["bathroom", "kitchen", *(d.pick("bedroom", "bedroom", "bedroom", "office") for _ in pieces[2:])]
    cells = [Cell(kind, piece) for kind, piece in zip(kinds, pieces, strict=False)]
    return [Cell("hallway", corridor.intersection(whole)), *cells, *(cell for cells in large for cell in cells)]


def _row(d: Dice, low: float, high: float, length: float, is_office: bool, slanted: bool) -> list[shapely.Polygon]:
    """Rooms side by side. If `slanted`, some of the walls between them are."""
    count = max(1, round(length / (d(3.2, 4.6) if is_office else d(2.8, 3.6))))
    spare = length - 2.1 * count
    cuts = np.append(0, np.cumsum(2.1 + max(spare, 0) * d.arrays.dirichlet(np.full(count, 2.5))))
    cuts *= length / cuts[-1]
    room = np.minimum(np.diff(cuts)[:-1], np.diff(cuts)[1:]) - 1.9
    leans = [0, *(d.pick(-1, 1) * min(0.6, gap / 2) * (slanted and gap > 0.4 and d.chance(0.5)) for gap in room), 0]
    return [
        shapely.Polygon([(a - lean_a, low), (b - lean_b, low), (b + lean_b, high), (a + lean_a, high)])
        for (a, lean_a), (b, lean_b) in pairwise(zip(cuts, leans, strict=True))
    ]


def _end_room(d: Dice, whole: shapely.Polygon, start: float, is_office: bool) -> list[Cell]:
    """The whole depth of the building, or an L around a small room in its corner."""
    room, kind = whole.intersection(shapely.box(start, -1, _FAR, _FAR)), "lounge" if is_office else "living room"
    if d.chance(0.5):
        return [Cell(kind, room)]
    corner = shapely.box(start, 0, start + d(1.7, 2.2), d(1.9, 2.5))
    return [
        Cell(kind, room.difference(corner)),
        Cell("utility room" if is_office else d.pick("bathroom", "utility room"), corner),
    ]


def _office_kind(d: Dice, area: float) -> str:
    return d.weighted({"office": 6, "conference room": 3 * (area > 15), "kitchen": 0.7, "library": 0.5 * (area > 18)})
