"""Closing the gaps of a sparse scan, across which a convolution cannot see."""

from dataclasses import replace

import numpy as np

from sceneseg.core.surface import Surface
from sceneseg.geometry.neighbours import neighbour_areas

FILL_SPACING = 0.028  # metres: a little under the default network's voxel
_MOST = 12  # points added around one
_REACH = 0.08  # metres from it
_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


def fill_gaps(surface: Surface, spacing: float = FILL_SPACING) -> Surface:
    """The surface's points, then copies spread over the tangent discs of those much farther apart than `spacing`."""
    areas = neighbour_areas(surface)
    counts = np.clip(np.rint(areas / spacing**2) - 1, 0, _MOST).astype(int)
    sources = np.repeat(np.arange(len(counts)), counts)
    turns = np.arange(len(sources)) - (np.cumsum(counts) - counts)[sources]
    radii = np.minimum(0.9 * np.sqrt(areas[sources]), _REACH) * np.sqrt((turns + 0.5) / counts[sources])

    normals = surface.normals[sources]
    across = np.cross(normals, np.eye(3)[np.abs(normals).argmin(1)])
    across /= np.linalg.norm(across, axis=1, keepdims=True).clip(min=1e-9)
    angles = _GOLDEN_ANGLE * turns[:, None]
    offsets = radii[:, None] * (np.cos(angles) * across + np.sin(angles) * np.cross(normals, across))

    rows = np.concatenate([np.arange(len(counts)), sources])
    return replace(
        surface,
        xyz=np.vstack([surface.xyz, surface.xyz[sources] + offsets], dtype=np.float32),
        rgb=None if surface.rgb is None else surface.rgb[rows],
        normals=surface.normals[rows],
        superpoints=surface.superpoints[rows],
        shade=None if surface.shade is None else surface.shade[rows],
    )
