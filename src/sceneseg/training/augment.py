"""Random changes to a scene that keep its labels. They run on the scene's device."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from sceneseg.network.inputs import Cloud
from sceneseg.training.recipe import Augmentation

ROUGHNESS_GRAIN = 0.06  # metres


def augment(
    cloud: Cloud, middle: np.ndarray, reach: np.ndarray, settings: Augmentation, rng: np.random.Generator
) -> Cloud:
    """`middle` and `reach` bound the points; they are passed in so that nothing waits for the device."""
    device = cloud.xyz.device
    generator = torch.Generator(device).manual_seed(int(rng.integers(2**62)))
    linear, shift = _linear_map(settings, rng), rng.normal(0, settings.shift, 3)
    color_map, color_shift = _color_map(settings.color_jitter, rng)
    rows = np.vstack([linear.T, shift - linear @ middle, np.linalg.inv(linear), color_map.T, color_shift])
    maps = torch.tensor(rows, dtype=torch.float32).to(device, non_blocking=True)
    reach = reach * np.linalg.norm(linear, 2)

    xyz = torch.addmm(maps[3], cloud.xyz, maps[:3])
    normals = cloud.normals.float() @ maps[4:7]
    if settings.roughen:
        normals = normals + smooth_noise(xyz, reach, ROUGHNESS_GRAIN, generator) * (settings.roughen * rng.random())
    grid_xyz = xyz
    if rng.random() < settings.elastic:
        for grain, magnitude in settings.elastic_passes:
            grid_xyz = grid_xyz.add(smooth_noise(grid_xyz, reach, grain, generator), alpha=magnitude)
    rgb = None if rng.random() < settings.color_drop else cloud.rgb
    if rgb is not None and settings.color_jitter:
        noise = torch.randn(rgb.shape, generator=generator, device=device)
        rgb = torch.addmm(maps[10], rgb.float(), maps[7:10]).add_(
            noise, alpha=15 * settings.color_jitter * rng.random()
        )
        rgb = rgb.clamp_(0, 255)
    floor = float((cloud.floor - middle[2]) * linear[2, 2])
    return replace(cloud, xyz=xyz, rgb=rgb, normals=functional.normalize(normals), floor=floor, grid_xyz=grid_xyz)


def smooth_noise(xyz: Tensor, reach: np.ndarray, grain: float, generator: torch.Generator) -> Tensor:
    """[n, 3]: normal noise on a grid of spacing 2 * `grain`, box-filtered twice and sampled at `xyz`."""
    nodes = (reach // grain).astype(int) + 3
    field = torch.randn((1, 3, *nodes[::-1].tolist()), generator=generator, device=xyz.device)
    field = functional.avg_pool3d(functional.avg_pool3d(field, 3, 1, 1), 3, 1, 1)
    half_extent = torch.tensor((nodes - 1) * grain, dtype=torch.float32).to(xyz.device, non_blocking=True)
    return functional.grid_sample(field, (xyz / half_extent)[None, None, None], align_corners=True)[0, :, 0, 0].T


def _linear_map(settings: Augmentation, rng: np.random.Generator) -> np.ndarray:
    heading = rng.uniform(-np.pi, np.pi)
    if rng.random() >= settings.turn:
        heading = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.03)
    scales = rng.uniform(*settings.scale) * (1 + rng.uniform(-settings.stretch, settings.stretch, 3))
    if settings.flip:
        scales[:2] *= rng.choice([-1, 1], 2)
    return Rotation.from_euler("zxy", [heading, *rng.normal(0, settings.tilt, 2)]).as_matrix() * scales


def _color_map(strength: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A matrix and an offset that change saturation, contrast, white balance and brightness."""
    saturation, contrast = np.exp(rng.uniform(-1, 1, 2) * strength * [1.5, 1.2])
    gains = contrast * (1 + rng.normal(0, 0.15 * strength, 3))
    matrix = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
    return matrix, np.full(3, 127.5 * (1 - contrast) + rng.uniform(-100, 100) * strength)
