"""An orthographic picture of discs, with soft light and ambient occlusion."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from PIL import Image, ImageFilter

from sceneseg.io.pictures.cloud import Cloud

_LIGHT = np.array([-0.42, -0.62, -0.66], np.float32)  # towards the light: left of, above and behind the eye


@dataclass(frozen=True, eq=False)
class Layers:
    """What each pixel sees."""

    disc: np.ndarray  # int32 [H, W], the disc that counts most there; -1 for none
    rgb: np.ndarray  # float32 [H, W, 3], blended, from 0 to 255
    light: np.ndarray  # float32 [H, W], about 0.5 in corners to 1.1 facing the light


def view_axes(azimuth: float, elevation: float) -> np.ndarray:
    """float32 [3, 3]: right, down and forward, for an eye that lies in the given direction (radians)."""
    right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
    forward = -np.array([np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)])
    return np.array([right, np.cross(forward, right), forward], np.float32)


def splat(cloud: Cloud, axes: np.ndarray, corner: np.ndarray, scale: float, size: tuple[int, int]) -> Layers:
    """Draw `size` (width, height) pixels, `scale` to the metre, from `corner` [2] along the first two `axes`."""
    normals = cloud.normals @ axes.T
    normals[normals[:, 2] > 0] *= -1
    shade = 0.82 + 0.26 * np.maximum(normals @ _LIGHT, -0.2)
    place = (cloud.xyz @ axes.T - np.append(corner, 0)) * scale
    discs = np.column_stack([place, normals, np.maximum(cloud.radii * scale, 1), cloud.rgb, shade]).astype(np.float32)
    shape = size[::-1]
    depth, strongest = np.full(shape, np.inf, np.float32), np.zeros(shape, np.float32)
    disc, sums = np.full(shape, -1, np.int32), np.zeros((*shape, 6), np.float32)
    _draw(discs, depth, strongest, disc, sums)
    means = sums[..., :5] / np.maximum(sums[..., 5:], 1e-20)
    return Layers(disc, means[..., :3], means[..., 3] * _openness(means[..., 4], disc >= 0))


@njit(cache=True, nogil=True, fastmath={"contract", "arcp", "reassoc"}, error_model="numpy")
def _draw(discs: np.ndarray, depth: np.ndarray, strongest: np.ndarray, disc: np.ndarray, sums: np.ndarray) -> None:
    """Find each pixel's nearest depth; then sum colour, shade, depth and weight over the discs close behind it."""
    height, width = depth.shape
    for step in range(2):
        for i in range(len(discs)):
            x, y, z, radius = discs[i, 0], discs[i, 1], discs[i, 2], discs[i, 6]
            facing = min(discs[i, 5], -0.3)  # a disc seen edge-on still draws a line
            slope_x, slope_y = -discs[i, 3] / facing, -discs[i, 4] / facing
            for row in range(max(int(y - radius), 0), min(int(y + radius) + 1, height)):
                for column in range(max(int(x - radius), 0), min(int(x + radius) + 1, width)):
                    dx, dy = column + 0.5 - x, row + 0.5 - y
                    dz = slope_x * dx + slope_y * dy
                    inside = 1 - (dx * dx + dy * dy + dz * dz) / (radius * radius)
                    if inside <= 0:
                        continue
                    if step == 0:
                        depth[row, column] = min(depth[row, column], z + dz)
                    elif z + dz < depth[row, column] + 2.2 * radius:
                        weight = inside * inside * inside + 1e-6
                        for channel in range(4):
                            sums[row, column, channel] += weight * discs[i, 7 + channel]
                        sums[row, column, 4] += weight * (z + dz)
                        sums[row, column, 5] += weight
                        if weight > strongest[row, column]:
                            strongest[row, column], disc[row, column] = weight, i


def _openness(depth: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """float32 [H, W]: 1 in the open, less in creases. Opposite neighbours cancel on any plane."""
    coarse = np.where(drawn, depth, np.nan)[::2, ::2]
    height, width = coarse.shape
    reaches = [2, 4, 8, 14]
    padded, shadow = np.pad(coarse, reaches[-1], constant_values=np.nan), np.zeros_like(coarse)
    for ring, reach in enumerate(reaches):
        for angle in (np.arange(3) + ring / len(reaches)) * np.pi / 3:
            dx, dy = round(reach * np.cos(angle)), round(reach * np.sin(angle))
            one, other = (padded[reaches[-1] + s * dy :, reaches[-1] + s * dx :][:height, :width] for s in (1, -1))
            shadow += np.fmin(np.fmax((coarse - (one + other) / 2) / (2 * reach) - 0.1, 0), 1)
    small = Image.fromarray((shadow * (255 / 3 / len(reaches))).astype(np.uint8)).filter(ImageFilter.BoxBlur(1))
    return 1 - np.asarray(small.resize(depth.shape[::-1], Image.Resampling.BILINEAR), np.float32) * (0.55 / 255)
