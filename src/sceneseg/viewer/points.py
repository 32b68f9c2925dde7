"""The points that are drawn, and which of them a click means."""

from dataclasses import dataclass

import numpy as np

from sceneseg.core.frame import Frame
from sceneseg.core.scan import Scan
from sceneseg.geometry.cells import cell_keys
from sceneseg.geometry.neighbours import find_neighbours
from sceneseg.geometry.normals import estimate_normals
from sceneseg.geometry.rows import is_flat, to_shades, valid_rows
from sceneseg.geometry.sampling import count_samples, large_faces, sample_faces

BUDGET = 600_000  # points that a laptop's browser turns smoothly
_FINEST = 0.012  # metres
_LIGHT = np.array([0.3, 0.5, 0.81], np.float32)
_AIM = 0.006  # radians around the ray within which a click still hits


@dataclass(frozen=True, eq=False)
class Points:
    """A thinned copy of a scan in the canonical frame, which is near the origin and so safe in 32-bit floats."""

    xyz: np.ndarray  # float32 [n, 3]
    rows: np.ndarray  # int [n], the row whose label each point shows
    rgb: np.ndarray  # uint8 [n, 3], as photographed, or else shaded
    shade: np.ndarray  # float32 [n, 1], from 0 to 1: what keeps shapes readable under a flat colour
    size: float  # metres across each point

    def hit(self, origin: np.ndarray, direction: np.ndarray, visible: np.ndarray) -> int | None:
        """The first of the `visible` points (bool [n]) along a ray; None for empty space."""
        direction = direction / np.linalg.norm(direction)
        axes = np.vstack([direction, np.linalg.svd(direction[None])[2][1:]])  # along the ray, then across it
        depths, right, up = axes.astype(np.float32) @ self.xyz.T - (axes @ origin).astype(np.float32)[:, None]
        misses = right**2 + up**2
        for reach in (0.6 * self.size, self.size + _AIM * depths):  # a point under the pointer, or else close to it
            if len(near := np.flatnonzero(visible & (depths > 0) & (misses < reach**2))):
                front = near[depths[near] < depths[near].min() + 2 * self.size]
                return int(front[misses[front].argmin()])
        return None


def display_points(scan: Scan, frame: Frame, budget: int = BUDGET) -> Points:
    valid = valid_rows(scan.points)
    rows = np.flatnonzero(valid)
    if len(rows) > 4 * budget:
        rows = np.sort(np.random.default_rng(0).choice(rows, 4 * budget, replace=False))
    xyz = frame.to_canonical(scan.points[rows]).astype(np.float32)
    rgb = None if scan.colors is None or is_flat(scan.colors[rows]) else scan.colors[rows]
    if scan.faces is not None:
        more_xyz, more_rows, more_rgb = _face_points(scan, frame, valid, budget)
        xyz, rows = np.vstack([xyz, more_xyz]), np.append(rows, more_rows)
        rgb = None if rgb is None or more_rgb is None else np.vstack([rgb, more_rgb])
    cell = min(_FINEST, max(float(np.ptp(xyz, axis=0).max()) / 300, 1e-4))
    while len(kept := np.unique(cell_keys(xyz, cell), return_index=True)[1]) > budget:
        cell *= max(np.sqrt(len(kept) / budget), 1.1)
    xyz, rows = xyz[kept], rows[kept]
    near = find_neighbours(xyz, cell)
    shade = 0.62 + 0.38 * np.abs(estimate_normals(xyz, near.indices) @ _LIGHT)[:, None]
    if rgb is None:
        laser = None if scan.intensity is None else to_shades(scan.intensity[rows])
        shade *= 1 if laser is None else 0.5 + laser[:, None] / 510
        rgb = (shade * [215, 211, 205]).astype(np.uint8)
    else:
        rgb = rgb[kept]
        shade *= 0.75 + 0.25 * np.minimum(rgb.mean(1, keepdims=True) / 150, 1)
    return Points(xyz, rows, rgb, shade.astype(np.float32), 1.7 * max(cell, float(np.sqrt(np.median(near.areas)))))


def _face_points(
    scan: Scan, frame: Frame, valid: np.ndarray, budget: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Points spread over a mesh's large faces, each standing for the nearest corner."""
    assert scan.faces is not None
    xyz = frame.to_canonical(scan.points).astype(np.float32)
    whole = np.flatnonzero(valid[scan.faces].all(1))
    large, lengths = large_faces(xyz, scan.faces[whole], 3 * _FINEST)
    step = 1.5 * _FINEST * max(1, np.sqrt(count_samples(lengths, 15 * _FINEST) * 100 / (2 * budget + 100 * len(large))))
    owners, weights = sample_faces(lengths, step)
    faces = whole[large[owners]]
    corners = scan.faces[faces]
    nearest = corners[np.arange(len(faces)), weights.argmax(1)]
    return (weights[:, None] @ xyz[corners])[:, 0], nearest, scan.colors_at(faces, weights)
