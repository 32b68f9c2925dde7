"""Cutting a large surface into overlapping tiles, storey by storey, and joining the objects found in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sceneseg.core.surface import Surface
from sceneseg.geometry.measures import measure

MAX_TILE_SUPERPOINTS = 5000  # the decoder's cost grows with their square
MAX_TILE_POINTS = 1_000_000
MARGIN = 1.0  # metres of context around a tile's core
_LEAST_ROOM = 4.0  # square metres of surface, from a metre above a floor, that make it a storey
_SAME_IOU = 0.5  # on the part of the surface that two tiles share


@dataclass(frozen=True, eq=False)
class Tile:
    superpoints: np.ndarray  # int [m], rising: the core and its margin
    core: np.ndarray  # bool [m]; every superpoint is in the core of exactly one tile

    def cut(self, surface: Surface) -> tuple[Surface, np.ndarray]:
        """The tile as a surface of its own, and its rising points in the whole."""
        if len(self.superpoints) == len(surface.sizes):
            return surface, np.arange(len(surface.xyz))
        numbers = np.full(len(surface.sizes), -1, np.int32)
        numbers[self.superpoints] = np.arange(len(self.superpoints))
        points = np.flatnonzero(numbers[surface.superpoints] >= 0)
        rgb, shade = (None if values is None else values[points] for values in (surface.rgb, surface.shade))
        labels = numbers[surface.superpoints[points]]
        return Surface(surface.xyz[points], rgb, surface.normals[points], labels, surface.spacing, shade), points


def fits_one_tile(sizes: np.ndarray) -> bool:
    """Whether the network can take superpoints with these numbers of points at once."""
    return len(sizes) <= MAX_TILE_SUPERPOINTS and sizes.sum() <= MAX_TILE_POINTS


def whole_tile(surface: Surface) -> Tile:
    return Tile(np.arange(len(surface.sizes)), np.ones(len(surface.sizes), bool))


def split(surface: Surface) -> list[Tile]:
    """Tiles that each lie on one storey, because the network reads heights above a single floor."""
    storeys = _storeys(surface)
    members = (np.flatnonzero(storeys == storey) for storey in np.unique(storeys))
    return [tile for part in members for tile in _halve(Tile(part, np.ones(len(part), bool)), surface, MARGIN)]


def _storeys(surface: Surface) -> np.ndarray:
    """int [M]: each superpoint's storey. A level with no room above it, such as a roof, belongs to the one below."""
    measures = measure(surface)
    levels = np.searchsorted(measures.floors, measures.ground)
    tall = measures.middles[:, 2] > measures.ground + 1
    lived_in = np.bincount(levels, measures.areas * tall) >= _LEAST_ROOM
    return np.maximum(np.cumsum(lived_in), 1)[levels]


def _halve(tile: Tile, surface: Surface, margin: float) -> Iterator[Tile]:
    """The tile, halved until the parts fit."""
    if fits_one_tile(surface.sizes[tile.superpoints]) or len(tile.superpoints) == 1:
        yield tile
        return
    centers = surface.centers[tile.superpoints].astype(np.float64)
    axis = int(np.ptp(centers[tile.core], axis=0).argmax())
    length = np.ptp(centers[tile.core, axis])
    margin = min(margin, length / 4)  # or very dense superpoints would never fit
    ranked = np.flatnonzero(tile.core)[np.argsort(centers[tile.core, axis], kind="stable")]
    if len(ranked) == 1:
        yield Tile(tile.superpoints[tile.core], np.ones(1, bool))
        return
    for half in np.split(ranked, [_best_cut(centers[ranked, axis], margin)]):
        core = np.zeros(len(centers), bool)
        core[half] = True
        near = core | ((centers > centers[half].min(0) - margin) & (centers < centers[half].max(0) + margin)).all(1)
        yield from _halve(Tile(tile.superpoints[near], core[near]), surface, margin)


def _best_cut(positions: np.ndarray, margin: float) -> int:
    """The index, in the middle of rising `positions`, that has the fewest of them within `margin`."""
    cuts = np.arange(max(len(positions) * 35 // 100, 1), max(len(positions) * 65 // 100, 2))
    above, below = np.searchsorted(positions, [positions[cuts - 1] + margin, positions[cuts] - margin])
    return int(cuts[(above - below).argmin()])


def gather(tiles: Sequence[Tile], values: Sequence[np.ndarray]) -> np.ndarray:
    """[M, ...]: each superpoint's value in the tile whose core holds it."""
    order = np.argsort(np.concatenate([tile.superpoints[tile.core] for tile in tiles]))
    return np.concatenate([part[tile.core] for tile, part in zip(tiles, values, strict=True)])[order]


def join(
    tiles: Sequence[Tile], owners: Sequence[np.ndarray], scores: Sequence[np.ndarray], sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One set of objects from each tile's `owners` [m] and `scores` [k].

    Returns the object of each superpoint (int32 [M], or -1) and, for each object, the index among all the tiles'
    objects of the one that speaks for it. A tile is believed about the objects that lie mostly in its core.
    """
    starts = np.cumsum([0, *map(len, scores)])
    numbered = [np.where(owner >= 0, owner + start, -1) for owner, start in zip(owners, starts, strict=False)]
    same = _same_objects(tiles, numbered, starts[-1], sizes)
    pieces = [
        (tile.superpoints[owner == k], tile.core[owner == k])
        for tile, owner, part in zip(tiles, owners, scores, strict=True)
        for k in range(len(part))
    ]
    at_home = np.array([2 * sizes[members[core]].sum() >= sizes[members].sum() for members, core in pieces], bool)
    speakers: dict[int, int] = {}
    joined = np.full(len(sizes), -1, np.int32)
    for index in np.lexsort((-np.concatenate(scores), ~at_home)):
        members, core = pieces[index]
        free = joined[members] < 0
        if same[index] not in speakers and 2 * sizes[members[free]].sum() < sizes[members].sum():
            continue  # a second opinion on what is already taken
        if len(claimed := members[free & (core | at_home[index])]):
            joined[claimed] = speakers.setdefault(same[index], index)
    chosen = np.array(list(speakers.values()), int)
    numbers = np.full(starts[-1] + 1, -1, np.int32)
    numbers[chosen] = np.arange(len(chosen))
    return numbers[joined], chosen


def _same_objects(tiles: Sequence[Tile], owners: Sequence[np.ndarray], count: int, sizes: np.ndarray) -> np.ndarray:
    """int [count]: equal for the objects of different tiles that agree where those tiles overlap."""
    links = [np.empty((2, 0), int)]
    for a, b in combinations(range(len(tiles)), 2):
        shared, in_a, in_b = np.intersect1d(tiles[a].superpoints, tiles[b].superpoints, True, True)
        if len(shared):
            table = sparse.csr_array((sizes[shared], (owners[a][in_a] + 1, owners[b][in_b] + 1))).tocoo()
            union = table.sum(1)[table.row] + table.sum(0)[table.col] - table.data
            agree = (table.row > 0) & (table.col > 0) & (table.data > _SAME_IOU * union)
            links.append(np.stack([table.row[agree], table.col[agree]]) - 1)
    pairs = np.hstack(links)
    return connected_components(sparse.csr_array((np.ones(pairs.shape[1]), tuple(pairs)), (count, count)))[1]
