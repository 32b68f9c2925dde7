"""The faces of a storey's walls: straight lines fitted, from above, to its upright surfaces."""

from dataclasses import dataclass, replace

import numpy as np

from sceneseg.core.labels import group_rows
from sceneseg.geometry.cells import cell_keys, renumber
from sceneseg.structure.points import HEADROOM, Points, Role
from sceneseg.structure.profiles import COLUMN, columns_of, count_columns, cover, crossed, runs

_FLAT = 0.035  # metres from its line within which a point is on a face
_ALIGNED = np.cos(np.radians(35))  # of a point's normal with its face's
_GAP = 0.4  # metres of nothing that end a face
_SHORTEST = 0.18  # metres
_LEAST_AREA = 0.2  # square metres of a face
_SQUARING = 0.05  # metres by which its ends may be moved to lay a face along an axis
_FURNITURE = 0.7  # metres before a wall within which furniture may hide it
_BEHIND_CURTAIN = 0.1  # metres from a curtain to its wall
_UNDER_CEILING = 0.25  # metres from the ceiling within which whatever is upright is taken for wall
_CEILING_SAMPLE = 40  # points that give the ceiling's height at one place
_WIDEST_LINTEL, _HIGHEST_LINTEL = 3.0, 2.45  # metres; beyond these it is a beam, which divides nothing


@dataclass(frozen=True, eq=False)
class Line:
    start: np.ndarray  # float64 [2]
    end: np.ndarray

    @property
    def length(self) -> float:
        return float(np.hypot(*(self.end - self.start)))

    @property
    def direction(self) -> np.ndarray:
        return (self.end - self.start) / self.length


@dataclass(frozen=True, eq=False)
class Face(Line):
    """One side of a wall. Its front, where the room is, lies to the left of the way from `start` to `end`."""

    seen: np.ndarray  # bool [columns]: where a wall, or the lintel over a doorway, stands
    top: float  # metres above the floor
    sided: bool  # False where the front cannot be told from the back
    divides: bool  # False for a screen, a low wall or furniture, which bounds a room only where nothing lies behind
    hidden: bool = False  # True where a curtain hides it altogether

    def stretches(self) -> list[np.ndarray]:
        """The ends [2, 2] of each stretch that was seen."""
        shares = (np.array(run)[:, None] / len(self.seen) for run in runs(self.seen))
        return [self.start + share * (self.end - self.start) for share in shares]


def find_faces(points: Points, labelled: bool) -> list[Face]:
    """The faces in a storey. Unless walls are `labelled`, any upright surface without a class may be one."""
    walled = points.has_role(Role.WALL, Role.WALL if labelled else Role.NONE) | _under_ceiling(points)
    points = replace(points, roles=np.where(walled & points.upright, np.int8(Role.WALL), points.roles))
    upright = points.upright & (points.z > 0.1)
    lines = _fit_lines(points[upright & walled])
    faces = [face for line in lines if (face := _describe(points, *line))]
    glazed = _fit_lines(points[upright & (points.roles == Role.WINDOW)])
    faces += [face for line in glazed if _is_glass_wall(points, *line) and (face := _describe(points, *line))]
    if not faces:
        return []
    faces += _behind_curtains(points)
    usual_top = np.quantile([f.top for f in faces], 0.7, weights=[f.length for f in faces], method="inverted_cdf")
    least = max(1.0, 0.6 * min(usual_top, 2.8)) if labelled else max(1.0, 0.85 * min(usual_top, 2.4))
    return [replace(face, divides=face.divides and face.top >= least) for face in faces]


def _under_ceiling(points: Points) -> np.ndarray:
    """bool [n]: upright things that reach the ceiling beside them. Its height may differ from room to room."""
    ceiling, found = points[points.ceiling], np.zeros(len(points), bool)
    if not len(ceiling) or ceiling.areas.sum() <= 0.3 * points.areas[points.floor].sum():
        return found
    from scipy.spatial import cKDTree

    rows = np.flatnonzero(points.upright & (points.z > HEADROOM) & ~points.has_role(Role.WALL, Role.CURTAIN, Role.NONE))
    _, nearest = cKDTree(ceiling.xyz[:, :2], balanced_tree=False).query(points.xyz[rows, :2], _CEILING_SAMPLE)
    heights = np.median(ceiling.z.take(nearest, mode="clip"), 1)
    found[rows] = points.z[rows] > heights - _UNDER_CEILING
    return found


def _fit_lines(points: Points) -> list[tuple[np.ndarray, np.ndarray]]:
    """The ends of straight runs of points, each grown from the tallest column that is still free."""
    columns = _columns(points)
    free, lines = np.ones(len(columns), bool), []
    seeds = np.argsort(-columns.areas, kind="stable")
    for seed in seeds[columns.areas[seeds] > 0.006]:
        if not free[seed]:
            continue
        members, middle, direction = _grow(columns, free, seed)
        free[members] = free[seed] = False
        along = (columns.xyz[members, :2] - middle) @ direction
        if len(members) and np.ptp(along) >= _SHORTEST and columns.areas[members].sum() >= _LEAST_AREA:
            lines.append((middle + along.min() * direction, middle + along.max() * direction))
    return lines


def _columns(points: Points) -> Points:
    """One point for each upright stack of points that face alike."""
    angles = np.arctan2(points.normals[:, 1], points.normals[:, 0])
    heading = np.round(angles / (np.pi / 4)) % 4
    stack = renumber(cell_keys(np.column_stack([points.xyz[:, :2], heading]), 0.04))
    areas = np.bincount(stack, points.areas)
    x, y, cos, sin = (
        np.bincount(stack, points.areas * values) / areas
        for values in (points.xyz[:, 0], points.xyz[:, 1], np.cos(2 * angles), np.sin(2 * angles))
    )
    angles, zeros = np.arctan2(sin, cos) / 2, np.zeros(len(areas))
    normals = np.column_stack([np.cos(angles), np.sin(angles), zeros])
    return Points(np.column_stack([x, y, zeros]), normals, areas, zeros, zeros)


def _grow(columns: Points, free: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit a line and gather the columns on it, by turns. Gives the columns, and the line's middle and direction."""
    middle, normal = columns.xyz[seed, :2], columns.normals[seed, :2]
    members, low, high, reach = np.empty(0, np.intp), 0.0, 0.0, _GAP
    for _ in range(12):
        direction = np.array([normal[1], -normal[0]])
        ends = middle + np.outer((low - reach, high + reach), direction)
        rows = columns.rows_within(ends.min(0) - _FLAT, ends.max(0) + _FLAT)
        rows = rows[free[rows]]
        offsets = columns.xyz[rows, :2] - middle
        along = offsets @ direction
        close = (np.abs(offsets @ normal) < _FLAT) & (np.abs(columns.normals[rows, :2] @ normal) > _ALIGNED)
        close &= (along > low - reach) & (along < high + reach)
        found = _heaviest_run(rows[close], along[close], columns.areas)
        if len(found) in (0, len(members)):
            break
        members, weights = found, columns.areas[found] / columns.areas[found].sum()
        middle = weights @ columns.xyz[members, :2]
        offsets = columns.xyz[members, :2] - middle
        # The normals steady a short run; the positions take over as it grows.
        tangents = columns.normals[members, 0] + 1j * columns.normals[members, 1]
        spread = weights @ ((offsets[:, 0] + 1j * offsets[:, 1]) ** 2 - 0.05**2 * tangents**2)
        angle = np.angle(spread) / 2
        normal = np.array([-np.sin(angle), np.cos(angle)])
        along = offsets @ np.array([normal[1], -normal[0]])
        low, high = along.min(), along.max()
        reach = max(_GAP, high - low)
    return members, middle, np.array([normal[1], -normal[0]])


def _heaviest_run(rows: np.ndarray, along: np.ndarray, areas: np.ndarray) -> np.ndarray:
    if not len(rows):
        return rows
    order = np.argsort(along)
    run = np.append(0, np.cumsum(np.diff(along[order]) > _GAP))
    return rows[order][run == np.bincount(run, areas[rows[order]]).argmax()]


def _squared(start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The line turned about its middle onto the nearer axis, if that hardly moves it."""
    middle, half = (start + end) / 2, (end - start) / 2
    across = np.abs(half).argmin()
    length = 2 * np.abs(half).max()
    if abs(half[across]) < min(_SQUARING + 0.01 * min(length, 4), 0.25 * length):
        half[across] = 0
    return middle - half, middle + half


def _wall_beside(near: Points, reach: float) -> float:
    """Square metres of wall that run along a line, within `reach` metres of it. `near` is in the line's frame."""
    parallel = (near.roles == Role.WALL) & (np.abs(near.normals[:, 1]) > 0.9)
    return float(near.areas[parallel & (np.abs(near.xyz[:, 1]) < reach)].sum())


def _is_glass_wall(points: Points, start: np.ndarray, end: np.ndarray) -> bool:
    """Whether a line of window stands by itself, and is not the pane in a wall."""
    length = np.hypot(*(end - start))
    return bool(length > 0.8 and _wall_beside(points.along(start, end, 0.45, 0.45), 0.45) < 0.2 * length)


def _behind_curtains(points: Points) -> list[Face]:
    """A face behind each long curtain that shows no wall above, below or between its panels, and no floor beyond."""
    curtains, faces = points[points.roles == Role.CURTAIN], []
    for rows in group_rows(curtains.instance).values():
        xy = curtains.xyz[rows, :2].astype(float)
        middle = xy.mean(0)
        angle = np.angle((((xy - middle) @ (1, 1j)) ** 2).sum()) / 2
        direction = np.array([np.cos(angle), np.sin(angle)])
        span = np.quantile((xy - middle) @ direction, [0.005, 0.995])
        if np.ptp(span) < 0.8:
            continue
        start, end = _squared(*(middle + span[:, None] * direction))
        near = points.along(start, end, 1.0, 1.0)
        y = near.xyz[:, 1]
        indoors = near.has_role(Role.FLOOR, Role.CEILING, Role.THING)
        left, right = (near.areas[indoors & (side * y > 0.3)].sum() for side in (1, -1))
        if _wall_beside(near, 0.35) < 0.3 * np.ptp(span) and min(left, right) < 0.25 * max(left, right):
            back = direction[::-1] * (1, -1) * _BEHIND_CURTAIN
            ends = (start + back, end + back) if left > right else (end - back, start - back)
            whole = np.ones(count_columns(np.hypot(*(end - start))), bool)
            faces.append(Face(*ends, whole, float(curtains.z[rows].max()), sided=True, divides=True, hidden=True))
    return faces


def _walls_overhead(near: Points, on_line: np.ndarray, low: np.ndarray) -> np.ndarray:
    """bool [columns]: where a line that shows only overhead is a lintel, or a wall behind furniture; and no beam.

    `low` marks the columns in which it shows lower down.
    """
    count, above = len(low), on_line & (near.z >= HEADROOM)
    high, column, found = cover(near, above, count) > 0.06, columns_of(near.xyz[:, 0], count), np.zeros(count, bool)
    eye_level = ~near.level & ~on_line & (near.z > 1.3) & (near.z < HEADROOM)
    screened = cover(near, eye_level & (near.roles != Role.WALL), count, 7) > 0.1
    passable = crossed(near, near.level & (near.z < HEADROOM), count)
    backed = cover(near, eye_level & (near.roles == Role.WALL) & (np.abs(near.xyz[:, 1]) < 0.35), count) > 0.1
    for first, last in runs(high & ~low, gap=0.1):
        width, underside = (last - first) * COLUMN, near.z[above & (column >= first) & (column < last)].min(initial=9)
        is_lintel = width <= min(_WIDEST_LINTEL, 2.5 * (low & high).sum() * COLUMN) and underside < _HIGHEST_LINTEL
        is_hidden = screened[first:last].mean() > 0.6 and (passable | backed)[first:last].mean() < 0.3
        found[first:last] = is_lintel or is_hidden
    return found


def _describe(points: Points, start: np.ndarray, end: np.ndarray) -> Face | None:
    """What stands along a line, and which way it faces. None if it is only a beam."""
    near, count = points.along(start, end, _FURNITURE, _FURNITURE), count_columns(np.hypot(*(end - start)))
    y, level = near.xyz[:, 1], near.level
    on_line = near.has_role(Role.WALL, Role.WINDOW, Role.DOOR) & ~level & (np.abs(y) < _FLAT)
    low = cover(near, on_line & (near.z > 0.1) & (near.z < HEADROOM), count) > 0.2
    column = columns_of(near.xyz[:, 0], count)
    seen = low | _walls_overhead(near, on_line, low)
    if not seen.any():
        return None
    tops, leaning = np.zeros(count // 4 + 1), on_line | ((near.roles == Role.WALL) & (np.abs(y) < 0.1))
    np.maximum.at(tops, column[leaning] // 4, near.z[leaning])
    top = float(np.quantile(tops[tops > 0], 0.65))  # a lamp over a low wall does not make it tall
    roof = near.z[near.ceiling & ~on_line & (np.abs(y) < 0.3)]
    reaches_roof = len(roof) < count or top > min(np.median(roof) - 0.45, 2.4)
    beside = (np.abs(y) > 0.02) & (np.abs(y) < 0.08) & seen[column]
    # Floor and ceiling tell its front. Other things may also stand in a recess behind it.
    for signs in (level & near.has_role(Role.FLOOR, Role.CEILING), level | near.has_role(Role.THING, Role.CURTAIN)):
        left, right = (float(near.areas[beside & signs & (side * y > 0)].sum()) for side in (1, -1))
        if sided := max(left, right) > 2 * min(left, right) + 0.01:
            break
    if right > left:
        start, end, seen = end, start, seen[::-1]
    return Face(*_squared(start, end), seen, top, sided, bool(reaches_roof))
