"""The whole network on a GPU against the CPU. Skipped where there is none."""

import numpy as np
import pytest
import torch

from sceneseg.datasets.synthetic import generate_room
from sceneseg.network.model import load_model
from sceneseg.pipeline.masks.correction import click
from sceneseg.pipeline.masks.encoding import encode
from sceneseg.pipeline.masks.grouping import group, propose
from sceneseg.training.example import prepare_room


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_the_default_model_on_a_gpu_is_repeatable_and_agrees_with_the_cpu():
    _, surface, _ = prepare_room(generate_room(3), 0.02)
    cpu, gpu, again = (encode(load_model(device=device), surface) for device in ("cpu", "cuda", "cuda"))
    assert torch.equal(gpu.prediction.masks, again.prediction.masks)
    ours, theirs = group(gpu), group(cpu)
    assert (ours.probabilities.argmax(1) == theirs.probabilities.argmax(1)).mean() > 0.97
    assert abs(len(ours.scores) - len(theirs.scores)) <= 0.1 * len(theirs.scores)
    assert propose(gpu).scores[0] == pytest.approx(propose(cpu).scores[0], abs=0.02)
    point = int(np.flatnonzero(theirs.owner[surface.superpoints] == 0)[0])
    masks = [click(encoded, [point])[0] for encoded in (cpu, gpu)]
    assert np.all(masks, 0).sum() > 0.9 * np.any(masks, 0).sum()
