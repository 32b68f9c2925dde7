"""Normals of a cloud, up to their sign."""

import numpy as np

from sceneseg.core.jit import njit
from sceneseg.core.parallel import run_ranges
from sceneseg.geometry.twins import replaceable


@njit(cache=True, nogil=True, fastmath=True)
def _flattest_direction(xx: float, yy: float, zz: float, xy: float, xz: float, yz: float) -> tuple[float, float, float]:
    """The eigenvector of a covariance's least eigenvalue: the greatest of its adjugate, found by squaring that."""
    ridge = 1e-6 * (xx + yy + zz) + 1e-30
    xx, yy, zz = xx + 2 * ridge, yy + 2 * ridge, zz + ridge  # lines and lone points get an upward normal
    a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    d, e, f = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    for _ in range(4):
        scale = 1 / (a + b + c)
        a, b, c, d, e, f = a * scale, b * scale, c * scale, d * scale, e * scale, f * scale
        a, b, c, d, e, f = (
            a * a + d * d + e * e,
            d * d + b * b + f * f,
            e * e + f * f + c * c,
            a * d + d * b + e * f,
            a * e + d * f + e * c,
            d * e + b * f + f * c,
        )
    x, y, z = (e, f, c) if c >= max(a, b) else (d, b, f) if b >= a else (a, d, e)
    scale = 1 / np.sqrt(x * x + y * y + z * z)
    return x * scale, y * scale, z * scale


@njit(cache=True, nogil=True, fastmath=True)
def _fit_planes(start: int, stop: int, xyz: np.ndarray, neighbours: np.ndarray, normals: np.ndarray) -> None:
    share = 1 / (neighbours.shape[1] + 1)
    for i in range(start, stop):
        sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
        for k in range(neighbours.shape[1]):
            j = neighbours[i, k]
            x = np.float64(xyz[j, 0] - xyz[i, 0])
            y = np.float64(xyz[j, 1] - xyz[i, 1])
            z = np.float64(xyz[j, 2] - xyz[i, 2])
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, yy, zz, xy, xz, yz = xx + x * x, yy + y * y, zz + z * z, xy + x * y, xz + x * z, yz + y * z
        xx, yy, zz = xx - sx * sx * share, yy - sy * sy * share, zz - sz * sz * share
        xy, xz, yz = xy - sx * sy * share, xz - sx * sz * share, yz - sy * sz * share
        normals[i, 0], normals[i, 1], normals[i, 2] = _flattest_direction(xx, yy, zz, xy, xz, yz)


@njit(cache=True, nogil=True, fastmath=True)
def _smooth(start: int, stop: int, normals: np.ndarray, neighbours: np.ndarray, smoothed: np.ndarray) -> None:
    """Average each normal with those like it, of either sign, so that noise goes and creases stay."""
    for i in range(start, stop):
        x, y, z = normals[i, 0], normals[i, 1], normals[i, 2]
        for k in range(neighbours.shape[1]):
            j = neighbours[i, k]
            weight = (
                normals[i, 0] * normals[j, 0] + normals[i, 1] * normals[j, 1] + normals[i, 2] * normals[j, 2]
            ) ** 5
            x, y, z = x + weight * normals[j, 0], y + weight * normals[j, 1], z + weight * normals[j, 2]
        scale = 1 / np.sqrt(x * x + y * y + z * z)
        smoothed[i, 0], smoothed[i, 1], smoothed[i, 2] = x * scale, y * scale, z * scale


@replaceable
def estimate_normals(xyz: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """float32 [n, 3]: unit normals of arbitrary sign, from the planes through each point's `neighbours` [n, k]."""
    rough, normals = np.empty_like(xyz), np.empty_like(xyz)
    run_ranges(_fit_planes, len(xyz), xyz, neighbours, rough)
    run_ranges(_smooth, len(xyz), rough, neighbours, normals)
    return normals
