"""Crops, and what follow-up clicks are meant to select."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from labelled import box_room

from sceneseg.training.clicks import meant_masks
from sceneseg.training.crop import crop
from sceneseg.training.example import make_example


def test_a_prompt_means_its_object_or_the_clicked_half_or_a_pair():
    along_x = torch.arange(7.0)[None, :, None] * torch.tensor([1.0, 0, 0])
    targets = SimpleNamespace(
        batch=SimpleNamespace(centers=along_x),
        owner=torch.tensor([[0, 0, 0, 0, 1, 1, -1]]),
        clicked=torch.tensor([[0, 0, 0, 0, -1]]),
        clicks=torch.tensor([[0, 0, 3, 0, -1]]),
        partners=torch.tensor([[-1, -1, -1, 1, -1]]),
        cuts=torch.tensor([[0.0, 1, 1, 0, 0]])[..., None] * torch.tensor([1.0, 0, 0]),
    )
    drawn = ["".join(".x"[int(value)] for value in mask) for mask in meant_masks(targets)[0]]
    assert drawn == ["xxxx...", "xx.....", "..xx...", "xxxxxx.", "......."]


@pytest.mark.parametrize("seed", range(4))
def test_a_crop_keeps_each_superpoint_with_its_labels(seed):
    whole = make_example(box_room(0), 0.02, ("wall", "floor"))
    part = crop(whole, len(whole.sizes) // 3, np.random.default_rng(seed))
    same = np.linalg.norm(part.surface.centers[:, None] - whole.surface.centers, axis=2).argmin(1)
    assert len(set(same)) == len(whole.sizes) // 3
    for name in ("sizes", "owner", "semantic"):
        np.testing.assert_array_equal(getattr(part, name), getattr(whole, name)[same])
    assert (part.owner >= 0).any()
    assert set(part.described) <= set(part.owner)
    np.testing.assert_array_equal(same[part.central][part.central >= 0], whole.central[part.central >= 0])
    assert (np.abs(part.surface.xyz - part.middle) <= part.reach + 1e-5).all()
