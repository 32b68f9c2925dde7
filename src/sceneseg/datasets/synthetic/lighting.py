"""Light, shadow and the colour camera's cast, applied to a scanned cloud."""

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from sceneseg.datasets.synthetic.fusion import Cloud
from sceneseg.datasets.synthetic.plan import Plan

CELL = 0.08


def _openness(cloud: Cloud) -> tuple[np.ndarray, np.ndarray]:
    """For each point, from 0 to 1: how free it is of nearby surfaces, and how free of anything overhead."""
    origin = cloud.points.min(0) - 3 * CELL
    cells = ((cloud.points - origin) / CELL + 0.5).astype(int)
    filled = np.zeros(cells.max(0) + 4, np.float32)
    filled[tuple(cells.T)] = 1
    level = np.zeros_like(filled)
    level[tuple(cells[(cloud.normals[:, 2] > 0.6) & (cloud.points[:, 2] < 2)].T)] = 1
    covered = np.maximum.accumulate(level[:, :, ::-1], 2)[:, :, ::-1]
    probes = ((cloud.points + cloud.normals * 1.7 * CELL - origin) / CELL).T
    crowding = map_coordinates(gaussian_filter(filled, 1.3, truncate=2.5), probes, order=1)
    shadow = map_coordinates(gaussian_filter(covered, (1.5, 1.5, 0), truncate=2.5), probes, order=1)
    return 1 - (1.5 * (crowding - 0.15)).clip(0, 1), 1 - shadow


def light(plan: Plan, cloud: Cloud, harshness: float = 1.0) -> np.ndarray:
    """uint8 [N, 3]. At a `harshness` of 0 the exposure is even and the colours are true."""
    d, points, normals = plan.dice, cloud.points.astype(np.float32), cloud.normals.astype(np.float32)
    direct = np.zeros(len(points), np.float32)
    for _ in range(d.count(2, 4)):
        lamp = np.array(
            [*d.arrays.uniform(plan.corners.min(0), plan.corners.max(0)), d.pick(plan.height - 0.2, d(1.2, 2.3))],
            np.float32,
        )
        squared = np.einsum("ni,ni->n", lamp - points, lamp - points) + 1e-3
        direct += (np.einsum("ni,ni->n", lamp - points, normals) / np.sqrt(squared)).clip(0) / (1.5 + squared)
    open_nearby, open_above = _openness(cloud)
    ambient = d(0.35, 0.8)
    level = ambient + (1 - ambient) * (direct / (direct.mean() + 1e-6)).clip(0, 3) ** 0.7
    level *= (1 - d(0.25, 0.55) * (1 - open_nearby)) * (1 - d(0.25, 0.55) * (1 - open_above))
    level *= np.exp(
        harshness
        * (
            d.pick(d(-0.7, 0), d(-0.2, 0.3), d(-0.2, 0.3), d(0, 0.35))
            + d(0.05, 0.28) * d.waves(points, d(1.5, 4))
            + d(0.01, 0.08) * d.waves(points, 0.3, 12)
        )
    )
    warmth = harshness * (d.pick(d(-0.04, 0.1), d(0.02, 0.22)) + d(0, 0.05) * d.waves(points, 3.0))
    colors = cloud.colors * level[:, None] * (1 + np.outer(warmth, (0.7, 0, -1.2)))
    if harshness and d.chance(0.4):  # glare and patches of sun
        glare = (d.waves(points, d(1, 3), 10) - d(1.3, 2)).clip(0, 0.3) * np.abs(normals[:, d.pick(0, 1, 2, 2, 2)])
        colors += glare[:, None] * d(0.4, 2)
    colors = colors.clip(0) ** (1 + harshness * d(-0.15, 0.2)) + d.arrays.normal(0, d(0.001, 0.007), (len(points), 1))
    return (colors.clip(0, 1) * 255).astype(np.uint8)
