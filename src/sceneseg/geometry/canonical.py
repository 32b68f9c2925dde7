"""Finding a scan's canonical frame: its up axis, tilt, units, heading and origin."""

import numpy as np

from sceneseg.core.frame import UNIT_NAMES, Frame, check_axis, check_units, metres_in, unit_name
from sceneseg.core.scan import Scan
from sceneseg.geometry.axes import Sketch, axes_about, main_axes, sharpen, sketch, support
from sceneseg.geometry.rows import valid_rows
from sceneseg.geometry.sampling import count_samples, large_faces, sample_faces
from sceneseg.geometry.units import rank_units
from sceneseg.geometry.upright import TURNS, camera_axis, rank_ups

_MOST_POINTS = 1_000_000
_FEWEST_POINTS = 300  # of a sketch that may be a room
_PLANAR_SHARE = 0.15  # of the normals, along three axes; a scan with less has no floor or walls to go by
_SURE = 1.0  # log odds over the runner-up
_SLIGHT_TILT = np.radians(1.5)  # is left alone, unless it lifts the scan's edge by more than
_SLIGHT_LIFT = 0.15  # metres
_FAR = 200.0  # metres from the file's origin: "large" coordinates
_HASH = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


def find_frame(scan: Scan, up: str | None = None, units: str | float | None = None, level: bool = True) -> Frame:
    """The canonical frame of a scan. Its up axis and units are found unless given.

    With `level`, the floor is made level and the walls square to the axes, so that a moved, turned or scaled copy of
    the scan gets the same canonical points. Without, the file's axes are only exchanged to bring `up` to z.
    """
    up, units = check_axis(up), check_units(units)
    valid = valid_rows(scan.points)
    if not valid.any() or (up and units and not level):
        up, units = up or "z", units or "m"
        return _unturned(scan.points.compress(valid, 0), up, units, f"{up} up, {unit_name(units)}")
    points = _distinct(scan.points, valid)
    middle = points.mean(0)
    size = 4 * float(np.sqrt(np.mean(np.square(points - middle)) * 3))
    if not 1e-12 < size < 1e12:  # a single point, or numbers that are no lengths
        return find_frame(scan, up or "z", units or "m", False)
    centred = np.vstack([points - middle, _on_large_faces(scan, valid, middle, size)])
    view = sketch(centred, size)

    vertical, doubts = _find_up(view, up, scan.up, None if scan.faces is not None else camera_axis(points))
    up = up or (_nearest_axis(vertical) if vertical is not None else scan.up or "z")
    rotation = TURNS[up] if vertical is None else axes_about(view.normals, vertical)
    if not units:
        (units, best), *others = rank_units(view.turned(rotation), scan.units)
        if others and best - others[0][1] < _SURE:
            doubts.append(f"if it is in {UNIT_NAMES[others[0][0]]}, give --units {others[0][0]}")
    scale, tilt = metres_in(units), ""
    if level and vertical is not None and size * scale < 10 * _FAR:
        rotation = _pose(view, centred * scale, rotation, up)
        if angle := round(np.degrees(np.arccos(min(rotation[2] @ TURNS[up][2], 1.0))), 1):
            tilt = f", levelled by {angle:.2g} degrees"
    else:
        rotation, level = TURNS[up], False
    assumed = "; ".join([f"{up} up{tilt}, {unit_name(units)}", *doubts])
    if not level:
        return _unturned(points, up, units, assumed)
    centre = centred.mean(0)
    floor = np.quantile((centred - centre) @ rotation[2] * scale, 0.01).round(1)  # a quantile is noisier than a mean
    return Frame(middle + centre + floor / scale * rotation[2], rotation, scale, assumed)


def _unturned(points: np.ndarray, up: str, units: str | float, assumed: str) -> Frame:
    """The file's own axes and, unless float32 would lose precision there, its own origin."""
    middle = np.array([(axis.min() + axis.max()) / 2 if len(axis) else 0 for axis in points.T])
    return Frame(
        middle if np.abs(middle).max() * metres_in(units) > _FAR else np.zeros(3), TURNS[up], metres_in(units), assumed
    )


def _distinct(points: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The distinct valid points, or a share of very many, chosen and ordered by their values alone."""
    keys = np.zeros(len(points), np.uint64)
    for column, factor in zip(np.asarray(points, np.float64).view(np.uint64).T, _HASH, strict=True):
        keys ^= column
        keys ^= keys >> 31
        keys *= factor
    halvings = int(np.count_nonzero(valid) // _MOST_POINTS).bit_length()
    rows = np.flatnonzero(valid & (keys <= np.uint64((1 << 64 - halvings) - 1)))
    rows = rows if len(rows) else np.flatnonzero(valid)  # very many copies of a few points
    return points.take(rows[np.unique(keys[rows], return_index=True)[1]], 0)


def _on_large_faces(scan: Scan, valid: np.ndarray, middle: np.ndarray, size: float) -> np.ndarray:
    """Points [s, 3], about `middle`, on the faces that would leave holes in a sketch."""
    if scan.faces is None:
        return np.empty((0, 3))
    faces, step = scan.faces if valid.all() else scan.faces[valid[scan.faces].all(1)], size / 250
    large, lengths = large_faces(scan.points, faces, 3 * step)
    step *= max(np.sqrt(count_samples(lengths, step) / _MOST_POINTS), 1.0)
    owners, weights = sample_faces(lengths, step)
    return np.einsum("sk,skc->sc", weights, scan.points.take(faces[large[owners]], 0) - middle)


def _nearest_axis(direction: np.ndarray) -> str:
    return max(TURNS, key=lambda name: TURNS[name][2] @ direction)


def _find_up(view: Sketch, up: str | None, hint: str | None, camera: str | None) -> tuple[np.ndarray | None, list[str]]:
    """The direction that is up, or None if the scan has no floor or walls to tell by; and any doubt about it."""
    axes, share = main_axes(view.normals)
    extents = np.ptp(view.xyz @ axes.T, axis=0)
    if len(view.xyz) < _FEWEST_POINTS or share < _PLANAR_SHARE or extents.min() < 0.02 * extents.max():
        return None, [] if up else ["found no room in it, so if that is wrong, give --up"]
    if up:
        directions = np.vstack([axes, -axes])
        return directions[(directions @ TURNS[up][2]).argmax()], []
    ups, odds = rank_ups(view, axes, hint, camera)
    return ups[0], [f"if {(other := _nearest_axis(ups[1]))} is up, give --up {other}"] if odds[0] - odds[
        1
    ] < _SURE else []


def _pose(view: Sketch, xyz: np.ndarray, rotation: np.ndarray, up: str) -> np.ndarray:
    """`rotation` made exact for the points `xyz` (metres): level, square to the walls, and with a definite front."""
    xyz = xyz - xyz.mean(0)
    vertical, axis = sharpen(xyz, rotation, tilt=True)[2], TURNS[up][2]
    tilt, radius = np.linalg.norm(vertical - axis), np.sqrt(3 * np.vdot(xyz, xyz) / len(xyz))
    sloping_ground = support(view.normals, rotation[:2]).sum() < 0.04 and tilt < np.radians(10)
    if sloping_ground or (tilt < _SLIGHT_TILT and tilt * radius < _SLIGHT_LIFT):
        vertical = axis
    along = rotation[0] - rotation[0] @ vertical * vertical
    along /= np.linalg.norm(along)
    rotation = sharpen(xyz, np.array([along, np.cross(vertical, along), vertical]), tilt=False)
    # Of the four ways to face, take the one in which the scan's longest tail points along x.
    x, y = rotation[:2] @ xyz.T
    skew_x, skew_y = (x * x) @ x, (y * y) @ y
    if abs(skew_y) > abs(skew_x):
        rotation, skew_x = np.array([rotation[1], -rotation[0], rotation[2]]), skew_y
    return rotation if skew_x >= 0 else rotation * [[-1], [-1], [1]]
