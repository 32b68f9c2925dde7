"""What must hold for any weights."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from painted_blocks import CHAIR, FURNISHED, ROOM, build
from tiny_training import SMALL

from sceneseg.network.config import DEFAULT, PAPER, ModelConfig
from sceneseg.network.inputs import Cloud, make_batch
from sceneseg.network.model import Model
from sceneseg.network.uniseg3d import UniSeg3D, join_queries
from sceneseg.papers.uniseg3d import inference as paper
from sceneseg.pipeline.masks.click import click
from sceneseg.pipeline.masks.encoding import Encoded, encode


@pytest.fixture(scope="module", params=[DEFAULT, PAPER], ids=["default", "paper"])
def model(request):
    torch.manual_seed(0)
    architecture = replace(request.param, **SMALL | {"voxel": 0.125}, bounded_grid=False, class_head="linear")
    config = ModelConfig(architecture, ("floor", "chair", "table"), ("floor",), None, "", "", "default")
    return Model(config, UniSeg3D(config, paper_heads=True).eval().requires_grad_(False))


@pytest.fixture(scope="module")
def surface():
    surface = build(FURNISHED)[0]
    return replace(surface, xyz=np.round(surface.xyz * 256) / 256)  # so that moving it is exact


def test_moving_and_reordering_change_nothing(model, surface):
    order = np.random.default_rng(0).permutation(len(surface.xyz))
    fields = {name: getattr(surface, name)[order] for name in ("rgb", "normals", "superpoints")}
    moved = replace(surface, xyz=surface.xyz[order] + np.float32([8, -4, 2]), **fields)
    torch.testing.assert_close(
        encode(model, moved).prediction.masks, encode(model, surface).prediction.masks, atol=5e-3, rtol=1e-3
    )


def test_a_scene_is_answered_alike_in_any_batch_and_beside_any_prompt(model, surface):
    network, small = model.network, build([replace(ROOM, high=(2, 2, 2)), CHAIR])[0]
    memory = network.encode(make_batch([Cloud.of(one, "cpu") for one in (surface, small)], model.config.architecture))
    count = len(small.sizes)
    queries = torch.arange(count + 5).repeat(2, 1)
    queries[1, count:] = -1
    clicks = torch.tensor([[[3, 7]], [[2, -1]]])
    parts = [
        network.unified_queries(memory, queries),
        network.click_queries(memory, clicks, clicks == 7),
        network.text_queries(torch.randn(2, 1, 768)),
    ]
    [answer] = network.decoder(memory, join_queries(parts))
    single = network.encode(make_batch([Cloud.of(small, "cpu")], model.config.architecture))
    alone = Encoded(model, small, single).prediction.masks
    torch.testing.assert_close(answer.masks[1, :count, :count], alone, atol=5e-3, rtol=1e-3)
    assert (answer.masks[1, :, count:] < 0).all()


def test_cached_arrays_give_the_same_answers(model, surface):
    encoded = encode(model, surface)
    assert torch.equal(Encoded.from_arrays(model, surface, encoded.arrays()).prediction.masks, encoded.prediction.masks)


@pytest.mark.parametrize("seed", range(3))
def test_every_click_takes_effect(model, surface, seed):
    rng = np.random.default_rng(seed)
    shared = np.flatnonzero(surface.superpoints == surface.sizes.argmax())[[0, -1]]  # two ends of one superpoint
    others = rng.choice(len(surface.xyz), 4, replace=False)
    positive, negative = [shared[0], *others[:2]], [shared[1], *others[2:]]
    mask, score = click(encode(model, surface), positive, negative)
    assert mask[positive].all()
    assert not mask[negative].any()
    assert 0 <= score <= 1


def test_matrix_nms_by_hand():
    masks = torch.tensor([[1.0, 1, 1, 1], [1, 1, 1, 1], [1, 1, 0, 0], [1, 1, 1, 1]])
    # A duplicate is wiped out, a half overlap is halved, and another class is left alone.
    assert paper.matrix_nms(masks, torch.tensor([0, 0, 0, 1])).tolist() == [1, 0, 0.5, 1]
