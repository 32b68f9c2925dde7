"""Doors, passages and windows, found by looking square at each wall.

Here x runs along the wall, y out of it into the room, and z up from the floor. A label says what an opening is, but
it takes in the casing, so the clear size is measured on the reveals: the surfaces that lie within the wall.
"""

from dataclasses import dataclass, replace

import numpy as np

from sceneseg.structure.points import HEADROOM, Points, Role
from sceneseg.structure.profiles import COLUMN, columns_of, count_columns, cover, runs
from sceneseg.structure.types import OpeningKind
from sceneseg.structure.walls import Piece

_NARROWEST_DOOR, _WIDEST_DOOR = 0.5, 1.08  # metres; a wider doorway with no door or frame is a passage
_USUAL_DOOR = 0.85  # metres
_WIDEST_LEAF = 1.3  # metres of doorway that one open leaf may account for
_SMALLEST_WINDOW = 0.35  # metres
_DEEPEST = 0.45  # metres behind the face of a wall whose back was not seen, within which its doors and panes lie
_SKIN = 0.03  # metres from a face within which a point is on it
_CASING = 0.06  # metres: the usual width of the trim around a door
_OVERLAP = 0.2  # metres by which a curtain usually overlaps its window
_BODY = 0.3, 1.8  # the heights between which a doorway is clear


@dataclass(frozen=True, eq=False)
class Gap:
    """An opening in the frame of its wall."""

    kind: OpeningKind
    left: float  # metres along the wall
    right: float
    bottom: float | None  # metres above the floor
    top: float | None
    inferred: bool = False
    leaf: np.ndarray | None = None  # [2, 2]: x and y of an open door's hinge and free edge


class Elevation:
    """The points in and before a wall."""

    def __init__(self, points: Points, wall: Piece) -> None:
        self.wall, self.count = wall, count_columns(wall.length)
        self.depth = _DEEPEST if wall.depth is None else wall.depth
        near = points.along(wall.start, wall.end, self.depth + 1.0, 1.0)
        self.x, self.y, self.z = near.xyz.T
        offset = _face_offset(self.x, self.y, (near.roles == Role.WALL) & near.upright & (np.abs(self.y) < 0.1), wall)
        self.y, self.depth = self.y - offset, self.depth + (float(offset.mean()) if len(offset) else 0)
        self.near, self.column = near, columns_of(self.x, self.count)
        self.floor = near.floor
        self.in_wall = (self.y < 0.06) & (self.y > -self.depth - 0.06) & ~self.floor & (self.z > 0.1)
        on_back = (np.abs(self.y + self.depth) < _SKIN) & (wall.depth is not None)
        self.on_faces = ((np.abs(self.y) < _SKIN) | on_back) & ~near.level & near.has_role(Role.WALL, Role.NONE)
        self.recessed = (self.y < -_SKIN) & (self.y > _SKIN - self.depth) & ~self.floor & (self.z > 0.1)
        self.body = (self.z > _BODY[0]) & (self.z < _BODY[1])
        self.solid = self.in_wall & (self.y > -0.25) & (self.z < _BODY[1])
        facing = np.abs(near.normals)
        self.ajar = (near.roles == Role.DOOR) & (facing[:, 1] < 0.97) & (facing[:, 0] > 0.25)
        # The rest have a flag for each column.
        glazed = self.cover(self.solid & near.has_role(Role.DOOR, Role.WINDOW) & ~self.ajar, 1) > 0.08
        self.empty = (self.cover(self.solid & ~self.ajar, 1) < 0.25) & ~glazed
        self.lintel = self.cover(self.on_faces & (self.z > HEADROOM)) > 0.06
        self.approach = self.cover(self.floor & (self.y > 0) & (self.y < 0.3), 5) > 0.05

    def cover(self, chosen: np.ndarray, window: int = 3) -> np.ndarray:
        return cover(self.near, chosen, self.count, window)

    def between(self, left: float, right: float) -> np.ndarray:
        return (self.x > left) & (self.x < right)


def _face_offset(x: np.ndarray, y: np.ndarray, on_face: np.ndarray, wall: Piece) -> np.ndarray:
    """[n]: where the face is at each x. The outline was squared and simplified, so it may stand a little off it."""
    on_face = on_face & (y > -(wall.depth or 1) / 2)
    if on_face.sum() < 20:
        return np.zeros_like(y)
    along, across, step = x[on_face], y[on_face], int(on_face.sum()) // 500 + 1
    along, across, line = along[::step], across[::step], np.array([0, np.median(across)])
    for tolerance in (0.04, 0.02, 0.015) if np.ptp(along) > 1 else ():
        close = np.abs(across - np.polyval(line, along)) < tolerance
        if close.sum() > 10 and np.ptp(along[close]) > wall.length / 2:
            line = np.polyfit(along[close], across[close], 1)
    return np.polyval(line, x)


def find_gaps(points: Points, wall: Piece) -> list[Gap]:
    """The openings in one wall of a storey, in their order along it."""
    if wall.length < _SMALLEST_WINDOW + 0.1:
        return []
    view, gaps = Elevation(points, wall), list[Gap]()
    found = _open_doorways(view), _doorways_by_leaves(view), _shut_doors(view), _with_curtains(view, _windows(view))
    for candidates, margin in zip(
        found, (-0.1, 0.25, 0.25, -0.1), strict=True
    ):  # a leaf may lie flat beside its doorway
        for gap in candidates:
            if all(gap.left > other.right + margin or gap.right < other.left - margin for other in gaps):
                gaps.append(gap)
    return sorted(gaps, key=lambda gap: gap.left)


def _open_doorways(view: Elevation) -> list[Gap]:
    """Holes that reach the floor. A hole is no shadow if the floor runs into it, or if nothing stands before it."""
    is_door, gaps = view.near.roles == Role.DOOR, []
    threshold = view.cover(view.floor & (view.y < -_SKIN) & (view.y > -0.2), 5) > 0.015
    hidden = view.cover(view.body & (view.y > 0.06) & (view.y < 0.8) & ~is_door, 5) > 0.3
    passable = threshold | (view.lintel & view.approach & ~hidden)
    for first, last in runs(view.empty, gap=COLUMN, least=_NARROWEST_DOOR - 0.1):
        bounded = first > 0 and last < view.count
        if not (bounded or view.lintel[first:last].mean() > 0.5 or len(view.wall.rooms) > 1):
            continue
        left, right = _jambs(view, first * COLUMN, last * COLUMN)
        if right - left < _NARROWEST_DOOR or passable[first:last].mean() < 0.5:
            continue
        at_jambs = [is_door & view.in_wall & view.between(end - 0.1, end + 0.1) for end in (left, right)]
        framed = min(view.near.areas[jamb].sum() for jamb in at_jambs) > 0.06
        leaf, top = _leaf(view, left, right), _head(view, left, right)
        if framed or right - left <= (_WIDEST_DOOR if leaf is None else _WIDEST_LEAF):
            gaps.append(Gap("door", left, right, 0.0, top, not bounded and top is None, leaf))
        else:
            gaps.append(Gap("passage", left, right, 0.0, top, not bounded and top is None))
    return gaps


def _doorways_by_leaves(view: Elevation) -> list[Gap]:
    """Where a door stands out from the wall, its doorway is on the side that has no wall and the more floor."""
    root, gaps = (view.near.roles == Role.DOOR) & view.body & (view.y > 0.12) & (view.y < 0.3), []
    for first, last in runs(view.cover(root, 1) > 0.5):
        hinge, choices = (first + last) / 2 * COLUMN, []
        for left in (hinge, hinge - _USUAL_DOOR):
            columns = slice(*columns_of(np.array([left + 0.1, left + _USUAL_DOOR - 0.1]), view.count))
            if left > -0.15 and left + _USUAL_DOOR < view.wall.length + 0.15 and view.empty[columns].mean() > 0.8:
                choices.append((view.approach[columns].mean(), left))
        if choices and max(choices)[0] > 0.3:
            left, right = np.clip(_jambs(view, max(choices)[1], max(choices)[1] + _USUAL_DOOR), 0, view.wall.length)
            if (leaf := _leaf(view, left, right)) is not None:
                gaps.append(Gap("door", float(left), float(right), 0.0, _head(view, left, right), True, leaf))
    return gaps


def _rows(values: np.ndarray, keys: np.ndarray, reduce: np.ufunc) -> np.ndarray:
    """The least or greatest of `values` for each run of 25 cm of `keys` that has any."""
    rows = np.floor(keys / 0.25).astype(int)
    order = np.argsort(rows)
    starts = np.flatnonzero(np.diff(rows[order], prepend=-(1 << 30)))
    return reduce.reduceat(values[order], starts) if len(values) else values


def _jambs(view: Elevation, left: float, right: float) -> tuple[float, float]:
    """The sides of a hole: in each row the solid points nearest to its middle, and of these the median."""
    solid = view.solid & (view.y < _SKIN)
    before, after = solid & view.between(left - 0.2, left + 0.1), solid & view.between(right - 0.1, right + 0.2)
    lefts, rights = _rows(view.x[before], view.z[before], np.maximum), _rows(view.x[after], view.z[after], np.minimum)
    return float(np.median(lefts)) if len(lefts) > 1 else left, float(np.median(rights)) if len(rights) > 1 else right


def _head(view: Elevation, left: float, right: float) -> float | None:
    """The underside of the lintel over a hole."""
    over = view.in_wall & ~view.ajar & view.between(left + 0.1, right - 0.1) & (view.z > _BODY[1])
    lowest = _rows(view.z[over], view.x[over], np.minimum)
    return float(np.median(lowest)) if len(lowest) >= max(1, 2 * (right - left)) else None


def _leaf(view: Elevation, left: float, right: float) -> np.ndarray | None:
    """[2, 2]: the hinge and the free edge of a door that stands open at one of the jambs."""
    away = (view.near.roles == Role.DOOR) & view.body & ((view.y > 0.15) | (view.y < -min(view.depth, 0.25) - 0.15))
    xy, best, leaf = np.column_stack([view.x[away], view.y[away]]), 0.4, None
    for hinge in np.array([(x, y) for x in (left, right) for y in (0, -min(view.depth, 0.25))]):
        offsets = (xy - hinge) @ (1, 1j)
        close = (np.abs(offsets) < right - left + 0.05) & ((offsets.imag > 0) == (hinge[1] == 0))
        if close.any():
            heading = np.exp(1j * np.angle(offsets[close].sum()))
            area = view.near.areas[away][close & (np.abs((offsets / heading).imag) < 0.08)].sum()
            if area > best:
                best, leaf = area, np.array([hinge, hinge + (right - left) * np.array([heading.real, heading.imag])])
    return leaf


def _reveals(view: Elevation, chosen: np.ndarray, left: float, right: float) -> tuple[float | None, float | None]:
    """Where the recess ends on each side, near `left` and `right`; None for a side on which it cannot be seen."""
    inside = chosen & view.between(left - 0.1, right + 0.1)
    ends = []
    for reduce, end, side in ((np.minimum, left, 1), (np.maximum, right, -1)):
        inwards = side * (_rows(view.x[inside], view.z[inside], reduce) - end)
        inwards = inwards[(inwards > -0.07) & (inwards < 0.2)]
        ends.append(end + side * float(np.median(inwards)) if len(inwards) > 1 else None)
    return ends[0], ends[1]


def _shut_doors(view: Elevation) -> list[Gap]:
    """Stretches that are labelled door; and, whatever their label, shallow recesses of the size of one."""
    is_door = (view.near.roles == Role.DOOR) & (view.y < 0.12) & (view.y > -view.depth - 0.12)
    door, wall = view.cover(is_door & view.body, 1), view.cover(view.on_faces & view.body, 1)
    panel = view.recessed & (view.y > -0.25) & view.near.has_role(Role.WALL, Role.NONE, Role.DOOR)
    recess = (view.cover(panel & view.body) > 1.0) & (wall < 0.3) & view.lintel
    spans = [(span, True) for span in runs((door > 0.1) & (door > 0.5 * wall), gap=0.15, least=_NARROWEST_DOOR + 0.05)]
    spans += [(span, False) for span in runs(recess, gap=0.1, least=0.6) if (span[1] - span[0]) * COLUMN <= 1.15]
    gaps = []
    for (first, last), labelled in spans:
        within = (is_door if labelled else panel) & view.between(first * COLUMN, last * COLUMN)
        (left, right), (foot, top) = (np.quantile(values[within], [0.005, 0.995]) for values in (view.x, view.z))
        beneath = view.cover(view.on_faces & (view.z > 0.1) & (view.z < foot))[first:last].mean()
        above = view.cover(view.on_faces & (view.z > top))[first:last].mean() > 0.04
        if (
            view.near.areas[within].sum() < 0.25
            or beneath > 0.3
            or (above and top < 1.7)
            or (not labelled and top > 2.5)
        ):
            continue  # a window, a hatch, a cupboard or an alcove
        low, high = _reveals(view, view.recessed & view.body, left, right)
        casing = _CASING if labelled else 0
        left, right = left + casing if low is None else low, right - casing if high is None else high
        lining = view.recessed & view.between(left, right) & (view.z < top + 0.05)
        head = np.quantile(view.z[lining], 0.995) if lining.any() else 0
        height = float(head if head > top - 0.2 else top - casing) if above or top > 1.95 else None
        if right - left >= _NARROWEST_DOOR:
            gaps.append(Gap("door", float(left), float(right), 0.0, height))
    return gaps


def _windows(view: Elevation) -> list[Gap]:
    """Stretches that are labelled window; and, in an outer wall, recesses above the floor."""
    near, gaps = view.near, list[Gap | None]()
    labelled = (near.roles == Role.WINDOW) & (view.y < 0.2) & (view.y > -view.depth - 0.1)
    evidence = labelled | (view.recessed & (len(view.wall.rooms) == 1) & ~near.ceiling & (near.roles != Role.DOOR))
    present = view.cover(evidence, 1) > 0.04
    for instance in np.unique(near.instance[labelled & (near.instance >= 0)]):  # glass gives no points
        columns = view.column[labelled & (near.instance == instance)]
        present[columns.min() : columns.max() + 1] = True
    for first, last in runs(present, gap=0.15, least=_SMALLEST_WINDOW - COLUMN):
        within = view.between(first * COLUMN, last * COLUMN)
        named = near.areas[labelled & within].sum() > 0.08
        bottom, top = np.quantile(view.z[(labelled if named else evidence) & within], [0.01, 0.99])
        if top - bottom < _SMALLEST_WINDOW or (not named and bottom < 0.3):
            continue
        middle = (view.z > bottom + 0.1) & (view.z < top - 0.1)
        clear = view.cover(view.on_faces & middle, 1)[first:last] < 0.5 * (top - bottom - 0.2)
        for start, stop in runs(clear, gap=COLUMN, least=_SMALLEST_WINDOW):
            span = view.between((first + start - 1) * COLUMN, (first + stop + 1) * COLUMN) & evidence
            if near.areas[span].sum() > (0.05 if named else 0.15):
                gaps.append(_measure_window(view, span, bottom, top, named))
    return [gap for gap in gaps if gap is not None and gap.right - gap.left >= _SMALLEST_WINDOW]


def _measure_window(view: Elevation, span: np.ndarray, bottom: float, top: float, named: bool) -> Gap | None:
    left, right = np.quantile(view.x[span], [0.003, 0.997])
    low, high = _reveals(view, view.recessed & (view.z > bottom) & (view.z < top), left, right)
    lining = view.recessed & view.between(left, right) & (view.z > bottom - 0.1) & (view.z < top + 0.1)
    if lining.sum() > 10:
        sill, head = np.quantile(view.z[lining], [0.01, 0.99])
        bottom, top = sill if sill < bottom + 0.15 else bottom, head if head > top - 0.15 else top
    across = view.in_wall & view.between(left, right)
    under, over = (
        view.near.areas[across & side].sum() / (right - left + 1e-6)
        for side in (view.z < bottom - 0.05, view.z > top + 0.05)
    )
    sides = [
        view.between(end - 0.25, end + 0.25) & view.on_faces & (view.z > bottom) & (view.z < top)
        for end in (left, right)
    ]
    hidden = any(end is None and not side.any() for end, side in zip((low, high), sides, strict=True))
    gap = Gap("window", float(left if low is None else low), float(right if high is None else high), None, None, hidden)
    level = span & view.near.level
    has_sill = under > 0.04 or bottom < 0.25 or (level & (view.z < bottom + 0.1)).sum() > 3
    has_head = over > 0.04 or (level & (view.z > top - 0.1)).sum() > 3
    if not named and not (under > 0.04 and has_head):
        return None
    return replace(gap, bottom=float(max(bottom, 0)) if has_sill else None, top=float(top) if has_head else None)


def _with_curtains(view: Elevation, windows: list[Gap]) -> list[Gap]:
    """Widen each window whose side a curtain hides; and take a drawn curtain on an outer wall to hide a window."""
    eye_level = (view.z > 1.1) & (view.z < 1.8)
    curtain = view.cover((view.near.roles == Role.CURTAIN) & (np.abs(view.y) < 0.4) & eye_level) > 0.2
    covered = curtain & (view.cover(view.on_faces & eye_level) < 0.3)
    for window in windows:
        covered[columns_of(np.array(window.left), view.count) : columns_of(np.array(window.right), view.count) + 1] = (
            True
        )
    gaps = []
    for first, last in runs(covered, gap=0.15):
        left, right = first * COLUMN + _OVERLAP, last * COLUMN - _OVERLAP
        behind = [window for window in windows if first * COLUMN <= (window.left + window.right) / 2 <= last * COLUMN]
        if not behind and len(view.wall.rooms) == 1 and right - left >= 0.6:
            gaps.append(Gap("window", left, right, None, None, True))
        elif len(behind) == 1 and behind[0].inferred:
            gaps.append(replace(behind[0], left=min(left, behind[0].left), right=max(right, behind[0].right)))
        else:
            gaps += behind
    return gaps
