import numpy as np
import pytest

from sceneseg.datasets.synthetic import generate_room
from sceneseg.network.model import load_model
from sceneseg.pipeline.masks.encoding import encode
from sceneseg.pipeline.masks.grouping import choice_of
from sceneseg.training.example import majority, prepare_room
from sceneseg.training.mask_models import Sample


@pytest.fixture(scope="package")
def sample():
    """A generated room that neither the network nor the fitted models have seen."""
    room = generate_room(1_000_000_003)
    _, surface, rows = prepare_room(room, 0.02)
    encoded = encode(load_model(device="cpu"), surface)
    objects = majority(rows[rows >= 0], room.instance[rows >= 0], len(surface.xyz))
    return Sample(encoded, choice_of(encoded).evidence, objects)


@pytest.fixture(scope="package")
def truths(sample):
    """bool [G, n]: its objects of some size."""
    return sample.objects == np.flatnonzero(np.bincount(sample.objects + 1)[1:] > 300)[:, None]
