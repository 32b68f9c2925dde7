"""Objects from answers that are written by hand, and from the shipped model."""

import numpy as np
import pytest

from sceneseg.datasets.synthetic import generate_room
from sceneseg.network.model import load_model
from sceneseg.pipeline.masks.click import click
from sceneseg.pipeline.masks.encoding import encode
from sceneseg.pipeline.masks.grouping import group
from sceneseg.training.example import make_example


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
