"""A picture of a cloud from far away, with soft light and ambient occlusion."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.render import Detail, render, splats_of
from sceneseg.io.pictures.cloud import Cloud

_LIGHT = np.array([-0.42, -0.62, -0.66], np.float32)  # towards the light: left of, above and behind the eye
_DISTANCE = 60  # of the eye, in widths of the picture: far enough to be all but orthographic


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


def draw_overview(
    cloud: Cloud, detail: Detail | None, axes: np.ndarray, middle: np.ndarray, scale: float, size: tuple[int, int]
) -> Layers:
    """Draw `size` (width, height) pixels, `scale` to the metre, about `middle` [2] along the first two `axes`."""
    distance = _DISTANCE * size[0] / scale
    pose = np.eye(4)
    pose[:3, :3] = axes.T
    pose[:3, 3] = np.append(middle, cloud.xyz.mean(0) @ axes[2] - distance) @ axes
    camera = Camera(pose, np.array([scale * distance, scale * distance, size[0] / 2, size[1] / 2]), *size)
    splats = splats_of(cloud.xyz, cloud.normals, np.maximum(cloud.radii, 1 / scale), cloud.rgb, detail)
    view = render(splats, camera, far=np.inf)

    normals = cloud.normals @ axes.T
    normals[normals[:, 2] > 0] *= -1
    drawn = view.points >= 0
    shades = (200 * (0.82 + 0.26 * np.maximum(normals @ _LIGHT, -0.2))).astype(np.uint8)
    shade = Image.fromarray(np.where(drawn, shades[view.points], 200)).filter(ImageFilter.BoxBlur(1))
    light = np.asarray(shade, np.float32) / 200 * _openness((view.depth - distance) * scale, drawn)
    return Layers(view.points, view.colors[..., :3] / np.maximum(view.colors[..., 3:], 1e-20), light)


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
