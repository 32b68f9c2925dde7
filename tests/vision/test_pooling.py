"""Masked pooling against its formula, and on a device other than the CPU."""

import numpy as np
import pytest
import torch
from painted_blocks import FURNISHED, build
from scipy import sparse
from tiny_image_model import write_image_model

from sceneseg.core.segments import Segments
from sceneseg.geometry import devices
from sceneseg.geometry.gpu import dispatch
from sceneseg.vision.appearance import Appearance
from sceneseg.vision.pooling import Patches, attend

IMAGES, PATCHES, HEADS, WIDTH = 3, 16, 4, 32


def example(tokens):
    random = np.random.default_rng(tokens)
    arrays = {
        "logits": -random.exponential(5, (IMAGES, tokens, HEADS)).astype(np.float16),
        "values": random.normal(size=(IMAGES, tokens, WIDTH)).astype(np.float16),
        "residual": random.normal(size=(IMAGES, WIDTH)).astype(np.float32),
    }
    shares, mix = (np.maximum(random.normal(size=shape), 0).astype(np.float32) for shape in ((7, PATCHES), (5, 7)))
    return arrays, random.integers(IMAGES, size=7), shares, mix


@pytest.mark.parametrize("tokens", [PATCHES, PATCHES + 1])
def test_pooling_follows_its_formula_and_an_empty_part_adds_nothing(tokens):
    arrays, images, shares, mix = example(tokens)
    shares[2] = 0
    patches = Patches.from_arrays(arrays, torch.device("cpu"))
    pooled, residual = attend(patches, images, sparse.csr_array(shares), sparse.csr_array(mix))
    weights = np.c_[shares.mean(1), shares][:, -tokens:, None] * np.exp(arrays["logits"][images].astype(float))
    weights /= weights.sum(1, keepdims=True) + 1e-300
    values = arrays["values"][images].reshape(len(images), tokens, HEADS, -1)
    np.testing.assert_allclose(pooled, np.einsum("rq,qth,qthw->rhw", mix, weights, values).reshape(5, -1), atol=1e-5)
    np.testing.assert_allclose(residual, mix @ arrays["residual"][images], atol=1e-5)


def test_patches_are_pooled_where_they_lie_without_a_wait():
    """The "meta" device holds no values, so any copy to the host would fail."""
    arrays, images, shares, mix = example(PATCHES)
    patches = Patches.joined([Patches.from_arrays(arrays, torch.device("meta"))] * 2)
    pooled, _ = attend(patches, images, sparse.csr_array(shares), sparse.csr_array(mix))
    assert pooled.is_meta and pooled.shape == (len(mix), WIDTH)


def test_views_chosen_by_the_twins_or_read_from_the_disk_embed_alike(tmp_path, monkeypatch):
    surface, blocks = build(FURNISHED)
    objects = Segments.from_owner(blocks - 1, np.ones(3, np.float32), ("chair",), np.ones((len(blocks), 1)))
    folder, used = write_image_model(tmp_path), []

    def embed(device):
        return Appearance(surface, objects, image_model=folder, device=device).embed(objects.masks).vectors

    fresh, stored = embed("cpu"), embed("cpu")
    np.testing.assert_array_equal(stored, fresh)
    monkeypatch.setattr(devices, "_find_gpu", lambda name: "cpu")
    monkeypatch.setattr(dispatch, "twin_is_right", lambda name, device: not used.append(name))
    assert np.vecdot(embed("auto"), fresh).min() > 0.99
    assert {"search_nearest", "draw_thumbnails"} <= set(used)
