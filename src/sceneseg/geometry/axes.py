"""The three directions that a scan's floors and walls face, whatever its units and however it is turned."""

from dataclasses import dataclass

import numpy as np

from sceneseg.core.jit import njit
from sceneseg.geometry.cells import thin
from sceneseg.geometry.neighbours import find_neighbours
from sceneseg.geometry.normals import estimate_normals
from sceneseg.geometry.rows import dense_points

_SKETCH_POINTS = 12_000, 60_000  # for a room; and at most, for a scan that is much wider than it is high
_CELLS_HIGH = 10  # cells in one standard deviation of a scan's thinnest direction
_SHARPNESS = 64  # the power of a cosine that counts normals within about 8 degrees
_SAME_AXIS = np.cos(np.radians(8))
_RIVAL = 0.45  # of the best axes' share of the normals: axes with less are not worth judging
_BLUR = 0.04  # metres: how far a wall or floor may stray from a plane
_BINS_PER_BLUR = 3


@dataclass(frozen=True, eq=False)
class Sketch:
    """A coarse, even copy of a scan's dense body, in the file's axes and units."""

    xyz: np.ndarray  # float32 [n, 3]
    normals: np.ndarray  # float32 [n, 3], of arbitrary sign
    flatness: np.ndarray  # float32 [n], the mean cosine between a normal and its neighbours'
    cell: float  # about the distance between neighbours

    def some_normals(self, count: int) -> np.ndarray:
        return self.normals[:: len(self.normals) // count + 1]


def sketch(points: np.ndarray) -> Sketch:
    """The sketch of `points` [n, 3], which lie around the origin and are not all the same."""
    some = points[:: len(points) // 5000 + 1]
    some = some[dense_points(some)]
    size = float(np.sqrt(some.var(0).sum()) or np.abs(points).max())
    xyz = (points / size).astype(np.float32)
    rough = 1 / 16
    _, (body,) = thin(xyz, rough)
    body = body[dense_points(body)]
    thickness = np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(body.T, bias=True))[0]))
    coarsest, finest = rough * np.sqrt(len(body) / np.array(_SKETCH_POINTS))
    cell = float(np.clip(thickness / _CELLS_HIGH, finest, coarsest))
    _, (body,) = thin(xyz, cell)
    body = body[dense_points(body)]
    near = find_neighbours(body, cell)
    normals = estimate_normals(body, near.indices)
    flatness = np.abs(np.einsum("nc,nkc->nk", normals, normals[near.indices[:, -3:]])).mean(1)
    return Sketch(body * size, normals, flatness, max(cell, near.spacing) * size)


def _closeness(cosines: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (np.abs(cosines) - 1))


def support(normals: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """[d]: the share of `normals` that lie along each direction."""
    return _closeness(directions.astype(np.float32) @ normals.T).mean(1)


def _settle(normals: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The nearby perpendicular unit rows, one or three, that the normals follow best."""
    for _ in range(5):
        cosines = axes @ normals.T
        left, _, right = np.linalg.svd(np.sign(cosines) * _closeness(cosines) @ normals + 1e-3 * axes, False)
        axes = left @ right
    return axes


def axes_about(normals: np.ndarray, up: np.ndarray) -> np.ndarray:
    """A rotation [3, 3] whose last row is `up`, and whose other rows most of the remaining normals face."""
    first = np.cross(np.eye(3)[np.abs(up).argmin()], up)
    first /= np.linalg.norm(first)
    second = np.cross(up, first)
    steps = np.rint(np.degrees(np.arctan2(normals @ second, normals @ first)) * 4).astype(int) % 360
    votes = np.bincount(steps, np.exp(-((normals @ up / 0.2) ** 2)), 360)  # in quarters of a degree, over 90
    kernel = np.exp(-0.5 * np.linspace(-4, 4, 81) ** 2)
    angle = np.radians(np.convolve(np.pad(votes, 40, "wrap"), kernel, "valid").argmax() / 4)
    best = np.cos(angle) * first + np.sin(angle) * second
    return np.array([best, np.cross(up, best), up])


def rival_axes(view: Sketch, vertical: np.ndarray) -> list[np.ndarray]:
    """One to three rotations [3, 3] whose rows many of the normals face, best first.

    A pitched roof and its gables outnumber a floor, so the best may not hold the way up. The search also starts from
    `vertical` [3], which the file or the user suggests.
    """
    normals, seeds = view.some_normals(2500), view.some_normals(150)
    votes = support(normals, seeds)
    starts = [vertical]
    while len(starts) < 4 and votes.any():
        [mode] = _settle(normals, seeds[votes.argmax()][None].astype(np.float64))
        votes[votes.argmax()] = 0
        votes[np.abs(seeds @ mode) > 0.95] = 0
        starts.append(mode)
    found = [_settle(normals, axes_about(normals, start)) for start in starts]
    shares = np.array([support(normals, axes).sum() for axes in found])
    rivals: list[np.ndarray] = []
    for index in np.argsort(-shares, kind="stable"):
        is_new = all(np.abs(found[index] @ axes.T).max(1).min() < _SAME_AXIS for axes in rivals)
        if is_new and shares[index] >= _RIVAL * shares.max():
            rivals.append(found[index])
    return rivals[:3]


@njit(cache=True, nogil=True, fastmath=True)
def _add_profile(xyz: np.ndarray, direction: np.ndarray, profile: np.ndarray) -> None:
    """Share each point between the two bins nearest to its place along `direction`. The origin is in the middle."""
    for i in range(len(xyz)):
        place = xyz[i, 0] * direction[0] + xyz[i, 1] * direction[1] + xyz[i, 2] * direction[2] + len(profile) // 2
        profile[int(place)] += 1 - (place - int(place))
        profile[int(place) + 1] += place - int(place)


def sharpen(xyz: np.ndarray, rotation: np.ndarray, *, tilt: bool) -> np.ndarray:
    """The nearby rotation under which the centred points `xyz` (metres) pile up most in planes across the axes.

    That is a smooth function of the points alone, so copies of a scan that were turned or scaled end up in the same
    pose to a few micrometres. With `tilt` the z axis is refined, and otherwise the heading about it.
    """
    per_metre = _BINS_PER_BLUR / _BLUR
    radii = np.sqrt(np.einsum("ij,ij->i", xyz, xyz))
    bins = 2 * int(radii.max() * per_metre) + 5
    kernel = np.exp(-0.5 * np.linspace(-4, 4, 8 * _BINS_PER_BLUR + 1) ** 2)
    step = 0.5 * _BLUR / max(np.sqrt(np.mean(radii**2)), 1.0)

    def turned(start: np.ndarray, axis: int, angle: float) -> np.ndarray:
        a, b, result = (axis + 1) % 3, (axis + 2) % 3, start.copy()
        result[[a, b]] = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) @ start[[a, b]]
        return result

    def peakedness(candidate: np.ndarray) -> float:
        profiles = np.zeros((1 if tilt else 2, bins))
        for direction, profile in zip(candidate[2:] if tilt else candidate[:2], profiles, strict=True):
            _add_profile(xyz, direction * per_metre, profile)
        return sum(float(np.sum(np.convolve(profile, kernel) ** 2)) for profile in profiles)

    if not tilt:  # walls that are not quite parallel give several peaks
        rotation = max((turned(rotation, 2, k * step) for k in range(-6, 7)), key=peakedness)
    for _ in range(25):
        moved = 0.0
        for axis in (0, 1) if tilt else (2,):
            before, here, after = (peakedness(turned(rotation, axis, k * step)) for k in (-1, 0, 1))
            slope, curve = (after - before) / 2, 2 * here - before - after
            move = step * slope / max(curve, abs(slope) / 2, 1e-9 * here)
            rotation, moved = turned(rotation, axis, move), max(moved, abs(move))
        if moved < 1e-7:
            break
    return rotation
