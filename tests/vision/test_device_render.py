"""The batched renderer against the CPU's."""

import numpy as np
import pytest
import torch

from sceneseg.core.surface import Surface
from sceneseg.geometry import device_render
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.render import Exposure, make_splats

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def splats():
    """A ball inside a hollow one."""
    rng = np.random.default_rng(0)
    out = rng.normal(size=(9000, 3)).astype(np.float32)
    out /= np.linalg.norm(out, axis=1, keepdims=True)
    radii = np.where(np.arange(len(out)) < 1500, 0.3, -1.2).astype(np.float32)[:, None]
    colors = rng.integers(256, size=out.shape, dtype=np.uint8)
    return make_splats(Surface(out * radii, colors, out, np.zeros(len(out), np.int32), 0.04))


def exposures():
    """From inside, through the wall, cut short, unblended and looking away: more than one batch."""
    rng, made = np.random.default_rng(1), []
    for distance, see_through, far, blend in [
        (0.9, 0, 9, True),
        (2, 1.5, 9, True),
        (1, 0, 1, True),
        (1, 0, 9, False),
    ] * 4:
        way = rng.normal(size=3)
        camera = Camera.looking_at(distance * way / np.linalg.norm(way), np.zeros(3), 1.2, 64).resized(64, 48)
        made.append(Exposure(camera, see_through, far, blend))
    away = Camera.looking_at(np.array([3, 0, 0]), np.array([9, 0, 0]), 1.0, 64).resized(64, 48)
    return [*made, Exposure(away, 0, 9, True)]


def assert_like_the_cpu(splats, device):
    views = device_render.render_checked(splats, exposures(), device)
    assert [(view.points >= 0).mean() > 0.1 for view in views] == [True] * 16 + [False]
    for view, exposure in zip(views, exposures(), strict=True):
        expected = exposure.on_cpu(splats)
        assert device_render.agreement(view, expected) > 0.995
        assert (view.points == expected.points).mean() > 0.995
        assert np.abs(view.image().astype(int) - expected.image()).mean() < 0.1


def test_it_draws_what_the_cpu_draws(splats):
    assert_like_the_cpu(splats, CPU)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_it_draws_the_same_on_a_gpu(splats):
    assert_like_the_cpu(splats, torch.device("cuda"))


def test_wrong_pictures_are_refused(splats, monkeypatch):
    right = device_render.lens_of
    monkeypatch.setattr(device_render, "lens_of", lambda *arguments: right(*arguments) * 1.05)
    with pytest.warns(UserWarning, match="rendering on the CPU"):
        assert device_render.render_checked(splats, exposures()[:2], CPU) is None
