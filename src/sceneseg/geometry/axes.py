"""The three directions that a scan's floors and walls face, whatever its units and however it is turned."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from sceneseg.geometry.cells import thin
from sceneseg.geometry.neighbours import find_neighbours
from sceneseg.geometry.normals import estimate_normals

_SKETCH_POINTS = 20_000
_SHARPNESS = 64  # the power of a cosine that counts normals within about 8 degrees
_BLUR = 0.04  # metres: how far a wall or floor may stray from a plane
_BINS_PER_BLUR = 3


@dataclass(frozen=True, eq=False)
class Sketch:
    """A coarse, even copy of a scan, in the file's axes and units."""

    xyz: np.ndarray  # float32 [n, 3]
    normals: np.ndarray  # float32 [n, 3], of arbitrary sign
    cell: float  # about the distance between neighbours

    def turned(self, rotation: np.ndarray) -> "Sketch":
        return Sketch(self.xyz @ rotation.T, self.normals @ rotation.T, self.cell)


def sketch(points: np.ndarray, size: float) -> Sketch:
    """The sketch of `points` [n, 3], which lie around the origin and are about `size` across."""
    xyz = (points / size).astype(np.float32)
    cell = 1 / 100
    _, (thinned,) = thin(xyz, cell)
    cell *= float(np.sqrt(np.clip(len(thinned) / _SKETCH_POINTS, 0.1, 10)))
    _, (thinned,) = thin(xyz, cell)
    near = find_neighbours(thinned, cell)
    return Sketch(thinned * size, estimate_normals(thinned, near.indices), max(cell, near.spacing) * size)


def support(normals: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """[d]: the share of `normals` that lie along each direction."""
    return np.exp(_SHARPNESS * (np.abs(directions @ normals.T) - 1)).mean(1)


def _settle(normals: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The nearest mode of the normals."""
    for _ in range(5):
        cosines = normals @ direction
        direction = np.sign(cosines) * np.exp(_SHARPNESS * (np.abs(cosines) - 1)) @ normals + 1e-9 * direction
        direction /= np.linalg.norm(direction)
    return direction


def axes_about(normals: np.ndarray, up: np.ndarray) -> np.ndarray:
    """A rotation [3, 3] whose last row is `up`, and whose other rows most of the remaining normals face."""
    first = np.cross(np.eye(3)[np.abs(up).argmin()], up)
    first /= np.linalg.norm(first)
    turns = np.radians(np.arange(0, 180, 0.5))[:, None]
    around = np.cos(turns) * first + np.sin(turns) * np.cross(up, first)
    best = around[support(normals[:: len(normals) // 5000 + 1], around).reshape(2, -1).sum(0).argmax()]
    return np.array([best, np.cross(up, best), up])


def main_axes(normals: np.ndarray) -> tuple[np.ndarray, float]:
    """The three perpendicular directions (rows) that most normals face, and the share of normals that do."""
    some = normals[:: len(normals) // 5000 + 1].astype(np.float64)
    seeds = some[:: len(some) // 300 + 1]
    votes = support(some, seeds)
    found: list[np.ndarray] = []
    while len(found) < 3 and votes.any():
        mode = _settle(some, seeds[votes.argmax()])
        votes[votes.argmax()] = 0
        votes[np.abs(seeds @ mode) > 0.95] = 0
        found.append(axes_about(some, mode))
    shares = [support(some, axes).sum() for axes in found]
    return found[np.argmax(shares)], float(max(shares))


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
