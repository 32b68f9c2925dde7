"""Finding a scan's canonical frame: its up axis, tilt, units, heading and origin."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import Frame, check_axis, check_units, metres_in, unit_name
from sceneseg.core.scan import Scan
from sceneseg.geometry.axes import Sketch, axes_about, rival_axes, sharpen, sketch, support
from sceneseg.geometry.cues import describe
from sceneseg.geometry.floors import UPWARD, find_floors
from sceneseg.geometry.guesses import SAME_UP, Guess, Hints, rank_guesses
from sceneseg.geometry.rows import dense_points, distinct_points, valid_rows
from sceneseg.geometry.sampling import count_samples, large_faces, sample_faces
from sceneseg.geometry.upright import TURNS, camera_axis, nearest_axis

# A second opinion on a doubtful scan: the log likelihood [frames] of each frame, up to a constant.
Check = Callable[[Scan, Sequence[Frame]], np.ndarray]

# The chance that a guess needs to be spared the check, and then to be taken:
_SURE = 0.88, 0.7
_SURE_OF_PLAIN = 0.8, 0.5  # one that takes the file as it is: level, and in metres or its declared unit
_SURE_OF_MISDECLARED = 0.95, 0.95  # one that contradicts the declared unit
_MOST_CHECKED = 3
_LEAST_ROOM = 0.5  # metres across: a smaller scan that is no room for sure is an object
_MOST_POINTS = 1_000_000
_FEWEST_POINTS = 300  # of a scan that may be a room
_SKETCHED_POINTS = 300_000
_CUE_POINTS = 1024
_SLIGHT_TILT = np.radians(3)  # is left alone, unless it lifts the scan's edge by more than
_SLIGHT_LIFT = 0.15  # metres
_FAR = 200.0  # metres from the file's origin: "large" coordinates


@dataclass(frozen=True, eq=False)
class _Body:
    """A scan without its strays, in the file's axes and units."""

    middle: np.ndarray  # float64 [3]
    points: np.ndarray  # float64 [n, 3], about the middle; some are on large faces
    view: Sketch


def find_frame(
    scan: Scan, up: str | None = None, units: str | float | None = None, level: bool = True, check: Check | None = None
) -> Frame:
    """The canonical frame of a scan. Its up axis and units are found unless given, and doubt is refused.

    With `level`, the floor is made level and the walls square to the axes, so that a moved, turned or scaled copy of
    the scan gets the same canonical points. Without, the file's axes are only exchanged to bring `up` to z.
    """
    scan, up, units = scan.visible(), check_axis(up), check_units(units)
    valid = valid_rows(scan.points, scan.faces)
    if up and units and not level:
        return _unturned(scan.points.compress(valid, 0), up, units)
    points = distinct_points(scan.points, valid, _MOST_POINTS)
    body = _body(scan, valid, points)
    if body is None:
        return replace(_unturned(points, up or scan.up or "z", units or scan.units or "m"), is_room=False)

    camera = None if scan.faces is not None else camera_axis(points[:_SKETCHED_POINTS])
    hints = Hints(up, units, scan.up, scan.units, camera)
    rivals = rival_axes(body.view, TURNS[up or camera or scan.up or "z"][2])
    guesses = rank_guesses(rivals, [describe(body.view, axes, _CUE_POINTS) for axes in rivals], hints)
    if not guesses[0].is_room:
        up = up or scan.up or camera or _usual_axis(guesses)
        return replace(_unturned(points, up, guesses[0].units), is_room=False)
    if check and len(guesses) > 1 and not is_sure(guesses[0], hints, checked=False):
        likely = guesses[:_MOST_CHECKED]
        guesses = weigh(likely, check(scan, [_rough_frame(body, guess) for guess in likely]))
    if not is_sure(guesses[0], hints, checked=True):
        plain = _unturned(points, up or scan.up or camera or "z", units or scan.units or "m")
        if guesses[0].room_chance < 0.5 or np.ptp(body.points, axis=0).max() * plain.scale < _LEAST_ROOM:
            return replace(plain, is_room=False)
        raise SceneSegError(f"{scan.source or 'The scan'}: {_question(body.view, guesses, hints)}")

    guess = guesses[0]
    up = up or nearest_axis(guess.vertical)
    frame = _posed(body, guess, up) if level else _unturned(points, up, guess.units)
    return replace(frame, assumed=_assumed(frame, guess, up, hints), estimated=guess.estimated)


def is_sure(guess: Guess, hints: Hints, *, checked: bool) -> bool:
    """Whether a guess is likely enough to go by."""
    if hints.up and hints.units:
        return True
    is_level = guess.vertical @ TURNS[hints.up or hints.prescribed_up or "z"][2] > SAME_UP
    is_plain = is_level and guess.units == (hints.units or hints.declared_units or "m")
    needed = _SURE_OF_MISDECLARED if _contradicts(guess, hints) else _SURE_OF_PLAIN if is_plain else _SURE
    return guess.chance >= needed[checked]


def weigh(guesses: Sequence[Guess], evidence: np.ndarray) -> list[Guess]:
    """The guesses, likeliest first, after Bayes' rule with their log likelihoods. What is unlisted keeps its chance."""
    before = np.array([guess.chance for guess in guesses])
    after = before * np.exp(evidence - evidence.max())
    after *= min(before.sum(), 1) / after.sum()
    return [replace(guesses[index], chance=float(after[index])) for index in np.argsort(-after, kind="stable")]


def _usual_axis(guesses: Sequence[Guess]) -> str:
    """The up axis of what is no room: z, unless it clearly stands on y."""
    y, z = (sum(guess.chance for guess in guesses if guess.vertical[axis] > SAME_UP) for axis in (1, 2))
    return "y" if y > z + 0.2 else "z"


def _contradicts(guess: Guess, hints: Hints) -> bool:
    return bool(hints.declared_units) and not hints.units and guess.units != hints.declared_units


def _body(scan: Scan, valid: np.ndarray, points: np.ndarray) -> _Body | None:
    """None for a handful of points, or numbers that are no lengths."""
    if not len(points) or not 1e-12 < (size := float(np.ptp(points, axis=0).max())) < 1e12:
        return None
    some = points[:5000]  # they come in a random order
    middle = some[dense_points(some)].mean(0)
    centred = points - middle
    on_faces = _on_large_faces(scan, valid, middle, size / 250)
    if len(centred) + len(on_faces) < _FEWEST_POINTS:
        return None
    view = sketch(np.vstack([centred[:_SKETCHED_POINTS], on_faces]))
    centred = np.vstack([centred, on_faces])
    reach = 1.5**2 * np.vecdot(view.xyz, view.xyz).max()
    return _Body(middle, centred.compress(np.einsum("ij,ij->i", centred, centred) < reach, 0), view)


def _on_large_faces(scan: Scan, valid: np.ndarray, middle: np.ndarray, step: float) -> np.ndarray:
    """Points [s, 3], about `middle`, on the faces that would leave holes in a sketch."""
    if scan.faces is None:
        return np.empty((0, 3))
    faces = scan.faces if valid.all() else scan.faces[valid[scan.faces].all(1)]
    large, lengths = large_faces(scan.points, faces, 2 * step)
    step *= max(np.sqrt(count_samples(lengths, step) / _SKETCHED_POINTS), 1.0)
    owners, weights = sample_faces(lengths, step)
    return np.einsum("sk,skc->sc", weights, scan.points.take(faces[large[owners]], 0) - middle)


def _unturned(points: np.ndarray, up: str, units: str | float) -> Frame:
    """The file's own axes and, unless float32 would lose precision there, its own origin."""
    middle = np.array([(axis.min() + axis.max()) / 2 if len(axis) else 0 for axis in points.T])
    origin = middle if np.abs(middle).max() * metres_in(units) > _FAR else np.zeros(3)
    return Frame(origin, TURNS[up], metres_in(units), f"{up} up, {unit_name(units)}")


def _rough_frame(body: _Body, guess: Guess) -> Frame:
    return Frame(body.middle, axes_about(body.view.normals, guess.vertical), metres_in(guess.units))


def _posed(body: _Body, guess: Guess, up: str) -> Frame:
    """The guess made exact: level, square to the walls, with a definite front, and the origin on the floor."""
    view, scale, centre = body.view, metres_in(guess.units), body.points.mean(0)
    xyz = (body.points - centre) * scale
    radius = np.sqrt(3 * np.vdot(xyz, xyz) / len(xyz))
    if radius > 5 * _FAR:
        return _unturned(body.points + body.middle, up, guess.units)
    rotation = axes_about(view.normals, guess.vertical)
    vertical, axis = sharpen(xyz, rotation, tilt=True)[2], TURNS[up][2]
    tilt = np.linalg.norm(vertical - axis)
    sloping_ground = support(view.normals, rotation[:2]).sum() < 0.04 and tilt < np.radians(10)
    if sloping_ground or (tilt < _SLIGHT_TILT and tilt * radius < _SLIGHT_LIFT):
        vertical = axis
    rotation = _facing_front(xyz, sharpen(xyz, axes_about(view.normals, vertical), tilt=False))

    heights, flat = (view.xyz - centre) @ vertical * scale, np.abs(view.normals @ vertical) > UPWARD
    flat &= heights < np.median(heights)  # these normals have no sign, so a ceiling would pass for a floor
    floor = find_floors(heights, flat, np.full(len(heights), (view.cell * scale) ** 2))[0]
    return Frame(body.middle + centre + floor.round(1) / scale * vertical, rotation, scale)  # rounded, to be steady


def _facing_front(xyz: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Of the four ways to face, the one in which the longest tail of the centred points runs along x."""
    x, y = rotation[:2] @ xyz.T
    skew_x, skew_y = (x * x) @ x, (y * y) @ y
    if abs(skew_y) > abs(skew_x):
        rotation, skew_x = np.array([rotation[1], -rotation[0], rotation[2]]), skew_y
    return rotation if skew_x >= 0 else rotation * [[-1], [-1], [1]]


def _assumed(frame: Frame, guess: Guess, up: str, hints: Hints) -> str:
    line = f"{up} up"
    if angle := round(np.degrees(np.arccos(min(frame.rotation[2] @ TURNS[up][2], 1.0))), 1):
        line += f", levelled by {angle:.2g} degrees"
    line += f", {'estimated ' * guess.estimated}{unit_name(guess.units)}"
    if hints.declared_units and _contradicts(guess, hints):
        line += f" (the file says {unit_name(hints.declared_units)}, which no such room fits)"
    return line


def _question(view: Sketch, guesses: Sequence[Guess], hints: Hints) -> str:
    """What is unclear, and the options that settle it."""
    best = guesses[0]
    axes = list(dict.fromkeys(nearest_axis(guess.vertical) for guess in guesses))
    units = [guess.units for guess in guesses if guess.vertical is best.vertical][:2]
    if hints.declared_units and _contradicts(best, hints):
        units = [best.units, hints.declared_units]
    parts = []
    if not hints.up and (len(axes) > 1 or hints.units):
        parts.append(f"which way is up is unclear. Give {' or '.join(f'--up {axis}' for axis in axes)}")
    if not hints.units and (len(units) > 1 or not parts):
        height = np.ptp(np.quantile(view.xyz @ best.vertical, [0.003, 0.997]))
        sizes = [f"--units {unit} if it is {height * metres_in(unit):.3g} m high" for unit in units]
        declared = f", though the file says {unit_name(hints.declared_units)}" if hints.declared_units else ""
        parts.append(f"its size is unclear{declared}. Give {', '.join(sizes)}, or --units and the metres in one unit")
    return "; and ".join(parts) + "."
