"""Objects from answers that are written by hand, and from the shipped model."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from sceneseg.datasets.synthetic import generate_room
from sceneseg.network.config import DEFAULT, ModelConfig
from sceneseg.network.model import load_model
from sceneseg.pipeline.masks.click import click
from sceneseg.pipeline.masks.encoding import Prediction, encode
from sceneseg.pipeline.masks.grouping import group, propose
from sceneseg.training.example import make_example

CONFIG = ModelConfig(DEFAULT, ("floor", "chair", "table"), ("floor",), None, "", "", "default")


def answers(masks, classes):
    """Superpoint i proposes `masks[i]` and is of `classes[i]`. Every query is equally sure."""
    logits = torch.tensor([[8.0 if mark == "x" else -8.0 for mark in mask] for mask in masks])
    semantic = 10 * torch.nn.functional.one_hot(torch.tensor(classes), 4).float()
    sizes = np.full(len(masks), 50)
    return SimpleNamespace(
        model=SimpleNamespace(config=CONFIG),
        surface=SimpleNamespace(sizes=sizes),
        memory=SimpleNamespace(sizes=torch.tensor(sizes).float()[None]),
        prediction=Prediction(logits, None, semantic, torch.full((len(masks),), 0.9)),
    )


def test_the_mask_that_its_members_agree_on_beats_a_fragment_and_a_union():
    masks = ["xxxx....", "xxxx....", "xxxx....", "...x....", "....xxx.", "....xxx.", "xxxxxxx.", ".......x"]
    encoded = answers(masks, [1, 1, 1, 1, 2, 2, 2, 0])
    found = group(encoded)
    chair, table = found.owner[[0, 4]]
    assert found.owner.tolist() == [chair] * 4 + [table] * 3 + [-1]
    assert found.pool(found.masks, encoded.surface.sizes).argmax(1)[[chair, table]].tolist() == [1, 2]
    ranked = propose(encoded)
    assert sorted(ranked.dense()[:2].sum(1)) == [3, 4]
    assert (np.diff(ranked.scores) <= 0).all()


def test_a_bare_floor_has_no_objects():
    encoded = answers(["xx", "xx"], [0, 0])
    assert group(encoded).owner.tolist() == [-1, -1]
    assert propose(encoded).masks.shape == (0, 2)


@pytest.mark.parametrize("seed", [3, 4])
def test_the_shipped_model_finds_the_objects_of_a_generated_room(seed):
    model = load_model(device="cpu")
    example = make_example(generate_room(seed), model.config.spacing, model.config.stuff)
    encoded, sizes, superpoints = encode(model, example.surface), example.sizes, example.surface.superpoints
    found = group(encoded)
    truths = [mask for mask in example.owner == np.arange(len(example.classes))[:, None] if sizes[mask].sum() > 300]

    def iou(a, b):
        return sizes[a & b].sum() / sizes[a | b].sum()

    assert np.mean([max(iou(mask, found.owner == k) for k in range(len(found.scores))) for mask in truths]) > 0.7
    clicked = [click(encoded, [np.flatnonzero(superpoints == (sizes * mask).argmax())[0]])[0] for mask in truths]
    assert (
        np.mean([iou(mask, np.bincount(superpoints, said) > 0) for mask, said in zip(truths, clicked, strict=True)])
        > 0.7
    )
    assert sizes[found.probabilities.argmax(1) == example.semantic].sum() > 0.75 * sizes.sum()
