from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.interpolate import RegularGridInterpolator
from scipy.ndimage import uniform_filter

from sceneseg.network.inputs import Cloud
from sceneseg.training.augment import augment, smooth_noise
from sceneseg.training.recipe import Augmentation

# The origin and a step along each axis, all on the plane x + y + z = constant as far as the normals say.
CLOUD = Cloud(
    torch.eye(4)[:, 1:],
    torch.full((4, 3), 100, dtype=torch.uint8),
    torch.full((4, 3), 3**-0.5),
    torch.zeros(4),
    1,
    -1.0,
)
DRAWS = 300


def drawn(settings):
    """Augmented clouds, and the linear map of each."""
    clouds = [augment(CLOUD, np.zeros(3), np.ones(3), settings, np.random.default_rng(seed)) for seed in range(DRAWS)]
    return clouds, np.array([(cloud.xyz[1:] - cloud.xyz[0]).T.numpy() for cloud in clouds])


def test_the_papers_augmentation():
    clouds, maps = drawn(Augmentation())
    scales, headings = maps[:, 2, 2], np.arctan2(maps[:, 1, 0], maps[:, 0, 0])
    cos, sin, zero = np.cos(headings), np.sin(headings), np.zeros(DRAWS)
    turns = np.array([[cos, -sin, zero], [sin, cos, zero], [zero, zero, zero + 1]])
    assert_allclose(maps, (scales * turns).transpose(2, 0, 1), atol=1e-5)
    assert (scales.min(), scales.max()) == pytest.approx((0.8, 1.2), abs=0.01)
    assert np.histogram(headings, 4, (-np.pi, np.pi))[0].min() > DRAWS / 6
    assert np.std([cloud.xyz[0].numpy() for cloud in clouds]) == pytest.approx(0.1, rel=0.1)
    assert np.mean([not torch.equal(cloud.grid_xyz, cloud.xyz) for cloud in clouds]) == pytest.approx(0.5, abs=0.1)
    assert all(torch.equal(cloud.rgb, CLOUD.rgb) for cloud in clouds)
    assert_allclose([cloud.floor for cloud in clouds], -scales, rtol=1e-5)


def test_normals_follow_a_flipped_tilted_and_stretched_surface():
    clouds, maps = drawn(Augmentation(flip=True, tilt=0.1, stretch=0.2, elastic=0))
    assert np.mean(np.linalg.det(maps) < 0) == pytest.approx(0.5, abs=0.1)
    for cloud in clouds:
        heights = (cloud.xyz[1:] - cloud.xyz[0]) @ cloud.normals[0]
        assert heights.min() > 0
        assert_allclose(heights, heights[0], rtol=1e-4)


def test_colour_is_jittered_and_dropped():
    settings = Augmentation(color_jitter=0.3, color_drop=0.25, elastic=0)
    colors = [cloud.rgb for cloud in drawn(settings)[0] if cloud.rgb is not None]
    assert len(colors) / DRAWS == pytest.approx(0.75, abs=0.08)
    assert 5 < torch.stack(colors).std() < 50
    rough = drawn(replace(settings, roughen=1.0))[0]
    assert all(not torch.allclose(cloud.normals[0], cloud.normals[1], atol=1e-6) for cloud in rough)


def test_elastic_noise_is_a_twice_smoothed_grid():
    """The release's recipe in SciPy: reach div grain + 3 nodes, spaced by twice the grain."""
    reach, grain, nodes = np.array([1.0, 0.7, 0.3]), 0.12, (11, 8, 5)
    xyz = np.random.default_rng(0).uniform(-reach, reach, (50, 3))
    fields = torch.randn((3, *nodes[::-1]), generator=torch.Generator().manual_seed(1)).numpy()
    axes = [np.linspace(-(n - 1) * grain, (n - 1) * grain, n) for n in nodes]
    smoothed = [uniform_filter(uniform_filter(field.T, 3, mode="constant"), 3, mode="constant") for field in fields]
    expected = np.transpose([RegularGridInterpolator(axes, field)(xyz) for field in smoothed])
    ours = smooth_noise(torch.tensor(xyz, dtype=torch.float32), reach, grain, torch.Generator().manual_seed(1))
    assert_allclose(ours, expected, atol=1e-5)
    assert_allclose(np.array(Augmentation().elastic_passes) / 0.02, [(6, 40), (20, 160)])
