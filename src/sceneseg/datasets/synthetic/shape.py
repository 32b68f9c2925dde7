"""Triangle meshes built from primitives. Metres, z up; furniture stands on its origin and faces +y."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise, product
from math import cos, sin
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.materials import Material

Span = float | tuple[float, float]  # two ends, or a length centred on zero
Part = tuple[np.ndarray, np.ndarray, np.ndarray]  # vertices [V, 3], triangles [F, 3], material rows [F, 13]


def ends(span: Span) -> tuple[float, float]:
    return span if isinstance(span, tuple) else (-span / 2, span / 2)


def near(middle: float, length: float) -> tuple[float, float]:
    return middle - length / 2, middle + length / 2


def turn(yaw: float) -> np.ndarray:
    return np.array([[cos(yaw), -sin(yaw), 0], [sin(yaw), cos(yaw), 0], [0, 0, 1]])


def lattice(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> np.ndarray:
    """Points [..., 3] from coordinates that broadcast together."""
    return np.stack(np.broadcast_arrays(x, y, z), -1).astype(float)


@cache
def _grid_faces(rows: int, columns: int) -> np.ndarray:
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return (corner + np.array([0, 1, columns + 1, 0, columns + 1, columns])).reshape(-1, 3)


@cache
def _cube(side: int) -> tuple[np.ndarray, np.ndarray]:
    """The surface of a cube of `side`³ lattice points: their integer coordinates, and triangles."""
    square = np.indices((side, side)).reshape(2, -1).T
    walls = [np.insert(square, axis, level, 1) for axis, level in product(range(3), (0, side - 1))]
    points, merged = np.unique(np.concatenate(walls), axis=0, return_inverse=True)
    return points, np.concatenate([wall[_grid_faces(side, side)] for wall in merged.reshape(6, -1)])


class Shape:
    """Primitives add to the shape and return it; transforms return a new shape."""

    def __init__(self, *parts: Part) -> None:
        self._parts = list(parts)

    def __bool__(self) -> bool:
        return bool(self._parts)

    def arrays(self) -> Part:
        if len(self._parts) > 1:
            vertices, faces, materials = zip(*self._parts, strict=True)
            starts = np.cumsum([0, *map(len, vertices)])
            shifted = [part + start for part, start in zip(faces, starts, strict=False)]
            self._parts = [(np.concatenate(vertices), np.concatenate(shifted), np.concatenate(materials))]
        return self._parts[0]

    @property
    def bounds(self) -> np.ndarray:
        """[2, 3]: the lowest and the highest corner."""
        vertices = self.arrays()[0]
        return np.array([vertices.min(0), vertices.max(0)])

    @property
    def size(self) -> np.ndarray:
        return np.ptp(self.arrays()[0], axis=0)

    def add(self, *others: "Shape") -> Self:
        self._parts += [part for other in others for part in other._parts]
        return self

    def _mesh(self, vertices: np.ndarray, faces: np.ndarray, material: Material) -> Self:
        self._parts.append((vertices, faces, material.row[None].repeat(len(faces), 0)))
        return self

    def box(self, x: Span, y: Span, z: Span, material: Material) -> Self:
        corners, faces = _cube(2)
        return self._mesh(np.array([ends(x), ends(y), ends(z)])[(0, 1, 2), corners], faces, material)

    def soft(self, x: Span, y: Span, z: Span, material: Material, radius: float = 0.04) -> Self:
        """A box with rounded edges."""
        spans = np.array([ends(x), ends(y), ends(z)])
        half = np.abs(spans[:, 1:] - spans[:, :1]) / 2
        radii = np.minimum(radius, half * 0.98)
        core = half - radii
        levels = np.hstack([core / 3, core, core + radii * 0.45, half])
        index, faces = _cube(8)
        points = np.hstack([-levels[:, ::-1], levels])[(0, 1, 2), index]
        inner = points.clip(-core.T, core.T)
        outward = (points - inner) / radii.T
        outward /= np.linalg.norm(outward, axis=1, keepdims=True)
        return self._mesh(inner + outward * radii.T + spans.mean(1), faces, material)

    def sheet(self, grid: np.ndarray, material: Material) -> Self:
        """The surface through a grid of points [rows, columns, 3]."""
        return self._mesh(grid.reshape(-1, 3), _grid_faces(*grid.shape[:2]), material)

    def lathe(self, profile: ArrayLike, material: Material, depth: float = 1.0, squareness: float = 2.0) -> Self:
        """A profile of (radius, height) spun about z; squeezed to `depth` along y; boxier as `squareness` passes 2."""
        radii, heights = np.array(profile, float).T[:, :, None]
        angles = np.linspace(0, 2 * np.pi, 17 if radii.max() < 0.3 else 33)
        x, y = np.cos(angles), np.sin(angles)
        reach = (np.abs(x) ** squareness + np.abs(y) ** squareness) ** (-1 / squareness)
        return self.sheet(lattice(radii * x * reach, radii * y * reach * depth, heights), material)

    def drum(self, radius: float, z: Span, material: Material, depth: float = 1.0, squareness: float = 2.0) -> Self:
        low, high = ends(z)
        return self.lathe([(0, low), (radius, low), (radius, high), (0, high)], material, depth, squareness)

    def tube(self, path: Sequence[Sequence[float]] | np.ndarray, width: float, material: Material) -> Self:
        """Square bars from point to point."""
        corners, faces = _cube(2)
        for start, stop in pairwise(np.array(path, float)):
            x, y, z = (stop - start) / (np.linalg.norm(stop - start) + 1e-9)
            flat = (x * x + y * y) ** 0.5
            a, b = (-y / flat, x / flat) if flat > 0.3 else (1.0, 0.0)
            across = np.array([(a, b, 0), (-z * b, z * a, x * b - y * a)]) * width
            self._mesh(start + corners[:, :1] * (stop - start) + (corners[:, 1:] - 0.5) @ across, faces, material)
        return self

    def pipe(self, path: Sequence[ArrayLike] | np.ndarray, radius: float, material: Material) -> Self:
        """Round bars from point to point, with closed ends that overlap at the bends."""
        angles = np.linspace(0, 2 * np.pi, 9 if radius < 0.06 else 15)[:, None]
        for start, stop in pairwise(np.array(path, float)):
            axis = (stop - start) / (np.linalg.norm(stop - start) + 1e-9)
            across = np.cross(axis, np.eye(3)[np.abs(axis).argmin()])
            across /= np.linalg.norm(across) + 1e-9
            ring = radius * (np.cos(angles) * across + np.sin(angles) * np.cross(axis, across))
            cap = np.broadcast_to(0.5 * radius * axis, ring.shape)
            self.sheet(np.array([start - cap, start + ring, stop + ring, stop + cap]), material)
        return self

    def warped(self, vertices: np.ndarray) -> "Shape":
        return Shape((vertices, *self.arrays()[1:]))

    def moved(self, x: float = 0, y: float = 0, z: float = 0, yaw: float = 0) -> "Shape":
        """Turned about z, then shifted."""
        return self.warped(self.arrays()[0] @ turn(yaw).T + (x, y, z))

    def tilted(self, pitch: float) -> "Shape":
        """Turned about x: a positive angle leans the top backwards."""
        c, s = cos(pitch), sin(pitch)
        return self.warped(self.arrays()[0] @ np.array([[1, 0, 0], [0, c, s], [0, -s, c]]))

    def scaled(self, x: float, y: float, z: float) -> "Shape":
        return self.warped(self.arrays()[0] * (x, y, z))

    def bent(self, curvature: float) -> "Shape":
        """The left and right ends curved forwards."""
        vertices = self.arrays()[0]
        return self.warped(vertices + np.outer(vertices[:, 0] ** 2, (0, curvature, 0)))

    def rumpled(self, d: Dice, amount: float, wavelength: float = 0.3) -> "Shape":
        vertices = self.arrays()[0]
        return self.warped(vertices + amount * np.stack([d.waves(vertices, wavelength) for _ in range(3)], 1))

    def mirrored(self) -> "Shape":
        """Together with its left-right mirror image."""
        return Shape().add(self, self.scaled(-1, 1, 1))

    def grounded(self) -> "Shape":
        """Centred over the origin, and resting on z = 0."""
        low, high = self.bounds
        return self.moved(-(low[0] + high[0]) / 2, -(low[1] + high[1]) / 2, -low[2])

    def heights(self, places: np.ndarray, below: float = np.inf) -> np.ndarray:
        """The highest surface under `below` at each of `places` [P, 2]; -inf where there is none."""
        vertices, faces, _ = self.arrays()
        x, y, z = (vertices[:, axis][faces.T] for axis in range(3))
        low, high = places.min(0), places.max(0)
        close = (x.max(0) >= low[0]) & (x.min(0) <= high[0]) & (y.max(0) >= low[1]) & (y.min(0) <= high[1])
        x, y = x[:, None, close] - places[:, :1], y[:, None, close] - places[:, 1:]
        areas = x[[1, 2, 0]] * y[[2, 0, 1]] - x[[2, 0, 1]] * y[[1, 2, 0]]
        total = areas.sum(0)
        weights = areas / np.where(np.abs(total) > 1e-9, total, np.nan)
        level = (weights * z[:, None, close]).sum(0)
        return np.where((weights >= -1e-9).all(0) & (level < below), level, -np.inf).max(1, initial=-np.inf)
