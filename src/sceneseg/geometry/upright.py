"""Which way is up, from how rooms are built and furnished."""

from itertools import pairwise

import numpy as np

from sceneseg.core.frame import METRES
from sceneseg.geometry.axes import Sketch

# Rotations that turn each axis of a file into z. Their last rows are those axes.
TURNS = {
    "z": np.eye(3),
    "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "x": np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]]),
}
TURNS |= {f"-{name}": turn * [[1], [-1], [-1]] for name, turn in TURNS.items()}

LEVEL = 0.93  # the cosine, to an axis, of a normal that faces along it
_COLUMNS = 24  # across the scan's footprint
_WEIGHTS = np.array([1.0, 1.7, 3.3, 4.6, 2.2, 2.5, 3.8, 3.0, 1.0])  # log odds of `cues`, fitted on generated rooms
_USUAL = {"z": 0.0, "y": -0.7, "-y": -2.0, "-z": -3.0, "x": -3.0, "-x": -3.0}  # log odds of each axis in a file
_HINTED = 2.0  # in place of that, for the axis that the file's format prescribes
_UNALIGNED = -5.0  # for a direction far from every likely axis


def cues(view: Sketch) -> np.ndarray:
    """Signs, each between about -1 and 1, that z is up in `view`, whose axes follow the walls."""
    low, high = np.quantile(view.xyz, [0.005, 0.995], 0)
    size = np.maximum(high - low, view.cell)
    place = ((view.xyz - low) / size).clip(0, 1)
    height, facing = place[:, 2], np.abs(view.normals)
    level, oblique = facing[:, 2] > LEVEL, facing.max(1) < 0.94
    slabs = np.maximum(3 * view.cell / size, 0.08)
    *walls, (floor, ceiling) = (_closed_ends(view, place, size, axis, slabs[axis]) for axis in range(3))
    misfit = min(abs(np.log(size[2] * METRES[unit] / 2.75)) for unit in ("m", "cm", "mm", "ft"))
    inner = (np.abs(place - 0.5) < 0.5 - np.maximum(2 * view.cell / size, 0.08)).all(1)

    def mean(values: np.ndarray) -> float:
        return values.sum() / max(len(values), 0.02 * len(height))  # a few points say little

    return np.array([
        floor - ceiling,  # floors are scanned more often than ceilings
        np.min(walls) * (floor - ceiling),  # above all when no wall is missing
        floor + ceiling,  # both are wide and flat
        mean((facing[oblique, 2] < 0.2) - (facing[oblique, :2] < 0.2).mean(1)),  # what is turned still stands upright
        mean(1 - 2 * height[level & (np.abs(height - 0.5) < 0.5 - slabs[2])]),  # seats and tables are low
        mean(1 - 2 * height[inner]),  # so is what stands away from the walls
        mean(1 - 2 * height[oblique & (np.abs(height - 0.5) < 0.45)]),  # and so is clutter
        np.tanh(np.log(np.sqrt(size[0] * size[1]) / size[2])),  # rooms are wider than tall
        -np.sqrt(floor * ceiling) * np.clip((misfit - 0.2) / 0.15, 0, 1),  # and 2.2 to 3.4 m high, in some unit
    ])  # fmt: skip


def _closed_ends(view: Sketch, place: np.ndarray, size: np.ndarray, axis: int, slab: float) -> list[float]:
    """The share of the scan's outline, seen along `axis`, that a plane closes at its low and at its high end."""
    columns = _footprint(np.delete(place * size, axis, 1), view.cell)
    across = np.abs(view.normals[:, axis]) > LEVEL
    ends = place[:, axis] < slab, place[:, axis] > 1 - slab
    return [len(np.unique(columns[across & end])) / (columns.max() + 1) for end in ends]


def storeys(view: Sketch) -> list[tuple[float, float]]:
    """The bottom and top of each storey, rising, if z is up. Floors and ceilings are the widest level planes."""
    z = view.xyz[:, 2]
    bottom, top = np.quantile(z, [0.005, 0.995])
    level = np.abs(view.normals[:, 2]) > LEVEL
    slab = max(view.cell, (top - bottom) / 60)
    steps = np.arange(bottom, top + slab, slab / 2)
    columns, heights = _footprint(view.xyz[:, :2], view.cell)[level], z[level]
    cover = np.array([len(np.unique(columns[np.abs(heights - step) < slab])) for step in steps])
    wide = steps[cover >= 0.5 * cover.max()]
    ends = np.array([bottom, *wide, top])
    gaps = np.diff(ends)
    between = [(low, high) for low, high in pairwise(ends) if high - low > max(0.6 * gaps.max(), 4 * slab)]
    # Storeys are alike in height and fill the scan. The space under a room's tables is no storey.
    if len(between) < 2 or sum(high - low for low, high in between) < 0.5 * (top - bottom):
        return [(bottom, top)]
    return [(low - slab, high + slab) for low, high in between]


def _evidence(view: Sketch) -> float:
    """The log odds that z is up, in the scan as a whole or storey by storey."""
    whole, spans, z = cues(view) @ _WEIGHTS, storeys(view), view.xyz[:, 2]
    if len(spans) == 1:
        return whole
    parts = [inside for low, high in spans if (inside := (z >= low - view.cell) & (z <= high)).any()]
    odds = [cues(Sketch(view.xyz[part], view.normals[part], view.cell)) @ _WEIGHTS for part in parts]
    return max(whole, float(np.mean(odds))) if odds else whole


def _footprint(xy: np.ndarray, cell: float) -> np.ndarray:
    """int [n]: the number of each point's column in a coarse grid over the ground."""
    side = max(np.sqrt(np.ptp(xy, axis=0).prod()) / _COLUMNS, 2 * cell)
    grid = ((xy - xy.min(0)) / side).astype(np.int64)
    cells = grid[:, 0] * (grid[:, 1].max() + 1) + grid[:, 1]
    return (np.cumsum(np.bincount(cells) > 0) - 1)[cells]


def camera_axis(points: np.ndarray) -> str | None:
    """The up axis of a camera at the origin, if `points` [n, 3] fill its view evenly, as a single depth frame does."""
    depth = points[:, 2]
    if not ((depth > 0).all() or (depth < 0).all()):
        return None
    pixels = points[:, :2] / depth[:, None]
    if np.abs(pixels).max() > 2 or np.ptp(pixels, axis=0).min() < 0.4:
        return None
    # The edges of a picture are straight: its rim stays at the same angle, however near or far the surface is.
    low, high = np.quantile(pixels, [0.002, 0.998], 0)
    counts = np.histogram2d(pixels[:, 0], pixels[:, 1], 10, np.column_stack([low, high]))[0]
    centred = (np.abs(low + high) < 0.3 * (high - low)).all()
    if not centred or np.mean(counts > 0.1 * counts.mean()) < 0.75 or np.ptp(depth) < 0.3 * np.abs(depth).max():
        return None
    return "-y" if depth[0] > 0 else "y"


def rank_ups(view: Sketch, axes: np.ndarray, hint: str | None, camera: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The six directions [6, 3] along the rows of `axes`, likeliest to be up first, and their log odds."""
    rotations = [turn @ axes for turn in TURNS.values()]
    ups = np.array([rotation[2] for rotation in rotations])
    odds = np.array([_evidence(view.turned(rotation)) for rotation in rotations])
    if camera:  # a single view shows too little of a room, but cameras are held upright and look a little down
        odds = odds / 4 + 20 * ups @ (TURNS[camera][2] + [0, 0, -0.4 if camera == "-y" else 0.4])
    else:
        usual = np.array([_HINTED if name == hint else _USUAL[name] for name in TURNS])
        cosines = ups @ np.array([turn[2] for turn in TURNS.values()]).T
        odds += np.maximum((usual + 10 * (cosines - 1) + (cosines > 0.998)).max(1), _UNALIGNED)
    order = np.argsort(-odds, kind="stable")
    return ups[order], odds[order]
