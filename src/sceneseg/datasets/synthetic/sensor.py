"""Kernels of a simulated depth camera. Cameras have OpenCV's axes; images are [height, width]."""

import numpy as np

from sceneseg.core.jit import njit
from sceneseg.datasets.synthetic.materials import (
    ACCENT,
    COLOR,
    DROPOUT,
    FREQUENCY,
    PATTERN,
    PRINT,
    ROUGHNESS,
    SHARPNESS,
    TILES,
)

NOISE_SIDE = 32
NEAR = 0.05


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def rasterise(points: np.ndarray, faces: np.ndarray, focal: float, inverse: np.ndarray, seen: np.ndarray) -> None:
    """Fill in each pixel's `inverse` depth and `seen` triangle, from `points` [V, 3] in the camera's frame.

    A ray meets a triangle where it lies within three planes through the eye, so nothing needs clipping.
    """
    height, width = inverse.shape
    cx, cy = (width - 1) / 2, (height - 1) / 2
    outside = np.empty(len(points), np.uint8)
    for i in range(len(points)):
        x, y, z = points[i, 0] * focal, points[i, 1] * focal, points[i, 2]
        outside[i] = (z < NEAR) + 2 * (x > cx * z) + 4 * (x < -cx * z) + 8 * (y > cy * z) + 16 * (y < -cy * z)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        if outside[a] & outside[b] & outside[c]:
            continue
        ax, ay, az = points[a, 0] * focal, points[a, 1] * focal, float(points[a, 2])
        bx, by, bz = points[b, 0] * focal, points[b, 1] * focal, float(points[b, 2])
        qx, qy, qz = points[c, 0] * focal, points[c, 1] * focal, float(points[c, 2])
        top, bottom = 0, height - 1
        if min(az, bz, qz) >= NEAR:
            top = max(0, int(np.ceil(min(ay / az, by / bz, qy / qz) + cy)))
            bottom = min(bottom, int(np.floor(max(ay / az, by / bz, qy / qz) + cy)))
        first = (by * qz - bz * qy, bz * qx - bx * qz, bx * qy - by * qx)
        volume = ax * first[0] + ay * first[1] + az * first[2]
        if top > bottom or abs(volume) < 1e-9:
            continue
        second = (qy * az - qz * ay, qz * ax - qx * az, qx * ay - qy * ax)
        third = (ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx)
        slope = (first[0] + second[0] + third[0]) / volume
        for row in range(top, bottom + 1):
            left, right, level = -cx, cx, 0.0
            for plane in (first, second, third):
                rise, base = plane[0] / volume, (plane[1] * (row - cy) + plane[2]) / volume
                level += base
                if rise > 1e-12:
                    left = max(left, -base / rise)
                elif rise < -1e-12:
                    right = min(right, -base / rise)
                elif base < 0:
                    left = cx + 1
            if left <= right:
                for column in range(int(np.ceil(left + cx)), int(right + cx) + 1):
                    nearness = level + slope * (column - cx)
                    if nearness > inverse[row, column]:
                        inverse[row, column], seen[row, column] = nearness, face


@njit(cache=True, nogil=True, fastmath=True)
def _noise(table: np.ndarray, x: float, y: float, z: float) -> float:
    """Value noise from -1 to 1, with about one feature a unit."""
    x, y, z, wrap = x + 4096, y + 4096, z + 4096, NOISE_SIDE - 1
    i, j, k = int(x), int(y), int(z)
    u, v, w = x - i, y - j, z - k
    i, j, k, total = i & wrap, j & wrap, k & wrap, 0.0
    for a in range(2):
        for b in range(2):
            share = (u if a else 1 - u) * (v if b else 1 - v)
            total += share * (table[i + a, j + b, k] * (1 - w) + table[i + a, j + b, k + 1] * w)
    return total


@njit(cache=True, nogil=True, fastmath=True)
def _paint(table: np.ndarray, material: np.ndarray, x: float, y: float, z: float, color: np.ndarray) -> None:
    x, y, z = x * material[FREQUENCY], y * material[FREQUENCY + 1], z * material[FREQUENCY + 2]
    if material[PATTERN] == TILES:
        blend = 1.0 * (min((x + 0.37) % 1, (y + 0.41) % 1, (z + 0.53) % 1) < 0.12)
    else:
        blend = min(1.0, max(0.0, 0.5 + material[SHARPNESS] * _noise(table, x, y, z)))
    for channel in range(3):
        color[channel] = material[COLOR + channel] * (1 - blend) + material[ACCENT + channel] * blend
    if material[PATTERN] == PRINT:
        light = _noise(table, 1.7 * y + 9, 1.7 * z, 1.7 * x)
        for channel in range(3):
            color[channel] = max(0.03, color[channel] + 0.25 * light + 0.08 * _noise(table, x + 5 * channel, z, y))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def measure(
    inverse: np.ndarray,
    seen: np.ndarray,
    pose: np.ndarray,
    focal: float,
    normals: np.ndarray,
    materials: np.ndarray,
    table: np.ndarray,
    error: np.ndarray,
    reach: float,
    grazing: float,
    depth: np.ndarray,
    colors: np.ndarray,
) -> None:
    """Fill in the `depth` (0 for no return) and the unlit `colors` that a camera at `pose` [3, 4] records.

    `error` is each pixel's depth error in metres at two metres. Returns are lost beyond `reach`, where the cosine
    of incidence is under `grazing`, and in patches on dark, shiny or clear materials.
    """
    height, width = inverse.shape
    for row in range(height):
        for column in range(width):
            face = seen[row, column]
            if face < 0:
                continue
            u, v, far = (column - (width - 1) / 2) / focal, (row - (height - 1) / 2) / focal, 1 / inverse[row, column]
            dx = pose[0, 0] * u + pose[0, 1] * v + pose[0, 2]
            dy = pose[1, 0] * u + pose[1, 1] * v + pose[1, 2]
            dz = pose[2, 0] * u + pose[2, 1] * v + pose[2, 2]
            x, y, z, material = pose[0, 3] + dx * far, pose[1, 3] + dy * far, pose[2, 3] + dz * far, materials[face]
            _paint(table, material, x, y, z, colors[row, column])
            facing = abs(normals[face, 0] * dx + normals[face, 1] * dy + normals[face, 2] * dz) / np.sqrt(
                1 + u * u + v * v
            )
            if far > reach or facing < grazing + 0.5 * material[DROPOUT]:
                continue
            if material[DROPOUT] > 0.15:
                patch = 0.5 + 0.4 * _noise(table, 3 * x, 3 * y, 3 * z) + 0.15 * _noise(table, 11 * y, 11 * z, 11 * x)
                if patch < material[DROPOUT]:
                    continue
            if material[ROUGHNESS] > 0:
                far += 2.5 * material[ROUGHNESS] * _noise(table, 13 * z, 13 * x, 13 * y)
            depth[row, column] = far + error[row, column] * (0.3 + 0.175 * far * far)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def match_windows(depth: np.ndarray, radius: int, support: float, matched: np.ndarray) -> None:
    """Blur `depth` into `matched` as matching a window of pixels does: corners round off, and thin things vanish.

    A pixel keeps its return only if the share `support` of its window lies at about its depth.
    """
    height, width = depth.shape
    for row in range(radius, height - radius):
        for column in range(radius, width - radius):
            far, total, count = depth[row, column], 0.0, 0
            for down in range(-1, 2):
                for across in range(-1, 2):
                    ahead = depth[row + down * radius, column + across * radius]
                    behind = depth[row - down * radius, column - across * radius]
                    # Opposite pixels count as a pair, so that a sloping plane stays where it is.
                    if abs(ahead + behind - 2 * far) < 0.025 * radius * far and min(ahead, behind) > 0:
                        total += ahead
                        count += 1
            if far > 0 and count >= 9 * support:
                matched[row, column] = total / count
